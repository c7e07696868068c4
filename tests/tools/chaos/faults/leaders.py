"""Leaders that die, freeze or do not know that they were deposed."""

import signal
import time

from tests.support import wait_until
from tests.tools.chaos.faults.outages import all_cut_from, duration_s, frozen


def leader_killed(lab):
    leader = lab.daemons.leader()
    time.sleep(lab.random.uniform(0, 0.3))
    leader.daemon.kill()
    _replace(lab, leader)


def leader_terminated(lab):
    leader, since = lab.daemons.leader(), time.monotonic()
    leader.daemon.process.terminate()
    wait_until(
        lambda: any(
            seat.daemon.health()["role"] == "leader" for seat in set(lab.daemons.seats) - {leader}
        ),
        "a successor",
    )
    lab.time_answer(since)
    if status := leader.daemon.process.wait(60):
        lab.violate("unclean_stop", f"exit status {status}")
    lab.daemons.start(leader)


def killed_before_commit(lab):
    _replace(lab, lab.daemons.trap("before_commit", signal.SIGKILL))


def killed_after_commit(lab):
    _replace(lab, lab.daemons.trap("after_commit", signal.SIGKILL))


def killed_after_copy(lab):
    _replace(lab, lab.daemons.trap("after_copy", signal.SIGKILL))


def killed_in_mid_snapshot(lab):
    _replace(lab, lab.daemons.trap("mid_snapshot", signal.SIGKILL))


def killed_in_mid_publish(lab):
    _replace(lab, lab.daemons.trap("mid_publish", signal.SIGKILL))


def killed_while_kafka_is_cut(lab):
    leader = lab.daemons.leader()
    with all_cut_from(lab, "kafka"):
        lab.daemons.start(leader)
        lab.expect("kafka", [leader])
    lab.time_answer()


def _replace(lab, seat):
    lab.daemons.start(seat)
    lab.time_answer()


def leader_frozen(lab):
    with frozen(lab.daemons.leader().daemon.process.pid):
        lab.time_answer()
        time.sleep(duration_s(lab))


def frozen_before_commit(lab):
    _thaw_when_replaced(lab, "before_commit")


def frozen_before_copy(lab):
    _thaw_when_replaced(lab, "before_copy")


def frozen_in_mid_snapshot(lab):
    _thaw_when_replaced(lab, "mid_snapshot")


def frozen_in_mid_publish(lab):
    _thaw_when_replaced(lab, "mid_publish")


def _thaw_when_replaced(lab, boundary):
    seat = lab.daemons.trap(boundary, signal.SIGSTOP)
    lab.time_answer()
    seat.daemon.process.send_signal(signal.SIGCONT)


def two_leaders(lab):
    """The lease is given away behind the leader's back, until commits have collided."""
    before = lab.daemons.total("placerd_commit_conflicts_total")

    def have_collided():
        primary.delete(lab.cell.keys.lease)
        time.sleep(0.3)
        return lab.daemons.total("placerd_commit_conflicts_total") >= before + 2

    lab.daemons.switch("ignore_lease", True)
    with lab.redis.client(lab.redis.primary) as primary:
        wait_until(have_collided, "two leaders' commits to collide")
    lab.daemons.switch("ignore_lease", False)
    lab.time_answer()


def largest_request(lab):
    """Its step may outlast the lease. It is released at once, as each check would pay for it."""
    lab.await_all_answers()
    daemon = lab.daemons.leader().daemon
    terms = daemon.metric("placerd_leader_terms_total")
    asked = {"id": f"largest-{lab.figures[lab.fault].count}", "workload": "largest"}
    with lab.load:
        lab.load.send("requests", asked | {"type": "workload.place", "replicas": 10_000})
        lab.load.send("requests", asked | {"type": "workload.release", "id": asked["id"] + "-end"})

    def is_answered():
        if daemon.request("/healthz")[0] != 200:
            lab.violate("unhealthy", "during a long step")
        return lab.recorder.answers[asked["id"] + "-end"]

    wait_until(is_answered, "the largest request to be answered")
    if (daemon.health()["role"], daemon.metric("placerd_leader_terms_total")) != ("leader", terms):
        lab.violate("lease_lost", "to a long step")
    lab.time_answer()


WEIGHTS = {
    largest_request: 1,
    leader_killed: 5,
    leader_terminated: 4,
    killed_before_commit: 5,
    killed_after_commit: 5,
    killed_after_copy: 4,
    killed_in_mid_snapshot: 2,
    killed_in_mid_publish: 5,
    killed_while_kafka_is_cut: 1,
    leader_frozen: 3,
    frozen_before_commit: 4,
    frozen_before_copy: 3,
    frozen_in_mid_snapshot: 2,
    frozen_in_mid_publish: 4,
    two_leaders: 5,
}
