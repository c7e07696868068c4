import pytest

from placerd.local import local_servers
from tests.live.released import saved
from tests.support import LiveCell


class Opened:
    """A release's cell under this tree's daemon, and what that first said of it."""

    def __init__(self, cell, folder):
        self.cell = cell
        self.questions, self.released_answers = zip(
            *saved.read_lines(folder / "answers.jsonl"), strict=True
        )
        self.released_repeats = saved.read_lines(folder / "repeats.jsonl")
        self.daemon, self.answers = saved.answers_before_leading(
            cell, self.questions, checkpoint_s=0.1
        )
        cell.wait_for_outputs("decisions", 2)  # the unpublished one, and the end of a wait
        self.repeats = saved.answers_to_repeats(cell, saved.read_lines(folder / "inputs.jsonl"))
        self.answers_as_leader = self.ask_all(self.daemon)
        self.first_decisions = cell.outputs("decisions")

    def ask_all(self, daemon):
        return [saved.ask(daemon, question) for question in self.questions]

    def send(self, event):
        self.cell.send(saved.topic_of(event), event)

    def decide(self, event):
        return self.cell.decide(event, saved.topic_of(event))

    def node(self, name):
        return self.daemon.ask("query.nodes", nodes=[name])["nodes"][0]

    def placements(self, workload):
        found = self.daemon.ask("query.workloads", workload=workload)["workloads"]
        return found[0]["placements"] if found else []

    def nodes_of(self, workload):
        return sorted(placement["node"] for placement in self.placements(workload))


@pytest.fixture(scope="module", params=saved.RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="module", params=["redis", "backup"])
def opened(request, release, tmp_path_factory):
    """On servers of its own, as a backup fits only a cell of the same name."""
    with (
        local_servers() as servers,
        LiveCell(servers, tmp_path_factory.mktemp("released"), saved.CELL) as cell,
    ):
        saved.create_input_topics(cell)
        cell.create_topics()
        for record in saved.read_lines(release / "inputs.jsonl"):
            saved.produce(cell, record)
        if request.param == "redis":
            saved.load_redis(cell.redis, release / "redis.tsv")
        else:
            saved.run_placerd(cell, "restore", release / "cell.backup")
            saved.run_placerd(cell, "recover", "--yes")
        yield Opened(cell, release)
