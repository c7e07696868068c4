import pytest

from tests.live.alerts.support import Alertmanager, Hooks, RouterProcess
from tests.live.integration.conftest import cell

__all__ = ["cell"]


@pytest.fixture
def alertmanager(tmp_path):
    with Alertmanager(tmp_path / "alertmanager") as running:
        yield running


@pytest.fixture
def hooks():
    with Hooks() as running:
        yield running


@pytest.fixture
def start_router(cell, tmp_path):
    def start(*urls, **settings):
        log_file = tmp_path / f"router-{len(cell.daemons)}.log"
        given = {"kafka": cell.servers.kafka, "cell": cell.name, "alertmanagers": ",".join(urls)}
        cell.daemons.append(RouterProcess(log_file, **given | settings))
        return cell.daemons[-1]

    return start
