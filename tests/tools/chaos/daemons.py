"""A cell's three daemons, each behind proxies of its own."""

import json
import os
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil

from tests import CHECKOUT
from tests.support import DaemonProcess, Proxy, wait_until
from tests.tools.chaos.logs import Logs


class LaunchedDaemon(DaemonProcess):
    module = "tests.tools.chaos.launcher"


class Seat:
    """The place of one daemon, which outlasts its process."""

    def __init__(self, name, kafka_ports, redis_ports):
        self.name = name
        self.daemon = None
        self._routes = {port: Proxy(port) for port in (*kafka_ports, *redis_ports)}
        self.proxies = {
            "kafka": [self._routes[port] for port in kafka_ports],
            "redis": [self._routes[port] for port in redis_ports],
        }

    @property
    def routes(self):
        return [(port, proxy.port) for port, proxy in self._routes.items()]

    @contextmanager
    def cut_from(self, part):
        for proxy in self.proxies[part]:
            proxy.__exit__()
        yield
        for proxy in self.proxies[part]:
            proxy.__enter__()

    @contextmanager
    def stalled_from(self, part):
        for proxy in self.proxies[part]:
            proxy.flowing.clear()
        yield
        for proxy in self.proxies[part]:
            proxy.flowing.set()


class Daemons:
    def __init__(self, folder, kafka_ports, redis_ports, settings):
        self.settings = settings
        self.seats = [Seat(name, kafka_ports, redis_ports) for name in "abc"]
        self.logs = Logs()
        self._folder = folder
        self._switches = folder / "switches"
        self._switches.mkdir()

    def __enter__(self):
        self._stack = ExitStack()
        for seat in self.seats:
            for proxy in seat.proxies["kafka"] + seat.proxies["redis"]:
                self._stack.enter_context(proxy)
            self._stack.callback(lambda seat=seat: seat.daemon and seat.daemon.kill())
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, seat, **settings):
        """Start a daemon in place of the seat's last, without waiting for it."""
        if seat.daemon:
            seat.daemon.kill()
        log = self._folder / f"daemon-{len(self.logs.files):03}-{seat.name}.log"
        environment = {
            "CHAOS_SWITCHES": str(self._switches),
            "CHAOS_ROUTES": json.dumps(seat.routes),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(CHECKOUT), os.getenv("PYTHONPATH")])),
        }
        seat.daemon = LaunchedDaemon(log, environment, **self.settings | settings)
        self.logs.files.append(log)

    def leader(self):
        """Wait until all are ready and one leads, and return its seat."""

        def settled():
            healths = {seat: seat.daemon.health() for seat in self.seats}
            leaders = [seat for seat, health in healths.items() if health["role"] == "leader"]
            if len(leaders) == 1 and all(health["ok"] for health in healths.values()):
                return leaders[0]
            return time.sleep(0.05)

        return wait_until(settled, "one ready leader and two ready standbys")

    def total(self, metric):
        return sum(seat.daemon.metric(metric) for seat in self.seats)

    def usage(self):
        """The resident bytes and open files of each running daemon, by process id."""
        usage = {}
        for seat in self.seats:
            with suppress(psutil.Error, AttributeError):
                process = psutil.Process(seat.daemon.process.pid)
                usage[process.pid] = process.memory_info().rss, process.num_fds()
        return usage

    def switch(self, name, on):
        if on:
            (self._switches / name).touch()
        else:
            (self._switches / name).unlink(missing_ok=True)

    def trap(self, boundary, signal, provoke=lambda: None):
        """Have the next daemon at this boundary send itself a signal, and return its seat."""
        draft = self._switches / "draft"
        draft.write_text(signal.name)
        draft.rename(self._switches / boundary)
        provoke()
        [sprung] = wait_until(lambda: list(self._switches.glob(f"{boundary}.*")), boundary)
        pid = int(sprung.suffix[1:])
        struck = psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE
        wait_until(lambda: psutil.Process(pid).status() in struck, "the signal")
        sprung.unlink()
        return next(seat for seat in self.seats if seat.daemon.process.pid == pid)
