"""Quotas, the queue, victims and roles."""

from playwright.sync_api import expect

from tests.live.console.page import button, preview, receipt, stat
from tests.live.console.stack import TAG

VISION = {"team": "vision"}


def test_use_stands_against_guarantee_and_limit_and_the_queue_says_why(tester, lab):
    lab.join("a1", "b1")
    amounts = {"guarantee": {"cpu": 8}, "limit": {"cpu": 24, "memory": "64Gi"}}
    lab.command("quota.put", name="vision", selector=VISION, **amounts)
    lab.command("quota.put", name=TAG, selector={"team": TAG}, limit={"constructor": 1})
    lab.place("train", 2, 12, labels=VISION, run_s=600)
    lab.place("more", labels=VISION, wait_s=900)
    lab.place("large", 1, 16, priority=5, wait_s=900, reserve=True, nodes=["b1"])
    page = tester.open("sharing?label=team")
    vision = page.get_by_label("Quota vision")
    expect(vision.locator(".badge")).to_have_text(["at limit", "borrowing"])
    expect(vision).to_contain_text("24 used · 8 guaranteed · 24 at most")
    expect(vision).to_contain_text("75% of the fleet · weight 1 · 1 waiting")
    expect(page.get_by_label(f"Quota {TAG}")).to_contain_text("constructor0 used · 1 at most")
    queue = page.get_by_label("Queue").locator("tbody tr")
    expect(queue.locator("td:nth-child(2)")).to_have_text(["large", "more"])
    expect(queue.locator("td:last-child")).to_have_text(
        ["room reserved on b1; can start within 10 min", "the quota vision"]
    )
    expect(page.get_by_label("Use by label")).to_contain_text("vision224 cpu · 2 GiB memory")

    lab.send({"type": "workload.release", "id": "end-train", "workload": "train"})
    expect(page.get_by_label("Queue")).to_contain_text("Nothing is waiting")


def test_an_edit_that_evicts_lists_its_victims_and_needs_consent(tester, lab):
    lab.join("a1")
    roles = [{"name": "leader", "needs": {"cpu": 2}}, {"name": "worker", "needs": {"cpu": 10}}]
    lab.place("train", None, needs=None, roles=roles, priority=5, preempt=True)
    lab.join("b1")
    lab.place("batch", 1, 16)
    page = tester.open("workloads?name=train&rule=new", unlocked=True)
    form = page.get_by_role("dialog")
    form.get_by_label("Condition").select_option("required")
    form.get_by_label("Label", exact=True).fill("zone")
    form.locator(".values input").fill("b")
    preview(form, "Saving makes 1 eviction and 2 moves")
    expect(form.locator(".eviction tbody")).to_have_text("batch/0b1")
    expect(button(form, "Save")).to_be_disabled()
    form.get_by_label("Yes, evict 1 replica of others").check()
    button(form, "Save").click()
    expect(page.get_by_label("Scheduling")).to_contain_text("worker: 1 replica of 10 cpu")
    expect(page.get_by_label("Replicas")).to_contain_text("1 · workerb1")
    receipt(page).get_by_role("link", name="See the decision").click()
    expect(page.get_by_label("Detail").locator(".eviction tbody")).to_have_text("batch/0b1")

    lab.join("b2")
    page = tester.open("what-if?ask=fit&like=train&count=5")
    expect(stat(page, "More would fit")).to_have_text("1")
