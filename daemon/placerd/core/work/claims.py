"""What queued tasks ask of their quotas: whether those have room, and who comes first."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from placerd.core.work.reconciler import Adds, Need, Task
from placerd.placement.plan.ceilings import Ceilings
from placerd.state.inventory import Inventory
from placerd.state.quotas import NO_STANDING, Account, Standing, usage_of
from placerd.state.workloads import Workload


@dataclass(slots=True, eq=False)
class Claim:
    """Tasks that no quota can tell apart."""

    key: Hashable
    like: Workload
    accounts: tuple[Account, ...]
    adds: Adds | None
    tasks: set[Task] = field(default_factory=set)
    standing: Standing = NO_STANDING
    is_blocked: bool = False


@dataclass(slots=True)
class Shift:
    """What has come of the changes in use."""

    unblocked: list[Claim] = field(default_factory=list)
    eased: list[Claim] = field(default_factory=list)  # of which only a try can tell
    has_risen: bool = False  # some claim now comes earlier
    has_moved: bool = False  # or later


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
        key: Hashable = spec.run_s is None
        accounts = inventory.quotas.covering(wanted) if inventory.quotas.stored else ()
        if accounts:
            amounts = need.adds and tuple([tuple(each.items()) for each in need.adds])
            is_new = wanted.name not in inventory.workloads
            key = key, accounts, amounts, spec.needs, spec.preempt, spec.preemptible, is_new
        if (claim := self._claims.get(key)) is None:
            claim = self._claims[key] = Claim(key, wanted, accounts, need.adds)
            for account in accounts:
                self._under.setdefault(account, set()).add(claim)
                self._seen.setdefault(account, (account.version, account.used.copy()))
            if accounts:
                claim.standing, claim.is_blocked = self._standing(claim), self._is_blocked(claim)
        claim.tasks.add(task)
        return claim

    def leave(self, task: Task, claim: Claim) -> None:
        claim.tasks.remove(task)
        if not claim.tasks:
            del self._claims[claim.key]
            for account in claim.accounts:
                self._under[account].remove(claim)
                if not self._under[account]:
                    del self._under[account], self._seen[account]

    def _standing(self, claim: Claim) -> Standing:
        more = claim.adds.at_most if claim.adds else usage_of(claim.like.spec.needs, 0)
        return self._inventory.quotas.standing(claim.accounts[0], more)

    def _is_blocked(self, claim: Claim) -> bool:
        if not (claim.adds and claim.adds.at_least) or claim.like.spec.preempt:
            return False
        return Ceilings(self._inventory, claim.like).excess(claim.adds.at_least) is not None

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
                for claim in claims:
                    self._follow(claim, account, has_fallen, shift)
        return shift

    def _follow(self, claim: Claim, account: Account, has_fallen: bool, shift: Shift) -> None:
        if account is claim.accounts[0] and (standing := self._standing(claim)) != claim.standing:
            shift.has_moved = True
            shift.has_risen |= standing < claim.standing
            claim.standing = standing
        if claim.adds is None or not account.quota:
            return
        if has_fallen and (claim.like.spec.preempt or not claim.adds.at_least):
            shift.eased.append(claim)
        else:
            was_blocked, claim.is_blocked = claim.is_blocked, self._is_blocked(claim)
            if was_blocked and not claim.is_blocked:
                shift.unblocked.append(claim)

    def reclaiming(self) -> Iterator[Claim]:
        """Those that are within a guarantee, while another tenant borrows."""
        quotas = self._inventory.quotas
        borrowers = {each for each in quotas.guaranteed if each.is_borrowing()}
        for account in quotas.guaranteed if borrowers else ():
            if account not in borrowers:
                yield from (
                    claim
                    for claim in self._under.get(account, ())
                    if claim.accounts[0] is account
                    and not (claim.standing.is_beyond_guarantee or claim.is_blocked)
                )
