"""One playing of a story."""

import traceback
from itertools import count
from typing import NamedTuple

from tests.support.oracle import Complaint, Oracle
from tests.support.stories.driver import start_engine

GUARDS = {"max_unavailable", "rollout", "reserve"}


class Step(NamedTuple):
    event: dict
    outputs: list
    complaints: list


class Run:
    """Judges safety and progress. A subclass tests a promise by adding events of its own."""

    kinds = None  # of the complaints that count, besides crashes; None for all

    def __init__(self):
        self.oracle = Oracle()
        self.events = []  # the story's
        self.steps = []  # all that the engine was sent
        self.has_crashed = False
        self._lists = False
        self._engine = start_engine()
        self._probes = count(1)

    @classmethod
    def of(cls, events):
        run = cls()
        for event in events:
            run.tell(event)
        run.end()
        return run

    def tell(self, event):
        self.events.append(event)
        self.play(event)
        if self._lists or GUARDS & event.keys():
            self._lists = True
            # This alone shows that a rollout has ended, and what a request holds.
            self.probe({"type": "query.workloads"})
        if self.kinds is None or "asleep" in self.kinds:
            self._note(self.oracle.left_asleep())
        if event["type"] == "clock" and self.kinds is None:
            # Room may be tight here, and a bounded search need not find a way for several.
            self._note(self.oracle.left_undone(most_movers=1))

    def play(self, event):
        self.send(event)

    def end(self):
        if self.steps and self.kinds is None:
            self._note(self.oracle.left_undone())

    def send(self, event):
        if self.has_crashed:
            return []
        try:
            outputs = self._engine(event)
        except Exception:
            self.steps.append(Step(event, [], [Complaint("crash", traceback.format_exc())]))
            self.has_crashed = True
            return []
        self.steps.append(Step(event, outputs, []))
        errors = [output["error"] for output in outputs if output["type"] == "dead_letter"]
        self._note([Complaint("invalid", error) for error in errors])
        self._note(self.oracle.take(event, outputs))
        return outputs

    def probe(self, event):
        """Send an event that is not the story's. Returns its answer, which is empty if invalid."""
        event = event | {"id": f"probe-{next(self._probes)}"}
        answer = answer_to(event, self.send(event))
        return {} if answer.get("outcome") == "invalid" else answer

    def complain(self, kind, detail):
        self._note([Complaint(kind, detail)])

    def _note(self, complaints):
        if not self.has_crashed:
            counted = [each for each in complaints if self.kinds is None or each.kind in self.kinds]
            known = self.steps[-1].complaints
            known += [each for each in counted if each not in known]

    @property
    def complaints(self):
        return [each for step in self.steps for each in step.complaints]


def answer_to(event, outputs):
    answers = [each for each in outputs if each.get("request") == event["id"]]
    return next((each for each in answers if each["type"] != "dead_letter"), {})
