"""Each card within its share, judged from heartbeats, requests and decisions."""

from collections import Counter
from fractions import Fraction
from math import ceil

from tests.support.oracle.plan import Complaint
from tests.support.oracle.values import quantity


class Cards:
    """For nodes that list their cards, and requests without roles or pins."""

    def __init__(self):
        self.listed = {}  # by node, then by name
        self.asked = {}  # by request id
        self.held = {}  # by workload, then by replica and node: the part of each card
        self._asks = {}  # by workload and revision

    def take(self, event, outputs):
        """The complaints about one event, given all that it published."""
        listed_before = dict(self.listed)  # a timer may have come first
        if event["type"] == "node.heartbeat" and "gpus" in event:
            self.listed[event["node"]] = {card["name"]: card for card in event["gpus"]}
        if event["type"] == "workload.place":
            self.asked[event["id"]] = event
        before = self.used()
        found = []
        for output in outputs:
            if output["type"] == "decision" and output["outcome"] in ("placed", "released"):
                found += self._book(output)
        for (node, name), used in self.used().items():
            if used <= before[node, name]:
                continue
            if used > 1:
                found.append(f"card {name} of {node} is booked to {used}")
            cards = (each.get(node, {}).get(name) for each in (listed_before, self.listed))
            if not any(card and card.get("healthy", True) for card in cards):
                found.append(f"card {name} of {node} took more, though it is unhealthy or gone")
        return [Complaint("card", said) for said in found]

    def used(self):
        used = Counter()
        for ends in self.held.values():
            for (_, node), parts in ends.items():
                used.update({(node, name): part for name, part in parts.items()})
        return used

    def _book(self, decision):
        name = decision["workload"]
        old, new = self.held.get(name, {}), {}
        self.held[name] = new
        if request := self.asked.get(decision["request"]):
            self._asks[name] = request
        for entry in decision["placements"]:
            number, node = entry["replica"], entry["node"]
            if origin := entry.get("from"):
                new[number, origin] = old.get((number, origin), {})
            if entry.get("stopped"):
                continue
            shares = {card["name"]: Fraction(str(card["share"])) for card in entry.get("gpus", ())}
            is_present = entry.get("revision", 1) == decision.get("revision", 1)
            if is_present and not decision.get("rollout") and shares != old.get((number, node)):
                yield from self._check(self._asks[name], entry, shares)
            new[number, node] = shares

    def _check(self, request, entry, shares):
        said = f"{request['workload']}/{entry['replica']} on {entry['node']} got {shares}"
        count, ask = Fraction(str(request.get("needs", {}).get("gpu", 0))), request.get("gpu", {})
        cards = [self.listed[entry["node"]].get(name) for name in shares]
        memory = quantity(ask.get("memory", "0"))
        if count and list(shares.values()) != [min(count, 1)] * ceil(count):
            yield f"{said}, not {count}"
        if not count and len(shares) != bool(memory):
            yield f"{said}, for {memory} bytes"
        for card in filter(None, cards):
            has = quantity(card.get("memory", "0"))
            if card.get("model") not in ask.get("models", [card.get("model")]) or has < memory:
                yield f"{said}, against {ask}"
            elif not count and abs(shares[card["name"]] - memory / has) >= Fraction(1, 1000):
                yield f"{said}, for {memory} of {has} bytes"
