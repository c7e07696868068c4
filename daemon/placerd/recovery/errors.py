class RecoveryError(Exception):
    """A backup, restore or recovery was refused and changed nothing. The message says why."""
