"""A Redis that loses what was published, as it may with `redis_replicas` at 0.

A loss is made ready, and returns the function that strikes. Each comes in three ways: by itself,
in the middle of a healing, and while the leader is frozen.
"""

import signal
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

from redis import Redis

from tests.support import losses, wait_until
from tests.tools.chaos.faults import failovers

IN_A_BATCH = ("before_commit", "after_commit", "before_copy", "after_copy", "mid_publish")
IN_A_TERM = (*IN_A_BATCH, "mid_snapshot")
IN_A_HEALING = ("mid_staging", "before_swap", "after_swap")


def _emptied(lab):
    def strike():
        with _cell(lab) as cell:
            cell.redis.flushall()

    return strike


def _rolled_back(lab):
    with _cell(lab) as cell:
        dumped = losses.dump(cell)
    _publish_more(lab)

    def strike():
        with _cell(lab) as cell:
            losses.put_back(cell, dumped)

    return strike


def _key_lost(lab, only_records=False):
    """Any key: a table, the summary, the journal, the lease, or a table that a healing stages."""

    def strike():
        with _cell(lab) as cell:
            keys = sorted(key.decode() for key in cell.redis.keys("*"))
            if only_records:
                keys = [key for key in keys if key in _keys_of_records(cell.keys)]
            if keys:
                lab.history.faults[-1]["key"] = key = lab.random.choice(keys)
                cell.redis.delete(key)

    return strike


def _keys_of_records(keys):
    """Those that are never empty, so that their loss must be healed."""
    return keys.summary, keys.table("nodes"), keys.table("workloads")


def _stale_replica(lab):
    failovers.stop_replication(lab)
    _publish_more(lab)
    return partial(failovers.fail_over, lab)


def _publish_more(lab):
    for _ in range(2):
        lab.await_answer()


@contextmanager
def _cell(lab):
    with Redis.from_url(lab.redis.primary.url) as primary:
        yield SimpleNamespace(name=lab.cell.name, keys=lab.cell.keys, redis=primary)


def _alone(loss, lab):
    strike, healings = loss(lab), lab.daemons.logs.healings()
    strike()
    lab.time_answer()
    _await_healing(lab, loss, healings)


def _under_frozen_leader(loss, lab, boundary=None):
    """It wakes after its successor has healed Redis, with a batch that only it knows."""
    strike, healings = loss(lab), lab.daemons.logs.healings()
    seat = lab.daemons.trap(boundary or lab.random.choice(IN_A_TERM), signal.SIGSTOP)
    strike()
    lab.time_answer()
    _await_healing(lab, loss, healings)
    _wake(lab, seat)


def _during_healing(loss, lab):
    """The healer goes on at once, or after another daemon has done its work."""
    strike = loss(lab)
    seat = _catch_healer(lab, signal.SIGSTOP)
    strike()
    if lab.random.random() < 0.5:
        seat.daemon.process.send_signal(signal.SIGCONT)
    lab.time_answer()
    _wake(lab, seat)


def healer_killed(lab):
    lab.daemons.start(_catch_healer(lab, signal.SIGKILL))
    lab.time_answer()


def healer_frozen(lab):
    seat = _catch_healer(lab, signal.SIGSTOP)
    lab.time_answer()
    _wake(lab, seat)


def _catch_healer(lab, sent):
    loss = lab.random.choice([_emptied, _rolled_back, partial(_key_lost, only_records=True)])
    return lab.daemons.trap(lab.random.choice(IN_A_HEALING), sent, provoke=loss(lab))


def _await_healing(lab, loss, before):
    if loss is not _key_lost or lab.history.faults[-1]["key"] in _keys_of_records(lab.cell.keys):
        wait_until(lambda: lab.daemons.logs.healings() > before, "a healing")


def _wake(lab, seat):
    seat.daemon.process.send_signal(signal.SIGCONT)
    lab.daemons.leader()
    lab.await_answer()


def _fault(name, way, loss):
    def fault(lab, **options):
        lab.daemons.switch("ignore_replicas", True)
        way(loss, lab, **options)

    fault.__name__ = name
    return fault


redis_emptied = _fault("redis_emptied", _alone, _emptied)
_WAYS = {
    "": _alone,
    "_during_healing": _during_healing,
    "_under_frozen_leader": _under_frozen_leader,
}
_LOSSES = {
    "redis_emptied": (_emptied, 4),
    "redis_rolled_back": (_rolled_back, 4),
    "redis_key_lost": (_key_lost, 5),
    "failover_to_stale_replica": (_stale_replica, 2),
}
WEIGHTS = {healer_killed: 4, healer_frozen: 3} | {
    _fault(name + suffix, way, loss): weight
    for name, (loss, weight) in _LOSSES.items()
    for suffix, way in _WAYS.items()
}
