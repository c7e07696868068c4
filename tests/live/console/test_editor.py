"""The affinity editor."""

import re

from playwright.sync_api import expect

from tests.live.console.page import add_field_expression, button
from tests.live.console.stack import TOKEN, place
from tests.support.api import post
from tests.support.waiting import wait_until

ON_HDD = {"required": True, "match": [{"key": "disk", "values": ["hdd"]}]}


def stored(daemon, name):
    question = {"type": "query.workloads", "workload": name}
    return next(iter(post(daemon.address, "/v1/query", question, TOKEN)[1]["workloads"]), {})


def create(site, request):
    generation = site.cell.decide(request)["generation"]
    name = request["workload"]
    wait_until(lambda: stored(site.standby, name).get("generation") == generation, "the standby")
    return stored(site.standby, name)


def test_the_form_follows_its_type_condition_and_operators(visitor):
    visitor.tolerated = ["status of 400"]
    page = visitor.open("workloads?name=web", unlocked=True)
    page.get_by_role("link", name="0 affinity rules").click()
    page.get_by_role("link", name="Add a rule").click()
    form = page.get_by_role("dialog")
    count = form.locator(".matching")
    defaults = {"Type": "node", "Condition": "preferred", "Weight": "1", "Operator": "In"}
    for label, value in defaults.items():
        expect(form.get_by_label(label)).to_have_value(value)
    expect(form).to_contain_text("Required node rules are alternatives")
    expect(button(form, "Preview")).to_be_disabled()
    form.get_by_label("Condition").select_option("required")
    expect(form.get_by_label("Weight")).to_have_count(0)

    form.get_by_label("Label", exact=True).fill("zone")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("c")
    expect(count).to_contain_text("6 matching nodes")
    page.keyboard.type("\ndc1\n")
    expect(form.locator(".values .chip")).to_have_count(2)
    expect(count).to_contain_text("12 matching nodes")

    second = add_field_expression(form, "fact.cpu.arch")
    second.get_by_label("Values").fill("arm64")
    expect(count).to_contain_text("the nearest is 'facts'")
    second.get_by_label("Field path").fill("facts.cpu.arch")
    expect(count).to_contain_text(re.compile("^6 matching nodes"))
    with visitor.context.expect_page() as opened:
        form.get_by_role("link", name="Explore nodes").click()
    expect(opened.value.locator(".tile b")).to_have_text([re.compile("fs-dc1")] * 6)
    opened.value.close()
    second.get_by_label("Operator").select_option("DoesNotExist")
    expect(second.get_by_label("Values")).to_be_disabled()
    expect(count).to_contain_text(re.compile("^0 matching nodes"))

    button(form.get_by_label("Expression 1"), "Remove this expression").click()
    form.get_by_label("Type").select_option("workload-anti")
    expect(form.get_by_label("Topology")).to_have_value("node")
    expect(form.get_by_label("Source")).to_have_count(0)
    form.get_by_label("Label", exact=True).fill("team")
    form.get_by_label("Operator").select_option("Exists")
    expect(count).to_contain_text("2 matching workloadscheckout, web")
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="Add a rule")).to_be_focused()


