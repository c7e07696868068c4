"""A typed asyncio client for one cell. docs/clients.md is its manual."""

from placerd.client.client import Client
from placerd.client.errors import QueryFailed, SettingsError, Timeout
from placerd.client.results import (
    Ack,
    Budget,
    Change,
    Config,
    Decision,
    Listing,
    Move,
    Placement,
    Revision,
    Risk,
    Rollout,
    Workload,
)
from placerd.model.errors import Invalid
from placerd_consumers import Connection, Security
from placerd_consumers.tail import FellBehind

__all__ = [
    "Ack",
    "Budget",
    "Change",
    "Client",
    "Config",
    "Connection",
    "Decision",
    "FellBehind",
    "Invalid",
    "Listing",
    "Move",
    "Placement",
    "QueryFailed",
    "Revision",
    "Risk",
    "Rollout",
    "Security",
    "SettingsError",
    "Timeout",
    "Workload",
]
