"""A change is what was previewed, and the console says what became of it."""

import re

import pytest
from playwright.sync_api import expect

from tests.live.console.page import Held, add_field_expression, button, preview, receipt
from tests.support.scenario import nodes_of


def in_zones(*zones):
    return {"required": True, "match": [{"key": "zone", "values": list(zones)}]}


def zones_allowed(lab):
    return [rule["match"][0]["values"] for rule in lab.stored("web")["spec"]["affinity"]]


def set_zones(form, zones):
    for chip in form.locator(".chip button").all()[::-1]:
        chip.click()
    form.get_by_label("Values").fill(zones)


@pytest.fixture
def page(tester, lab):
    """The rules of `web`, which may run in the zones a and b and has a replica on a1."""
    lab.join("a1", "b1", "b2", "c1")
    lab.place("web", affinity=[in_zones("a", "b")], prefer="a1")
    return tester.open("workloads?name=web&rules=open", unlocked=True)


def opened(page, link="Edit"):
    page.get_by_role("link", name=link).first.click()
    form = page.get_by_role("dialog")
    expect(button(form, "Preview")).to_be_visible()
    return form


def test_two_edits_of_one_rule_are_shown_side_by_side(page, lab):
    form = opened(page)
    set_zones(form, "b")
    preview(form, "1 move")
    lab.place("web", affinity=[in_zones("a")])
    button(form, "Save").click()
    conflict = form.get_by_label("Conflict")
    versions = ["zone In (a, b)", "zone In (a)", "zone In (b)"]
    expect(conflict.locator("code")).to_have_text(versions)
    expect(button(form, "Save")).to_be_disabled()
    button(conflict, "Keep theirs").click()
    expect(page.get_by_label("Affinity rules").locator("code")).to_have_text("zone In (a)")

    form = opened(page)
    set_zones(form, "b")
    lab.place("web", affinity=[in_zones("a", "c")])
    button(form, "Preview").click()
    button(conflict, "Replace it with mine").click()
    button(form, "Save").click()
    expect(receipt(page)).to_contain_text("Saved web, with 1 move.")
    assert zones_allowed(lab) == [["b"]]


def test_remove_takes_the_rule_that_was_shown_wherever_it_now_is(page, lab):
    address = page.get_by_role("link", name="Remove").get_attribute("href")
    lab.place("web", affinity=[in_zones("a"), in_zones("a", "b")])
    page.evaluate("(hash) => location.assign(hash)", address)
    form = page.get_by_role("dialog")
    expect(form.locator("code")).to_have_text("zone In (a, b)")
    preview(form, "moves nothing")
    button(form, "Save").click()
    expect(receipt(page)).to_contain_text("Saved")
    assert zones_allowed(lab) == [["a"]]
    page.evaluate("(hash) => location.assign(hash)", address)
    expect(form.get_by_role("alert")).to_contain_text("has been changed or removed")


def test_an_update_that_began_to_wait_is_cancelled_only_by_consent(page, lab):
    form = opened(page)
    set_zones(form, "a")
    preview(form, "moves nothing")
    lab.place("web", cpu=99, wait_s=600, id="grow")
    button(form, "Save").click()
    consent = form.get_by_label("Yes, cancel the waiting update grow")
    expect(consent).to_be_visible()
    expect(button(form, "Save")).to_be_disabled()
    assert lab.daemon.ask("query.workloads")["waiting"]
    consent.check()
    button(form, "Save").click()
    expect(receipt(page)).to_contain_text("The waiting update grow is cancelled")
    assert not lab.daemon.ask("query.workloads")["waiting"]


def test_after_a_lost_reply_it_says_so_and_stores_the_rule_once(page, lab, tester):
    tester.tolerated = ["net::ERR_"]
    form = opened(page, "Add a rule")
    form.get_by_label("Condition").select_option("required")
    form.get_by_label("Label", exact=True).fill("zone")
    set_zones(form, "c")
    preview(form, "moves nothing")
    expect(form).to_contain_text("a node need not pass this one if zone In (a, b)")
    held = Held(page, "events", "if_plan")
    button(form, "Save").click()
    held.route.fetch()
    held.route.abort()
    expect(form).to_contain_text("may or may not have been applied")
    expect(form.get_by_label("Values")).to_be_disabled()
    button(form, "Send it again").click()
    expect(receipt(page)).to_contain_text("Saved web")
    assert zones_allowed(lab) == [["a", "b"], ["c"]]


