"""The events of the cases, and ways to spoil them that often still get past the decoder."""

import json
from contextlib import suppress

from tests import CHECKOUT

CASES = sorted((CHECKOUT / "tests/engine/cases").rglob("*.case"))
STORIES = [
    [line for line in path.read_bytes().splitlines() if line.startswith(b"{")] for path in CASES
]
EVENTS = [line for story in STORIES for line in story]

NUMBERS = [0, 1, 2, 3, -1, 90, 100, 1000, 10**6, 10**9, 2**31 - 1, -(2**31), 2**53, 2**63 - 1]
NUMBERS += [2**64 - 1, 2**64, -(2**63), 10**400, 0.5, -0.0, 1e-9, 5e-324, 1e15, 1.7e308, -1.7e308]
TEXTS = ["", " ", "\0", "a\nb", "\ud800", "\U0001f600" * 253, "\x01" * 253, "n" * 254, "İ", "/"]
TEXTS += ["8Pi", "512Ti", "1e999", "1e-999", "-0", "1n", "NaN", "٣", "all", "default", "node"]
TEXTS += ["zone", "cpu", "disk", "exact", "*", "[", "[z-a]", "[[:a:]&&]", "(a*)*b", "\\C", "\\pN"]
TEXTS += ["facts", "facts..", "metrics.load1", "running", "capacity", "labels", "data", "body"]
OTHERS = [None, True, False, [], {}, [[]], [None], {"": ""}, float("nan"), float("inf")]
NESTINGS = (28, 31, 32, 254, 256, 1000, 1025)
_NEST = "\0nest\0"


def _slots(value):
    """Each object or list inside `value`, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


def _by_field():
    found = {}
    for line in EVENTS:
        with suppress(ValueError):
            for holder, key in _slots(json.loads(line)):
                found.setdefault(key, []).append(holder[key])
    return found


SEEN = _by_field()


def mutated_story(random, lines):
    """A few events changed, repeated, dropped, or brought in from another story."""
    lines = list(lines) or [b"{}"]
    for _ in range(random.randint(1, 6)):
        place, roll = random.randrange(len(lines)), random.random()
        if roll < 0.7:
            lines[place] = mutated(random, lines[place])
        elif roll < 0.95:
            lines.insert(place + 1, random.choice(random.choice([lines, EVENTS])))
        elif len(lines) > 1:
            del lines[place]
    return lines


def mutated(random, line):
    try:
        event = json.loads(line)
        holder, key = random.choice(list(_slots(event)))
    except (ValueError, IndexError, RecursionError):
        return random.choice(EVENTS)
    random.choice(_CHANGES)(random, event, holder, key)
    levels = random.choice(NESTINGS)
    return json.dumps(event).replace(json.dumps(_NEST), "[" * levels + "]" * levels).encode()


def _extreme(random, event, holder, key):
    holder[key] = random.choice(TEXTS if isinstance(holder[key], str) else NUMBERS)


def _other_type(random, event, holder, key):
    holder[key] = random.choice([*OTHERS, *NUMBERS[:5], *TEXTS[:5], _NEST, _NEST, [holder[key]]])


def _seen_elsewhere(random, event, holder, key):
    holder[key] = random.choice(SEEN.get(key, OTHERS))


def _borrow_a_field(random, event, holder, key):
    kind = json.dumps(event.get("type") if isinstance(event, dict) else None).encode()
    if alike := [line for line in EVENTS if kind in line]:
        with suppress(ValueError, TypeError):
            event.update([random.choice(list(json.loads(random.choice(alike)).items()))])


def _drop_or_rename(random, event, holder, key):
    value = holder.pop(key)
    if isinstance(holder, dict) and random.random() < 0.5:
        holder[random.choice(TEXTS)] = value


_CHANGES = [_extreme, _other_type, _seen_elsewhere, _borrow_a_field, _drop_or_rename]
_CHANGES += [_extreme, _extreme, _borrow_a_field, _borrow_a_field]
