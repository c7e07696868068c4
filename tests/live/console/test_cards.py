"""GPU cards and their holders."""

from playwright.sync_api import expect

from tests.live.console.stack import TAG, heartbeat


def test_cards_show_by_node_by_replica_and_by_domain(tester, lab):
    cards = [{"name": "GPU-a", "model": TAG, "memory": "80Gi"}, {"name": TAG, "healthy": False}]
    beat = heartbeat("g1", capacity={"cpu": 16, "memory": "64Gi"}, labels={"zone": "g"}, gpus=cards)
    lab.cell.register(lab.daemon, beat)
    lab.place("infer", needs={"gpu": 0.75})
    page = tester.open("fleet?node=g1&by=gpu")
    good = page.get_by_label("Card GPU-a")
    expect(good).to_contain_text(f"{TAG} · 80 GiB")
    expect(good).to_contain_text("0.75 used")
    expect(good).to_contain_text("infer/0 (0.75)")
    expect(page.get_by_label(f"Card {TAG}").locator(".badge")).to_have_text("unhealthy")
    domains = page.get_by_label("GPUs by domain").locator("tbody td")
    expect(domains).to_have_text(["zone", "g", "2", "0.25", "0.25"])
    good.get_by_role("link", name="infer").click()
    expect(page.get_by_label("Replicas").locator("td:last-child")).to_have_text("GPU-a (0.75)")
