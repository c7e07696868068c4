"""A cell in Redis: records, the commit script, the journal and the lease."""

from placerd.store.connection import connect, durability_warnings, memory_limit
from placerd.store.journal import Entry, Head, Journal, JournalGap
from placerd.store.lease import Lease
from placerd.store.scan import Damaged, Scan
from placerd.store.state import HeadMoved, NewerFormat, Store, Summary
from placerd.store.witness import Witness

__all__ = [
    "Damaged",
    "Entry",
    "Head",
    "HeadMoved",
    "Journal",
    "JournalGap",
    "Lease",
    "NewerFormat",
    "Scan",
    "Store",
    "Summary",
    "Witness",
    "connect",
    "durability_warnings",
    "memory_limit",
]
