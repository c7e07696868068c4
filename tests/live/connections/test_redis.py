"""TLS, the least ACL, Cluster and Valkey. Each server's user has the rules in the manual."""

import re
from contextlib import ExitStack
from urllib.parse import quote

import pytest
import redis

from placerd.local import RedisServer
from placerd.local.programs import conda_program
from placerd.local.server import HOST, free_port
from placerd.store import Store, connect
from tests import CHECKOUT
from tests.live.connections.passwords import RIGHT, WRONG, assert_discreet, password_file
from tests.support import LiveCell, heartbeat, place, wait_until
from tests.support.api import assignments
from tests.support.redis_cluster import RedisCluster
from tests.support.sentinel import NAME, SentinelRedis, SentinelServer

MANUAL = (CHECKOUT / "docs/configuration.md").read_text()


def documented_rules(user, cell="main"):
    [rules] = re.findall(rf"^user {user} (.*)$", MANUAL, re.MULTILINE)
    return rules.replace("PASSWORD", RIGHT).replace("{main}", f"{{{cell}}}")


def secured(kind, folder, config, authority, cell="main", **arguments):
    """Speaks only TLS, and wants a client certificate. The password `admin` is for the set-up."""
    port = free_port()
    is_sentinel = kind is SentinelServer
    user = "placerd-watch" if is_sentinel else "placerd"
    config = config | {
        "port": 0,
        "tls-port": port,
        "tls-ca-cert-file": authority.ca,
        "tls-cert-file": authority.cert,
        "tls-key-file": authority.key,
        "tls-replication": "yes",
        "tls-cluster": "yes",
        "requirepass": "admin",
        "sentinel auth-pass" if is_sentinel else "masterauth": f"{NAME * is_sentinel} admin",
        f"user {user}": documented_rules(user, cell),
    }
    return kind(folder, port=port, config=config, **arguments)


def tls(authority):
    return {
        "ssl_ca_certs": authority.ca,
        "ssl_certfile": authority.cert,
        "ssl_keyfile": authority.key,
    }


def query(authority, **more):
    return "&".join(f"{name}={quote(str(v))}" for name, v in (tls(authority) | more).items())


def as_admin(authority):
    return {"ssl": True, "password": "admin"} | {k: str(v) for k, v in tls(authority).items()}


def admin(server, authority):
    return redis.Redis(HOST, server.port, decode_responses=True, **as_admin(authority))


def test_the_least_acl_is_enough_and_no_more_behind_sentinel_with_tls(cell, authority, tmp_path):
    def make(kind, folder, config):
        return secured(kind, folder, config, authority, cell.name)

    secret = password_file(tmp_path, WRONG)
    logins = {"password_file": secret, "sentinel_username": "placerd-watch"}
    options = query(authority, **logins, sentinel_password=RIGHT)
    with SentinelRedis(tmp_path, 1, 1, 60_000, make, as_admin(authority)) as group:
        url = f"rediss+sentinel://placerd@{group.addresses}/{NAME}?{options}"
        settings = {"redis": url, "redis_replicas": 1, "journal_s": 0.001, "log_level": "debug"}
        with admin(group.primary, authority) as primary:
            primary.config_resetstat()
            daemon = cell.start(**settings)
            daemon.wait_for_problem("redis", saying="invalid username-password pair")
            assert_discreet(daemon)
            password_file(tmp_path, RIGHT)
            cell.register(daemon.wait_for_role("leader"), heartbeat("a"))
            assert cell.decide(place("web"))["outcome"] == "placed"
            release = {"type": "workload.release", "id": "end", "workload": "web"}
            assert cell.decide(release)["outcome"] == "released"
            wait_until(lambda: "cmdstat_lpop" in primary.info("commandstats"), "a trim")
            primary.delete(cell.keys.table("nodes"))
            daemon.wait_for_metric("placerd_healings_total", 1)
            assert_discreet(daemon)
            assert daemon.terminate() == 0
            used = {name.removeprefix("cmdstat_") for name in primary.info("commandstats")}
            refused = {each["object"] for each in primary.acl_log() if each["reason"] != "auth"}
    assert set(re.findall(r"\+(\S+)", documented_rules("placerd"))) <= used
    assert {each.partition("|")[0] for each in refused} <= {"client"}  # redis-py's greeting


