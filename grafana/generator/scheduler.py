"""The dashboard of the daemons: are they deciding, and how fast?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .layout import lay_out
from .panels import Panel, chart, durations, figure, stack, timeline
from .promql import gauge, increase, percentiles, quantile, rate, series

_LATENCY = "decision_latency_seconds"


def build() -> Dashboard:
    sections = {
        "Now": [_now()],
        "Decisions": [_latency(), _throughput()],
        "Backlog": [_backlog()],
        "Batches": [_batches()],
        "Leadership and faults": [_states(), _faults()],
    }
    return lay_out("Scheduler", "Whether a cell's daemons are deciding, and how fast.", sections)


def _now() -> list[Panel]:
    return [
        figure(
            "Leaders",
            "There should be one. Without it, requests wait in Kafka.",
            f"sum({series('leader')}) or vector(0)",
            base="red",
            green=1,
            orange=2,
        ),
        figure(
            "Ready standbys",
            "Daemons that could take over now.",
            f"sum({series('ready')} * (1 - {series('leader')}))",
            base="orange",
            green=1,
        ),
        figure(
            "Decisions",
            "Decisions committed each second, whatever their cause.",
            rate("decisions_total"),
            "ops",
        ),
        figure(
            "Latency, p99",
            "From a request's Kafka timestamp until Kafka has its decision. Idle without requests.",
            f"{quantile(0.99, _LATENCY)} >= 0",
            "s",
            base="green",
            orange=0.25,
        ).no_value("idle"),
        figure(
            "Lag",
            "Inputs in Kafka that the leader has not handled yet.",
            f"sum({gauge('consumer_lag_records', by='topic')})",
            base="green",
            orange=1000,
        ),
        figure(
            "Dead letters in range",
            "Inputs that could not be used, over the dashboard's time range.",
            increase("dead_letters_total"),
            base="green",
            orange=1,
        ).decimals(0),
    ]


def _latency() -> list[Panel]:
    return [
        chart(
            "Decision latency",
            "From a request's Kafka timestamp until Kafka has its decision. It compares the "
            "broker's clock with the daemon's.",
            percentiles(_LATENCY),
            "s",
        ),
        durations(
            "Decision latency, distribution",
            "Decisions each second, by how long they took.",
            rate(f"{_LATENCY}_bucket", by="le"),
        ),
    ]


def _throughput() -> list[Panel]:
    return [
        stack(
            "Decisions by outcome",
            "Decisions committed each second. Previews are left out.",
            {"{{outcome}}": rate("decisions_total", by="outcome")},
            "ops",
        ),
        stack(
            "Decisions by cause",
            "Any cause but `request` is placerd acting by itself, as in a drain or a node's loss.",
            {"{{cause}}": rate("decisions_total", by="cause")},
            "ops",
        ),
        stack(
            "Rejections by reason",
            "What stood in the way. Each decision's `why` and `hints` say more.",
            {"{{reason}}": f"{rate('rejections_total', by='reason')} > 0"},
            "ops",
        ).no_value("No rejections"),
    ]


def _backlog() -> list[Panel]:
    return [
        chart(
            "Lag by topic",
            "Inputs in Kafka that the leader has not handled yet.",
            {"{{topic}}": gauge("consumer_lag_records", by="topic")},
        ),
        chart(
            "Outbox",
            "Outputs that are committed to Redis and not yet in Kafka.",
            {"records": gauge("outbox_records")},
        ),
        chart(
            "Outbox size",
            "Input pauses when this reaches the `outbox_bytes` setting.",
            {"size": gauge("outbox_bytes")},
            "bytes",
        ),
        chart(
            "Published",
            "Outputs that Kafka confirmed each second: decisions, acks, risks and dead letters.",
            {"records": rate("published_records_total")},
            "ops",
        ),
    ]


def _batches() -> list[Panel]:
    return [
        chart(
            "Deciding a batch",
            "Time in the engine, plugins included.",
            percentiles("engine_duration_seconds"),
            "s",
        ),
        chart(
            "Committing a batch",
            "Time until Redis has a batch.",
            percentiles("commit_duration_seconds"),
            "s",
        ),
        chart(
            "Batch size",
            "Mean inputs in one commit. It grows with load, up to the `batch_records` setting.",
            {"inputs": f"{rate('batch_records_sum')} / {rate('batch_records_count')}"},
        ),
    ]


def _states() -> list[Panel]:
    role = f"{gauge('ready', by='instance')} * (1 + {gauge('leader', by='instance')})"
    return [
        timeline(
            "Roles",
            "Each daemon's role. A gap means that it could not be scraped.",
            {"{{instance}}": role},
            unready="red",
            standby="blue",
            leader="green",
        ),
        timeline(
            "Problems",
            "Outages pass when their cause does. Halts need an operator: see the runbook.",
            {
                "outage: {{part}}": gauge("outage", by="part"),
                "halt: {{reason}}": gauge("halted", by="reason"),
                "outbox full": gauge("consumers_paused"),
            },
            clear="green",
            present="red",
        ),
    ]


def _faults() -> list[Panel]:
    return [
        chart(
            "Conflicts and takeovers",
            "A conflict is a commit refused because another came first; nothing is booked twice. "
            "Both should be rare.",
            {"conflicts": rate("commit_conflicts_total"), "takeovers": rate("leader_terms_total")},
            "ops",
        ),
        chart(
            "Healings",
            "Times that Redis had lost state, and was mended from the copy in Kafka.",
            {"healings": rate("healings_total")},
            "ops",
        ),
        chart(
            "Copy in Kafka",
            "What a healing would read. It drops with each snapshot.",
            {"size": gauge("state_copy_bytes")},
            "bytes",
        ),
        chart(
            "Dead letters and exceptions",
            "Inputs that could not be used, and unexpected exceptions in the daemon or a plugin.",
            {"dead letters": rate("dead_letters_total"), "exceptions": rate("failures_total")},
            "ops",
        ),
        chart(
            "Daemon CPU",
            "A daemon decides on one core, so 100% is its limit.",
            {
                "{{instance}}": _of_daemons(
                    'rate(process_cpu_seconds_total{cell="$cell"}[$__rate_interval])'
                )
            },
            "percentunit",
        ),
        chart(
            "Daemon memory",
            "Resident memory. Standbys hold the whole cell too.",
            {"{{instance}}": _of_daemons('process_resident_memory_bytes{cell="$cell"}')},
            "bytes",
        ),
    ]


def _of_daemons(query: str) -> str:
    """The alert router has the same cell label and the same process metrics."""
    return f"{query} and on (instance) {series('leader')}"
