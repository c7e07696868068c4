"""Short seeded runs: one of the real daemon, and two with its safeguards broken on purpose."""

import signal
import time
from types import SimpleNamespace

import pytest

from tests.support import wait_until
from tests.tools.chaos.checker import check
from tests.tools.chaos.faults import KINDS, kafka, leaders, redis, rollouts
from tests.tools.chaos.lab import SHORT_TIMEOUTS, Lab
from tests.tools.chaos.run import inject, judge
from tests.tools.chaos.test_history import check_file


@pytest.fixture
def lab(servers, tmp_path):
    shared_kafka = SimpleNamespace(address=servers.kafka)
    with Lab(tmp_path, shared_kafka, 1, 200, SHORT_TIMEOUTS | {"lease_s": 1}) as lab:
        yield lab


def test_a_short_run_breaks_no_promise(lab):
    faults = [
        leaders.killed_after_commit,
        leaders.killed_in_mid_publish,
        leaders.frozen_before_commit,
        leaders.two_leaders,
        redis.commit_reply_lost,
        redis.scripts_flushed,
        redis.redis_out_of_memory,
        kafka.kafka_cut,
        KINDS["redis_emptied_under_frozen_leader"],
        KINDS["redis_rolled_back_during_healing"],
        KINDS["redis_key_lost"],
        rollouts.leader_and_redis_lost_in_rollout,
    ]
    for fault in lab.random.sample(faults, len(faults)):
        inject(lab, fault)
    assert judge(lab) == [], f"see {lab.history_file}"
    assert lab.history.accepted.total() > 200


@pytest.mark.instruments
def test_the_checker_sees_outputs_that_are_published_before_the_copy(lab):
    """The leader wakes and publishes a batch that its successor has decided anew."""

    def seq_is_reused():
        KINDS["redis_emptied_under_frozen_leader"](lab, boundary="before_copy")
        lab.recorder.catch_up()
        return "seq_reused" in {each.kind for each in check(lab.history)}

    lab.daemons.switch("publish_before_copy", True)
    wait_until(seq_is_reused, "the two leaders' batches to differ")
    lab.close()
    checked = check_file(lab.history_file)
    assert checked.returncode == 1
    assert "VIOLATION seq_reused" in checked.stdout


@pytest.mark.instruments
def test_the_checker_sees_a_broken_outbox_and_a_broken_head_check(lab):
    """No one request is sure of an answer here, so nothing waits for one.

    A broken outbox drops answers at every change of term, which a slow moment can cause. Two
    leaders may give an answer a seq that the recorder has seen, or leave a state that halts both.
    """
    probes = []

    def kinds_found():
        lab.recorder.catch_up()
        return {each.kind for each in check(lab.history)}

    def answers_again():
        probes.append(lab.load.probe())
        time.sleep(0.1)  # probing without a pause would bury the daemons
        return any(map(lab.recorder.answers.get, probes))

    def leaders_contradict():
        # Each time, since a leader whose term has ended anyway leaves its successor alone.
        with lab.redis.client(lab.redis.primary) as primary:
            primary.delete(lab.cell.keys.lease)
        return "seq_reused" in kinds_found()

    lab.daemons.switch("break_outbox", True)
    lab.daemons.start(lab.daemons.trap("after_commit", signal.SIGKILL))
    wait_until(answers_again, "a successor to answer")
    lab.daemons.leader()
    found = kinds_found()
    assert {"output_lost", "unanswered"} <= found
    assert "seq_reused" not in found
    lab.daemons.switch("break_outbox", False)

    lab.daemons.switch("break_head_check", True)
    lab.daemons.switch("break_copy_fence", True)  # either alone stops the second leader
    lab.daemons.switch("ignore_lease", True)
    wait_until(leaders_contradict, "two leaders to contradict each other")
