"""A recovery's plan, in words."""

import json
from collections import Counter

from placerd.core import Cell
from placerd.core.exchange import Records
from placerd.model.wording import counted
from placerd.recovery.losses import Losses
from placerd.recovery.published import Published
from placerd.recovery.rebuild import Rebuilt

_TABLES = ("nodes", "workloads", "waits", "pools", "rules", "profiles", "risks", "ids")


def describe(
    cell: Cell, published: Published, stored: Records, rebuilt: Rebuilt, losses: Losses
) -> list[str]:
    lines = [
        f"Redis holds cell {cell.state.name} up to seq {published.stored_seq}, and the topics "
        f"up to seq {published.highest}.",
        f"The plan adopts {counted(len(published.in_order()), 'published output')}:",
    ]
    for table in _TABLES:
        if changes := _changes(stored[table], rebuilt.records.get(table, {})):
            lines.append(f"  {table}: {changes}")
    if published.absent:
        absent = counted(published.absent, "seq")
        lines.append(f"It finds no output for {absent}: never published, compacted or expired.")
    lines.append(
        f"It leaves the daemon {counted(len(rebuilt.outbox), 'output')} to publish and "
        f"{counted(rebuilt.left_to_daemon, 'request')} to decide, from seq {cell.seq + 1}."
    )
    lines.append("It cannot rebuild everything:" if losses else "It finds nothing lost.")
    for loss, names in losses.items():
        lines.append(f"- {loss.value}:")
        for name, event in names.items():
            lines.append(f"    {_shown(name)} {_shown(event)}" if event else f"    {_shown(name)}")
    return lines


def _shown(value: object) -> str:
    """As JSON, with nothing in it that could steer a terminal."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def _changes(stored: dict[str, bytes | None], rows: dict[str, bytes | None]) -> str:
    counts = Counter(
        "removed" if row is None else "changed" if stored.get(key) else "added"
        for key, row in rows.items()
        if row != stored.get(key)
    )
    return ", ".join(f"{count:,} {change}" for change, count in sorted(counts.items()))
