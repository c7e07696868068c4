"""A typed asyncio client for one cell. docs/clients.md is its manual."""

from placerd.client.agent.lease import Deadline
from placerd.client.agent.loop import Agent
from placerd.client.agent.runner import Health, Runner
from placerd.client.client import Client
from placerd.client.errors import QueryFailed, SettingsError, Timeout, Withheld, WrongCell
from placerd.client.results import (
    Ack,
    Assignment,
    Assignments,
    AutoReverted,
    Budget,
    Change,
    Config,
    Decision,
    HeldCard,
    History,
    Listing,
    Move,
    PastChange,
    Placement,
    PlanProgress,
    Revision,
    Risk,
    Rollout,
    Victim,
    Workload,
)
from placerd.client.sharing import GroupUse, Queue, QuotaUse, Usage, Waiter
from placerd.model.errors import Invalid
from placerd_consumers import Connection, Security
from placerd_consumers.tail import FellBehind

__all__ = [
    "Ack",
    "Agent",
    "Assignment",
    "Assignments",
    "AutoReverted",
    "Budget",
    "Change",
    "Client",
    "Config",
    "Connection",
    "Deadline",
    "Decision",
    "FellBehind",
    "GroupUse",
    "Health",
    "HeldCard",
    "History",
    "Invalid",
    "Listing",
    "Move",
    "PastChange",
    "Placement",
    "PlanProgress",
    "QueryFailed",
    "Queue",
    "QuotaUse",
    "Revision",
    "Risk",
    "Rollout",
    "Runner",
    "Security",
    "SettingsError",
    "Timeout",
    "Usage",
    "Victim",
    "Waiter",
    "Withheld",
    "Workload",
    "WrongCell",
]
