"""The cards that the agent reports, and when a change of cards restarts a replica."""

import threading

import orjson
import pynvml
import pytest

from placerd.agent import cards, nvidia
from placerd.agent.cards import CardWatch
from placerd.client.agent.record import is_same_run
from placerd.model.decode import read_event
from tests.offline.agent.support import assignment
from tests.support import wait_until
from tests.support.nvml import GIB, Library, card

LOST = {"error": pynvml.NVML_ERROR_GPU_IS_LOST}
UNSUPPORTED = {"error": pynvml.NVML_ERROR_NOT_SUPPORTED}
NO_DRIVER = {"error": pynvml.NVML_ERROR_DRIVER_NOT_LOADED}
A, B = card("GPU-a"), card("GPU-b")


@pytest.fixture
def driver(tmp_path, monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlLib", library := Library(tmp_path / "cards"))
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    monkeypatch.setattr(nvidia, "PCI_DEVICES", tmp_path)
    return library


def plug_in(bus, *classes):
    for number, kind in enumerate(classes):
        (device := bus / f"0000:0{number}:00.0").mkdir()
        (device / "vendor").write_text("0x10de\n")
        (device / "class").write_text(f"{kind}\n")


def reported(watch):
    watch.refresh()
    read_event(orjson.dumps({"type": "node.heartbeat", "node": "g"} | watch.report()))
    return watch.report().get("gpus")


def health(listed):
    return [(each["name"], each["healthy"]) for each in listed]


def test_a_card_is_described_and_a_feature_that_it_lacks_is_no_fault(driver):
    driver.holds(
        [A, card("GPU-b", model="GB10", **dict.fromkeys(("memory", "ecc", "mig"), UNSUPPORTED))]
    )
    assert reported(CardWatch()) == [
        {"name": "GPU-a", "model": "NVIDIA A100", "memory": 80 * GIB, "healthy": True},
        {"name": "GPU-b", "model": "GB10", "memory": None, "healthy": True},
    ]


@pytest.mark.parametrize(
    "broken",
    [
        *([A | {field: LOST}, B] for field in ("handle", "uuid", "model", "memory", "ecc")),
        [A | {"ecc": 1}, B],
        [A | {"mig": 1}, B],
        [B],
    ],
)
def test_a_card_that_fails_stays_listed_as_it_was_and_may_recover(driver, broken, caplog):
    driver.holds([A, B])
    first, second = reported(watch := CardWatch())
    driver.holds(broken)
    for _ in range(2):
        listed = sorted(reported(watch), key=lambda each: each["name"])
        assert listed == [first | {"healthy": False}, second]
    assert caplog.text.count("'GPU-a' is unhealthy") == 1
    driver.holds([A, B])
    assert reported(watch) == [first, second]


def test_a_driver_that_fails_leaves_every_card_listed_and_says_why(driver, caplog):
    driver.holds([A, B])
    reported(watch := CardWatch())
    driver.holds(NO_DRIVER)
    assert health(reported(watch)) == [("GPU-a", False), ("GPU-b", False)]
    assert "Driver Not Loaded" in caplog.text


def test_cards_that_never_told_their_names_are_unhealthy_until_they_do(driver, tmp_path):
    driver.holds(NO_DRIVER)
    assert reported(watch := CardWatch()) is None
    assert not watch.may_have_cards()
    plug_in(tmp_path, "0x030200", "0x040300", "0x030000")  # the second is for sound
    assert health(reported(watch)) == [("unreadable-0", False), ("unreadable-1", False)]
    driver.holds([A | {"handle": LOST}, B])
    assert health(reported(watch)) == [("unreadable-0", False), ("GPU-b", True)]
    driver.holds([A, B])
    assert health(reported(watch)) == [("GPU-a", True), ("GPU-b", True)]


def test_a_driver_that_hangs_delays_no_heartbeat(driver, monkeypatch):
    driver.holds([A])
    reported(watch := CardWatch())
    freed = threading.Event()
    monkeypatch.setattr(cards, "HUNG_S", 0)
    monkeypatch.setattr(pynvml, "nvmlShutdown", freed.wait)
    (reader := threading.Thread(target=watch.refresh, daemon=True)).start()
    wait_until(lambda: health(watch.report()["gpus"]) == [("GPU-a", False)], "it to be doubted")
    freed.set()
    reader.join()
    assert health(watch.report()["gpus"]) == [("GPU-a", True)]


def test_a_closed_watch_leaves_no_thread(driver):
    driver.holds([A])
    before = set(threading.enumerate())
    (watch := CardWatch()).start(3600)
    (reader,) = set(threading.enumerate()) - before
    watch.close()
    reader.join(60)
    assert not reader.is_alive()


def test_without_the_extra_only_a_machine_with_cards_is_told(driver, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(nvidia, "pynvml", None)
    assert (reported(watch := CardWatch()), caplog.text) == (None, "")
    plug_in(tmp_path, "0x030200")
    assert reported(watch) is None
    assert "placerd[gpu]" in caplog.text


@pytest.mark.parametrize(
    ("before", "after", "generation", "goes_on"),
    [
        (["GPU-a"], ["GPU-a"], 8, True),
        (["0", "1"], ["GPU-a", "GPU-b"], 7, True),
        ([], ["GPU-a"], 7, True),
        (["0"], ["GPU-b"], 8, False),
        (["0"], ["1"], 7, False),
        (["GPU-a"], ["GPU-b"], 7, False),
        (["GPU-a", "GPU-b"], ["GPU-a", "GPU-c"], 8, False),
    ],
)
def test_other_cards_restart_a_replica_and_other_names_do_not(before, after, generation, goes_on):
    old, new = ([{"name": name, "share": 1} for name in names] for names in (before, after))
    assert is_same_run(assignment(gpus=old), assignment(gpus=new, generation=generation)) == goes_on
