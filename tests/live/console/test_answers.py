"""Answers are right, and none is hidden."""

import re

from playwright.sync_api import expect

from tests.live.console.page import button, stat
from tests.live.console.stack import place
from tests.support.waiting import wait_until


def test_states_and_labels_are_searched_exactly_and_zones_show_their_use(tester, lab):
    lab.join("a1", rack="r1")
    lab.join("a2", "b1", rack="r10")
    lab.place("web", 4, cpu=2, memory="4Gi", nodes=["a1"])
    lab.stop("b1")
    page = tester.open("fleet?node=a1")
    uses = ["cpu 25% · memory 13%", "no node online"]
    expect(page.locator(".use")).to_have_text(uses)
    replicas = page.get_by_label("Detail").locator("tbody td:first-child")
    expect(replicas).to_have_text([f"web/{number}" for number in range(4)])
    searches = {
        "online": ["a1", "a2"],
        "rack=r1": ["a1"],
        "rack=r1*": ["a1", "a2", "b1"],
        "r10 offline": ["b1"],
    }
    for text, names in searches.items():
        page.get_by_role("searchbox").fill(text)
        expect(page.locator(".tile b")).to_have_text(names)


def test_a_dead_zone_comes_first_and_long_lists_have_pages(tester, lab):
    lab.join("a1", "b1")
    lab.send(*(place(f"w{n:03}", cpu="10m", memory="1Mi", nodes=["a1"]) for n in range(211)))
    lab.place("short", 2, cpu=16, min_replicas=1, nodes=["b1"])
    lab.stop("a1")
    wait_until(lambda: lab.daemon.ask("query.risks", limit=0)["total"] >= 214, "the risks")
    page = tester.open("risks")
    expect(page.get_by_role("heading", level=2)).to_have_text(["Zones", "Workloads"])
    zone = page.get_by_label("zone_offline/a")
    button(zone, "Show 212 effects").click()
    expect(zone.get_by_role("article").first).to_have_attribute("aria-label", "node_offline/a1")
    button(zone, "Next").click()
    expect(zone.locator(".pager")).to_contain_text("21\u201340 of 212 risks")
    page.get_by_role("searchbox").fill("w210")
    expect(page.get_by_role("heading", level=3)).to_have_text(["w210"])
    page.get_by_role("searchbox").fill("replicas_missing")
    button(page, "Next").click()
    expect(page.locator(".pager")).to_contain_text("51\u2013100 of 212 risks")

    tester.open("workloads?page=2")
    button(page, "Next").click()
    expect(page.locator("tbody tr")).to_have_count(12)
    expect(page.locator("tbody tr").last.locator(".badge")).to_have_text("1 offline")
    tester.open("fleet?node=a1")
    expect(page.locator(".pager")).to_contain_text("1\u201350 of 211 workloads")


def test_a_rejection_is_found_behind_many_decisions_and_says_why(tester, lab):
    lab.join(*(f"a{number:02}" for number in range(14)))
    lab.place("just-over", memory="65537Mi", explain=12)
    lab.place("crowd", 3, memory="24Gi", nodes=["a00"])
    lab.send(*(place("busy", data=number) for number in range(1100)))
    page = tester.open("decisions")
    expect(page.get_by_text("These are the newest 100.")).to_be_visible()
    page.get_by_role("link", name="Rejections").click()
    page.get_by_role("link", name="crowd").click()
    detail = page.get_by_label("Detail")
    expect(detail).to_contain_text("has 16Gi free once it holds 2 replicas of this workload")

    page.get_by_role("link", name="just-over").click()
    expect(detail).to_contain_text("needs 65537Mi, has 65536Mi free")
    expect(detail).to_contain_text("needs 65537Mi, 1 MiB short")
    expect(detail).to_contain_text("12 of the 14 nodes")
    button(detail, "Show more (2 left)").click()
    expect(detail.locator(".considered")).to_have_count(12)


def test_fit_counts_only_whole_copies_whose_room_is_known(tester, lab):
    lab.join("a1", "b1", capacity={"cpu": 16, "memory": "64Gi", "gpu": 4})
    lab.place("web", 3, cpu=4, min_replicas=1)
    page = tester.open("what-if?ask=fit")
    answer, fit = page.get_by_label("Answer"), stat(page, "More would fit")

    def count(**fields):
        for name in ("like", "replicas", "memory", "disk", "gpu", "selector"):
            page.locator(f"[name={name}]").fill(fields.get(name, ""))
        page.keyboard.press("Enter")

    count()
    expect(answer).to_contain_text("say what each replica needs")
    expect(page.get_by_label("Selector")).to_be_focused()
    count(memory="512")
    expect(answer).to_contain_text("means 512 bytes. Did you mean 512Mi?")
    count(disk="500Gi")
    expect(answer).to_contain_text("100 further workloads would go to nodes whose room cannot")
    expect(fit).to_have_text("0")
    count(like="web")
    expect(answer).to_contain_text("1 further workload would be placed with replicas missing")
    expect(fit).to_have_text("1")
    count(replicas="2", gpu="1", selector="zone=a")
    expect(fit).to_have_text("2")
    expect(answer.get_by_role("heading").first).to_have_text(re.compile("2.*1 gpu.*zone=a"))
    count(gpu="1", selector="ssd")
    expect(answer).to_contain_text('such as disk=ssd, zone=a, and not "ssd"')


def test_a_loss_tells_what_moves_from_what_stays_and_what_goes(tester, lab):
    lab.join("a1", "b1")
    lab.place("moves", prefer="a1", on_node_loss="replace")
    lab.place("stays", prefer="a1")
    lab.place("logs", "all", per_node=2)
    page = tester.open("what-if?lose=node&which=a1")
    shown = {
        "Would move": "moves/0a1b1b",
        "Down until drained": "stays/0a1b1b",
        "Lost with their nodes": "logs2",
    }
    for title, row in shown.items():
        expect(page.get_by_label(title).locator("tbody tr")).to_have_text(row)
    expect(page.locator(".stats dd")).to_have_text(["1", "1", "1", "0", "2"])
