"""From a workload's labels to the workloads whose spread counts it by a selector."""

from collections.abc import Iterator

from placerd.model.values import LabelPairs
from placerd.state.workloads import Workload

_Label = tuple[str, str] | None
Alike = dict[Workload, None]
"""Workloads with one template."""


class SpreadIndex:
    def __init__(self) -> None:
        self.by_selector: dict[LabelPairs, dict[bytes, Alike]] = {}
        self._filed: dict[_Label, set[LabelPairs]] = {}  # each under one of its labels

    def enrol(self, workload: Workload) -> None:
        template = workload.spec.template
        for selector in template.selectors:
            if selector not in self.by_selector:
                self.by_selector[selector] = {}
                label = min(selector, key=self._crowd, default=None)
                self._filed.setdefault(label, set()).add(selector)
            self.by_selector[selector].setdefault(template.key, {})[workload] = None

    def _crowd(self, label: _Label) -> int:
        return len(self._filed.get(label, ()))

    def strike(self, workload: Workload) -> None:
        template = workload.spec.template
        for selector in template.selectors:
            by_template = self.by_selector[selector]
            del by_template[template.key][workload]
            if not by_template[template.key]:
                del by_template[template.key]
            if not by_template:
                del self.by_selector[selector]
                self._unfile(selector)

    def _unfile(self, selector: LabelPairs) -> None:
        for label in (*selector, None):
            if selector in (filed := self._filed.get(label, set())):
                filed.remove(selector)
                if not filed:
                    del self._filed[label]

    def counting(self, labels: dict[str, str]) -> Iterator[tuple[LabelPairs, dict[bytes, Alike]]]:
        """Each selector that these labels match, with the workloads that have it."""
        pairs = labels.items()
        for label in (*pairs, None):
            for selector in self._filed.get(label, ()):
                if len(selector) < 2 or all(pair in pairs for pair in selector):
                    yield selector, self.by_selector[selector]
