"""A cell's key names. They share one hash tag, so a script may use them all in Redis Cluster."""


class Keys:
    def __init__(self, cell: str) -> None:
        self._prefix = f"placerd:{{{cell}}}"
        self.summary = f"{self._prefix}:summary"
        self.journal = f"{self._prefix}:journal"
        self.marks = f"{self._prefix}:marks"
        self.lease = f"{self._prefix}:lease"

    def table(self, name: str) -> str:
        return f"{self._prefix}:table:{name}"
