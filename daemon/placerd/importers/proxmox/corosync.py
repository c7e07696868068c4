"""The names of a cluster's nodes, in corosync.conf."""

import re

from placerd.importers.common import ImportFailed, Source
from placerd.importers.proxmox.sections import lines

_OPENING = re.compile(r"(\w+)\s*\{")


def is_corosync(source: Source) -> bool:
    _, first = next(lines(source.text), (0, ""))
    return _OPENING.fullmatch(first) is not None


def cluster_nodes(source: Source) -> list[str]:
    """A node with no `name`, as in old clusters, goes by its first address."""
    nodes: list[dict[str, str]] = []
    inside: list[str] = []
    for _, line in lines(source.text):
        if opening := _OPENING.fullmatch(line):
            inside.append(opening[1].lower())
            nodes += [{}] if inside == ["nodelist", "node"] else []
        elif line == "}":
            del inside[-1:]
        elif inside == ["nodelist", "node"]:
            key, _colon, value = line.partition(":")
            nodes[-1][key.strip().lower()] = value.strip()
    names = [node.get("name") or node.get("ring0_addr", "") for node in nodes]
    if inside or not (names and all(names)):
        raise ImportFailed(source.name, None, "expected a whole `nodelist` that names each node")
    return names
