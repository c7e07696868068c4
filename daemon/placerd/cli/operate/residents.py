"""The workloads on one node, for a view that needs none of their data."""

from placerd.cli.operate.sources import Source
from placerd.cli.screen import Json

_AT_ONCE = 16


async def residents(source: Source, node: str) -> Json:
    """A whole listing by node is what an agent acts on, so it is refused without the data."""
    import asyncio

    listing = await source.ask("query.workloads", node=node, brief=True)
    names, found = [each["workload"] for each in listing["workloads"]], []
    for start in range(0, len(names), _AT_ONCE):
        asked = (source.ask("query.workloads", workload=n) for n in names[start:][:_AT_ONCE])
        found += [each for one in await asyncio.gather(*asked) for each in one["workloads"]]
    return listing | {"workloads": found}
