"""From a workload's labels to the workloads whose spread counts it by a selector."""

from collections.abc import Hashable

from placerd.model.values import LabelPairs
from placerd.state.undo import put
from placerd.state.workloads import Workload

_Label = tuple[str, str] | None
Alike = dict[Workload, None]
"""Workloads with one template."""


class SpreadIndex:
    def __init__(self) -> None:
        self.by_selector: dict[LabelPairs, dict[Hashable, Alike]] = {}
        self._kinds: dict[LabelPairs, dict[bytes, int]] = {}  # how many have each list of spreads
        self._filed: dict[_Label, set[LabelPairs]] = {}  # each under one of its labels

    def enrol(self, workload: Workload) -> None:
        template = workload.spec.template
        kind = template.constraints.spread_key
        for selector in template.constraints.selectors:
            if by_template := self.by_selector.get(selector):
                by_template.setdefault(template.key, {})[workload] = None
                kinds = self._kinds[selector]
                kinds[kind] = kinds.get(kind, 0) + 1
            else:
                self.by_selector[selector] = {template.key: {workload: None}}
                self._kinds[selector] = {kind: 1}
                label = min(selector, key=self._crowd, default=None)
                self._filed.setdefault(label, set()).add(selector)

    def _crowd(self, label: _Label) -> int:
        return len(self._filed.get(label, ()))

    def strike(self, workload: Workload) -> None:
        template = workload.spec.template
        for selector in template.constraints.selectors:
            by_template = self.by_selector[selector]
            del by_template[template.key][workload]
            if not by_template[template.key]:
                del by_template[template.key]
            kinds = self._kinds[selector]
            put(
                kinds,
                template.constraints.spread_key,
                kinds[template.constraints.spread_key] - 1 or None,
            )
            if not by_template:
                del self.by_selector[selector], self._kinds[selector]
                self._unfile(selector)

    def _unfile(self, selector: LabelPairs) -> None:
        for label in (*selector, None):
            if selector in (filed := self._filed.get(label, set())):
                filed.remove(selector)
                if not filed:
                    del self._filed[label]

    def counting(self, labels: dict[str, str]) -> list[tuple[LabelPairs, dict[Hashable, Alike]]]:
        """Each selector that these labels match, with the workloads that have it."""
        found = []
        pairs = labels.items()
        for label in (*pairs, None):
            for selector in self._filed.get(label, ()):
                if len(selector) < 2 or all(pair in pairs for pair in selector):
                    found.append((selector, self.by_selector[selector]))
        return found

    def counts_only_as_it_does(self, workload: Workload) -> bool:
        """Whether all that count the workload have the very spreads that it has."""
        own = workload.spec.template.constraints.spread_key
        for selector, _ in self.counting(workload.labels):
            kinds = self._kinds[selector]
            if len(kinds) > 1 or own not in kinds:
                return False
        return True
