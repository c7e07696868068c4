"""Injects faults one after another, and judges what came of them."""

import time

from tests.tools.chaos.checker import check
from tests.tools.chaos.faults.kafka import LOSING_INPUT


def inject(lab, fault, name=None):
    """Each fault must leave a cell that has mended itself. Only lost input may halt it."""
    lab.fault = name or fault.__name__
    began = {"time": time.strftime("%FT%TZ", time.gmtime()), "seq": lab.recorder.last_seq}
    lab.history.faults.append({"fault": lab.fault} | began)
    healings = lab.daemons.logs.healings()
    lab.daemons.switch("ignore_replicas", lab.random.random() < 0.5)
    fault(lab)
    lab.daemons.leader()
    lab.judge_logs(halt="lost_input" if fault in LOSING_INPUT else None)
    lab.figures[lab.fault].count += 1
    lab.figures[lab.fault].healings += lab.daemons.logs.healings() - healings


def judge(lab):
    lab.finish()
    return check(lab.history)
