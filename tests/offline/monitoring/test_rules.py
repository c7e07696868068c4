"""Each story changes some series of a healthy cell, and promtool says which alerts fire."""

import json
from typing import NamedTuple

from tests.support.prometheus import CONFIG_FILE, RULES_FILE, alert_rules, promtool

A = 'cell="main",job="placerd",instance="a"'
B = 'cell="main",job="placerd",instance="b"'
ROUTER = 'cell="main",job="placerd-alerts",instance="r"'

UP_A, UP_B, UP_ROUTER = (f"up{{{each}}}" for each in (A, B, ROUTER))
LEADS_A, LEADS_B = (f"placerd_leader{{{each}}}" for each in (A, B))
READY_A, READY_B = (f"placerd_ready{{{each}}}" for each in (A, B))
HALTED = f'placerd_halted{{{A},reason="lost_state"}}'
OUTAGE = f'placerd_outage{{{B},part="redis"}}'
TERMS = f"placerd_leader_terms_total{{{A}}}"
HEALINGS, STARTED = f"placerd_healings_total{{{A}}}", f"process_start_time_seconds{{{A}}}"
QUICK, WITHIN_1_S, TIMED = (
    f'placerd_decision_latency_seconds_bucket{{{A},le="{le}"}}' for le in ("0.25", "1.0", "+Inf")
)
PLACED, REJECTED = (
    f'placerd_decisions_total{{{A},cause="request",outcome="{each}"}}'
    for each in ("placed", "rejected")
)
LAG = f'placerd_consumer_lag_records{{{A},topic="requests"}}'
OUTBOX = f"placerd_outbox_records{{{A}}}"
PUBLISHED = f"placerd_published_records_total{{{A}}}"
PAUSED = f"placerd_consumers_paused{{{A}}}"
DEAD_LETTERS = f"placerd_dead_letters_total{{{A}}}"
FAILURES = f"placerd_failures_total{{{A}}}"
UNREACHABLE = f"placerd_alerts_unreachable_members{{{ROUTER}}}"
FOLLOWING = f"placerd_alerts_following{{{ROUTER}}}"
UNDELIVERED = f"placerd_alerts_delivery_failures_total{{{ROUTER}}}"
REPLICAS = f"placerd_replicas{{{A}}}"
EVICTED = f'placerd_evicted_replicas_total{{{A},fate="removed"}}'
GPUS, FREE_GPUS, STRANDED_GPUS, BAD_GPUS = (
    f'placerd_zone_{each}_gpus{{{A},zone="z"}}'
    for each in ("allocatable", "free", "stranded", "unhealthy")
)
STALLED, FLAPPING, EXPOSED, STARVED = (
    f'placerd_risks_firing{{{A},kind="{each}",level="warn"}}'
    for each in ("rollout_stalled", "node_flapping", "quorum_in_one_zone", "request_starved")
)

# In promtool's notation, with two samples a minute for half an hour.
ZERO, ONE, BUSY, GONE = "0x60", "1x60", "0+100x60", "stale"
BLIP, DIP = "0x9 1 0x50", "1x9 0 1x50"
HEALTHY = {
    **dict.fromkeys((UP_A, UP_B, UP_ROUTER, LEADS_A, READY_A, READY_B, TERMS, FOLLOWING), ONE),
    **dict.fromkeys((QUICK, WITHIN_1_S, TIMED, PLACED, PUBLISHED), BUSY),
    **dict.fromkeys((LEADS_B, HALTED, OUTAGE, REJECTED, LAG, OUTBOX, PAUSED), ZERO),
    **dict.fromkeys((DEAD_LETTERS, FAILURES, UNREACHABLE, UNDELIVERED, HEALINGS), ZERO),
    **dict.fromkeys((STALLED, FLAPPING, EXPOSED, STARVED, EVICTED), ZERO),
    **dict.fromkeys((STRANDED_GPUS, BAD_GPUS), ZERO),
    REPLICAS: "1000x60",
    GPUS: "100x60",
    FREE_GPUS: "20x60",
}
# A healthy neighbour must not hide the cell's trouble.
NEIGHBOUR = {name.replace('"main"', '"other"'): values for name, values in HEALTHY.items()}


