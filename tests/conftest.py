import pytest

from placerd.local import local_servers


@pytest.fixture(scope="session")
def servers():
    """One Kafka (`.kafka`) and one Redis (`.redis`) for all tests, which each use their own cell.

    A test that stops or reconfigures a server starts its own `KafkaServer` or `RedisServer`.
    """
    with local_servers() as running:
        yield running
