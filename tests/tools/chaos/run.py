"""Injects faults one after another, and judges what came of them."""

from tests.tools.chaos.checker import check


def inject(lab, fault, name=None):
    """Each fault must leave a cell that has mended itself."""
    lab.fault = name or fault.__name__
    lab.daemons.switch("ignore_replicas", lab.random.random() < 0.5)
    fault(lab)
    lab.daemons.leader()
    lab.figures[lab.fault].count += 1


def judge(lab):
    lab.finish()
    return lab.violations + check(lab.history)
