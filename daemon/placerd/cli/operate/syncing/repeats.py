"""Whether what `apply` was told it had sent before is still in force."""

from dataclasses import replace

from placerd.cli.operate.files import Entry, checked
from placerd.cli.operate.sources import Source
from placerd.cli.operate.syncing.differences import differences
from placerd.cli.operate.syncing.objects import InForce, Object, is_job, name_in
from placerd.cli.operate.views import words
from placerd.cli.screen import Json
from placerd.model import objects
from placerd.model.objects import POLICY, WORKLOAD

_NODE_STATES = {
    "node.cordon": ("cordoned", True),
    "node.drain": ("draining", True),
    "node.uncordon": ("cordoned", False),
}
_SELECTION = ("selector", "pattern", "regex", "nodes", "exclude")


class Repeats:
    """A later event of the same files may undo an earlier, so only their sum is judged."""

    def __init__(self) -> None:
        self._made: dict[str, Object | None] = {}  # None once it is removed
        self._counts: dict[str, int] = {}  # of workloads that were scaled since
        self._places: dict[str, str] = {}  # of the repeats that still count
        self._answers: dict[str, Json] = {}
        self._of_nodes: list[tuple[Entry, Json, bool]] = []

    def note(self, entry: Entry, event: Json, answer: Json) -> None:
        if answer["outcome"] not in ("placed", "applied", "released"):
            return
        is_repeat, type = answer.get("duplicate", False), event["type"]
        if type in _NODE_STATES:
            self._of_nodes.append((entry, event, is_repeat))
            return
        kind = objects.BY_TYPE.get(type, WORKLOAD)
        if kind.named_by and kind.named_by not in event:
            return
        key = objects.key_of(kind, name_in(kind, event))
        if type == "workload.scale":
            self._counts[key] = event["replicas"]
        elif type in objects.BY_TYPE or type == "workload.revert":
            before = self._made.pop(key, None)
            self._counts.pop(key, None)
            if type != kind.put.TYPE or kind is not POLICY:
                self._places.pop(key, None)
            if type == "workload.revert":  # to a spec that the files do not state
                return
            is_put = type == kind.put.TYPE
            self._made[key] = made = Object.made_by(checked(event), "") if is_put else None
            if kind is POLICY and before and made:
                made.text["policy"] = before.text["policy"] | made.text["policy"]
        else:
            return
        if answer["type"] != "ack":
            self._answers[key] = answer
        if is_repeat:
            self._places[key] = entry.place

    def __bool__(self) -> bool:
        return bool(self._places) or any(is_repeat for _, _, is_repeat in self._of_nodes)

    async def stale(self, source: Source) -> list[str]:
        """A line for each that is no longer so."""
        in_force = InForce()
        await in_force.add(source, [*self._places])
        stamp = await source.stamp()
        found = [
            f"{place}: {key} {fault}"
            for key, place in self._places.items()
            if (fault := self._fault(key, in_force.objects.get(key), stamp))
        ]
        return found + await self._stale_nodes(source)

    def _fault(self, key: str, now: Object | None, stamp: Json) -> str | None:
        if key in self._made and self._made[key] is None:
            return "exists again" if now else None
        if now is None:
            made = self._made.get(key)
            return None if made and is_job(made.text) else "is gone"  # a job is meant to end
        if now.is_withheld and (data := self._answers[key].get("data")) is not None:
            now = replace(now, text=now.text | {"data": data})  # Kafka's answer has it
        wanted = (self._made.get(key) or now).stamped(stamp)
        if key in self._counts:
            wanted = wanted.scaled(self._counts[key])
        fields = [each["field"] for each in differences(now, wanted)]
        return f"now differs in {words.some(fields)}" if fields else None

    async def _stale_nodes(self, source: Source) -> list[str]:
        faults: dict[str, str | None] = {}
        for entry, event, is_repeat in self._of_nodes:
            picks = {key: event.get(key) for key in _SELECTION}
            picks |= {"nodes": [event["node"]]} if event.get("node") else {}
            state, wanted = _NODE_STATES[event["type"]]
            for node in (await source.ask("query.nodes", brief=True, **picks))["nodes"]:
                fault = f"{entry.place}: {node['node']} is {'not ' * wanted}{state} now"
                faults[node["node"]] = fault if is_repeat and node[state] != wanted else None
        return [*filter(None, faults.values())]
