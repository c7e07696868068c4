"""Sets of nodes and replicas are ordered by address, and sets of names by the hash seed."""

import hashlib
import json
import os
import subprocess
import sys
from random import Random

import pytest

from tests import CHECKOUT
from tests.properties.lifecycle.drivers import Daemon, Replayed
from tests.properties.lifecycle.stories import story
from tests.properties.seeds import EFFORT
from tests.support.stories.changes import change_story
from tests.support.stories.sharing import sharing_story


def digest_of(seed):
    replayed, daemon, answers = Replayed(), Daemon(), []
    for event in (story, story, sharing_story, change_story)[seed % 4](Random(seed)):
        replayed.send(event)
        daemon.send(event)
        if event["type"] == "clock":
            answers += replayed.send({"type": "query.fail", "selector": {"zone": "x"}})
            answers += replayed.send({"type": "query.risks"})
    daemon.come_to_rest()
    said = {"replay": replayed.ledger.outputs, "answers": answers, "daemon": daemon.ledger.outputs}
    return [
        f"{seed} {what} {hashlib.sha256(json.dumps(said[what]).encode()).hexdigest()}"
        for what in said
    ]


def digests():
    return [line for seed in range(int(4 * EFFORT)) for line in digest_of(seed)]


@pytest.mark.stories
def test_other_processes_and_hash_seeds_give_the_same_outputs():
    here = digests()
    for hash_seed in ("1", "2"):
        other = subprocess.run(
            [sys.executable, "-m", __name__],
            cwd=CHECKOUT,
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        assert other.stdout.splitlines() == here


if __name__ == "__main__":
    sys.stdout.write("\n".join(digests()))
