"""A running cell of each release is upgraded daemon by daemon, under load."""

from collections import Counter
from itertools import chain, count

from tests.support import LiveCell, heartbeat, place, wait_until
from tests.support.losses import empty_redis, records
from tests.tools.against.sides import export

NODES = 10
CORES = 20


def test_no_answer_is_lost_and_the_upgraded_cell_heals(release, servers, tmp_path):
    old = {"environment": {"PYTHONPATH": export(release.name).python_path}, "checkpoint_s": 3600}
    new = {"checkpoint_s": 3600}
    sent, numbers = [], count()

    def under_load(condition, what):
        def send_and_look():
            for number in (next(numbers) for _ in range(5)):
                release = {
                    "type": "workload.release",
                    "id": f"r{number}",
                    "workload": f"w{number - 90}",
                }
                sent.extend([place(f"w{number}", replicas=number % 5 + 1), release])
            cell.send("requests", *sent[-10:])
            return condition()

        return wait_until(send_and_look, what)

    def await_role(daemon, role):
        under_load(lambda: daemon.health().items() >= {"ok": True, "role": role}.items(), role)
        return daemon

    def await_answers():
        wanted = len(sent) + 10
        under_load(lambda: len(cell.messages("decisions")) > wanted, "answers")

    with LiveCell(servers, tmp_path) as cell:
        leader = cell.start_leader(**old)
        standby = cell.start(**old)
        assert cell.topic("state") not in cell.admin.list_topics(timeout=60).topics
        cell.decide(
            {"type": "policy.set", "id": "p", "policy": {"heartbeat_timeout_s": 0}}, "control"
        )
        cell.register(leader, *(heartbeat(f"n{number}", cpu=CORES) for number in range(NODES)))
        await_role(standby, "standby")
        await_answers()

        assert standby.terminate() == 0
        upgraded = await_role(cell.start(**new), "standby")
        await_answers()
        leader.process.terminate()
        await_role(upgraded, "leader")
        forgotten = cell.start(**old)
        under_load(lambda: "newer_format" in forgotten.health()["problems"], "the old one to halt")
        assert forgotten.terminate() == 0
        second = await_role(cell.start(**new), "standby")
        await_answers()

        _, *decisions = cell.wait_for_outputs("decisions", 1 + len(sent))
        assert [each["request"] for each in decisions] == [each["id"] for each in sent]
        held = {}
        for decision in decisions:
            held[decision["workload"]] = [each["node"] for each in decision["placements"]]
            assert max(Counter(chain(*held.values())).values(), default=0) <= CORES

        before = records(cell)
        empty_redis(cell)
        daemons = upgraded, second
        wait_until(lambda: any(d.metric("placerd_healings_total") for d in daemons), "a healing")
        assert records(cell) == before
