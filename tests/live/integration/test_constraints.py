"""Rules, pools and profiles outlive the daemon that was told of them."""

from tests.support import heartbeat, place, wait_until

HOTTEST_LAST = [{"name": "metric", "args": {"name": "heat"}, "multiplier": -1}]
SETTINGS = [
    ("policy.set", {"policy": {"heartbeat_timeout_s": 0}}),
    (
        "pool.put",
        {
            "name": "acme",
            "nodes": ["d"],
            "labels": {"class": "gold"},
            "policy": {"cpu_overcommit_percent": 200},
            "only_for": {"tenant": ["acme"]},
            "confine": True,
        },
    ),
    ("rule.put", {"name": "pair", "kind": "together", "workloads": ["app", "cache"]}),
    ("rule.put", {"name": "split", "kind": "apart", "workloads": ["app", "db"]}),
    (
        "rule.put",
        {"name": "home", "kind": "node", "workloads": ["db"], "nodes": ["a"], "strict": True},
    ),
    ("profile.put", {"name": "cool", "weighers": HOTTEST_LAST}),
    ("pool.put", {"name": "gone", "only_for": {"tenant": ["nobody"]}}),
    ("rule.put", {"name": "gone", "kind": "apart", "workloads": ["cache", "other"]}),
    ("profile.put", {"name": "gone"}),
    *((f"{what}.delete", {"name": "gone"}) for what in ("pool", "rule", "profile")),
]


def configure(cell, daemon):
    heats = {"a": 3, "b": 2, "c": 1, "d": 0}
    cell.register(daemon, *(heartbeat(n) | {"metrics": {"heat": h}} for n, h in heats.items()))
    commands = [{"type": t, "id": f"c{n}", **fields} for n, (t, fields) in enumerate(SETTINGS)]
    cell.send("control", *commands)
    assert {cell.answer(each["id"])["outcome"] for each in commands} == {"applied"}


def assert_in_force(cell, daemon):
    def outcome(*arguments, **fields):
        decision = cell.decide(place(*arguments, **fields))
        return [each["node"] for each in decision["placements"]], decision.get("rejected")

    assert [rule["name"] for rule in daemon.ask("query.rules")["rules"]] == [
        "home",
        "pair",
        "split",
    ]
    assert outcome("cold", profile="cool") == (["c"], {"pool": 1})
    assert cell.decide(place("lost", profile="gone"))["why"] == "there is no profile 'gone'"
    assert outcome("cache") == (["b"], {"pool": 1, "apart": 1})
    assert outcome("app") == (["b"], {"pool": 1, "together": 2})
    assert outcome("db") == (["a"], {"pool": 1, "node_rule": 2})
    gold = {"labels": {"tenant": "acme"}, "selector": {"class": "gold"}}
    assert outcome("shop", 4, replicas=2, **gold) == (["d", "d"], {"selector": 3})
    assert outcome("more", labels={"tenant": "acme"}) == ([], {"pool": 3, "cpu": 1})
    clash = {"name": "clash", "kind": "together", "workloads": ["cache", "db"]}
    ack = cell.decide({"type": "rule.put", "id": "clash", **clash}, "control")
    assert [each["code"] for each in ack["conflicts"]] == ["together_and_apart"]


def test_they_survive_a_restart(cell):
    first = cell.start_leader()
    configure(cell, first)
    assert first.terminate() == 0
    assert_in_force(cell, cell.start_leader())


def test_they_survive_a_takeover_by_a_standby_that_followed_them(cell):
    first = cell.start_leader(lease_s=3600)
    second = cell.start().wait_for_role("standby")
    configure(cell, first)
    wait_until(lambda: len(second.ask("query.rules")["rules"]) == 3, "the standby to follow")
    first.kill()
    cell.redis.delete(cell.keys.lease)  # rather than wait for it to lapse
    assert_in_force(cell, second.wait_for_role("leader"))
