"""Sets placerd's victims beside kube-scheduler's, and has each judge those of the other."""

from copy import copy

from tests.tools.agreement.compare import AGREES, compare, decide, details_of, imported
from tests.tools.agreement.differences import UNEXPLAINED, evicted_for_a_spread, follows_a_lower_pod
from tests.tools.agreement.peer import ask, name_of

BOTH_REFUSE = "both refuse"
NO_VICTIMS = "neither evicts"
SAME = "the same victims"
AS_CHEAP = "other victims, as many and of the same highest priority"
FEWER = "fewer victims"
LOWER = "victims of a lower priority"
ELSEWHERE = "victims on other nodes make way"
NOT_FOR_SPREAD = "nothing is evicted to mend a spread"
FOLLOWS_LOWER = "a follower of lower pods may evict beside them"


def victims_of(events):
    """The new pod's node and each victim's, or two of None if it is refused."""
    decision = decide(events)
    if decision["outcome"] != "placed" or not decision["placements"]:
        return None, None
    victims = {each["workload"]: each["node"] for each in decision.get("victims", ())}
    return decision["placements"][0]["node"], victims


def evictable(events):
    """An import pins what runs, and a pin is never evicted. So each is asked for again without."""
    *before, new = events
    loose = [{k: v for k, v in each.items() if k != "pin"} for each in before if "pin" in each]
    again = [each | {"id": f"unpin-{number}"} for number, each in enumerate(loose)]
    return [*before, *again, new | {"preempt": True}]


def _price(verdict, victims):
    pods = verdict.lists["pods"]["items"]
    priorities = [pod["spec"]["priority"] for pod in pods if name_of(pod) in victims]
    return max(priorities, default=0), len(priorities)


def _without(verdict, victims):
    pods = verdict.lists["pods"]
    left = [pod for pod in pods["items"] if name_of(pod) not in victims]
    return verdict._replace(lists=verdict.lists | {"pods": pods | {"items": left}})


def _case_without(case, victims):
    other = copy(case)
    other.running = [pod for pod in case.running if name_of(pod) not in victims]
    return other


def results(cases):
    """For each case, kube-scheduler's verdict and how placerd's compares with it."""
    verdicts = ask(cases)
    ours = [victims_of(evictable(imported(verdict))) for verdict in verdicts]
    disputed = [
        _case_without(case, victims)
        for case, verdict, (_, victims) in zip(cases, verdicts, ours, strict=True)
        if victims is not None and (verdict.node is None or victims.keys() != verdict.victims)
    ]
    second = {verdict.name: verdict for verdict in ask(disputed, preempts=False)}
    return [
        (verdict, result(verdict, *own, second.get(verdict.name)))
        for verdict, own in zip(verdicts, ours, strict=True)
    ]


def result(verdict, node, victims, once_ours_are_gone):
    if verdict.node is None and node is None:
        return BOTH_REFUSE
    if verdict.node and node and victims.keys() == verdict.victims:
        return SAME if victims else NO_VICTIMS
    if node and once_ours_are_gone.node is None:  # kube-scheduler would not use that room
        return _difference(once_ours_are_gone)
    ours, theirs = _price(verdict, victims or ()), _price(verdict, verdict.victims)
    if node is None or (verdict.node and ours > theirs):  # placerd would not use its room
        found = _difference(_without(verdict, verdict.victims))
        is_for_spread = verdict.victims and evicted_for_a_spread(verdict, _details(verdict))
        return NOT_FOR_SPREAD if found == UNEXPLAINED and is_for_spread else found
    if verdict.node and ours == theirs:
        return AS_CHEAP
    if {*victims.values()} - {node}:
        return ELSEWHERE
    if verdict.node is None:
        follows = follows_a_lower_pod(verdict, _details(verdict), node)
        return FOLLOWS_LOWER if follows else UNEXPLAINED
    return FEWER if ours[0] == theirs[0] else LOWER


def _details(verdict):
    return details_of(imported(verdict))


def _difference(verdict):
    """They must differ, on purpose, about a pod that evicts nothing."""
    found = compare(verdict, imported(verdict))
    return UNEXPLAINED if found == AGREES else found
