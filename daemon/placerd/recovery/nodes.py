"""Rebuilding nodes, and all else that heartbeats and commands set."""

from collections import defaultdict

from placerd.core.commands import Refused, apply_command
from placerd.core.exchange import Input
from placerd.core.reports import take_heartbeat
from placerd.core.state import State
from placerd.model import events
from placerd.placement.hosts import Host, Node, Reading
from placerd.recovery.losses import Loss, Losses


class Nodes:
    """Heartbeats are too many to keep, so all are taken first, and the commands after them."""

    def __init__(self, state: State, losses: Losses) -> None:
        self._state = state
        self._losses = losses
        self._removals_ms: dict[str, list[int]] = defaultdict(list)

    def expect_removal(self, name: str, time_ms: int) -> None:
        self._removals_ms[name].append(time_ms)

    def hear(self, beat: events.Heartbeat, record: Input) -> None:
        """Raises Invalid, as the daemon would."""
        state, host = self._state, self._state.fleet.by_name.get(beat.node)
        removals_ms = self._removals_ms.get(beat.node, ())
        if host and any(host.reading.seen_ms <= at < record.time_ms for at in removals_ms):
            state.set_node(host, host.node._replace(labels={}, capacity={}, facts=None))
            state.set_reading(host, Reading())
        take_heartbeat(state, beat, record.time_ms, record.partition)

    def host(self, name: str) -> Host:
        """A node that an output proves to exist."""
        if host := self._state.fleet.by_name.get(name):
            return host
        self._losses.add(Loss.NODE, name)
        return self._state.add_host(name, Node({}, {}, ready=False))

    def set_silence(self, name: str, offline_since_ms: int | None) -> None:
        """Silence leaves no input, so it is read from the node's `node_offline` risk."""
        if host := self._state.fleet.by_name.get(name):
            is_unheard = offline_since_ms is not None and host.reading.seen_ms <= offline_since_ms
            is_silent = is_unheard and (host.node.ready or host.node.silent)
            self._state.set_node(host, host.node._replace(silent=is_silent))

    def redo(self, command: events.Command, time_ms: int) -> None:
        """Apply a command that was acknowledged as applied, without judging it again."""
        match command:
            case events.Rebalance():
                pass  # its moves are decisions of their own
            case events.RulePut():
                self._state.put_rule(command.rule.name, command)
            case events.Profile():
                self._state.put_profile(command.name, command)
            case events.NodeRemove():
                self._remove(command, time_ms)
            case _:
                if isinstance(command, events.NodeCommand):
                    self.host(command.node)
                self.attempt(command)  # only deleting what is not there can be refused

    def attempt(self, command: events.Command) -> Refused | None:
        mark = self._state.log.mark()
        try:
            apply_command(self._state, command)
        except Refused as refused:
            self._state.log.undo_to(mark)
            return refused
        return None

    def _remove(self, command: events.NodeRemove, time_ms: int) -> None:
        host = self.host(command.node)
        if host.reading.seen_ms > time_ms:  # it has registered again since
            self._state.set_node(host, host.node._replace(cordoned=False, drain=None))
        elif self.attempt(command):
            self._losses.add(Loss.COMMAND, command.id)
        else:
            self._losses.discard(Loss.NODE, command.node)
