import pytest

from placerd.local import local_servers
from tests import CHECKOUT


@pytest.fixture(scope="session")
def servers():
    """One Kafka (`.kafka`) and one Redis (`.redis`) for all tests, which each use their own cell.

    A test that stops or reconfigures a server starts its own `KafkaServer` or `RedisServer`.
    """
    with local_servers() as running:
        yield running


def _group_of(item):
    """One process runs the tests that share servers: a file's, and all of the console's."""
    folder = item.path.parent.name
    return folder if folder == "console" else f"{folder}.{item.path.stem}"


def _starts(items, by):
    """Spreads the items' groups evenly from 0 to `by`."""
    groups = dict.fromkeys(map(_group_of, items))
    return {group: by * place / len(groups) for place, group in enumerate(groups)}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mix the tests that wait for servers with those that compute, and end on short ones."""

    def under(*folders):
        tops = [CHECKOUT / "tests" / folder for folder in folders]
        return [item for top in tops for item in items if top in item.path.parents]

    starts = _starts(under("offline", "properties", "engine"), by=1)
    starts |= _starts(under("tools", "live"), by=0.55)
    items.sort(key=lambda item: (starts.get(_group_of(item), 0), _group_of(item)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group_of(item)))
