"""Each view, in Chromium, against real Kafka, Redis and daemons."""

import re
from types import SimpleNamespace
from urllib.parse import quote

from playwright.sync_api import expect

from tests.live.console.page import stat
from tests.live.console.stack import TAG, TOKEN, place
from tests.support import LiveCell


def test_the_fleet_is_grouped_searched_and_opened_by_keyboard(visitor):
    page = visitor.open("fleet")
    tiles = page.locator(".tile")
    expect(tiles).to_have_count(45)
    zone = page.get_by_label("provider aws").get_by_label("region eu-west-1").get_by_label("zone b")
    expect(zone.locator(".tile")).to_have_count(7)
    expect(zone.locator(".unverified")).to_have_text("eu-b-newunverified")
    expect(page.get_by_label("Unlabeled nodes").locator(".tile b")).to_have_text([TAG, "lab-1"])
    expect(page.locator(".tile.offline b")).to_have_text("fs-dc2-03")
    expect(page.locator(".tile.cordoned b")).to_have_text("us-b-04")

    page.get_by_role("searchbox").press_sequentially("US-EAST-1/a ssd")
    expect(tiles.locator("b")).to_have_text(["us-a-01", "us-a-03", "us-a-05"])
    tiles.first.focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    detail = page.get_by_label("Detail")
    expect(detail).to_be_focused()
    page.reload()  # the address holds both the search and the node
    expect(detail).to_contain_text(re.compile(r"us-a-03.*of 64 GiB used.*x86_64", re.S))
    expect(tiles).to_have_count(3)
    page.keyboard.press("Escape")
    expect(detail).to_have_count(0)


def test_a_rejection_arrives_live_and_opens_as_a_funnel(visitor, site):
    page = visitor.open("decisions")
    rows = page.locator(".decisions li")
    expect(rows.filter(has_text="postgres")).to_have_count(1)
    page.get_by_role("link", name="Rejections").click()
    expect(rows.filter(has_text="postgres")).to_have_count(0)
    wanted = {"selector": {"region": "us-east-1"}, "explain": 2}
    site.cell.decide(place("giant", memory="300Gi", **wanted))
    rows.filter(has_text="giant").get_by_role("link").click()
    steps = [
        "all nodes45",
        "cordoned-144",
        "offline-143",
        "selector-3211",
        "memory-110",
        "eligible0",
    ]
    expect(page.locator(".funnel li")).to_have_text([s.replace("-", "\u2212") for s in steps])
    expect(page.locator(".considered .bar .short")).to_have_count(2)
    expect(page.locator(".hints")).to_contain_text("drop the selector region=us-east-1")


def test_a_risk_is_previewed_and_mended(visitor, site):
    page = visitor.open("risks", unlocked=True)
    expect(page.get_by_label("Nodes").get_by_label("node_offline/fs-dc2-03")).to_be_visible()
    risk = page.get_by_label("replicas_one_zone/cache")
    expect(risk.locator(".chips")).to_contain_text("eu-west-1/a")
    [before] = site.leader.ask("query.workloads", workload="cache")["workloads"]
    risk.get_by_role("button", name="Preview the rebalance").click()
    expect(risk.locator("tbody tr")).to_have_text([re.compile(r"cache/\deu-c-")])
    assert site.leader.ask("query.workloads", workload="cache")["workloads"] == [before]
    risk.get_by_role("button", name="Rebalance", exact=True).click()
    expect(page.get_by_text("Rebalanced cache with 1 move.")).to_be_visible()
    expect(risk).to_have_count(0)


