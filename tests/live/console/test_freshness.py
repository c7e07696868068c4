"""Old data never passes for live."""

import re
import signal
from contextlib import contextmanager, suppress

from playwright.sync_api import Error, expect

from tests.live.console.page import Held, button, stat
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

OUTAGE = ["net::ERR_", "status of 503"]


def expect_stale(page):
    expect(page.locator(".age").first).to_contain_text("Out of date")
    expect(page.locator(".content").first).to_have_css("opacity", "0.5")
    expect(page.locator(".cell:is(.warn, .bad)")).to_be_visible()


def expect_live(page):
    expect(page.locator(".age").first).to_contain_text("Live")
    expect(page.locator(".cell:not(.warn, .bad)")).to_be_visible()


@contextmanager
def hanging(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def stop_clock(page):
    def stopped():
        with suppress(Error):  # on a busy machine that moment may have passed
            page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)
            return True

    wait_until(stopped, "the clock to stop")


def run_until(page, locator, most_s):
    """Run the stopped clock in steps. What takes more of its seconds never comes."""
    for _ in range(4 * most_s):
        if locator.count():
            return
        page.clock.run_for(250)
        page.evaluate("fetch('v1/status').then((reply) => reply.text())")  # replies get their turn
    expect(locator).not_to_have_count(0)


def test_a_daemon_that_hangs_is_noticed_and_so_is_its_return(time_traveller, lab):
    time_traveller.tolerated = OUTAGE
    lab.join("a1", "b1")
    page = time_traveller.open("fleet?node=b1")
    expect(page.get_by_label("Detail")).to_contain_text(re.compile(r"Last seen\d+ s ago"))
    expect_live(page)
    stop_clock(page)
    with hanging(lab.daemon):
        page.clock.run_for(15_000)
        page.clock.resume()
        expect(page.get_by_role("alert")).to_contain_text("Disconnected")
        expect_stale(page)
        stop_clock(page)
    lab.stop("a1")
    run_until(page, page.locator(".tile.offline"), most_s=12)
    page.clock.resume()
    expect_live(page)


def test_one_late_answer_dims_its_view_and_does_not_slow_the_next(time_traveller, lab):
    lab.join("a1", "b1")
    page = time_traveller.open("fleet")
    expect_live(page)
    held = Held(page, "query", "query.nodes")
    stop_clock(page)
    run_until(page, page.locator(".stale"), most_s=20)
    held.route.continue_()
    run_until(page, page.locator(".loaded:not(.stale)"), most_s=1)
    lab.stop("a1")
    run_until(page, page.locator(".tile.offline"), most_s=12)


def test_a_daemon_without_its_servers_dims_the_views_until_it_has_them(tester, lab):
    tester.tolerated = OUTAGE
    lab.join("a1", "b1")
    seq = lab.place("web")["seq"]
    kafka, redis = (
        Proxy(int(at.rpartition(":")[2])) for at in (lab.cell.servers.kafka, lab.cell.servers.redis)
    )
    with kafka, redis:
        kafka.flowing.clear()
        addresses = {"kafka": f"127.0.0.1:{kafka.port}", "redis": f"redis://127.0.0.1:{redis.port}"}
        tester.daemon = standby = lab.cell.start(**addresses, redis_timeout_s=1, kafka_timeout_s=1)
        standby.wait_for_problem("kafka")
        page = tester.open("what-if?lose=zone&which=a")
        expect(page.get_by_text("The daemon is starting.")).to_be_visible()
        expect(page.get_by_label("Answer").get_by_role("alert")).to_contain_text("still starting")
        other = tester.context.new_page()
        other.goto(f"http://{standby.address}/#/decisions?seq={seq}")
        expect(other.get_by_label("Detail")).to_contain_text("Kafka is out of reach")

        kafka.flowing.set()
        expect(stat(page, "Nodes lost")).to_have_text("1")
        expect(other.get_by_label("Detail").locator(".lead")).to_have_text("placed web")
        other.close()

        tester.open("fleet")
        expect_live(page)
        redis.flowing.clear()
        expect(page.get_by_text("Redis:")).to_be_visible()
        expect_stale(page)
        redis.flowing.set()
        expect_live(page)
        page.goto("about:blank")
        standby.kill()


def test_every_view_is_dimmed_while_the_daemon_has_lost_kafka(visitor):
    def without_kafka(route):
        route.fulfill(json=route.fetch().json() | {"problems": {"kafka": "it does not answer"}})

    visitor.page.route("**/v1/status", without_kafka)
    for view in ("fleet", "workloads", "workloads?name=web", "decisions", "risks"):
        expect_stale(visitor.open(view))
    expect_stale(visitor.open("what-if?lose=node&which=lab-1"))


def test_a_zone_is_rehearsed_with_the_nodes_that_it_has_now(tester, lab):
    lab.join("a1", "b1", region="eu")
    lab.place("web", prefer="a1", on_node_loss="replace")
    page = tester.open("what-if")
    page.get_by_label("Which").select_option("eu/a")
    button(page, "Rehearse").click()
    expect(stat(page, "Nodes lost")).to_have_text("1")
    lab.join("a2", capacity={"cpu": 99, "memory": "1Ti"}, region="eu")
    button(page, "Rehearse").click()
    expect(stat(page, "Nodes lost")).to_have_text("2")
    expect(page.get_by_label("Would move").locator("tbody tr")).to_have_text("web/0a1b1eu/b")
    expect(button(page, "Rehearse")).to_be_focused()


def test_a_question_that_hangs_or_is_dropped_shows_no_old_numbers(tester, lab):
    tester.tolerated = OUTAGE
    lab.join("a1", "b1", "b2")
    page = tester.open("what-if?lose=zone&which=a")
    answer = page.get_by_label("Answer")
    expect(stat(page, "Nodes lost")).to_have_text("1")
    page.get_by_label("Which").select_option("b")
    expect(answer).to_contain_text(re.compile("the zone a is lost.*before you changed the form"))
    held = Held(page, "query", "query.fail")
    button(page, "Rehearse").click()
    expect(answer).to_have_text(re.compile(r"^What if the zone b is lost\?\s*(Loading|No answer)"))
    held.route.continue_()
    expect(stat(page, "Nodes lost")).to_have_text("2")

    tester.open("what-if?ask=fit&cpu=8&count=9")
    expect(stat(page, "More would fit")).to_have_text("6")
    lab.stop("b2")
    held = Held(page, "query", "query.simulate")
    button(page, "Count").click()
    dropped, again = held.route, Held(page, "query", "query.simulate")
    dropped.abort()
    expect(answer).to_contain_text("The daemon does not answer")
    expect(answer.locator(".stats")).to_have_count(0)
    again.route.continue_()  # it asks again by itself
    expect(stat(page, "More would fit")).to_have_text("4")
