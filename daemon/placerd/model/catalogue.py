"""Every type of event, and the topics that carry it."""

from types import ModuleType

from placerd.model.events import base, commands, questions, reports, requests
from placerd.model.events.base import Event


def _declared_in(module: ModuleType) -> dict[str, type[Event]]:
    models = (each for each in vars(module).values() if isinstance(each, type))
    own = (model for model in models if model.__module__ == module.__name__)
    return {m.TYPE: m for m in own if issubclass(m, Event) and "TYPE" in vars(m)}


REPORTS = _declared_in(reports)
REQUESTS = _declared_in(requests)
COMMANDS = _declared_in(commands)
QUESTIONS = _declared_in(questions)
EVENTS = REPORTS | REQUESTS | COMMANDS | QUESTIONS | _declared_in(base)
TYPES_BY_TOPIC = {"heartbeats": REPORTS, "requests": REQUESTS, "control": REQUESTS | COMMANDS}