def test_what_if_shows_moves_stranded_replicas_and_room(visitor, site):
    page = visitor.open("what-if")
    page.get_by_label("Lose a").select_option("provider")
    page.get_by_label("Which").select_option("hetzner")
    page.get_by_role("button", name="Rehearse").click()
    expect(stat(page, "Stranded")).to_have_text("20")
    expect(page.get_by_label("Stranded").locator("tbody tr").first).to_contain_text("batch/0")
    expect(page.get_by_label("Down until drained")).to_contain_text("checkout/")

    visitor.open("what-if?lose=zone&which=us-east-1/a")  # eu-west-1 has a zone `a` as well
    expect(stat(page, "Nodes lost")).to_have_text("6")

    page.get_by_role("link", name="More must fit").click()
    page.get_by_label("Copies of the workload").fill(TAG)
    page.get_by_label("Try up to").fill("10")
    page.keyboard.press("Enter")
    [node] = site.leader.ask("query.nodes", nodes=[TAG])["nodes"]
    room = min(4 - node["used"]["cpu"], 8 - node["used"]["memory"] // 2**30)
    expect(stat(page, "More would fit")).to_have_text(f"{room:g}")
    expect(page.get_by_text("The next would be rejected")).to_be_visible()

    visitor.open("what-if?ask=fit&cpu=100&count=3")  # only the node of unknown size takes that
    expect(page.get_by_text("3 further workloads would go to nodes whose room")).to_be_visible()
    expect(stat(page, "More would fit")).to_have_text("0")


def test_a_workload_shows_which_replicas_are_on_an_offline_node(visitor):
    page = visitor.open("workloads?name=batch")
    expect(stat(page, "Replicas")).to_have_text("20")
    page.get_by_role("button", name="Show more").click()
    rows = page.get_by_label("Replicas").locator("tbody tr")
    expect(rows).to_have_count(20)
    expect(rows.filter(has_text="offline").get_by_role("link")).to_have_text(["fs-dc2-03"] * 2)


def test_a_workload_shows_its_history_and_a_stranger_claims_none(visitor):
    first = visitor.open("workloads?name=batch").get_by_label("History").locator("tbody tr").last
    expect(first).to_contain_text(re.compile(r"20\d\d-\d\d-\d\d \d\d:\d\d:\d\dZ\s*request"))
    expect(visitor.open("workloads?name=gone").get_by_label("History")).to_contain_text(
        "keeps nothing"
    )


def test_a_name_like_a_tag_stays_text(visitor):
    page = visitor.open(f"workloads?q={quote('<img')}")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name=TAG).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Workloads / {TAG}")
    expect(page.get_by_label("Scheduling")).to_contain_text(f"{TAG}={TAG}")
    page.get_by_label("Recent decisions").get_by_role("link").click()
    page.locator(".funnel li").last.get_by_role("link", name=TAG).click()
    expect(page.get_by_label("Detail").get_by_role("heading", level=2)).to_have_text(TAG)
    expect(page.locator("main img")).to_have_count(0)


def test_it_is_read_only_until_the_token_is_given(visitor, site):
    visitor.tolerated = ["status of 401"]
    page = visitor.open("workloads?name=web&rules=open")
    page.get_by_role("button", name="Unlock to edit").click()
    expect(page.get_by_role("link", name="Add a rule")).to_have_count(0)
    field = page.get_by_label("Token")
    field.fill("wrong")
    field.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("not this daemon's token")
    field.fill(TOKEN)
    field.press("Enter")
    expect(page.get_by_role("link", name="Add a rule")).to_be_visible()
    page.get_by_role("button", name="Lock", exact=True).click()
    expect(page.get_by_role("link", name="Add a rule")).to_have_count(0)

    page.goto(f"http://{site.standby.address}/#token={TOKEN}")
    expect(page.get_by_role("button", name="Lock", exact=True)).to_be_visible()
    assert TOKEN not in page.url + site.standby.log_file.read_text()


def test_where_looking_needs_the_token_it_is_asked_for(visitor, site):
    visitor.tolerated = ["status of 401"]
    # Chromium takes this name for loopback, and the daemon does not.
    address = site.standby.address.replace("127.0.0.1", "console.localhost")
    visitor.daemon = SimpleNamespace(address=address)
    page = visitor.open("fleet?q=lab-1")
    page.get_by_role("button", name="Unlock to look").click()
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator(".tile b")).to_have_text("lab-1")


def test_the_theme_follows_the_system_and_a_damaged_address_is_named(visitor):
    page = visitor.open("fleet?match=%5B%7B")
    expect(page.get_by_role("alert")).to_contain_text("cut short or damaged")
    light, dark = "rgb(245, 246, 248)", "rgb(15, 18, 24)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="theme").click()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_an_empty_cell_and_a_lost_daemon_are_named(visitor, servers, tmp_path):
    visitor.tolerated = ["net::ERR_"]
    empty = {
        "fleet": "No nodes yet",
        "workloads": "No workloads yet",
        "decisions": "No recent decisions",
        "risks": "No risk is firing",
    }
    with LiveCell(servers, tmp_path) as cell:
        visitor.daemon = cell.start_leader()
        for view, words in empty.items():
            expect(visitor.open(view).get_by_text(words)).to_be_visible()
    expect(visitor.page.get_by_role("alert")).to_contain_text("Disconnected")
