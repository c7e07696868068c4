"""Logging a fault that lasts: when it begins, changes and ends, and not each time."""

import logging

log = logging.getLogger("placerd.agent")


class Outage:
    def __init__(self, what: str) -> None:
        self._what = what
        self._kinds: set[object] | None = None

    def note(self, error: Exception | str, kind: object = None) -> None:
        """Logs the first error of each kind."""
        self._kinds = self._kinds or set()
        if kind not in self._kinds:
            self._kinds.add(kind)
            log.warning("cannot %s, and will keep trying: %s", self._what, error)

    def end(self) -> bool:
        """Whether it is news that the thing works."""
        is_news, self._kinds = self._kinds != set(), set()
        return is_news
