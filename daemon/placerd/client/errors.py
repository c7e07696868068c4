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
    """The daemon's HTTP API could not be reached, or refused the question."""
