"""What queued tasks ask of their quotas: whether those have room, and who comes first."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from placerd.core.work.reconciler import Adds, Need, Task
from placerd.model.spec import Spec
from placerd.placement.plan.ceilings import most_used
from placerd.state.inventory import Inventory
from placerd.state.quotas import NO_STANDING, NOTHING, Account, Standing, Usage, usage_of
from placerd.state.workloads import Workload


@dataclass(slots=True, eq=False)
class Claim:
    """Tasks that no quota can tell apart."""

    key: Hashable
    like: Workload
    accounts: tuple[Account, ...]
    adds: Adds | None
    most_used: list[tuple[dict[str, int], str, int]] = field(default_factory=list)
    """The use of a resource, in one of its accounts, past which it is blocked."""
    tasks: set[Task] = field(default_factory=set)
    standing: Standing = NO_STANDING
    is_blocked: bool = False
    jobs: dict[Task, Spec] = field(default_factory=dict)  # those with a `run_s`
    shortest: Task | None = None  # of them, if that is known

    def shortest_job(self) -> Spec:
        self.shortest = self.shortest or min(self.jobs, key=lambda task: self.jobs[task].run_s or 0)
        return self.jobs[self.shortest]


@dataclass(slots=True)
class Shift:
    """What has come of the changes in use."""

    unblocked: list[Claim] = field(default_factory=list)
    eased: list[Claim] = field(default_factory=list)  # of which only a try can tell
    changed: set[Claim] = field(default_factory=set)  # in their standing, or in being blocked
    has_risen: bool = False  # some claim now comes earlier
    has_moved: bool = False  # or later


def _more_of(claim: Claim) -> Usage:
    return claim.adds.at_most if claim.adds else usage_of(claim.like.spec.needs, 0)


def _is_blocked(claim: Claim) -> bool:
    return any(used.get(name, 0) > most for used, name, most in claim.most_used)


class Claims:
    """Good until a quota is put or deleted."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._claims: dict[Hashable, Claim] = {}
        self._under: dict[Account, set[Claim]] = {}
        self._seen: dict[Account, tuple[int, dict[str, int]]] = {}
        self._versions = inventory.quotas.version, inventory.fleet.described.position

    def __len__(self) -> int:
        return len(self._claims)

    def join(self, task: Task, wanted: Workload, need: Need) -> Claim:
        inventory, spec = self._inventory, wanted.spec
        key: Hashable = spec.run_s is None, wanted.name in inventory.workloads
        accounts = inventory.quotas.covering(wanted) if inventory.quotas.stored else ()
        if accounts:
            amounts = need.adds and tuple([tuple(each.items()) for each in need.adds])
            key = key, accounts, amounts, spec.needs, spec.preempt, spec.preemptible
        if (claim := self._claims.get(key)) is None:
            claim = self._claims[key] = Claim(key, wanted, accounts, need.adds)
            for account in accounts:
                self._under.setdefault(account, set()).add(claim)
                self._seen.setdefault(account, (account.version, account.used.copy()))
            if accounts:
                claim.most_used = self._most_used(claim)
                claim.standing = inventory.quotas.standing(accounts[0], _more_of(claim))
                claim.is_blocked = _is_blocked(claim)
        claim.tasks.add(task)
        if spec.run_s is not None:
            claim.jobs[task] = spec
            if claim.shortest and spec.run_s < (claim.jobs[claim.shortest].run_s or 0):
                claim.shortest = task
        return claim

    def leave(self, task: Task, claim: Claim) -> None:
        claim.tasks.remove(task)
        claim.jobs.pop(task, None)
        if task == claim.shortest:
            claim.shortest = None
        if not claim.tasks:
            del self._claims[claim.key]
            for account in claim.accounts:
                self._under[account].remove(claim)
                if not self._under[account]:
                    del self._under[account], self._seen[account]

    def _most_used(self, claim: Claim) -> list[tuple[dict[str, int], str, int]]:
        if not (claim.adds and claim.adds.at_least) or claim.like.spec.preempt:
            return []
        return [*most_used(self._inventory, claim.like, claim.adds.at_least)]

    def follow(self) -> Shift | None:
        """Bring them up to date. Only those under a quota whose use has changed cost time."""
        inventory = self._inventory
        versions = inventory.quotas.version, inventory.fleet.described.position
        if versions == self._versions or not self._under:
            return None
        is_other_fleet = versions[1] != self._versions[1]
        self._versions = versions
        shift = Shift()
        for account, claims in self._under.items():
            version, used = self._seen[account]
            if version == account.version and not is_other_fleet:
                continue
            self._seen[account] = account.version, account.used.copy()
            if used != account.used or is_other_fleet:
                has_fallen = any(account.used.get(name, 0) < was for name, was in used.items())
                self._follow_standings(account, claims, shift)
                if account.quota:
                    self._follow_limits(claims, has_fallen, shift)
        return shift

    def _follow_standings(self, account: Account, claims: set[Claim], shift: Shift) -> None:
        beyond = self._inventory.quotas.standing(account, NOTHING)
        within = beyond._replace(is_beyond_guarantee=False) if account.guarantee else None
        for claim in claims:
            if claim.accounts[0] is account:
                standing = within if within and account.is_within(_more_of(claim)) else beyond
                if standing != claim.standing:
                    shift.has_moved = True
                    shift.has_risen |= standing < claim.standing
                    shift.changed.add(claim)
                    claim.standing = standing

    def _follow_limits(self, claims: set[Claim], has_fallen: bool, shift: Shift) -> None:
        for claim in claims:
            if claim.adds is None:
                continue
            if has_fallen and (claim.like.spec.preempt or not claim.adds.at_least):
                shift.eased.append(claim)
            elif _is_blocked(claim) != claim.is_blocked:
                claim.is_blocked ^= True
                shift.changed.add(claim)
                if not claim.is_blocked:
                    shift.unblocked.append(claim)

    def reclaiming(self) -> Iterator[Claim]:
        """Those that are within a guarantee, while another tenant borrows.

        One that a wider quota blocks is among them, as a victim may free that too.
        """
        quotas = self._inventory.quotas
        borrowers = {each for each in quotas.guaranteed if each.is_borrowing()}
        for account in quotas.guaranteed if borrowers else ():
            if account not in borrowers:
                yield from (
                    claim
                    for claim in self._under.get(account, ())
                    if claim.accounts[0] is account and not claim.standing.is_beyond_guarantee
                )
