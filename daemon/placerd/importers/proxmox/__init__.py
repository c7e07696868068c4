"""Proxmox VE's HA rules and groups. docs/migrating.md has the mapping."""

from collections.abc import Iterable, Sequence

from placerd.importers.common import Skip, Source, checked, located
from placerd.importers.proxmox.corosync import cluster_nodes, is_corosync
from placerd.importers.proxmox.sections import GUESTS, PROPERTIES, Section, sections
from placerd.model.errors import Invalid, shown
from placerd.model.values import Json
from placerd.model.wording import listed


class _LeftOut(Exception):
    """Why a whole section is not carried over."""


def convert(sources: Sequence[Source], skip: Skip) -> Iterable[Json]:
    nodes = [node for source in sources if is_corosync(source) for node in cluster_nodes(source)]
    every = [each for source in sources if not is_corosync(source) for each in sections(source)]
    members = _members(every, skip)
    places: dict[str, str] = {}
    for section in (each for each in every if each.kind not in GUESTS):
        where = f"{section.place}: {section.kind} {shown(section.name)}"
        try:
            with located(section.file, section.line):
                rule = checked(_rule(section, members, nodes))
                if (name := rule["name"]) in places:
                    raise Invalid(f"rule {shown(name)} is also at {places[name]}")
        except _LeftOut as reason:
            skip(f"{where}: all of it, as {reason}")
            continue
        places[name] = section.place
        if section.values.get("comment"):
            skip(f"{where}: its comment")
        yield rule


def _members(every: list[Section], skip: Skip) -> dict[str, list[str]]:
    """Each group's guests. It is they that name their group, in resources.cfg."""
    members: dict[str, list[str]] = {each.name: [] for each in every if each.kind == "group"}
    guests = {f"{each.kind}:{each.name}": each for each in every if each.kind in GUESTS}
    for name, guest in sorted(guests.items()):
        if (group := guest.values.get("group")) in members:
            members[group].append(name)
        elif group:
            cause = "which is not in these files; give groups.cfg too"
            skip(f"{guest.place}: {shown(name)}: its group {shown(group)}, {cause}")
    if with_more := [name for name, guest in guests.items() if guest.values.keys() - {"group"}]:
        skip(f"{listed(with_more)}: all that resources.cfg says of a guest but its group")
    return members


def _rule(section: Section, members: dict[str, list[str]], nodes: list[str]) -> Json:
    if section.kind not in PROPERTIES:
        raise _LeftOut("it is not an HA rule, group or resource")
    if section.kind == "group":
        return _of_group(section, members[section.name])
    if section.values.get("disable"):
        raise _LeftOut("it is disabled")
    if "disable" in section.values:
        raise _LeftOut(
            "Proxmox ignores a rule with any `disable` line, even 0; remove the line to use it"
        )
    rule = {"type": "rule.put", "name": section.name, "workloads": section.required("resources")}
    if section.kind == "resource-affinity":
        is_positive = section.required("affinity") == "positive"
        return rule | {"kind": "together" if is_positive else "apart"}
    priorities = section.required("nodes")
    if section.values.get("affinity") == "negative":
        priorities = _all_but(priorities, nodes)
    is_strict = section.values.get("strict", False)
    return rule | {"kind": "node", "nodes": priorities, "strict": is_strict}


def _of_group(group: Section, guests: list[str]) -> Json:
    """The rule that Proxmox VE 9 makes of it."""
    if not guests:
        raise _LeftOut("no guest in these files belongs to it; give resources.cfg too")
    rule = {"type": "rule.put", "name": f"ha-group-{group.name}", "workloads": guests}
    is_strict = group.values.get("restricted", False)
    return rule | {"kind": "node", "nodes": group.required("nodes"), "strict": is_strict}


def _all_but(avoided: dict[str, int], nodes: list[str]) -> dict[str, int]:
    """Proxmox too reads a negative rule as a positive one for the cluster's other nodes."""
    if any(avoided.values()):
        raise _LeftOut("Proxmox drops a negative rule that gives priorities")
    if not nodes:
        raise _LeftOut(
            "it names nodes to avoid, and the others are unknown; give corosync.conf too"
        )
    if not (others := [node for node in nodes if node not in avoided]):
        raise _LeftOut("Proxmox drops a negative rule that names every node")
    return dict.fromkeys(others, 0)
