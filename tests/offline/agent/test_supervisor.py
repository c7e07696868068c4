"""Real programs under their supervisors, with no agent's loop to help."""

import asyncio
import shutil

import psutil
import pytest
from typer.testing import CliRunner

from placerd.agent.programs import Programs
from placerd.cli import app
from placerd.client import Deadline, Health
from placerd.client.agent.lease import now
from placerd.local.server import HOST, free_port
from tests.offline.agent.support import assignment
from tests.support import wait_until
from tests.support.runs import Runs, is_alive

STUBBORN = assignment(data={"ignores_sigterm": True, "helpers_leave_group": [False]})


class Node:
    def __init__(self, folder):
        self.runs, self.state = Runs(folder), folder / "state"
        self.programs = self.agent()

    def agent(self):
        names = {"cell": "main", "node": "a1", "program": self.runs.program, "ready": None}
        return Programs(folder=self.state, interval_s=1, stop_timeout_s=600, **names)

    async def start(self, replica=STUBBORN):
        await self.programs.guard(replica, Deadline(now() + 600, now() + 601, 600))
        await self.programs.start(replica)
        [run] = wait_until(self.runs.all, "the program")
        return run

    async def end_of(self, replica=STUBBORN):
        wait_until(lambda: not self.programs.count_running(), "its supervisor to end")
        [run] = self.runs.all()
        wait_until(lambda: not any(map(is_alive, [run.pid, *run.helpers])), "all of it to end")
        return await self.agent().check(replica)


def supervisor_and_guard(run):
    supervisor = psutil.Process(run.pid).parent()
    [guard] = (child for child in supervisor.children() if child.pid != run.pid)
    return supervisor, guard


@pytest.fixture
async def node(tmp_path):
    yield (node := Node(tmp_path))
    await asyncio.wait_for(node.programs.stop(STUBBORN, 0), 60)


async def test_the_deadline_is_kept_with_sigterm_and_then_sigkill(node):
    await node.start()
    await node.programs.guard(STUBBORN, deadline := Deadline(now(), now() + 600, 600))
    wait_until(lambda: node.runs.live()[0].got_sigterm, "SIGTERM")
    assert (await node.agent().find(), await node.agent().find_deadline()) == ([STUBBORN], deadline)
    await node.programs.guard(STUBBORN, Deadline(0, now() + 0.2, 600))
    assert (await node.end_of()).state == "crashed"


async def test_nothing_starts_past_its_deadline(node):
    await node.programs.guard(STUBBORN, Deadline(now(), now() + 600, 600))
    await node.programs.start(STUBBORN)
    wait_until(lambda: not node.programs.count_running(), "its supervisor to end")
    assert node.runs.all() == []


async def test_a_job_that_exits_cleanly_because_it_was_fenced_has_not_finished(node):
    await node.start(job := assignment(run_s=60))
    await node.programs.guard(job, Deadline(now(), now() + 600, 600))
    assert await node.end_of(job) == Health("crashed", "stopped by its supervisor")


async def test_a_program_that_ends_takes_all_that_it_started_with_it(node):
    await node.start(job := assignment(data={"exit": 0, "helpers_leave_group": [False, True]}))
    assert await node.end_of(job) == Health("finished", "exit status 0")
    assert await node.agent().find() == [job]


async def test_a_killed_supervisor_takes_the_whole_group_with_it(node):
    supervisor_and_guard(await node.start())[0].kill()
    assert await node.end_of() == Health("crashed", "its supervisor was killed")
    assert await node.agent().find() == []


@pytest.mark.parametrize("killed", [[1], [1, 0]], ids=["guard", "both"])
async def test_nothing_runs_without_its_guard(node, killed):
    watchers = supervisor_and_guard(await node.start(plain := assignment()))
    for index in killed:
        watchers[index].kill()
    assert (await node.end_of(plain)).state == "crashed"


async def test_a_frozen_supervisor_does_not_hold_up_a_stop(node):
    run = await node.start()
    supervisor_and_guard(run)[0].suspend()
    await asyncio.wait_for(node.agent().stop(STUBBORN, 0.1), 60)
    await node.end_of()


async def test_a_replica_whose_files_are_deleted_ends(node):
    run = await node.start()
    shutil.rmtree(node.state)
    wait_until(lambda: not is_alive(run.pid), "it to end")


async def test_a_file_that_is_no_program_is_not_given_to_a_shell(node, tmp_path):
    (tmp_path / "replica").write_text("exit 0")
    await node.programs.guard(STUBBORN, None)
    await node.programs.start(STUBBORN)
    wait_until(lambda: not node.programs.count_running(), "its supervisor to end")
    assert (await node.programs.check(STUBBORN)).message == "cannot start: Exec format error"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--exec=sleep 5"], "it takes no arguments"),
        (["--exec=true", "--ready=/"], "--ready: '/' is not a program"),
        (["--exec=true"], "--exec needs a token"),
        (["--ready=true"], "it needs --exec"),
        (["--exec=true", "--stop-timeout=nan"], "expected 0 to 3600"),
    ],
)
def test_a_bad_flag_is_named(flags, message, monkeypatch):
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    nowhere = [f"--{name}={HOST}:{free_port()}" for name in ("kafka", "http")]
    result = CliRunner().invoke(app, ["agent", *nowhere, *flags], env={"PLACERD_TOKEN": None})
    assert (result.exit_code, message in result.output) == (2, True), result.output
