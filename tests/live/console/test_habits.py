"""Real names, small screens, several tabs and mangled addresses."""

from urllib.parse import quote

from playwright.sync_api import expect

from tests.live.console.page import button

NODE = "ip-10-120-33-{}.eu-central-1.compute.internal"
UNBROKEN = "gkeproductioneuropewest4defaultpool1a2b3c4dx9z1"
WORKLOAD = "payments_reconciliation_worker_production_europe"
_OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll(".card, .tile b")]
  .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.innerText)"""


def test_cloud_names_are_shown_whole_and_fit_a_phone(tester, lab):
    lab.join(NODE.format(1), NODE.format(2), zone="eu-central-1a", region="eu-central-1")
    lab.join(UNBROKEN, zone="europe-west4-a", region="europe-west4")
    seq = lab.place(WORKLOAD, 3, labels={"app.kubernetes.io/name": WORKLOAD}, explain=3)["seq"]
    lab.command("quota.put", name=WORKLOAD, selector={}, guarantee={"memory": "64Gi"})
    lab.place(f"{WORKLOAD}-next", 1, 16, wait_s=600, reserve=True)
    lab.stop(NODE.format(2))
    views = {
        f"fleet?node={UNBROKEN}": "aside tbody",
        "workloads": "tbody",
        f"workloads?name={WORKLOAD}": ".decisions li",
        f"decisions?seq={seq}": ".considered",
        "sharing": ".stacked tbody",
        "risks": ".risk",
        f"what-if?lose=node&which={UNBROKEN}": "tbody",
        f"what-if?ask=fit&like={WORKLOAD}&count=2": ".funnel",
    }
    for view, content in views.items():
        page = tester.open(view)
        expect(page.locator(content).first).to_be_visible()
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 720})
            assert page.evaluate(_OVERFLOWING) == [], (view, width)


def test_lock_locks_the_tab_that_explore_opened(visitor):
    page = visitor.open("workloads?name=web&rule=new", unlocked=True)
    page.get_by_label("Label", exact=True).fill("zone")
    page.get_by_label("Values").fill("a")
    with visitor.context.expect_page() as opened:
        page.get_by_role("link", name="Explore nodes").click()
    other = opened.value
    expect(button(other, "Lock")).to_be_visible()
    button(page, "Cancel").click()
    button(page, "Lock").click()
    expect(button(other, "Read-only · Unlock")).to_be_visible()
    assert other.evaluate("sessionStorage.getItem('placerd.token')") is None
    other.close()


def test_a_bad_address_is_named_and_can_be_left(visitor):
    matches = ["5", "{}", "[null]", '[{"key": "a", "values": 1}]', '[{"key": {}}]', '"text"']
    faults = [("fleet", "match", match) for match in matches]
    faults += [("decisions", "seq", "../status"), ("decisions", "outcome", "lost")]
    faults += [("what-if", "lose", "constructor"), ("what-if", "count", "many")]
    for view, name, value in [*faults, ("workloads", "page", "-1")]:
        page = visitor.open(f"{view}?{name}={quote(value)}")
        expect(page.get_by_role("alert")).to_contain_text(f"its {name} must be")
    page.get_by_role("link", name="Go on without it").click()
    expect(page.get_by_role("link", name="postgres")).to_be_visible()
