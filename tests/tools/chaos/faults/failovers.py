"""A Redis whose replica is promoted."""

from tests.support import wait_until
from tests.support.sentinel import NAME


def failover(lab):
    """The replica has all that was committed."""
    _wait_for_replica(lab)
    with lab.redis.client(lab.redis.primary) as client:
        client.client_pause(60_000, all=False)
        written = client.info("replication")["master_repl_offset"]
    with lab.redis.client(lab.redis.replicas[0]) as replica:
        wait_until(lambda: replica.info()["slave_repl_offset"] >= written, "the replica")
    fail_over(lab)
    lab.time_answer()


def failover_losing_commits(lab):
    """With redis_replicas at 1, what the replica lacks was never published."""
    lab.daemons.switch("ignore_replicas", False)
    lab.await_answer()
    stop_replication(lab)
    lab.expect_of_leader("publishing")
    fail_over(lab)
    lab.time_answer()


def _wait_for_replica(lab):
    with lab.redis.client(lab.redis.replicas[0]) as replica:
        wait_until(lambda: replica.info()["master_link_status"] == "up", "the replica's link")
    lab.redis.wait_until_able_to_fail_over()


def stop_replication(lab):
    _wait_for_replica(lab)
    with lab.redis.client(lab.redis.replicas[0]) as replica:
        replica.config_set("masterauth", "wrong")
        replica.config_set("masteruser", "nobody")
        replica.client_kill_filter(_type="master")


def fail_over(lab):
    old = lab.redis.primary
    with lab.redis.client(lab.redis.sentinels[0]) as sentinel:
        old.kill()
        sentinel.sentinel_failover(NAME)
        wait_until(lambda: sentinel.sentinel_master(NAME)["port"] != old.port, "the promotion")
    with lab.redis.client(lab.redis.primary) as client:
        client.config_set("masteruser", "")
        client.config_set("masterauth", "")
    lab.redis.rejoin(old)


WEIGHTS = {failover: 1, failover_losing_commits: 1}
