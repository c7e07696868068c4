"""This machine's list of GPUs, kept through the faults of its cards and their driver."""

import threading
import time

from placerd.agent import nvidia
from placerd.agent.nvidia import Reading
from placerd.client.agent.outages import Outage, log
from placerd.model import limits
from placerd.model.values import Json

HUNG_S = 60
_FIRST_READING_S = 10


class CardWatch:
    """A failing card can hang the driver, so it is read beside the heartbeats."""

    def __init__(self) -> None:
        self._known: dict[str, Reading] = {}
        self._listed: list[Reading] | None = None
        self._asked_at: float | None = None
        self._has_read = threading.Event()
        self._closed = threading.Event()
        self._outage = Outage("read the GPUs")

    def start(self, interval_s: float) -> None:
        """Waits a while, so that the first heartbeat has the cards."""
        threading.Thread(target=self._repeat, args=(interval_s,), daemon=True).start()
        self._has_read.wait(_FIRST_READING_S)

    def close(self) -> None:
        self._closed.set()

    def may_have_cards(self) -> bool:
        return bool(self._listed) or not self._has_read.is_set()

    def report(self) -> Json:
        """The field of a heartbeat. Without it, the cell keeps the list that it has."""
        listed, asked_at = self._listed, self._asked_at
        if asked_at is not None and time.monotonic() - asked_at > HUNG_S:
            listed = self._all_failed(f"the driver has not answered for {HUNG_S} s")
        if listed is None:
            return {}
        return {"gpus": [_entry(*each) for each in enumerate(listed[: limits.CARDS])]}

    def refresh(self) -> None:
        self._asked_at = time.monotonic()
        listed: list[Reading] | None
        try:
            listed = self._with_missing(nvidia.read_cards(), "the driver no longer lists it")
        except nvidia.NoBinding as error:
            listed = None
            if nvidia.count_on_bus():
                self._outage.note(error)
        except Exception as error:  # whatever it is, the last list must not pass for a fresh one
            listed = self._all_failed(str(error))
        else:
            self._outage.end()
            self._log_changes(listed)
        self._known = {each.name: each for each in listed or () if each.name}
        self._listed, self._asked_at = listed, None
        self._has_read.set()

    def _repeat(self, interval_s: float) -> None:
        self.refresh()
        while not self._closed.wait(interval_s):
            self.refresh()

    def _all_failed(self, why: str) -> list[Reading] | None:
        unread = [Reading(fault=why)] * nvidia.count_on_bus()
        if listed := self._with_missing([] if self._known else unread, why):
            self._outage.note(why)
        return listed or None

    def _with_missing(self, readings: list[Reading], why: str) -> list[Reading]:
        """A card that was seen stays listed, and stands for one that will not tell its name."""
        known, seen = self._known, {each.name for each in readings}
        missing = [card._replace(fault=why) for name, card in known.items() if name not in seen]
        listed = []
        for each in readings:
            if each.fault and each.name in known:
                each = known[each.name]._replace(fault=each.fault)
            elif not each.name and missing:
                each = missing.pop(0)._replace(fault=each.fault)
            listed.append(each)
        return listed + missing

    def _log_changes(self, listed: list[Reading]) -> None:
        before = {_name(index, each): each.fault for index, each in enumerate(self._listed or ())}
        for index, each in enumerate(listed):
            if each.fault == before.get(name := _name(index, each)):
                continue
            if each.fault:
                log.warning("the GPU %r is unhealthy: %s", name, each.fault)
            else:
                log.info("the GPU %r is healthy again", name)


def _name(index: int, card: Reading) -> str:
    return card.name or f"unreadable-{index}"


def _entry(index: int, card: Reading) -> Json:
    described = {"name": _name(index, card), "model": card.model, "memory": card.memory}
    return described | {"healthy": not card.fault}
