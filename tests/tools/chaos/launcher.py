"""The real daemon, wrapped so that a test can route its sockets and strike at exact moments.

A switch is a file in the folder CHAOS_SWITCHES. A trap is a switch that works once, in whichever
daemon comes to it first.
"""

import asyncio
import json
import os
import signal
from pathlib import Path

from aiokafka.conn import AIOKafkaConnection

from placerd.cli import main
from placerd.recovery.copy.writer import CopyWriter, Overtaken
from placerd.service.leading import upkeep
from placerd.service.leading.outbox import Outbox
from placerd.store import Lease, Store
from placerd.store.encoding import unpack_outputs
from placerd.store.replacement import Replacement
from placerd.store.replication import Replication
from placerd_consumers import Connection, Writer

SWITCHES = Path(os.environ["CHAOS_SWITCHES"])
PROXY_PORTS = dict(json.loads(os.environ["CHAOS_ROUTES"]))
WRITES = set()  # the event loop holds a task only weakly


def is_on(switch):
    return (SWITCHES / switch).exists()


def spring(trap):
    """Send this process the signal that the trap names, if the trap is set."""
    sprung = SWITCHES / f"{trap}.{os.getpid()}"
    try:
        (SWITCHES / trap).rename(sprung)
    except FileNotFoundError:
        return
    signal.raise_signal(signal.Signals[sprung.read_text()])


def wraps(owner, name):
    """Replace a function with one that is given the original first."""

    def replace(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **options: wrapper(original, *args, **options))

    return replace


# Servers tell clients their own addresses, so a proxy in the settings would be bypassed.
@wraps(asyncio, "open_connection")
def reach_redis(open_connection, host, port, **options):
    return open_connection(host, PROXY_PORTS.get(int(port), port), **options)


@wraps(AIOKafkaConnection, "__init__")
def reach_kafka(init, connection, host, port, **options):
    init(connection, host, PROXY_PORTS[port], **options)


@wraps(Store, "commit")
async def commit(commit, store, parent, batch, *rest):
    if batch.outputs:
        spring("before_commit")
    if is_on("break_head_check"):
        parent = (await store.summary()).head
    entry = await commit(store, parent, batch, *rest)
    if batch.outputs:
        spring("after_commit")
    return entry


@wraps(Writer, "write")
async def publish(write, writer, records):
    if len(records) > 1 and is_on("mid_publish"):
        half = len(records) // 2
        await write(writer, records[:half])
        spring("mid_publish")
        records = records[half:]
    await write(writer, records)


@wraps(Lease, "renew")
async def renew(renew, lease):
    return await renew(lease) or is_on("ignore_lease")


@wraps(Replication, "confirm")
async def confirm(confirm, replication, head):
    if not is_on("ignore_replicas"):  # as if redis_replicas were 0
        await confirm(replication, head)


@wraps(Outbox, "inherit")
def inherit(inherit, outbox, entries):
    if not is_on("break_outbox"):
        inherit(outbox, entries)


@wraps(CopyWriter, "add")
async def copy(add, writer, commits, published):
    has_outputs = commits[-1].seq > writer.tip.seq
    if has_outputs:
        spring("before_copy")
        if is_on("publish_before_copy"):
            # Shielded, as records that are on the wire arrive even if the term ends.
            WRITES.add(write := asyncio.create_task(publish_outputs_of(commits)))
            write.add_done_callback(WRITES.discard)
            await asyncio.shield(write)
    try:
        await add(writer, commits, published)
    except Overtaken:
        if not is_on("break_copy_fence"):
            raise
    if has_outputs:
        spring("after_copy")


async def publish_outputs_of(commits):
    packed = [outputs for commit in commits for outputs in commit.frame.outputs]
    connection = Connection(os.environ["PLACERD_KAFKA"], 60)
    async with Writer.open(connection, os.environ["PLACERD_CELL"]) as writer:
        await writer.write([output for each in packed for output in unpack_outputs(each)])


@wraps(upkeep, "is_due")
def snapshot_is_due(is_due, *arguments):
    return is_due(*arguments) or is_on("mid_snapshot")


@wraps(CopyWriter, "add_piece")
async def add_piece(add_piece, *arguments):
    await add_piece(*arguments)
    spring("mid_snapshot")


@wraps(Replacement, "stage")
async def stage(stage, *arguments):
    await stage(*arguments)
    spring("mid_staging")


@wraps(Replacement, "swap_as")
async def swap(swap_as, *arguments):
    spring("before_swap")  # the fence is in the copy
    await swap_as(*arguments)
    spring("after_swap")


if __name__ == "__main__":
    main()
