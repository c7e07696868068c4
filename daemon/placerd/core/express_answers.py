"""The answers and records of a run of usual requests. Those of bookings are filled into templates.

A property test holds them equal, byte for byte, to those of `requests`.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

from orjson import dumps

from placerd.core import requests
from placerd.core.exchange import STATE_FORMAT, Input, Output, Steps
from placerd.core.state import Ready, State
from placerd.model.events.requests import Place
from placerd.model.policy import Strategy
from placerd.model.quantities import plain, plain_amounts, plain_of
from placerd.model.times import rfc3339
from placerd.model.values import encoded
from placerd.model.words import Cause, Outcome
from placerd.placement.choose.explanation import tally, why_best
from placerd.placement.plan.express import Booked, Size
from placerd.placement.plan.verify import Step
from placerd.state.workloads import Workload

Freed = tuple[Workload, list[Step]]
_Numbered = Iterable[tuple[int, Input]]
"""Requests, each with the seq of its answer."""

_REQUEST = Cause.REQUEST  # looking up a member is slow
_PLACED = Outcome.PLACED
_RELEASED = Outcome.RELEASED
_SEQ, _OUTCOME = attrgetter("seq"), attrgetter("outcome")
_as_output = partial(tuple.__new__, Output)  # which enters no Python function

_MOST_FINDINGS = 32

_ANSWER = (
    b'{"type":"decision","seq":%b,"time":%b,"request":%b,"workload":%b,"cause":"request",'
    b'"outcome":"placed","generation":%b,'
    b'"placements":[{"replica":0,"node":%b,"zone":%b,"revision":1}],'
    b'"moves":[],"removed":[],"missing":0,"why":%b,"hints":[],"warnings":[],'
    b'"needs":%b%b,"revision":1%b,%b,"considered":[{"node":%b,"eligible":true,"unverified":false,'
    b'"headroom_permille":%d,"load":%d,"dimensions":[%b]}],"policy":%b%b}'
)
_DIMENSION = b'{"name":%b,"allocatable":%b,"requested":%b,"need":%b,"free":%b,"shortfall":0}'
_CPU_AND_MEMORY = b",".join(
    [_DIMENSION % (b'"cpu"', *[b"%b"] * 4), _DIMENSION % (b'"memory"', *[b"%d"] * 4)]
)
_ORIGIN = b'[%b,%b,"request",%b,%b%b]'
_RECORD = (
    b'{"spec":%b%b,"generation":%b,'
    b'"replicas":[{"number":0,"node":%b,"since_ms":%b,"generation":%b}],'
    b'"origin":%b%b,"format":' + b"%d}" % STATE_FORMAT
)


def answer(
    state: State, records: Sequence[Input], booked: list[Booked], freed: list[Freed], start: int
) -> None:
    """Each record is one of those booked or freed, which is all that has changed since `start`."""
    numbered = [*enumerate(records, state.seq + 1)]
    places = [each for each in numbered if type(each[1].event) is Place] if freed else numbered
    outputs, stored = _placed(state, places, booked)
    if freed:
        releases = [each for each in numbered if type(each[1].event) is not Place]
        outputs = sorted(outputs + _released(state, releases, freed), key=_SEQ)
        stored.update([(workload.name, None) for workload, _ in freed])
    asked: list[Any] = [record.event for record in records]
    remembered = state.ids.remember_all(asked, state.seq + 1, map(_OUTCOME, outputs))
    state.publish_all(outputs)
    ready = Ready(start, len(state.log.changes), {"workloads": stored, "ids": remembered})
    state.ready.append(ready)


def _released(state: State, releases: _Numbered, freed: list[Freed]) -> list[Output]:
    outputs = []
    request: Any
    for (seq, record), (workload, steps) in zip(releases, freed, strict=True):
        request, name = record.event, workload.name
        body = requests.ruling_on_release(state, request, workload, steps)
        body["seq"] = seq
        removed = Steps(name, body["moves"], body["removed"]) if steps else None
        head = "decisions", name.encode(), encoded(body), seq, record.traceparent, "decision"
        asked_ms = min(record.time_ms, state.now_ms)
        outputs.append(_as_output((*head, _RELEASED, _REQUEST, "", asked_ms, removed)))
    return outputs


def _placed(
    state: State, places: _Numbered, run: list[Booked]
) -> tuple[list[Output], dict[str, bytes | None]]:
    """Their answers, and their workloads' records."""
    now_ms = state.now_ms
    time, since = dumps(rfc3339(now_ms)), b"%d" % now_ms
    outputs = []
    stored: dict[str, bytes | None] = {}
    request: Any
    explained = zip(places, run, _explained(run, len(state.fleet)), _dimensions(run), strict=True)
    for (seq, record), booked, (name, zone, why, findings, policy), dimensions in explained:
        _, _, _, _, time_ms, _, trace, request, _ = record
        replica, size, headroom, _, _, load, _ = booked
        workload, spec = replica.workload, request.spec
        workload.generation = replica.generation = seq  # an undo would discard them whole
        number, request_id = b"%d" % seq, dumps(request.id)
        size.text = size.text or _needs(size, request)
        data = b',"data":' + request.data if request.data else b""
        kept = b',"labels":' + dumps(request.labels) + data if request.labels else data
        if request.priority:
            kept += b',"priority":%d' % request.priority
        owner = author = said = b""
        if request.owner is not None:
            workload.owner = request.owner
            owner = b',"owner":' + dumps(request.owner)
        if request.actor is not None or request.reason is not None:
            author, said = _author(request)
        terms = owner + b',"on_node_loss":"replace"' if spec.is_fenced else owner
        value = _ANSWER % (
            number, time, request_id, dumps(request.workload), number, name, zone, why,
            size.text, data, terms, findings, name, headroom, load, dimensions, policy, author,
        )  # fmt: skip
        workload.origin = origin = _ORIGIN % (number, time, why, request_id, said)
        record_fields = spec.text, kept, number, name, since, number, origin, owner
        stored[workload.name] = _RECORD % record_fields
        asked_ms = time_ms if time_ms < now_ms else now_ms
        key = request.workload.encode()
        outputs.append(
            ("decisions", key, value, seq, trace, "decision", _PLACED, _REQUEST, "", asked_ms, None)
        )
    return [*map(_as_output, outputs)], stored


