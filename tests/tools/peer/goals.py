"""What placerd must reach and what it aims for, each as a ratio within one run."""

from contextlib import suppress
from typing import NamedTuple


class Goal(NamedTuple):
    what: str
    ratio: float
    must: float
    aim: float
    is_ceiling: bool

    def _reaches(self, bar):
        return self.ratio <= bar if self.is_ceiling else self.ratio >= bar

    @property
    def is_met(self):
        return self._reaches(self.must)

    def __str__(self):
        verdict = "aim met" if self._reaches(self.aim) else "met" if self.is_met else "MISSED"
        bars = f"{'<=' if self.is_ceiling else '>='} {self.must:g}, aim {self.aim:g}"
        return f"{self.what:46}{self.ratio:8.2f}   {bars:20}{verdict}"


_PLAIN = "plain_per_s"
_IDLE = "peer.plain.idle_create_to_bound_{}_ms"
# What, the figure, what it is divided by, the bar that it must reach, and the aim.
_FLOORS = (
    ("Plain / kube-scheduler", _PLAIN, "peer.plain.pods_per_s", 25, 40),
    ("Zone spread / kube-scheduler", "spread_per_s", "peer.spread.pods_per_s", 40, 80),
    ("Host anti-affinity / kube-scheduler", "anti_per_s", "peer.anti.pods_per_s", 40, 80),
    ("Every size different / plain", "all_different_per_s", _PLAIN, 0.65, 0.85),
    ("All rejected with hints / plain", "rejected_per_s", "rejected_base_per_s", 1 / 3, 1),
    ("Beside 2,000 readings a second / plain", "readings_per_s", _PLAIN, 0.7, 0.9),
    ("With a report for each placement / plain", "reports_per_s", "reports_base_per_s", 0.7, 0.9),
    ("Onto 5,000 waiting nodes / plain", "assignments_per_s", "assignments_base_per_s", 0.8, 0.9),
    ("Preempting / kube-scheduler", "preempting_per_s", "peer_preempting.pods_per_s", 10, 40),
    ("Under 100 quotas / under none", "quotas_per_s", "quotas_base_per_s", 0.8, 0.95),
    ("Churn at 85% full / plain", "churn_per_s", "churn_base_per_s", 0.7, 1),
    ("Twenty times the nodes / plain", "large_per_s", "large_base_per_s", 0.6, 0.8),
    ("Plain / the same without the copy", "with_copy_per_s", "without_copy_per_s", 0.85, 0.95),
)
_CEILINGS = (
    ("Idle p50 / kube-scheduler", "idle_ms.p50", _IDLE.format("p50"), 1, 0.5),
    ("Idle p99 / kube-scheduler", "idle_ms.p99", _IDLE.format("p99"), 1, 0.5),
    ("p99 at half rate / idle p99", "paced_ms.p99", "idle_ms.p99", 5, 3),
    ("Memory at twenty times the nodes / 1 GiB", "daemon_mib", 1024, 2.5, 2),
    ("5,000 waiting calls / 200 MiB", "assignments_mib", 200, 1, 0.5),
    ("100 times the replicas / the cost before", "many_replicas_us", "few_replicas_us", 2, 2),
    ("A release, ten times the queue: fleet full", "full_many_us", "full_few_us", 2, 1),
    ("  tenants at their limits", "limited_many_us", "limited_few_us", 2, 1),
    ("A gang of 512 in a rack / a plain decision", "gang_in_rack", 1, 1000, 500),
    ("  in a zone", "gang_in_zone", 1, 1000, 500),
    ("A rollout ten times as large", "rollout_large_s", "rollout_small_s", 13, 10),
    ("  with changes_only", "rollout_changes_large_s", "rollout_changes_small_s", 13, 10),
    ("Longest hold in an outage / 250 ms", "outage_hold_ms", 250, 1, 1),
    ("Takeover after SIGKILL / 1 s", "killed_takeover_s", 1, 5, 2),
    ("Emptied Redis to an answer / 1 s", "healing_s", 1, 15, 5),
    ("The same, large / a cold start", "large_healing_s", "cold_start_s", 2, 1),
    ("  with the daemon lost too", "large_cold_healing_s", "cold_start_s", 2, 1),
)


def _find(figures, path):
    if not isinstance(path, str):
        return path
    for step in path.split("."):
        figures = figures[step]
    return figures


def goals(figures):
    """Those whose scenarios were run."""
    for is_ceiling, table in ((False, _FLOORS), (True, _CEILINGS)):
        for what, figure, base, must, aim in table:
            with suppress(KeyError):
                ratio = _find(figures, figure) / _find(figures, base)
                yield Goal(what, ratio, must, aim, is_ceiling)
