"""The running daemon."""

from placerd.service.daemon import serve
from placerd.service.settings import Settings, SettingsError

__all__ = ["Settings", "SettingsError", "serve"]