def _explained(run: list[Booked], nodes: int) -> list[tuple[bytes, ...]]:
    """For each: its node, that node's zone, why it won, what refused the rest, and its policy."""
    explained: list[tuple[bytes, ...]] = []
    policy, policy_text = None, b""
    for replica, size, headroom, refused, check_name, _, _ in run:
        node = replica.node
        counts = (*refused.items(),) if refused else ()
        eligible, findings = size.findings.get(counts) or _findings(size, check_name, counts, nodes)
        if node.policy is not policy:
            policy, policy_text = node.policy, dumps(node.policy.node_keys)
        name = dumps(node.name)
        why = name[:-1] + _rest_of_why(node.policy.strategy, eligible, headroom)
        explained.append((name, dumps(node.zone), why, findings, policy_text))
    return explained


def _dimensions(run: list[Booked]) -> list[bytes]:
    texts = []
    for replica, size, _, _, _, _, in_use in run:
        allocatable = replica.node.allocatable
        if size.is_usual:
            cpus, memory = allocatable["cpu"], allocatable["memory"]
            (cpu_need, need), (cpu_used, used) = size.amounts, in_use
            text = _CPU_AND_MEMORY % (
                _cores(cpus), _cores(cpu_used), _cores(cpu_need), _cores(cpus - cpu_used),
                memory, used, need, memory - used,
            )  # fmt: skip
        else:
            limits = map(allocatable.__getitem__, size.resources)
            text = b",".join(map(_dimension, size.resources, size.amounts, limits, in_use))
        texts.append(text)
    return texts


def _findings(
    size: Size, check_name: Callable[[int], str], counts: tuple[tuple[int, int], ...], nodes: int
) -> tuple[int, bytes]:
    if len(size.findings) > _MOST_FINDINGS:
        size.findings.clear()
    findings = tally(check_name, dict(counts), nodes)
    found = size.findings[counts] = findings["eligible"], dumps(findings)[1:-1]
    return found


def _needs(size: Size, request: Place) -> bytes:
    if size.is_usual:
        return b'{"cpu":%b,"memory":%d}' % (_cores(size.amounts[0]), size.amounts[1])
    return encoded(plain_amounts(request.spec.needs))


@lru_cache(maxsize=1024)
def _rest_of_why(strategy: Strategy, eligible: int, headroom: int) -> bytes:
    return encoded(f" {why_best(strategy, eligible, headroom)}")[1:]


@lru_cache(maxsize=16384)
def _cores(held: int) -> bytes:
    return encoded(plain("cpu", held))


def _dimension(name: str, need: int, allocatable: int, used: int) -> bytes:
    show = plain_of(name)
    limit, free = dumps(show(allocatable)), dumps(show(allocatable - used))
    return _DIMENSION % (dumps(name), limit, dumps(show(used)), dumps(show(need)), free)


def _author(request: Place) -> tuple[bytes, bytes]:
    """As the answer has it, and as the history does."""
    actor, reason = dumps(request.actor), dumps(request.reason)
    in_answer = b"" if request.actor is None else b',"actor":' + actor
    in_answer += b"" if request.reason is None else b',"reason":' + reason
    return in_answer, b",%b,%b" % (actor, reason)
