"""From the flags that name nodes to the fields of an event."""

from dataclasses import dataclass

from placerd.cli.operate import flags
from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import words
from placerd.cli.screen import Json


@dataclass(frozen=True)
class Picked:
    fields: Json
    """A `node`, or a selection."""
    typed: str
    """The arguments that pick the same again, for a shell."""


async def pick(
    source: Source,
    nodes: list[str] | None,
    zones: list[str] | None,
    labels: list[str] | None,
    pattern: str | None,
) -> Picked:
    """Names and zones add up. Labels and a pattern narrow them, or else the whole fleet."""
    options = [word for zone in zones or () for word in ("--zone", zone)]
    options += [word for label in labels or () for word in ("--label", label)]
    options += [] if pattern is None else ["--pattern", pattern]
    if not (nodes or options):
        raise Failure(BAD_INPUT, "say which nodes, by name or with --zone, --label or --pattern")
    typed = words.arguments(nodes or (), options)
    names = set(nodes or ())
    if len(names) == 1 and not options:
        return Picked({"node": names.pop()}, typed)
    if names:
        await require_nodes(source, names)
    if zones:
        known = (await source.ask("query.domains"))["zones"]
        names.update(name for zone in zones for name in domain("zone", zone, known)["node_ids"])
    selector = flags.pairs("--label", labels) or None
    return Picked({"nodes": sorted(names) or None, "selector": selector, "pattern": pattern}, typed)


async def require_nodes(source: Source, names: set[str]) -> None:
    """A selection would pass over a name that is misspelt."""
    known = (await source.ask("query.nodes", nodes=sorted(names), brief=True))["nodes"]
    if unknown := names.difference(each["node"] for each in known):
        raise Failure(BAD_INPUT, f"there is no node {min(unknown)!r}")


def domain(kind: str, name: str, domains: list[Json]) -> Json:
    """A name that matches nothing would lose nothing, and so look safe."""
    found = [each for each in domains if each["name"] == name]
    found = found or [each for each in domains if each["name"].endswith(f"/{name}")]
    if len(found) == 1:
        return found[0]
    problem = f"several {kind}s are called" if found else f"there is no {kind}"
    choices = words.some((each["name"] for each in found or domains), 10)
    advice = f"choose from {choices}" if domains else f"no node has the label {kind}"
    raise Failure(BAD_INPUT, f"{problem} {name!r}; {advice}")
