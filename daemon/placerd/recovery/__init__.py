"""Backups, and bringing a cell that has lost state up to what it published."""

from placerd.recovery.backup_file import is_backup, load_backup
from placerd.recovery.errors import RecoveryError

__all__ = ["RecoveryError", "is_backup", "load_backup"]
