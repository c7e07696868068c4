"""Four cells on one Kafka and one Redis Cluster, which use the same names for everything."""

import signal
from collections import defaultdict
from contextlib import ExitStack

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions
from confluent_kafka.admin import AdminClient

from placerd_consumers.addresses import checked_cell
from placerd_consumers.topics import INPUT_TOPICS, NEEDED
from tests.support import LiveCell, heartbeat, place, wait_until
from tests.support.redis_cluster import RedisCluster

# One is a prefix of the others, and Kafka takes `_` for `.` when it compares topics' names.
NAMES = ["a", "a-b", "a_b", "a_state"]
WORKLOADS = ["w0", "w1", "w2", "w3"]


def names_in(kafka):
    """Its topics and its consumer groups."""
    groups = kafka.list_consumer_groups().result()
    assert not groups.errors
    topics = set(kafka.list_topics(timeout=60).topics) - {"__consumer_offsets"}
    return topics, {each.group_id for each in groups.valid}


def topics_of_group(kafka, group):
    asked = kafka.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
    return {each.topic for each in asked[group].result().topic_partitions}


def assert_kafka_is_divided(kafka, before):
    for name in NAMES:
        inputs = {f"placerd.{name}.{topic}" for topic in INPUT_TOPICS}
        group = f"placerd.{name}"
        assert wait_until(lambda group=group: topics_of_group(kafka, group), group) == inputs
    topics, groups = (now - old for now, old in zip(names_in(kafka), before, strict=True))
    assert topics == {f"placerd.{name}.{topic}" for name in NAMES for topic in NEEDED}
    assert groups == {f"placerd.{name}" for name in NAMES}


def assert_redis_is_divided(cluster, cells):
    homes, kinds, holders = defaultdict(set), defaultdict(set), {}
    for number, primary in enumerate(cluster.admins):
        for key in primary.scan_iter():
            [owner] = [name for name in NAMES if key.startswith(f"placerd:{{{name}}}:")]
            kind = key.partition("}:")[2]
            homes[owner].add((number, primary.execute_command("CLUSTER KEYSLOT", key)))
            kinds[owner].add(kind)
            if kind == "lease":
                holders[owner] = int(primary.get(key).split("/")[1])
    assert [len(homes[name]) for name in NAMES] == [1] * len(NAMES)
    primaries = {number for home in homes.values() for number, _ in home}
    assert 1 < len(primaries) < len(NAMES)  # some cells are neighbours, and some are not
    for name in NAMES:
        assert kinds[name] >= {"summary", "journal", "table:nodes", "table:workloads"}
    assert holders == {cell.name: cell.daemons[0].process.pid for cell in cells}


def test_four_cells_share_no_key_topic_or_lock(servers, tmp_path):
    kafka = AdminClient({"bootstrap.servers": servers.kafka, "log_level": 0})
    before = names_in(kafka)
    with ExitStack() as stack:
        cluster = stack.enter_context(RedisCluster(tmp_path, 3)).form()
        cells = []
        for name in NAMES:
            (tmp_path / name).mkdir()
            cells.append(stack.enter_context(LiveCell(servers, tmp_path / name, name)))
            cells[-1].start(redis=cluster.nodes[0].url, lease_s=600)

        # The node has another size in each cell, so the same requests get other answers.
        for cores, cell in enumerate(cells, 1):
            cell.register(cell.daemons[0].wait_for_role("leader"), heartbeat("n", cores))
            cell.send("requests", *map(place, WORKLOADS))
        for cores, cell in enumerate(cells, 1):
            outcomes = [cell.answer(name)["outcome"] for name in WORKLOADS]
            assert outcomes == ["placed"] * cores + ["rejected"] * (len(WORKLOADS) - cores)
        assert_kafka_is_divided(kafka, before)
        assert_redis_is_divided(cluster, cells)

        def release(cell):
            return {"type": "workload.release", "id": f"only-{cell.name}", "workload": "w0"}

        # A frozen daemon keeps its lease, its connections and whatever else it holds.
        frozen, *others = cells
        frozen.daemons[0].process.send_signal(signal.SIGSTOP)
        frozen.send("requests", release(frozen))
        for cell in others:
            assert cell.decide(release(cell))["outcome"] == "released"
        assert [each["request"] for each in frozen.outputs("decisions")] == WORKLOADS
        frozen.daemons[0].process.send_signal(signal.SIGCONT)
        assert frozen.answer(release(frozen)["id"])["outcome"] == "released"

        assert frozen.daemons[0].terminate() == 0
        for cell in others:
            assert cell.decide(place("last"))["outcome"] == "placed"
        for cell in cells:
            asked = [*WORKLOADS, f"only-{cell.name}", *["last"] * (cell in others)]
            assert [each["request"] for each in cell.outputs("decisions")] == asked


@pytest.mark.parametrize("name", ["a.b", "a}b", "{a}", "a:b", "a*", "a\n", ""])
def test_a_name_that_could_reach_into_another_cell_is_refused(name):
    with pytest.raises(ValueError, match="letters, digits"):
        checked_cell(name)