class Fires(NamedTuple):
    alert: str
    changes: dict
    minute: int
    summary: str
    labels: dict | None = None


ALWAYS = "PlacerdDeadMansSwitch"
NO_LEADER = "Cell main has no working leader, so requests go unanswered."
STUCK = "Cell main cannot get its decisions into Kafka."
NO_ROUTER = "Cell main has no alert router, so its risks page nobody."
NO_DELIVERY = "The alert router of cell main cannot read risks or deliver them."
HEALED = "Redis lost some of cell main, which was put back from Kafka."
FIRING = [
    Fires("PlacerdRedisHealed", {HEALINGS: "0 1x60"}, 1, HEALED),
    Fires("PlacerdRedisHealed", {HEALINGS: "_ 1x60", STARTED: "_ 20x60"}, 1, HEALED),
    Fires("PlacerdNoLeader", {LEADS_A: ZERO}, 1, NO_LEADER),
    Fires("PlacerdNoLeader", {READY_A: ZERO}, 1, NO_LEADER),
    Fires("PlacerdNoLeader", {UP_A: ZERO, UP_B: ZERO, LEADS_A: GONE, LEADS_B: GONE}, 1, NO_LEADER),
    Fires(
        "PlacerdHalted",
        {HALTED: ONE},
        1,
        "Cell main has halted (lost_state) and needs an operator.",
        {"reason": "lost_state"},
    ),
    Fires(
        "PlacerdOutage",
        {OUTAGE: ONE},
        2,
        "A daemon of cell main keeps retrying a fault (redis).",
        {"part": "redis"},
    ),
    Fires(
        "PlacerdDaemonDown",
        {UP_B: ZERO},
        5,
        "Daemon b of cell main cannot be scraped.",
        {"instance": "b"},
    ),
    Fires(
        "PlacerdNotScraped",
        dict.fromkeys(HEALTHY | NEIGHBOUR, GONE),
        5,
        "Prometheus has no placerd targets, so the other rules cannot fire.",
        {"cell": "", "job": "placerd"},
    ),
    Fires(
        "PlacerdLeaderFlapping",
        {TERMS: "0+1x60"},
        3,
        "The leader of cell main keeps being interrupted.",
    ),
    Fires(
        "PlacerdSlowDecisions",
        {QUICK: "0+98x60"},
        11,
        "The 99th percentile of decision latency in cell main is 625ms.",
    ),
    Fires("PlacerdManyRejections", {REJECTED: "0+25x60"}, 16, "Cell main rejects 20% of requests."),
    Fires(
        "PlacerdLagging",
        {LAG: "2000x60"},
        5,
        "Cell main is 2k records behind on requests.",
        {"topic": "requests"},
    ),
    Fires("PlacerdOutboxStuck", {OUTBOX: "3x60", PUBLISHED: "500x60"}, 2, STUCK),
    Fires("PlacerdOutboxStuck", {PAUSED: ONE}, 1, STUCK),
    Fires(
        "PlacerdDeadLetters",
        {DEAD_LETTERS: "0 1x60"},
        1,
        "Cell main has received events that it cannot use.",
    ),
    Fires(
        "PlacerdExceptions",
        {FAILURES: "0 1x60"},
        1,
        "The daemon of cell main, or a plugin, has raised an exception.",
    ),
    Fires("PlacerdAlertRouterDown", {UP_ROUTER: ZERO}, 2, NO_ROUTER),
    Fires("PlacerdAlertRouterDown", {UP_ROUTER: GONE}, 2, NO_ROUTER),
    Fires("PlacerdAlertRouterFailing", {FOLLOWING: ZERO}, 5, NO_DELIVERY),
    Fires("PlacerdAlertRouterFailing", {UNREACHABLE: ONE}, 5, NO_DELIVERY),
    Fires("PlacerdAlertRouterFailing", {UNDELIVERED: "0+1x60"}, 6, NO_DELIVERY),
    Fires("PlacerdManyStalledRollouts", {STALLED: "3x60"}, 10, "Cell main has 3 halted rollouts."),
    Fires("PlacerdManyFlappingNodes", {FLAPPING: "4x60"}, 10, "Cell main has 4 flapping nodes."),
    Fires(
        "PlacerdManyExposedQuorums",
        {EXPOSED: "3x60"},
        10,
        "In cell main, 3 workloads would lose their quorum with one zone.",
    ),
    Fires(
        "PlacerdManyStarvedRequests",
        {STARVED: "3x60"},
        10,
        "In cell main, 3 requests that are owed room have waited over an hour.",
    ),
    Fires(
        "PlacerdManyEvictions",
        {EVICTED: "0+3x60"},
        19,
        "Cell main keeps evicting replicas, so work is being lost.",
    ),
    Fires("PlacerdManyUnhealthyGpus", {BAD_GPUS: "8x60"}, 10, "Cell main has 8 unhealthy GPUs."),
    Fires(
        "PlacerdGpusStranded",
        {STRANDED_GPUS: "12.5x60"},
        15,
        "Cell main has 12.5 GPUs free that its work cannot use.",
    ),
]
SILENT = [
    ("PlacerdManyUnhealthyGpus", "the usual few", {BAD_GPUS: "4x60"}),
    ("PlacerdManyUnhealthyGpus", "two in a small cell", {BAD_GPUS: "2x60", GPUS: "8x60"}),
    ("PlacerdManyUnhealthyGpus", "a driver is upgraded", {BAD_GPUS: "8x9 0x50"}),
    ("PlacerdManyUnhealthyGpus", "no cards", {GPUS: ZERO, FREE_GPUS: ZERO}),
    ("PlacerdGpusStranded", "plenty is usable", {STRANDED_GPUS: "15x60", FREE_GPUS: "60x60"}),
    ("PlacerdGpusStranded", "packed full", {STRANDED_GPUS: "5x60", FREE_GPUS: "5x60"}),
    ("PlacerdGpusStranded", "one node", {STRANDED_GPUS: ONE, FREE_GPUS: ONE, GPUS: "4x60"}),
    ("PlacerdManyStarvedRequests", "two large jobs", {STARVED: "2x60"}),
    ("PlacerdManyEvictions", "one gang takes half the fleet", {EVICTED: "0 500x59"}),
    ("PlacerdManyEvictions", "one in a hundred", {EVICTED: "0+1x60"}),
    ("PlacerdManyEvictions", "a few in a small cell", {EVICTED: "0+0.4x60", REPLICAS: "9x60"}),
    ("PlacerdManyStalledRollouts", "two bad releases", {STALLED: "2x60"}),
    ("PlacerdManyStalledRollouts", "soon reverted", {STALLED: "5x9 0x50"}),
    ("PlacerdManyFlappingNodes", "one hold after a rough reboot", {FLAPPING: "9x12 0x47"}),
    (
        "PlacerdManyExposedQuorums",
        "two, seen by two daemons in a takeover",
        {EXPOSED: "2x60", EXPOSED.replace(A, B): "2x60"},
    ),
    ("PlacerdNoLeader", "a takeover", {LEADS_A: "1x9 0x50", LEADS_B: "0x10 1x49"}),
    ("PlacerdHalted", "one scrape", {HALTED: BLIP}),
    ("PlacerdOutage", "a server restarts", {OUTAGE: "0x9 1x2 0x47"}),
    ("PlacerdDaemonDown", "an upgrade", {UP_B: "1x9 0x7 1x42"}),
    ("PlacerdNotScraped", "one cell is retired", NEIGHBOUR | dict.fromkeys(HEALTHY, GONE)),
    ("PlacerdLeaderFlapping", "three takeovers", {TERMS: "1x9 2 3 4x48"}),
    ("PlacerdRedisHealed", "long ago", {HEALINGS: ONE, STARTED: "-9000x60"}),
    ("PlacerdSlowDecisions", "one in 200 is slow", {QUICK: "0+99.5x60"}),
    (
        "PlacerdSlowDecisions",
        "one slow request all day",
        {QUICK: ZERO, WITHIN_1_S: "0x9 1x50", TIMED: "0x9 1x50"},
    ),
    ("PlacerdManyRejections", "one in 11", {REJECTED: "0+10x60"}),
    ("PlacerdManyRejections", "a trickle", {PLACED: ZERO, REJECTED: "0+0.25x60"}),
    ("PlacerdLagging", "a burst is worked off", {LAG: "0x9 90000-10000x9 0x40"}),
    ("PlacerdLagging", "steady and small", {LAG: "1000x60"}),
    ("PlacerdOutboxStuck", "never empty but moving", {OUTBOX: "900x60"}),
    ("PlacerdOutboxStuck", "idle", {PUBLISHED: "500x60"}),
    ("PlacerdOutboxStuck", "full for a moment", {PAUSED: BLIP}),
    ("PlacerdDeadLetters", "old ones, then a restart", {DEAD_LETTERS: "7x9 0x50"}),
    ("PlacerdExceptions", "old ones, then a restart", {FAILURES: "7x9 0x50"}),
    ("PlacerdAlertRouterDown", "a restart", {UP_ROUTER: DIP}),
    ("PlacerdAlertRouterFailing", "catching up", {FOLLOWING: DIP}),
    (
        "PlacerdAlertRouterFailing",
        "one failed delivery",
        {UNREACHABLE: BLIP, UNDELIVERED: "0x9 1x50"},
    ),
]


