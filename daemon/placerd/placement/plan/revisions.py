"""What an update does to a workload's revision, and to the spec that a revert would go back to."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from placerd.model.decode import rescaled
from placerd.model.errors import Invalid
from placerd.model.events.base import Author
from placerd.model.events.requests import kept_of
from placerd.state.inventory import Inventory
from placerd.state.workloads import Content, Fallback, Versions, Workload


class Intent(NamedTuple):
    """What is behind an update, besides the new definition."""

    author: Author | None = None
    is_restart: bool = False
    is_revert: bool = False
    evicts: bool = True  # if it has the right to
    spared: Collection[tuple[str, int]] | None = None  # if nobody asked just now; see `Evictor`


PLAIN = Intent()


def _same_beside_spec(workload: Workload, ask: Workload) -> bool:
    return kept_of(workload) == kept_of(replace(ask, spec=workload.spec))


def means_the_same(workload: Workload, ask: Workload) -> bool:
    return workload.spec.means_the_same(ask.spec) and _same_beside_spec(workload, ask)


def is_recount(workload: Workload, ask: Workload, intent: Intent) -> bool:
    """Whether it changes no more than the count. An autoscaler's must not resume a bad release."""
    old, new = workload.spec, ask.spec
    is_alike = old.means_the_same(new) or old.differs_only_in_count(new)
    is_plain = not (intent.is_restart or intent.is_revert)
    return is_plain and is_alike and _same_beside_spec(workload, ask)


def older_in_use(inventory: Inventory, workload: Workload) -> dict[int, Content]:
    """The other revisions that its replicas run, at either end."""
    older = workload.versions.older
    behind = inventory.behind.get(workload)
    return {n: older[n] for n in sorted(behind.revisions) if n in older} if behind else {}


def next_versions(
    inventory: Inventory, workload: Workload, ask: Workload, intent: Intent
) -> Versions:
    """Any update but a recount ends the rollout that there was. Its caller may start the next."""
    now = workload.versions
    if is_recount(workload, ask, intent):
        if now.fallback and ask.spec.replicas != workload.spec.replicas:
            return now._replace(fallback=_recounted(now.fallback, int(ask.spec.replicas)))
        return now
    revision = now.revision
    if intent.is_revert and now.fallback:
        revision = now.fallback.revision
    elif intent.is_restart or ask.content != workload.content:
        revision = now.highest + 1
    fallback = None if intent.is_revert else now.fallback
    if now.rollout is None or now.rollout.is_revert:
        fallback = Fallback(workload.as_ask(), now.revision)
    older = older_in_use(inventory, workload) | {now.revision: workload.content}
    older.pop(revision, None)
    return Versions(revision, max(now.highest, revision), older, fallback)


def _recounted(fallback: Fallback, replicas: int) -> Fallback:
    """A revert does not undo scaling, unless the earlier spec cannot have that count."""
    definition = fallback.definition
    with suppress(Invalid):
        if definition.spec.replicas != "all":
            definition = replace(definition, spec=rescaled(definition.spec, replicas))
    return fallback._replace(definition=definition)