def test_an_edit_is_previewed_keeps_all_else_and_shows_as_a_decision(visitor, site):
    apart = {"kind": "workload-anti", "weight": 7, "match": [{"key": "tier", "values": [3]}]}
    rest = {
        "labels": {"app": "api"},
        "data": {"id": 2**63 + 1, "ratio": 1.0, "none": None, "__proto__": {"a": 1}},
        "selector": {"provider": "aws"},
        "spread": [{"topology": "zone", "max": 1}],
        "on_node_loss": "replace",
        "priority": 7,
        "owner": "shop",
    }
    before = create(site, place("api", 2, "500m", affinity=[apart, ON_HDD], **rest))
    page = visitor.open("workloads?name=api", unlocked=True)
    page.get_by_role("link", name="2 affinity rules").click()
    page.get_by_role("link", name="Edit").last.click()
    form = page.get_by_role("dialog")
    button(form, "Remove hdd").click()
    form.get_by_label("Values").fill("nvme")
    button(form, "Preview").click()
    expect(form.get_by_label("Preview")).to_contain_text(
        re.compile("cannot be saved.*node affinity")
    )
    expect(button(form, "Save")).to_be_disabled()
    form.get_by_label("Values").fill("ssd")
    button(form, "Preview").click()
    expect(form.get_by_label("Preview")).to_contain_text("Saving makes 2 moves")
    previewed = form.locator("tbody tr").all_inner_texts()
    assert stored(site.leader, "api") == before

    button(form, "Save").click()
    page.get_by_role("link", name="See the decision").click()
    moves = page.get_by_label("Detail").locator("tbody tr")
    expect(moves).to_have_text(previewed, use_inner_text=True)
    expect(page.locator(".decisions [aria-current=true]")).to_contain_text("placedapi")
    after = stored(site.leader, "api")
    on_ssd = {"kind": "node", "required": True}
    on_ssd["match"] = [{"key": "disk", "op": "In", "values": ["ssd"]}]
    assert after["spec"] == before["spec"] | {"affinity": [apart, on_ssd]}
    assert (after["labels"], repr(after["data"])) == (rest["labels"], repr(before["data"]))
    assert (after["priority"], after["owner"]) == (7, "shop")


def test_a_workload_whose_data_is_withheld_cannot_be_edited(visitor, site):
    create(site, place("vault", 1, "100m", data="hunter2", owner="bank"))
    page = visitor.open("workloads?name=vault")
    button(page, "Read-only · Unlock").click()
    for token in ("reader", "shop"):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        if token == "reader":
            expect(page.get_by_role("dialog")).to_contain_text("may only read")
    expect(page.get_by_role("button", name="Lock", exact=True)).to_be_visible()
    page.get_by_role("link", name="0 affinity rules").click()
    page.get_by_role("link", name="Add a rule").click()
    expect(page.get_by_role("dialog")).to_contain_text("data is withheld")
    expect(button(page, "Preview")).to_have_count(0)
    site.cell.decide(
        {"type": "workload.release", "id": "end", "workload": "vault", "owner": "bank"}
    )


def test_a_failed_replica_is_marked_and_the_editor_says_that_saving_starts_it(visitor, site):
    [placed] = create(site, place("vm", movable=False, affinity=[ON_HDD]))["placements"]
    report = {"type": "replica.status", "node": placed["node"], "workload": "vm", "replica": 0}
    site.cell.send("heartbeats", report | {"state": "failed"})
    page = visitor.open("workloads?name=vm&rules=open", unlocked=True)
    expect(page.get_by_label("Replicas", exact=True).locator(".badge")).to_have_text("failed")
    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_role("dialog")).to_contain_text("Saving starts them again")
    site.cell.decide({"type": "workload.release", "id": "vm-ends", "workload": "vm"})


def test_a_save_cannot_overwrite_a_change_made_meanwhile(visitor, site):
    create(site, place("jobs", affinity=[ON_HDD]))
    page = visitor.open("workloads?name=jobs&rules=open", unlocked=True)
    page.get_by_role("link", name="Remove").click()
    form = page.get_by_role("dialog")
    button(form, "Preview").click()
    expect(button(form, "Save")).to_be_enabled()
    arm = {"match": [{"field": "facts.cpu.arch", "values": ["arm64"]}]}
    theirs = create(site, place("jobs", 2, affinity=[arm, ON_HDD]))

    button(form, "Save").click()
    expect(form.get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(form).to_contain_text("has changed since you opened the form")
    assert stored(site.leader, "jobs") == theirs
    button(form, "Save").click()
    expect(page.get_by_text("Saved jobs, with no moves")).to_be_visible()
    assert stored(site.leader, "jobs")["spec"] == theirs["spec"] | {"affinity": [arm]}
