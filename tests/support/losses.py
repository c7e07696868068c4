"""Ways in which a cell's stores lose things, and a look at what Redis holds."""

from confluent_kafka import OFFSET_END, TopicPartition


def keys_of(cell):
    return [key for key in cell.redis.keys(f"*{cell.name}*") if not key.endswith(b":lease")]


def dump(cell):
    """Every key at one instant, as `put_back` takes it."""
    keys = keys_of(cell)
    with cell.redis.pipeline() as atomically:
        for key in keys:
            atomically.dump(key)
        return {key: value for key, value in zip(keys, atomically.execute(), strict=True) if value}


def put_back(cell, dumped):
    with cell.redis.pipeline() as atomically:
        atomically.delete(*keys_of(cell), cell.keys.marks)
        for key, value in dumped.items():
            atomically.restore(key, 0, value)
        atomically.execute()


def empty_redis(cell):
    cell.redis.delete(*keys_of(cell), cell.keys.marks, cell.keys.lease)


def empty_state_topic(cell):
    end = TopicPartition(cell.topic("state"), 0, OFFSET_END)
    [deletion] = cell.admin.delete_records([end]).values()
    deletion.result()


def lose_both_copies(cell):
    """No daemon can mend one from the other meanwhile, as the lease is another's."""
    cell.redis.set(cell.keys.lease, "nobody")
    for daemon in cell.daemons:
        if daemon.process.poll() is None:
            daemon.wait_for_role("standby")
    empty_state_topic(cell)
    empty_redis(cell)


def records(cell):
    tables = cell.redis.keys(cell.keys.table("*"))
    return {key: cell.redis.hgetall(key) for key in tables if b":staged:" not in key}
