import pytest

from tests.live.integration.conftest import cell
from tests.support.certificates import Authority

__all__ = ["cell"]


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="session")
def stranger(tmp_path_factory):
    """An authority that no server trusts."""
    return Authority(tmp_path_factory.mktemp("theirs"))
