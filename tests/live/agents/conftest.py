import pytest

from tests.live.agents.nodes import Nodes
from tests.support import LiveCell


@pytest.fixture(scope="module")
def nodes(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")
    with LiveCell(servers, folder) as cell, Nodes(cell, folder, heartbeat_timeout_s=60) as nodes:
        yield nodes
