"""A Redis that is away, refuses writes, fails over, or has lost state."""

import subprocess
import sys
import time
from contextlib import contextmanager

from tests.support import wait_until
from tests.support.sentinel import NAME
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
    outages.stall(lab, "redis", lab.redis.primary.pid)


def redis_cut(lab):
    outages.cut(lab, "redis")


def leader_isolated_from_redis(lab):
    outages.isolate_leader(lab, "redis")


def commit_reply_lost(lab):
    proxies = [proxy for seat in lab.daemons.seats for proxy in seat.proxies["redis"]]
    for proxy in proxies:
        proxy.lose_reply_to = b'"type":"decision"'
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


def failover(lab):
    """The replica has all that was committed."""
    _wait_for_replica(lab)
    with _primary(lab) as client:
        client.client_pause(60_000, all=False)
        written = client.info("replication")["master_repl_offset"]
    with lab.redis.client(lab.redis.replicas[0]) as replica:
        wait_until(lambda: replica.info()["slave_repl_offset"] >= written, "the replica")
    with _failed_over(lab):
        lab.time_answer()


def failover_losing_commits(lab):
    """With redis_replicas at 1, what the replica lacks was never published."""
    lab.daemons.switch("ignore_replicas", False)
    lab.await_answer()
    _stop_replication(lab)
    lab.expect_of_leader("publishing")
    with _failed_over(lab):
        lab.time_answer()


def failover_losing_decisions(lab):
    lab.daemons.switch("ignore_replicas", True)
    _stop_replication(lab)
    kept = lab.recorder.last_seq
    for _ in range(3):
        lab.await_answer()
    with _failed_over(lab):
        _recover(lab, kept)


def redis_emptied(lab):
    backup, kept = lab.folder / "cell.backup", lab.recorder.last_seq
    backup.unlink(missing_ok=True)
    _operate(lab, "backup", backup)
    lab.await_answer()
    with _primary(lab) as client:
        client.flushall()
    lab.expect("lost_state", lab.daemons.seats)
    _operate(lab, "restore", backup)
    _recover(lab, kept)


def _wait_for_replica(lab):
    with lab.redis.client(lab.redis.replicas[0]) as replica:
        wait_until(lambda: replica.info()["master_link_status"] == "up", "the replica's link")
    lab.redis.wait_until_able_to_fail_over()


def _stop_replication(lab):
    _wait_for_replica(lab)
    with lab.redis.client(lab.redis.replicas[0]) as replica:
        replica.config_set("masterauth", "wrong")
        replica.config_set("masteruser", "nobody")
        replica.client_kill_filter(_type="master")


@contextmanager
def _failed_over(lab):
    old = lab.redis.primary
    with lab.redis.client(lab.redis.sentinels[0]) as sentinel:
        old.kill()
        sentinel.sentinel_failover(NAME)
        wait_until(lambda: sentinel.sentinel_master(NAME)["port"] != old.port, "the promotion")
    with _primary(lab) as client:
        client.config_set("masteruser", "")
        client.config_set("masterauth", "")
    lab.redis.rejoin(old)
    yield


def _recover(lab, kept_seq):
    lab.expect("lost_state", lab.daemons.seats, 0.3)
    lab.recorder.catch_up()
    lab.history.rollbacks.append((kept_seq, lab.recorder.last_seq))
    since = time.monotonic()
    _operate(lab, "recover", "--yes")
    lab.time_answer(since)


def _operate(lab, *arguments):
    flags = [f"--{name}={value}" for name, value in lab.addresses.items()]
    command = [sys.executable, "-m", "placerd", *arguments, *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    with (lab.folder / "operator.log").open("a") as log:
        print("$ placerd", *arguments, f"\n{done.stdout}{done.stderr}", file=log)
    assert done.returncode == 0, f"placerd {arguments[0]} failed: {done.stdout}{done.stderr}"


WEIGHTS = {
    redis_restarted: 3,
    redis_stalled: 3,
    redis_cut: 4,
    leader_isolated_from_redis: 3,
    commit_reply_lost: 5,
    scripts_flushed: 3,
    redis_out_of_memory: 3,
    failover: 1,
    failover_losing_commits: 1,
    failover_losing_decisions: 1,
    redis_emptied: 1,
}
