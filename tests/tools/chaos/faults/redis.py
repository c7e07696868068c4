"""A Redis that is away or refuses writes."""

from tests.support import wait_until
from tests.tools.chaos.faults import outages


def _primary(lab):
    return lab.redis.client(lab.redis.primary)


def redis_restarted(lab):
    server = lab.redis.primary
    with _primary(lab) as client:  # a former replica has no complete file before this
        wait_until(lambda: not _is_rewriting(client.info("persistence")), "the append-only file")
    server.kill()
    lab.expect("redis", lab.daemons.seats, outages.duration_s(lab))
    server.config.pop("replicaof", None)
    server.start()
    lab.time_answer()


def _is_rewriting(persistence):
    return persistence["aof_rewrite_in_progress"] or persistence["aof_rewrite_scheduled"]


def redis_stalled(lab):
    outages.stall(lab, "redis", [lab.redis.primary])


def redis_cut(lab):
    outages.cut(lab, "redis")


def leader_isolated_from_redis(lab):
    outages.isolate_leader(lab, "redis")


def commit_reply_lost(lab):
    proxies = [proxy for seat in lab.daemons.seats for proxy in seat.proxies["redis"]]
    for proxy in proxies:
        proxy.lose_reply_to = b'"replicas":[{"number":'  # the outputs are compressed
    wait_until(lambda: not all(proxy.lose_reply_to for proxy in proxies), "a commit")
    for proxy in proxies:
        proxy.lose_reply_to = None
    lab.time_answer()


def scripts_flushed(lab):
    with _primary(lab) as client:
        client.script_flush()
    lab.time_answer()


def redis_out_of_memory(lab):
    with _primary(lab) as client:
        client.config_set("maxmemory", 1)
        lab.expect_of_leader("redis", 1 + outages.duration_s(lab))
        client.config_set("maxmemory", 0)
    lab.time_answer()


WEIGHTS = {
    redis_restarted: 3,
    redis_stalled: 3,
    redis_cut: 4,
    leader_isolated_from_redis: 3,
    commit_reply_lost: 5,
    scripts_flushed: 3,
    redis_out_of_memory: 3,
}
