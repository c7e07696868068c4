import pytest

from tests.properties.oracle.history import History


@pytest.fixture
def cell():
    return History()
