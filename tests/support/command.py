import os
import subprocess
import sys
from contextlib import contextmanager

import psutil

from tests.support.waiting import wait_until

PLACERD = (sys.executable, "-m", "placerd")


@contextmanager
def running(*arguments, **environment):
    """A placerd command whose output can be read line by line while it runs."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PLACERD, *arguments], env=os.environ | environment, **pipes) as command:
        try:
            yield command
        finally:
            command.kill()


def descendants(command):
    return psutil.Process(command.pid).children(recursive=True)


def wait_until_gone(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(map(alive, processes)), "the children to end")
