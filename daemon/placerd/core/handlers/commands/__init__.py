"""An operator's commands. An applier raises Refused, after which what it changed is undone."""

from placerd.core.handlers.commands import fleet, nodes, settings, workloads
from placerd.core.handlers.commands.applying import APPLIERS, Applied, Refused

__all__ = ["APPLIERS", "Applied", "Refused", "fleet", "nodes", "settings", "workloads"]
