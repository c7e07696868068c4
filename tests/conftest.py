import pytest

from placerd.local import local_servers


@pytest.fixture(scope="session")
def servers():
    """One Kafka (`.kafka`) and one Redis (`.redis`) for all tests, which each use their own cell.

    A test that stops or reconfigures a server starts its own `KafkaServer` or `RedisServer`.
    """
    with local_servers() as running:
        yield running


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep in one process the tests that share servers: a file's, and all of the console's."""
    for item in items:
        folder = item.path.parent.name
        group = folder if folder == "console" else f"{folder}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
