"""A cell in Redis: records, the commit script, the journal and the lease."""

from placerd.store.connection import connect, durability_warnings
from placerd.store.journal import Entry, Head, Journal, JournalGap
from placerd.store.lease import Lease
from placerd.store.state import HeadMoved, NewerFormat, Store, Summary

__all__ = [
    "Entry",
    "Head",
    "HeadMoved",
    "Journal",
    "JournalGap",
    "Lease",
    "NewerFormat",
    "Store",
    "Summary",
    "connect",
    "durability_warnings",
]
