"""Times the console on a large cell: python -m tests.live.console [SCREENSHOT]."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from placerd.local import local_servers
from tests.live.console import stack
from tests.support import LiveCell
from tests.support.waiting import wait_until

NODES, WORKLOADS, ROUNDS = 5000, 100_000, 5

# From the action to the frame after the one in which its result is first there.
_TIMED = """async ([hash, selector, count]) => {
  const frame = () => new Promise(requestAnimationFrame), start = performance.now();
  location.hash = hash;
  while (document.querySelectorAll(selector).length !== count) await frame();
  await frame();
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - start;
}"""
_STEPS = {
    "open the fleet": ("#/fleet", ".tile", NODES),
    "open a node": ("#/fleet?node=eu-a-01", ".resource", 3),
    "search": ("#/fleet?q=eu-a-10", ".tile", 11),
    "clear the search": ("#/fleet", ".tile", NODES),
    "list workloads": ("#/workloads", "tbody tr", 100),
    "list decisions": ("#/decisions", ".decisions li", 100),
}
_ON_SSD = [{"required": True, "match": [{"key": "disk", "values": ["ssd"]}]}]
_QUESTIONS = {
    "count matching nodes": ("query.nodes", {"affinity": _ON_SSD}),
    "count matching workloads": ("query.workloads", {"match": [{"key": "app", "op": "Exists"}]}),
}


def fill(cell, daemon):
    stack.command(cell, "policy.set", policy={"heartbeat_timeout_s": 0})
    cell.register(daemon, *list(stack.machines(NODES // len(stack.ZONES) + 1))[:NODES])
    for start in range(0, WORKLOADS, 10_000):
        numbers = range(start, start + 10_000)
        requests = [stack.place(f"w{n}", cpu="500m", labels={"app": f"a{n % 50}"}) for n in numbers]
        cell.send("requests", *requests)
    wait_until(lambda: daemon.ask("query.workloads", limit=0)["total"] == WORKLOADS, "them", 900)


def measure(page, daemon):
    times = {name: [] for name in (*_STEPS, *_QUESTIONS)}
    for _ in range(ROUNDS):
        for name, step in _STEPS.items():
            times[name].append(page.evaluate(_TIMED, step))
        for name, (kind, fields) in _QUESTIONS.items():
            start = time.perf_counter()
            daemon.ask(kind, limit=4, brief=True, **fields)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(each) for name, each in times.items()}


def main(screenshot=None):
    with (
        local_servers() as servers,
        tempfile.TemporaryDirectory() as folder,
        LiveCell(servers, Path(folder)) as cell,
    ):
        daemon = cell.start_leader(log_level="error")
        fill(cell, daemon)
        with stack.browser() as browser:
            page = browser.new_page(viewport={"width": 1360, "height": 860})
            page.goto(f"http://{daemon.address}/#/decisions")
            for name, milliseconds in measure(page, daemon).items():
                print(f"{name:26}{milliseconds:6.0f} ms")
            if screenshot:
                page.evaluate(_TIMED, _STEPS["open the fleet"])
                page.screenshot(path=screenshot)


if __name__ == "__main__":
    main(*sys.argv[1:])