def test_a_daemon_that_could_not_heal_names_what_it_lacks_and_takes_no_lease(cell, tmp_path):
    with RedisServer(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        client.execute_command("ACL SETUSER default -rename -persist")
        daemon = cell.start(redis=server.url)
        daemon.wait_for_problem("missing_rights", saying="+rename +persist in Redis")
        assert not client.keys()
        client.execute_command("ACL SETUSER default +@all")
        daemon.wait_for_role("leader")


def test_valkey_serves_a_cell_with_tls_and_the_least_acl(cell, authority, tmp_path):
    valkey = conda_program("valkey-server", "valkey-server")
    with secured(RedisServer, tmp_path, {}, authority, cell.name, executable=valkey) as server:
        url = f"rediss://placerd:{quote(RIGHT, '')}@{HOST}:{server.port}?{query(authority)}"
        first = cell.start_leader(redis=url, log_level="debug")
        second = cell.start(redis=url)
        cell.register(first, heartbeat("a", cpu=1))
        assert cell.decide(place("web"))["outcome"] == "placed"
        assert_discreet(first)
        assert first.terminate() == 0
        assert cell.decide(place("no-room"))["outcome"] != "placed"
        assert second.wait_for_role("leader").ask("query.workloads")["workloads"]
        with admin(server, authority) as client:
            assert client.info()["server_name"] == "valkey"


async def test_a_refusal_names_its_cause_and_no_password(authority, stranger, tmp_path):
    with secured(RedisServer, tmp_path, {}, authority) as server:
        at, ours = f"{HOST}:{server.port}", query(authority)
        right, wrong = (f"placerd:{quote(each, '')}@{at}" for each in (RIGHT, WRONG))
        for url, cause in [
            (f"rediss://{wrong}?{ours}", "invalid username-password pair"),
            (f"rediss+cluster://{wrong}?{ours}", "invalid username-password pair"),
            (f"rediss://{at}?{ours}", "authenticated|Authentication required"),
            (f"rediss://{right}?{query(stranger)}", "certificate verify failed"),
            (f"rediss+sentinel://{right}/x?{query(stranger)}", "certificate verify failed"),
            (f"rediss://{right.replace(HOST, 'localhost')}?{ours}", "not valid for 'localhost'"),
            (f"rediss://{right}?{ours}", "permissions to access"),
        ]:
            async with connect(url, 60) as client:
                with pytest.raises(redis.RedisError, match=cause) as raised:
                    await Store(client, "another-cell").summary()
            assert "hunter2" not in str(raised.getrepr(style="native"))


def test_two_cells_live_on_two_nodes_of_a_cluster_and_one_moves(servers, authority, tmp_path):
    def make(kind, folder, config):
        return secured(kind, folder, config, authority, "*")

    with ExitStack() as stack:
        cluster = stack.enter_context(RedisCluster(tmp_path, 2, make, as_admin(authority)))
        nodes, admins = cluster.nodes, cluster.admins
        cells = [stack.enter_context(LiveCell(servers, each.folder)) for each in nodes]
        slots = [admins[0].execute_command("CLUSTER KEYSLOT", each.keys.lease) for each in cells]
        cluster.form([[slot] for slot in slots])
        seeds = f"{HOST}:{free_port()},{HOST}:{nodes[0].port}"  # one is down, and one is not listed
        options = query(authority, password_file=password_file(tmp_path))
        for cell in cells:
            cell.start(redis=f"rediss+cluster://placerd@{seeds}?{options}", token="t")
        for cell, client in zip(cells, admins, strict=True):
            cell.register(cell.daemons[0].wait_for_role("leader"), heartbeat("a", cpu=2))
            assert cell.decide(place("first"))["outcome"] == "placed"
            assert {key.split(":")[1] for key in client.scan_iter()} == {f"{{{cell.name}}}"}

        move_slot(slots[0], *admins, nodes[1].port)
        assert cells[0].decide(place("second"))["outcome"] == "placed"
        assert cells[0].decide(place("no-room"))["outcome"] != "placed"
        assert admins[0].keys() == []

        def promise():
            return assignments(cells[0].daemons[0].address, "a", "t")[1].get("safe_for_s")

        assert wait_until(promise, "a promise")
        servers.kafka_server.freeze()
        stack.callback(servers.kafka_server.thaw)
        assert promise() == 0  # only the copy in Kafka would show a leader on another primary


def move_slot(slot, source, target, port):
    """The steps of `redis-cli --cluster reshard`."""
    source_id, target_id = (each.execute_command("CLUSTER MYID") for each in (source, target))
    target.execute_command("CLUSTER SETSLOT", slot, "IMPORTING", source_id)
    source.execute_command("CLUSTER SETSLOT", slot, "MIGRATING", target_id)
    while keys := source.keys():
        source.migrate(HOST, port, keys, 0, 60_000, auth="admin")
    for each in (target, source):
        each.execute_command("CLUSTER SETSLOT", slot, "NODE", target_id)
