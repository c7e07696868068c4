"""Rollouts and maintenance."""

from playwright.sync_api import expect

from tests.live.console.page import button, preview, receipt, stat
from tests.live.console.stack import TAG
from tests.support.waiting import wait_until

CANARY = {"rollout": {"canary": 1, "deadline_s": 900}, "max_unavailable": "34%"}


def report(lab, name, state="started", only=None, **more):
    placements = lab.stored(name)["placements"]
    reports = [
        {"type": "replica.status", "workload": name, "state": state, **more}
        | {"node": each["node"], "replica": each["replica"]}
        for each in placements
        if only in (None, each["revision"])
    ]
    lab.cell.send("heartbeats", *reports)
    if not only:
        wait_until(lambda: lab.stored(name)["available"] == len(placements), f"{name} to start")


def confirm(within, label, saying, reason=""):
    button(within, f"{label}…").click()
    form = within.get_by_label("Preview")
    expect(form).to_contain_text(saying)
    form.get_by_label("Reason").fill(reason)
    button(form, label).click()


def states(page):
    return page.get_by_label("Replicas").locator("td:nth-child(4) .badge")


def test_a_canary_is_promoted_and_a_bad_release_reverted(tester, lab):
    lab.join("a1", "b1", "c1")
    lab.place("web", 3, **CANARY)
    report(lab, "web")
    lab.place("web", 3, data="v2", actor="ana", reason=TAG, **CANARY)
    page = tester.open("workloads")
    expect(page.locator("tbody")).to_contain_text("paused1 of 3 updated")
    page = tester.open("workloads?name=web")
    rollout = page.get_by_label("Rollout", exact=True)
    expect(button(rollout, "Unlock to promote or revert")).to_be_visible()
    expect(states(page)).to_have_text(["starting", "started", "started"])
    expect(page.get_by_label("Scheduling")).to_contain_text("1 unavailable, of at most 1 spent")
    expect(page.get_by_label("Recent decisions")).to_contain_text(f"ana: {TAG}")

    report(lab, "web", only=2)
    page = tester.open("workloads?name=web", unlocked=True)
    expect(stat(page, "Available")).to_have_text("3")
    confirm(rollout, "Promote", "revision 2")
    expect(rollout).to_contain_text("rolling2 of 3 updated")

    report(lab, "web", "failed", only=2, message="exit status 3")
    expect(rollout).to_contain_text("halted")
    expect(rollout.get_by_role("alert")).to_contain_text("exit status 3")
    confirm(rollout, "Revert", "revision 1", reason="it crashes")
    expect(receipt(page)).to_contain_text("Reverting web to revision 1.")
    expect(stat(page, "Revision")).to_have_text("1")
    page.get_by_role("link", name="admin: it crashes").first.click()
    record = page.get_by_label("Detail").locator(".facts")
    expect(record).to_contain_text("ActoradminReasonit crashes")


def test_a_preview_closes_when_another_release_takes_over(tester, lab):
    lab.join("a1", "b1", "c1")
    lab.place("web", 3, **CANARY)
    report(lab, "web")
    lab.place("web", 3, data="v2", **CANARY)
    page = tester.open("workloads?name=web", unlocked=True)
    button(page, "Promote…").click()
    expect(button(page, "Promote")).to_be_enabled()
    lab.place("web", 3, data="v3", **CANARY)
    expect(page.get_by_label("Preview")).to_be_hidden()


def test_nodes_are_drained_in_place_within_a_budget(tester, lab):
    lab.join("a1", "b1", "c1")
    lab.place("db", 2, pin=["a1", "b1"], labels={"app": "db"})
    lab.place("web", prefer="a1")
    lab.command("budget.put", name="voters", selector={"app": "db"}, max_unavailable=1)
    report(lab, "db")
    page = tester.open("fleet?node=a1", unlocked=True)
    panel = page.get_by_label("Detail")
    button(panel, "Drain in place…").click()
    expect(panel.get_by_label("Preview")).to_contain_text("It starts with 1 move and 1 stop")
    assert not lab.daemon.ask("query.nodes", nodes=["a1"])["nodes"][0]["cordoned"]
    confirm(panel, "Drain in place", "db/0", reason="new kernel")
    expect(panel).to_contain_text("The drain in place is done.")
    expect(panel).to_contain_text("admin: new kernel")

    tester.open("fleet?node=b1")
    button(panel, "Drain…").click()
    expect(panel.get_by_label("Preview")).to_contain_text("voters")
    expect(panel.get_by_label("Preview")).to_contain_text("1 replica would stay for now")
    confirm(panel, "Cordon", "keep running")
    expect(panel.locator(".badge")).to_have_text(["online", "cordoned"])

    tester.open("workloads?name=db")
    expect(states(page)).to_have_text(["stopped", "started"])
    expect(page.get_by_label("Scheduling")).to_contain_text("voters: 1 unavailable")
    tester.open("fleet?node=a1")
    confirm(panel, "Uncordon", "takes replicas again")
    expect(panel.locator(".badge")).to_have_text(["online"])
    assert "stopped" not in lab.stored("db")["placements"][0]
    lab.command("budget.delete", name="voters")


def test_a_flapping_node_is_shown_and_can_be_released(tester, lab):
    lab.join("a1", "f1")
    for _ in range(3):
        lab.stop("f1")
        lab.restart("f1")
    page = tester.open("fleet?q=flapping&node=f1", unlocked=True)
    expect(page.locator(".tile")).to_have_text(["f1flapping"])
    confirm(page.get_by_label("Detail"), "Uncordon", "hold ends")
    expect(page.get_by_text("No node matches")).to_be_visible()


def test_an_edit_keeps_the_fields_that_pace_changes(tester, lab):
    lab.join("a1", "b1", "c1")
    lab.place("web", 3, alert="warn", on_node_loss="replace", fence=False, **CANARY)
    before = lab.stored("web")["spec"]
    assert {"alert", "fence", *CANARY} <= before.keys()
    page = tester.open("workloads?name=web&rule=new", unlocked=True)
    form = page.get_by_role("dialog")
    form.get_by_label("Label", exact=True).fill("zone")
    form.get_by_label("Values").fill("a,b,c")
    preview(form, "Saving moves nothing")
    button(form, "Save").click()
    expect(receipt(page)).to_contain_text("Saved web")
    after = lab.stored("web")["spec"]
    assert (len(after.pop("affinity")), after) == (1, before)


def test_a_quorum_in_one_zone_is_levelled_once_its_budget_allows(tester, lab):
    lab.join("a1", "a2", "b1")
    lab.place("db", 3, max_unavailable=1)
    lab.join("c1")
    page = tester.open("risks?q=quorum", unlocked=True)
    button(page, "Preview the rebalance").click()
    expect(page.locator(".risk .notice")).to_contain_text("max_unavailable")
    button(page, "Rebalance").click()
    expect(receipt(page)).to_contain_text("goes on as its budget allows")
    for each in lab.stored("db")["placements"]:
        started = {"node": each["node"], "replica": each["replica"], "state": "started"}
        lab.cell.send("heartbeats", {"type": "replica.status", "workload": "db", **started})
    expect(page.get_by_text("No risk matches")).to_be_visible()
