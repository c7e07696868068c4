import pytest

from tests.support import LiveCell


@pytest.fixture
def cell(servers, tmp_path):
    with LiveCell(servers, tmp_path) as live:
        yield live