def test_a_slow_save_cannot_be_cancelled_and_closes_no_other_form(page, lab):
    form = opened(page)
    set_zones(form, "a")
    preview(form, "moves nothing")
    held = Held(page, "events", "if_plan")
    button(form, "Save").click()
    expect(form).to_contain_text("cannot be taken back")
    expect(button(form, "Cancel")).to_have_count(0)
    button(form, "Close").click()
    expect(receipt(page)).to_contain_text("Waiting for the answer")
    form = opened(page, "Add a rule")
    form.get_by_label("Label", exact=True).fill("rack")
    held.route.continue_()
    expect(receipt(page)).to_contain_text("Saved web")
    expect(page.get_by_label("Affinity rules").locator("code")).to_have_text("zone In (a)")
    expect(form.get_by_label("Label", exact=True)).to_have_value("rack")


def test_moves_that_became_removals_are_previewed_anew_and_need_consent(page, lab):
    lab.place("web", 3, min_replicas=0, affinity=[in_zones("a")])
    page.reload()
    form = opened(page)
    set_zones(form, "c")
    preview(form, "Saving makes 3 moves")
    lab.command("node.cordon", node="c1")
    button(form, "Save").click()
    expect(form.get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(form.get_by_label("Preview")).to_contain_text("Saving makes 3 removals")
    expect(button(form, "Save")).to_be_disabled()
    assert nodes_of(lab.stored("web")) == ["a1"] * 3
    form.get_by_label("Yes, remove 3 replicas").check()
    button(form, "Save").click()
    expect(receipt(page)).to_contain_text("Saved web, with 3 removals. It lacks 3 replicas.")
    expect(receipt(page)).to_have_class(re.compile("warn"))
    page.get_by_role("link", name="See the decision").click()
    expect(page.get_by_label("Detail")).to_contain_text("It made 3 removals")


def test_a_rebalance_makes_the_previewed_moves_or_none(tester, lab):
    lab.join("a1")
    lab.place("web", 2)
    lab.join("b1", "b2", "b3")
    lab.place("hog", cpu=16, nodes=["b3"])  # so that the risk outlasts the cordons
    page = tester.open("risks", unlocked=True)
    risk = page.get_by_label("replicas_one_zone/web")
    button(risk, "Preview the rebalance").click()
    for node in ("b1", "b2"):
        expect(risk.locator("tbody td").last).to_have_text(node)
        lab.command("node.cordon", node=node)
        button(risk, "Rebalance").click()
        expect(risk.get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(risk).to_contain_text("A rebalance would move nothing")
    expect(receipt(page)).to_have_count(0)
    assert nodes_of(lab.stored("web")) == ["a1", "a1"]


def test_values_are_read_as_people_type_them(page, lab):
    form = opened(page)
    count = form.locator(".matching")
    set_zones(form, 'a, c, "x, y"')
    expect(count).to_contain_text("2 matching nodes")
    second = add_field_expression(form, "capacity.memory")
    second.get_by_label("Values").press_sequentially("512,")
    expect(second).to_contain_text("means 512 bytes. Did you mean 512Mi?")
    expect(count).to_contain_text("0 matching nodes")
    button(second, "Remove 512").click()
    second.get_by_label("Values").fill("64Gi")
    expect(count).to_contain_text("2 matching nodes")
    preview(form, "moves nothing")
    button(form, "Save").click()
    shown = 'zone In (a, c, "x, y") and capacity.memory In (64Gi)'
    expect(page.get_by_label("Affinity rules").locator("code")).to_have_text(shown)
    assert zones_allowed(lab) == [["a", "c", "x, y"]]


def test_a_workload_with_changes_only_is_shown_whole_and_keeps_that_on_a_save(tester, lab):
    lab.join("a1", "b1")
    rules = [in_zones("a", "b")]
    lab.place("web", replicas="all", per_node=2600, needs={}, affinity=rules, changes_only=True)
    page = tester.open("workloads?name=web&rules=open", unlocked=True)
    expect(page.get_by_label("Replicas").locator(".chip")).to_have_text(
        ["a \u00d7 2,600", "b \u00d7 2,600"]
    )
    lab.place("web", replicas="all", needs={}, affinity=[in_zones("a")], changes_only=True)
    page.reload()
    expect(page.get_by_label("Affinity rules").locator("code")).to_have_text("zone In (a)")
    form = opened(page)
    set_zones(form, "a, b")
    preview(form, "1 addition")
    button(form, "Save").click()
    expect(receipt(page)).to_contain_text("1 addition")
    assert lab.stored("web")["changes_only"]
