"""What the faults of Kafka and of Redis share."""

import os
import signal
from contextlib import ExitStack, contextmanager

from tests.tools.chaos.traffic import HEARTBEAT_TIMEOUT_S


def duration_s(lab):
    """Mostly brief, but now and then long enough for a node to look dead."""
    return HEARTBEAT_TIMEOUT_S + 1 if lab.random.random() < 0.15 else lab.random.uniform(0.3, 0.8)


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextmanager
def all_cut_from(lab, part):
    with ExitStack() as stack:
        for seat in lab.daemons.seats:
            stack.enter_context(seat.cut_from(part))
        lab.expect(part, lab.daemons.seats)
        yield


def cut(lab, part):
    with all_cut_from(lab, part):
        lab.expect(part, lab.daemons.seats, duration_s(lab))
    lab.time_answer()


def stall(lab, part, servers):
    with ExitStack() as stack:
        for server in servers:
            stack.enter_context(frozen(server.pid))
        lab.expect(part, lab.daemons.seats, duration_s(lab))
    lab.time_answer()


def isolate_leader(lab, part):
    """Its last commit or outputs are held on the wire, and arrive after its successor's."""
    leader = lab.daemons.leader()
    with leader.stalled_from(part):
        lab.time_answer()
        lab.expect(part, [leader])
