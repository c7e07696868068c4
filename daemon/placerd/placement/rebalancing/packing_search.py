"""A local search for the most nodes whose replicas fit into the room of the others.

It keeps a set of nodes to empty, and lets the others be overfull. Moves and swaps of replicas work
that off, and what stays overfull weighs more each time. Once nothing is, the set gains a node.
While something is, the set trades a node, and keeps the trade unless it is clearly worse.
"""

import numpy as np

from placerd.placement.rebalancing.packing import Puzzle
from placerd.state.columns import Array
from placerd.state.nodes import Node
from placerd.state.workloads import Replica

_WORK_FOR_A_NODE = 200
_MOST_WORK = 8000
_REPLICAS_IN_A_UNIT = 200  # a repair among this many counts twice
_REPAIRS = 12
_TOLERANCE = 0.3  # of a mean replica's size
_NEVER = 2.0**40


def solve(puzzle: Puzzle) -> tuple[list[Node], dict[Replica, Node]]:
    """The nodes to empty, and where each of their replicas goes."""
    closed, at = _Search(puzzle).run()
    targets = zip(puzzle.replicas, at.tolist(), strict=True)
    return (
        [puzzle.nodes[place] for place in np.flatnonzero(closed)],
        {replica: puzzle.nodes[place] for replica, place in targets if place >= 0},
    )


class _Search:
    def __init__(self, puzzle: Puzzle) -> None:
        self._puzzle = puzzle
        nodes = range(len(puzzle.nodes))
        self._random = np.random.RandomState(0)  # whose numbers never change
        self._work = min(_MOST_WORK, _WORK_FOR_A_NODE * len(nodes))
        self._own = [np.flatnonzero(puzzle.homes == node).tolist() for node in nodes]
        self._counts = np.array([*map(len, self._own)])
        loads = np.array([puzzle.sizes[:, own].sum(axis=1) for own in self._own]).T
        self._costs = loads + puzzle.room  # what emptying a node takes from the room of all
        scarcity = 1 / (puzzle.room.sum(axis=1, keepdims=True) + 1)
        self._prices = ((self._costs + loads / 2) * scarcity).sum(axis=0)
        self._closed = puzzle.may_empty & (self._counts == 0)
        self._at = np.full(len(puzzle.replicas), -1)  # -1 at home
        self._over = -puzzle.room
        self._bars = puzzle.barred.astype(np.int32)

    def run(self) -> tuple[Array, Array]:
        best = self._closed.copy(), self._at.copy()
        excess = 0.0
        while self._work > 0:
            self._work -= 4
            before = self._closed.copy(), self._at.copy(), self._over.copy(), self._bars.copy()
            found = self._repair() if self._vary(is_growing=not excess) else _NEVER
            if found == 0:
                best, excess = (self._closed.copy(), self._at.copy()), 0
                if not self._could_hold(self._closed.sum() + 1):
                    break
            elif found < (excess or _NEVER / 2) + _TOLERANCE * self._random.exponential():
                excess = found
            else:
                self._closed, self._at, self._over, self._bars = before
        return best

    def _could_hold(self, count: int) -> bool:
        """Whether the sums allow so many nodes to be empty."""
        puzzle = self._puzzle
        least = np.sort(self._costs[:, puzzle.may_empty])[:, :count].sum(axis=1)
        return count <= puzzle.may_empty.sum() and bool((least <= puzzle.room.sum(axis=1)).all())

    def _vary(self, is_growing: bool) -> bool:
        """Empty one more node, after taking one back unless the set is growing."""
        closed, random = self._closed, self._random
        may_close = self._puzzle.may_empty & ~closed
        prices = self._prices * (1 + random.random_sample(len(closed)))
        if not is_growing:
            members = np.flatnonzero(closed)
            is_blind = random.random_sample() < 0.5
            self._reopen(random.choice(members) if is_blind else members[prices[members].argmax()])
        slack = (self._puzzle.room - self._costs * closed).sum(axis=1, keepdims=True)
        may_close &= self._counts <= self._puzzle.max_moves - self._counts[closed].sum()
        fitting = may_close & (self._costs <= slack).all(axis=0)
        if not len(options := np.flatnonzero(fitting if fitting.any() else may_close)):
            return False
        node = options[prices[options].argmin()]
        closed[node] = True
        homeless = np.flatnonzero(self._at == node).tolist()
        for replica in homeless:
            self._put(replica, -1)
        homeless += self._own[node]
        sizes = self._puzzle.sizes
        return all(map(self._insert, sorted(homeless, key=lambda each: -sizes[:, each].sum())))

    def _reopen(self, node: int) -> None:
        self._closed[node] = False
        for replica in self._own[node]:
            self._put(replica, -1)

    def _put(self, replica: int, node: int) -> None:
        size = self._puzzle.sizes[:, replica]
        for place, sign in (self._at[replica], -1), (node, 1):
            if place >= 0:
                self._over[:, place] += sign * size
                for rivals, barring in self._puzzle.rivals[replica]:
                    self._bars[rivals] += sign * barring[place]
        self._at[replica] = node

    def _insert(self, replica: int) -> bool:
        """Where it overfills the least, and then fits the tightest."""
        self._work -= 1
        after = self._over + self._puzzle.sizes[:, replica, None]
        costs = (1024 * (np.maximum(after, 0) - np.maximum(self._over, 0)) - after).sum(axis=0)
        costs[self._closed | (self._bars[replica] > 0)] = _NEVER
        if costs[node := int(costs.argmin())] == _NEVER:
            return False
        self._put(replica, node)
        return True

    def _repair(self) -> float:
        """The least by which the nodes were overfull. It goes on while that falls."""
        weights = np.ones_like(self._over)
        moving = np.flatnonzero(self._at >= 0)
        least, patience = _NEVER, _REPAIRS
        while True:
            over = np.maximum(self._over, 0)
            if (excess := float(over.sum())) < least:
                least, patience = excess, _REPAIRS
            if not (excess and patience and self._work > 0):
                return least
            patience -= 1
            self._work -= 1 + len(moving) // _REPLICAS_IN_A_UNIT
            overfull = np.flatnonzero(over.any(axis=0))
            node = overfull[self._random.randint(len(overfull))]
            if not self._relieve(node, moving, weights, (over * weights).sum(axis=0)):
                weights[:, node] += 2 * (over[:, node] > 0)

    def _relieve(self, node: int, moving: Array, weights: Array, penalties: Array) -> bool:
        """Make the best move or swap of a replica from this node, if any helps."""
        sizes, over = self._puzzle.sizes, self._over
        own = moving[self._at[moving] == node]
        staying = np.flatnonzero(~self._closed)
        # A move is a swap with nothing.
        targets = np.concatenate((self._at[moving], staying))
        returned = np.zeros((len(sizes), len(targets)))
        returned[:, : len(moving)] = sizes[:, moving]
        shift = sizes[:, own, None] - returned[:, None]
        costs = np.maximum(over[:, None, targets] + shift, 0) * weights[:, None, targets]
        costs += np.maximum(over[:, node, None, None] - shift, 0) * weights[:, node, None, None]
        change = costs.sum(axis=0) - penalties[targets]
        is_barred = (self._bars[own][:, targets] > 0) | (targets == node)
        is_barred[:, : len(moving)] |= self._bars[moving, node] > 0
        change[is_barred] = _NEVER
        mine, other = divmod(int(change.argmin()), len(targets))
        if change[mine, other] >= penalties[node]:
            return False
        self._put(own[mine], targets[other])
        if other < len(moving):
            self._put(moving[other], node)
        return True
