"""Forwards a cell's risks to Alertmanager. docs/monitoring.md describes the behaviour."""

from placerd_consumers.alerts.member import Address, parse_addresses
from placerd_consumers.alerts.router import Router
from placerd_consumers.alerts.translation import Translator

__all__ = ["Address", "Router", "Translator", "parse_addresses"]
