"""A replica's program, which keeps its own record of when it ran. Its `data` says how to behave."""

import json
import os
import signal
import subprocess
import sys
import time


def note(file, **fields):
    with open(f"{file}.new", "w") as new:
        json.dump(fields, new)
    os.replace(f"{file}.new", f"{file}.json")


def main(folder, test_pid):
    started = time.monotonic()
    given = json.load(sys.stdin)
    data = given["data"] or {}
    asked_to_stop = []
    signal.signal(signal.SIGTERM, lambda *_: asked_to_stop.append(True))
    helpers = [
        subprocess.Popen(["sleep", "600"], start_new_session=leaves).pid
        for leaves in data.get("helpers_leave_group", [])
    ]
    file = f"{folder}/{os.getpid()}-{started}"
    # A killed process writes no last word, so it says all the time that it is still there.
    pulse = os.open(f"{file}.pulse", os.O_WRONLY | os.O_CREAT)
    os.pwrite(pulse, b"%020.6f" % started, 0)
    about = {"pid": os.getpid(), "helpers": helpers, "environment": dict(os.environ)}
    note(file, started=started, given=given, **about)
    while not asked_to_stop or data.get("ignores_sigterm"):
        os.pwrite(pulse, b"%020.6f%d" % (time.monotonic(), bool(asked_to_stop)), 0)
        if "exit" in data and time.monotonic() - started >= data.get("after_s", 0):
            sys.exit(data["exit"])
        os.kill(test_pid, 0)  # it must not outlive a test that is killed
        time.sleep(0.05)
    os.pwrite(pulse, b"%020.6f1" % time.monotonic(), 0)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
