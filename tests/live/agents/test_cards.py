"""`placerd agent --exec` on a machine with cards."""

import sys

from placerd.client import HeldCard, Placement
from placerd.client.results import typed
from tests.support import wait_until
from tests.support.nvml import GIB, Library, card


def test_replicas_see_their_own_cards_through_a_rename_and_a_failure(nodes):
    def seen(workload):
        return [run.environment["CUDA_VISIBLE_DEVICES"] for run in nodes.runs.all(workload)]

    def wait_for(workload, *names, share=1):
        gpus = [{"name": name, "share": share} for name in names]
        return nodes.wait_for(workload, state="started", gpus=gpus)

    # Until its driver works, the cell has only the numbered cards of an import.
    (driver := Library(path := nodes.folder / "cards")).holds({"error": 9})
    numbered = [{"name": str(number)} for number in range(4)]
    nodes.cell.register(nodes.daemon, {"type": "node.heartbeat", "node": "g1", "gpus": numbered})
    nodes.add("g1", placerd=[sys.executable, "-m", "tests.support.nvml", path])
    nodes.send("policy.set", policy={"replace_after_s": 1})
    nodes.place("train", needs={"gpu": 2})
    wait_for("train", "0", "1")

    driver.holds(cards := [card(f"GPU-{letter}") for letter in "abcd"])
    wait_for("train", "GPU-a", "GPU-b")
    ask = {"models": ["NVIDIA A100"], "memory": 20 * GIB}
    nodes.place("infer", gpu=ask, on_node_loss="replace", fence=False)
    nodes.place("web")
    placement = typed(Placement, wait_for("infer", "GPU-c", share=0.25))
    assert placement.gpus == (HeldCard(name="GPU-c", share=0.25),)

    cards[2]["ecc"] = 1
    driver.holds(cards)
    wait_for("infer", "GPU-d", share=0.25)
    wait_until(lambda: len(seen("infer")) == 2 and seen("web"), "both to have run")
    assert (seen("train"), seen("infer"), seen("web")) == (["0,1"], ["GPU-c", "GPU-d"], [""])
    assert len(nodes.runs.live("infer")) == 1
