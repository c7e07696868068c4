"""The inventory as checks see it: with the few things that they need from the caches above them."""

from abc import ABC, abstractmethod

from placerd.placement.applied import Applied
from placerd.state.columns import Mask
from placerd.state.domains import Domains
from placerd.state.inventory import Inventory
from placerd.state.workloads import Workload


class Site(Inventory, ABC):
    @abstractmethod
    def filters(self, workload: Workload) -> tuple[Applied, ...]:
        """The plugins that must accept a node."""

    @abstractmethod
    def viable(self, workload: Workload, domains: Domains) -> Mask:
        """The domains with a node in the workload's scope that would fit a replica if empty."""
