import pytest

from placerd.importers import proxmox
from placerd.importers.common import ImportFailed
from tests.offline.importers.importing import SAMPLES, Imported
from tests.support.events import heartbeat, place

RULES = (SAMPLES / "rules.cfg").read_text()


def cluster(text=RULES, nodes=("pve1", "pve2", "pve3")):
    return Imported(proxmox, text, before=map(heartbeat, nodes))


@pytest.mark.parametrize(
    ("strict", "nodes", "chosen"),
    [
        ("strict 1", ["pve1", "pve2", "pve3"], ["pve1"]),
        ("strict 1", ["pve2", "pve3"], ["pve2"]),
        ("strict 1", ["pve3"], []),
        ("strict", ["pve3"], []),
        ("strict 0", ["pve3"], ["pve3"]),
        ("", ["pve3"], ["pve3"]),
    ],
)
def test_node_affinity_takes_the_highest_priority_that_is_there(strict, nodes, chosen):
    shop = cluster(RULES.replace("strict 1", strict), nodes)
    shop.send(place("vm:100", prefer="pve3"))
    assert shop.nodes_of("vm:100") == chosen


def test_positive_affinity_joins_and_negative_parts():
    shop = cluster()
    shop.send(place("vm:200", prefer="pve2"), place("ct:201", prefer="pve3"))
    shop.send(place("vm:300", prefer="pve1"), place("vm:301", prefer="pve1"))
    assert shop.nodes_of("vm:200") == shop.nodes_of("ct:201") == ["pve2"]
    assert shop.nodes_of("vm:300") == ["pve1"]
    assert shop.nodes_of("vm:301") in (["pve2"], ["pve3"])


def test_a_conflict_rejects_only_the_later_rule():
    shop = cluster(RULES.replace("disable 1", ""))
    outcomes = [output["outcome"] for output in shop.outputs if output["type"] == "ack"]
    assert outcomes == ["applied", "applied", "applied", "rejected"]


def test_disable_0_disables_a_rule_as_it_does_in_proxmox():
    shop = cluster(RULES.replace("disable 1", "disable 0"))
    assert shop.events == cluster().events
    assert "'retired': all of it, as Proxmox ignores a rule with any `disable`" in shop.skipped[-1]


def test_what_is_left_out_is_named():
    others = "group: old\n\tnodes pve1\nnode-affinity: avoid\n\taffinity negative\n"
    shop = cluster(RULES + others + "\tnodes pve1\n\tresources vm:1\n")
    assert [event["name"] for event in shop.events] == ["licensed", "app-with-cache", "split-dns"]
    comment, disabled, group, negative = shop.skipped
    assert comment == "file:2: node-affinity 'licensed': its comment"
    assert disabled == "file:16: node-affinity 'retired': all of it, as it is disabled"
    assert "group 'old'" in group and "give resources.cfg too" in group
    assert "give corosync.conf too" in negative


def avoiding(nodes, strict=1):
    rule = f"node-affinity: away\n affinity negative\n nodes {nodes}\n resources vm:1\n"
    return [f"{rule} strict {strict}", (SAMPLES / "corosync.conf").read_text()]


@pytest.mark.parametrize(
    ("strict", "nodes", "chosen"),
    [(1, ["pve1", "pve2", "pve3"], ["pve3"]), (1, ["pve1"], []), (0, ["pve1"], ["pve1"])],
)
def test_a_negative_rule_is_one_for_the_clusters_other_nodes(strict, nodes, chosen):
    shop = cluster(avoiding("pve1,pve2", strict), nodes)
    shop.send(place("vm:1"))
    assert (shop.nodes_of("vm:1"), shop.skipped) == (chosen, [])


@pytest.mark.parametrize(("nodes", "why"), [("pve1:2", "priorities"), ("pve1,pve2,pve3", "every")])
def test_a_negative_rule_that_proxmox_drops_is_left_out(nodes, why):
    shop = cluster(avoiding(nodes))
    assert (shop.events, why in shop.skipped[0]) == ([], True)


def test_a_cut_list_of_nodes_is_refused():
    rules, corosync = avoiding("pve1")
    with pytest.raises(ImportFailed, match="a whole `nodelist`"):
        cluster([rules, corosync.partition("name: pve3")[0]])


GROUPS, GUESTS = ((SAMPLES / name).read_text() for name in ("groups.cfg", "resources.cfg"))


def test_a_group_binds_the_guests_that_name_it():
    shop = cluster([GUESTS, GROUPS])
    rules = [(e["name"], e["workloads"], e["nodes"], e["strict"]) for e in shop.events]
    assert rules == [
        ("ha-group-fast", ["ct:101", "vm:100"], {"pve1": 0, "pve2": 2}, True),
        ("ha-group-any", ["vm:102"], {"pve3": 0}, False),
    ]
    assert shop.skipped == [
        "vm:100 and vm:103: all that resources.cfg says of a guest but its group"
    ]


def test_a_guest_whose_group_is_not_given_is_named():
    assert "'ct:101': its group 'fast', which is not in these" in cluster(GUESTS).skipped[0]


def test_a_misspelt_group_line_is_refused():
    with pytest.raises(ImportFailed, match="the nearest is 'group'"):
        cluster(GUESTS.replace("group any", "grup any"))


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("\n", " \r\n\r\n"),
        ("\t", ""),
        (",", ", "),
        ("# The", "\ufeff# The"),
        ("strict 1", "# why\n  Strict Yes"),
        ("node-affinity: ", "Node-Affinity:"),
        ("vm:", "VM:"),
    ],
)
def test_a_file_is_read_as_people_save_and_type_it(clean, typed):
    assert cluster(RULES.replace(clean, typed)).events == cluster().events


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("# The shop", "nodes pve1", "1: expected a header"),
        ("node-affinity: l", "node-afinity: l", "2: .*the nearest is 'node-affinity'"),
        ("\tnodes pve1:2,pve2:1\n", "", "2: rule 'licensed' needs `nodes`"),
        ("pve1:2", "pve1:high", "4: nodes: expected NODE or NODE:PRIORITY"),
        ("pve1:2", "pve2:2", "4: nodes: names 'pve2' twice"),
        ("vm:100", "100", "5: resources: expected an id like vm:100"),
        ("strict 1", "stirct 1", "6: .*the nearest is 'strict'"),
        ("strict 1", "strict: 1", "6: strict: .*no colon"),
        ("strict 1", "strict 2", "6: strict: must be true or false"),
        ("strict 1", "nodes pve3", "6: nodes: is given twice"),
        ("positive", "together", "9: affinity: must be positive or negative"),
        ("split-dns", "split dns", "12: expected a header"),
        ("split-dns", "licensed", "12: rule 'licensed' is also at file:2"),
    ],
)
def test_a_mistake_names_its_line(clean, typed, message):
    with pytest.raises(ImportFailed, match=f"^file:{message}"):
        cluster(RULES.replace(clean, typed))
