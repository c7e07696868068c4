"""What a sync has to do, from the files and the cell's marks."""

from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.operate.sources import Source
from placerd.cli.operate.syncing.differences import differences
from placerd.cli.operate.syncing.objects import InForce, Object, refuse_withheld
from placerd.cli.operate.views import words
from placerd.cli.screen import Json
from placerd.model import objects
from placerd.model.events.commands import Unmark


class Action(StrEnum):
    CREATE = auto()
    CHANGE = auto()
    MARK = auto()  # it is in force already
    PRUNE = auto()
    DRIFT = auto()  # its text is unchanged, but the cell has something else; not sent
    LEAVE = auto()  # it is in force, as another set's; not sent
    REFUSE = auto()  # it is another set's or owner's; not sent


@dataclass
class Step:
    action: Action
    key: str
    event: Json | None = None
    place: str = ""
    fields: list[Json] = field(default_factory=list)
    why: str = ""


@dataclass(frozen=True)
class Wishes:
    set_name: str
    prune: bool
    prune_all: bool
    force: bool
    show_data: bool = False


class Plan:
    def __init__(self, source: Source, wishes: Wishes) -> None:
        self._source, self._wishes = source, wishes
        self._marks: dict[str, Json] = {}
        self._stamp: Json = {}
        self.in_force = InForce()
        self.steps: list[Step] = []
        self.unchanged = 0
        self.left_over: list[str] = []
        """What the set has and the files do not, if that is not to be pruned."""

    async def make(self, wanted: list[Object], finds_drift: bool) -> None:
        self._marks = {m["object"]: m for m in (await self._source.ask("query.marks"))["marks"]}
        self._stamp = await self._source.stamp()
        marked = (self._marks.get(each.key) for each in wanted)
        refuse_withheld([mark["object"] for mark in marked if mark and "digest" not in mark])
        compared = [each for each in wanted if finds_drift or not self._is_synced(each)]
        await self.in_force.add(self._source, [each.key for each in compared])
        found = (self.in_force.objects.get(each.key) for each in compared)
        refuse_withheld([each.key for each in found if each and each.is_withheld])
        self.steps = [*filter(None, map(self._step, compared))]
        self.unchanged = len(wanted) - len(self.steps)
        self._add_prunes(wanted)

    def _is_synced(self, wanted: Object) -> bool:
        mark = self._marks.get(wanted.key, {})
        return (mark.get("set"), mark.get("digest")) == (self._wishes.set_name, wanted.digest)

    def _step(self, wanted: Object) -> Step | None:
        wishes, mark = self._wishes, self._marks.get(wanted.key)
        now, stamped = self.in_force.objects.get(wanted.key), wanted.stamped(self._stamp)
        fields = differences(now, stamped, wishes.show_data)
        step = Step(
            Action.CHANGE if fields else Action.MARK, wanted.key, None, wanted.place, fields
        )
        if mark and mark["set"] != wishes.set_name:
            action = Action.LEAVE if now and not fields else Action.REFUSE
            return replace(step, action=action, why=f"it is of the set {mark['set']}")
        if self._is_synced(wanted):
            if not fields or (mark and mark.get("waiting")):
                return None
            if not wishes.force:
                return replace(step, action=Action.DRIFT)
        if now and (owner := now.text.get("owner")) != stamped.text.get("owner"):
            whose = f"belongs to {owner}" if owner else "has no owner"
            return replace(step, action=Action.REFUSE, why=f"it {whose}")
        event = wanted.text | {"sync": {"set": wishes.set_name, "digest": wanted.digest}}
        return replace(step, action=step.action if now else Action.CREATE, event=event)

    def _add_prunes(self, wanted: list[Object]) -> None:
        wishes, kept = self._wishes, {each.key for each in wanted}
        held = [key for key, mark in self._marks.items() if self._is_ours(mark)]
        gone = [key for key in held if key not in kept]
        if not wishes.prune:
            self.left_over = gone
            return
        if gone and gone == held and not wishes.prune_all:
            raise Failure(
                BAD_INPUT,
                f"the files have nothing of the set {wishes.set_name}, so all of it would go: "
                + words.some(gone),
                "check the path and --set-name; if that is meant, give --prune-all",
            )
        for each in wanted:
            if (profile := f"profile/{each.text.get('profile')}") in gone:
                problem = f"{each.key} asks for {profile}, which would be pruned"
                raise Failure(BAD_INPUT, f"{each.place}: {problem}")
        gone.sort(key=lambda key: -objects.KINDS.index(objects.parts_of(key)[0]))
        self.steps += map(self._prune, gone)

    def _is_ours(self, mark: Json) -> bool:
        is_within_reach = not self._stamp or mark.get("owner") == self._stamp["owner"]
        return is_within_reach and bool(mark["set"] == self._wishes.set_name)

    def _prune(self, key: str) -> Step:
        kind, name = objects.parts_of(key)
        set_name = self._wishes.set_name
        if not (kind.delete and kind.named_by):
            event: Json = {"type": Unmark.TYPE, "object": key, "set": set_name}
            return Step(Action.PRUNE, key, event, why="it leaves the set, and keeps its values")
        event = {"type": kind.delete.TYPE, kind.named_by: name, "sync": {"set": set_name}}
        return Step(Action.PRUNE, key, event | {"owner": self._marks[key].get("owner")})
