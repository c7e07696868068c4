"""The check that keeps all of a workload's replicas in one domain."""

from collections.abc import Iterator, Sequence

import numpy as np

from placerd.placement.checks.check import Input, PeerCheck, dropping
from placerd.placement.checks.peer_view import Peers, rows_of
from placerd.state.columns import Mask, Rows
from placerd.state.workloads import Replica


def _away_from_home(peers: Peers, topology: str, rows: Rows) -> Iterator[Mask]:
    """Its home is the domain that holds most of it. With no replica in one, any may be."""
    domains, by_domain, _ = peers.counts(topology)
    by_domain[0] = 0
    refused = by_domain < by_domain[by_domain.argmax()]  # `max` costs more on a few
    refused[0] = True
    yield domains.to_nodes(refused, rows)


def _strayed(peers: Peers, topology: str, replicas: Sequence[Replica]) -> Iterator[Mask]:
    """Where several domains hold the most, it is split whichever is its home."""
    by_domain = peers.counts(topology).by_domain[1:]
    is_tie = np.count_nonzero(by_domain == by_domain.max(initial=0)) > 1
    for refused in _away_from_home(peers, topology, rows_of(replicas)):
        yield refused | is_tie


WITHIN = PeerCheck[str](
    name="within",
    meaning="the workload's other replicas are in another domain, or it is in none",
    reads=frozenset({Input.PEERS}),
    asks=lambda site, workload: workload.spec.within,
    refuses=_away_from_home,
    breaks=_strayed,
    relax=dropping("within"),
)
