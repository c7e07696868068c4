"""Driving the core without servers: by method calls, or by a case file's text."""

from itertools import count, permutations

import orjson

from placerd.core.replay import Replay

REPLIES = ("decision", "change", "preview", "ack", "answer")


class Sim:
    """A replay that takes and gives Python values. `outputs` keeps all that it has given."""

    def __init__(self, cell=None):
        self.replay = Replay(cell)
        self.cell = self.replay.cell
        self.outputs = []
        self._ids = count(1)

    def feed(self, line):
        outputs = [orjson.loads(output) for output in self.replay.feed(line)]
        self.outputs += outputs
        return outputs

    def send(self, type, **fields):
        """Every output of one event. One that needs an id gets one."""
        if type not in ("node.heartbeat", "replica.status", "clock"):
            fields.setdefault("id", f"id-{next(self._ids)}")
        return self.feed(orjson.dumps({"type": type, **fields}))

    def beat(self, node, **fields):
        return self.send("node.heartbeat", node=node, **fields)

    def at(self, seconds):
        return self.send("clock", time=seconds)

    def command(self, type, **fields):
        """The event's own answer."""
        request = fields.setdefault("id", f"id-{next(self._ids)}")
        return _replies(self.send(type, **fields), request)[0]

    ask = command

    def place(self, workload, **fields):
        return self.command("workload.place", workload=workload, **fields)


def _replies(outputs, request):
    replies = [o for o in outputs if o["type"] in REPLIES and o.get("cause") != "wait"]
    return [reply for reply in replies if reply["request"] == request]


def nodes_of(decision):
    return [placement["node"] for placement in decision["placements"]]


def check_case(text):
    """Run events, each followed by any number of `=> {...}` lines that its answer must match."""
    sim, checked, event, outputs = Sim(), 0, None, []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("=>"):
            answer = _replies(outputs, orjson.loads(event)["id"])[0]
            assert fits(orjson.loads(line[2:]), answer), f"{event}\n{line}\ngot {answer}"
            checked += 1
        elif line and not line.startswith("#"):
            event, outputs = line, sim.feed(line.encode())
    assert checked, "the case expects nothing"


def fits(want, got, field=""):
    """Objects need only the fields listed, except `rejected`; lists may be in any order, except
    `considered`; "~text" is a fragment, and "*" anything but null."""
    if isinstance(want, str) and (want == "*" or want.startswith("~")):
        return got is not None if want == "*" else isinstance(got, str) and want[1:] in got
    if isinstance(want, dict) and field != "rejected":
        return isinstance(got, dict) and all(fits(v, got.get(k), k) for k, v in want.items())
    if isinstance(want, list):
        if not isinstance(got, list) or len(want) != len(got):
            return False
        orders = [got] if field == "considered" else permutations(got)
        return any(all(map(fits, want, order)) for order in orders)
    return want == got
