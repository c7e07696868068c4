"""Rebuilding nodes, and all else that heartbeats and commands set."""

from collections import defaultdict

from placerd.core.exchange import Input
from placerd.core.handlers.acks import attempt
from placerd.core.handlers.reports import take_heartbeat
from placerd.core.state import State
from placerd.model.events.commands import (
    Command,
    NodeCommand,
    NodeRemove,
    Profile,
    Rebalance,
    RulePut,
)
from placerd.model.events.reports import Heartbeat
from placerd.recovery.losses import Loss, Losses
from placerd.state.nodes import Node, NodeDescription, Reading


class Nodes:
    """Heartbeats are too many to keep, so all are taken first, and the commands after them."""

    def __init__(self, state: State, losses: Losses) -> None:
        self._state = state
        self._losses = losses
        self._removals_ms: dict[str, list[int]] = defaultdict(list)

    def expect_removal(self, name: str, time_ms: int) -> None:
        self._removals_ms[name].append(time_ms)

    def hear(self, beat: Heartbeat, record: Input) -> None:
        """Raises Invalid, as the daemon would."""
        state, node = self._state, self._state.fleet.by_name.get(beat.node)
        removals_ms = self._removals_ms.get(beat.node, ())
        if node and any(node.reading.seen_ms <= at < record.time_ms for at in removals_ms):
            state.describe_node(node, node.description._replace(labels={}, capacity={}, facts=None))
            state.set_reading(node, Reading())
        take_heartbeat(state, beat, record.time_ms, record.partition)

    def node(self, name: str) -> Node:
        """A node that an output proves to exist."""
        if node := self._state.fleet.by_name.get(name):
            return node
        self._losses.add(Loss.NODE, name)
        return self._state.add_node(name, NodeDescription({}, {}, ready=False))

    def set_silence(self, name: str, offline_since_ms: int | None) -> None:
        """Silence leaves no input, so it is read from the node's `node_offline` risk."""
        if node := self._state.fleet.by_name.get(name):
            is_unheard = offline_since_ms is not None and node.reading.seen_ms <= offline_since_ms
            is_silent = is_unheard and (node.description.ready or node.description.silent)
            self._state.describe_node(node, node.description._replace(silent=is_silent))
            if offline_since_ms is None:  # its heartbeats were taken before what was given up
                self._state.give_another_try(node)

    def redo(self, command: Command, time_ms: int) -> None:
        """Apply a command that was acknowledged as applied, without judging it again."""
        match command:
            case Rebalance():
                pass  # its moves are decisions of their own
            case RulePut():
                self._state.put_setting(RulePut, command.rule.name, command)
            case Profile():
                self._state.put_setting(Profile, command.name, command)
            case NodeRemove():
                self._remove(command, time_ms)
            case _:
                if isinstance(command, NodeCommand):
                    self.node(command.node)
                attempt(self._state, command)  # only deleting what is not there can be refused

    def _remove(self, command: NodeRemove, time_ms: int) -> None:
        node = self.node(command.node)
        if node.reading.seen_ms > time_ms:  # it has registered again since
            self._state.describe_node(node, node.description._replace(cordoned=False, drain=None))
        elif attempt(self._state, command):
            self._losses.add(Loss.COMMAND, command.id)
        else:
            self._losses.discard(Loss.NODE, command.node)
