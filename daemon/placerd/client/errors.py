"""What a call raises when it has no answer to return."""


class Timeout(TimeoutError):
    """A call ran out of time. Sending the same event with the same `id` again is safe.

    `accepted` is True if Kafka has the event, False if it was never sent, and None if it was
    sent and not confirmed. `id` is None for a heartbeat or a replica's status.
    """

    def __init__(self, message: str, id: str | None = None, accepted: bool | None = None) -> None:
        super().__init__(message)
        self.id = id
        self.accepted = accepted


class SettingsError(Exception):
    """The settings cannot be used. The message says why and never holds a secret."""


class QueryFailed(Exception):
    """No daemon's HTTP API could be reached, or it refused the call.

    `status` is the reply's, or None if there was none. `problem` is the daemon's own words.
    """

    def __init__(self, message: str, status: int | None = None, problem: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.problem = problem or message

    @property
    def is_refusal(self) -> bool:
        """Whether the call or its token is at fault, and not an outage."""
        return self.status in (400, 401, 403, 404, 413)


class WrongCell(QueryFailed):
    """The daemon at that address serves another cell, whose name is `served`."""

    def __init__(self, address: str, served: str, wanted: str) -> None:
        super().__init__(f"the daemon at {address} serves the cell {served}, not {wanted}")
        self.served = served


class Withheld(Exception):
    """A workload was listed without its data, so nobody can say what it must run with."""