def story_test(name, changes, **checks):
    series = HEALTHY | changes
    inputs = [{"series": each, "values": values} for each, values in series.items()]
    return {"name": name, "interval": "30s", "input_series": inputs} | checks


def run(tests, folder):
    suite = {"rule_files": [str(RULES_FILE)], "evaluation_interval": "30s", "tests": tests}
    (folder / "stories.json").write_text(json.dumps(suite))
    promtool("test", "rules", folder / "stories.json")


def firing_test(story, rule):
    when = f"{story.minute}m"
    labels = {"cell": "main"} | rule["labels"] | (story.labels or {})
    expected = {
        "exp_labels": {name: value for name, value in labels.items() if value},
        "exp_annotations": rule["annotations"] | {"summary": story.summary},
    }
    others = f'ALERTS{{alertstate="firing", alertname!~"{story.alert}|{ALWAYS}"}}'
    return story_test(
        f"{story.alert}: {story.changes}",
        NEIGHBOUR | story.changes,
        alert_rule_test=[{"eval_time": when, "alertname": story.alert, "exp_alerts": [expected]}],
        promql_expr_test=[{"eval_time": when, "expr": others, "exp_samples": []}],
    )


def silent_test(alert, story, changes):
    ever = f'count_over_time(ALERTS{{alertstate="firing", alertname!="{ALWAYS}"}}[1h])'
    check = {"eval_time": "20m", "expr": ever, "exp_samples": []}
    return story_test(f"{alert}: {story}", changes, promql_expr_test=[check])


def test_each_alert_fires_in_time_and_no_other_does(tmp_path):
    rules = alert_rules()
    run([firing_test(story, rules[story.alert]) for story in FIRING], tmp_path)


def test_nothing_ever_fires_on_a_near_miss(tmp_path):
    run([silent_test(*story) for story in SILENT], tmp_path)


def test_the_dead_mans_switch_fires_with_no_series_at_all(tmp_path):
    rule = alert_rules()[ALWAYS]
    expected = {"exp_labels": rule["labels"], "exp_annotations": rule["annotations"]}
    check = {"eval_time": "0m", "alertname": ALWAYS, "exp_alerts": [expected]}
    run([{"interval": "30s", "input_series": [], "alert_rule_test": [check]}], tmp_path)


def test_every_alert_has_both_kinds_of_story_and_a_level():
    rules = alert_rules()
    assert (
        {each.alert for each in FIRING} == {alert for alert, *_ in SILENT} == set(rules) - {ALWAYS}
    )
    assert {rule["labels"]["level"] for rule in rules.values()} <= {"info", "warn", "critical"}


def test_prometheus_accepts_the_configuration():
    promtool("check", "config", CONFIG_FILE)
