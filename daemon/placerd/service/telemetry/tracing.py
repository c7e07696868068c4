"""Turns spans on, if they are asked for."""

from typing import TYPE_CHECKING

from placerd.service.settings import Settings, SettingsError

if TYPE_CHECKING:
    from placerd.service.telemetry.spans import Spans


def spans_for(settings: Settings) -> "Spans | None":
    if settings.otlp_endpoint is None:
        return None
    try:
        from placerd.service.telemetry.spans import Spans
    except ImportError as error:
        raise SettingsError(f"otlp_endpoint needs the extra placerd[otel]: {error}") from None
    return Spans(settings.otlp_endpoint, settings.cell)
