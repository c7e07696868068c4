"""Answering a run of the usual requests: each books one replica of a new workload.

Their answers and records are filled into templates. A property test holds them equal, byte for
byte, to those of `requests`, which takes every request that this does not.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from orjson import dumps

from placerd.core.exchange import STATE_FORMAT, Input, Output
from placerd.core.scheduler import Scheduler
from placerd.core.state import Ready, State
from placerd.model.events.requests import Place
from placerd.model.policy import Strategy
from placerd.model.quantities import plain, plain_amounts, plain_of
from placerd.model.times import rfc3339
from placerd.model.values import encoded, has_only
from placerd.model.words import Cause, Outcome
from placerd.placement.choose.explanation import tally, why_best
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.express import Booked, Size
from placerd.state.workloads import Replica, Workload

_OF_WORKLOAD = "workload", "spec", "labels", "data", "priority", "owner"
_has_usual_fields = has_only(Place, {"id", *_OF_WORKLOAD, "actor", "reason", "wait_s", "reserve"})
_REQUEST = Cause.REQUEST  # looking up a member is slow
_PLACED = Outcome.PLACED
_as_output = partial(tuple.__new__, Output)  # which enters no Python function

_MOST_FINDINGS = 32
_FEWEST_UNCONCERNED = 4
_MOST_UNCONCERNED = 64  # between two looks at the clock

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


class Run(NamedTuple):
    newcomers: list[Replica]
    is_quiet: bool = True  # it is known to set nothing off


def may_take(state: State, event: object) -> bool:
    return (
        type(event) is Place
        and event.spec.is_usual
        and _has_usual_fields(event)
        and event.workload not in state.workloads
        and event.workload not in state.waits
        and event.id not in state.ids.known
    )


def take(scheduler: Scheduler, records: Sequence[Input], out_of_time: Callable[[], bool]) -> Run:
    """Take the first of these, if any. After an exception the caller undoes what has changed."""
    state = scheduler.state
    limits = state.limits
    room = min(limits.workloads - len(state.workloads), limits.replicas - state.fleet.replicas)
    if room <= 0 or not state.express.is_open():
        return Run([])
    start, reach = state.log.mark(), state.express.reach
    with Draft(state, _REQUEST) as draft:
        run: list[Booked] = []
        is_quiet = True
        if reach >= _FEWEST_UNCONCERNED:
            quiet = _quiet_asks(scheduler, records[: min(room, reach)])
            run = state.express.book_unconcerned(draft, quiet)
        if not run:
            run, is_quiet = _book_in_turn(scheduler, draft, records[:room], out_of_time)
        draft.keep()
    # What was sized beyond a request that does not fit was sized in vain.
    went = max(reach, len(run)) if len(run) == len(records) else len(run)
    state.express.reach = min(2 * went, _MOST_UNCONCERNED)
    if run:
        _answer(state, records, run, start)
    return Run([booked[0] for booked in run], is_quiet)


def _quiet_asks(scheduler: Scheduler, records: Sequence[Input]) -> Iterator[Workload]:
    """The first of them that set nothing off, and of which none repeats an id or a name."""
    state, depends_on_arrival = scheduler.state, scheduler.runner.depends_on_arrival
    ids, names = set(), set()
    for record in records:
        request: Any = record.event
        if not may_take(state, request) or request.id in ids or request.workload in names:
            return
        ask = Workload.asked_by(request)
        if depends_on_arrival(ask):
            return
        ids.add(request.id)
        names.add(request.workload)
        yield ask


def _book_in_turn(
    scheduler: Scheduler, draft: Draft, records: Sequence[Input], out_of_time: Callable[[], bool]
) -> tuple[list[Booked], bool]:
    """Also whether they are known to set nothing off."""
    state = scheduler.state
    changes = state.log.changes
    book, depends_on_arrival = state.express.book, scheduler.runner.depends_on_arrival
    run: dict[str, Booked] = {}
    for record in records:
        request: Any = record.event
        if run and (not may_take(state, request) or request.id in run or out_of_time()):
            break
        mark = len(changes)
        workload = Workload.asked_by(request)
        if (booked := book(draft, workload)) is None:
            state.log.undo_to(mark)
            break
        run[request.id] = booked
        if depends_on_arrival(workload):
            return [*run.values()], False
    return [*run.values()], True


def _answer(state: State, records: Sequence[Input], run: list[Booked], start: int) -> None:
    now_ms, seq = state.now_ms, state.seq
    time, since = dumps(rfc3339(now_ms)), b"%d" % now_ms
    outputs = []
    stored: dict[str, bytes | None] = {}
    bodies = {}
    request: Any
    explained = zip(records, run, _explained(run, len(state.fleet)), _dimensions(run), strict=False)
    for record, booked, (name, zone, why, findings, policy), dimensions in explained:
        _, _, _, _, time_ms, _, trace, request, _ = record
        replica, size, headroom, _, _, load, _ = booked
        workload, spec = replica.workload, request.spec
        seq += 1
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
        bodies[request.id] = request.body
        asked_ms = time_ms if time_ms < now_ms else now_ms
        key = request.workload.encode()
        outputs.append(
            ("decisions", key, value, seq, trace, "decision", _PLACED, _REQUEST, "", asked_ms, None)
        )
    remembered = state.ids.remember_all(bodies, state.seq + 1, _PLACED)
    state.publish_all([*map(_as_output, outputs)])
    ready = Ready(start, len(state.log.changes), {"workloads": stored, "ids": remembered})
    state.ready.append(ready)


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
