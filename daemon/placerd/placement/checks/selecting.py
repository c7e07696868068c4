"""The nodes that a selection picks, whatever their state."""

from dataclasses import fields

import numpy as np

from placerd.model.expressions import Affinity
from placerd.model.spec import Selection, Spec
from placerd.placement.checks.catalogue import asked
from placerd.placement.checks.check import OnUpdate
from placerd.placement.checks.selection import SCOPE_CHECKS
from placerd.placement.checks.site import Site
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

_SELECTING = [c for c in SCOPE_CHECKS if c.follows_template and c.on_update is OnUpdate.JUDGED]


def selected(site: Site, selection: Selection, affinity: tuple[Affinity, ...] = ()) -> list[Node]:
    """By name."""
    given = {each.name: getattr(selection, each.name) for each in fields(Selection)}
    asking = Workload(Spec(**given, affinity=affinity), name="")
    fleet = site.fleet
    refused = np.zeros(len(fleet), bool)
    for check, what in asked(_SELECTING, site, asking):
        refused |= check.refuses(fleet, what, fleet.all)
    rows = np.flatnonzero(~refused).tolist()
    return sorted((fleet.nodes[row] for row in rows), key=lambda node: node.name)
