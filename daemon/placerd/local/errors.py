"""The one failure of this package."""


class LocalError(Exception):
    """A program could not be installed or started. The message says why and what to do."""
