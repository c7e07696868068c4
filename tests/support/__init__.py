"""What tests on real servers share: a cell of their own, its daemons, events and waiting."""

from tests.support.cell import LiveCell
from tests.support.daemon import DaemonProcess
from tests.support.events import heartbeat, place
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

__all__ = ["DaemonProcess", "LiveCell", "Proxy", "heartbeat", "place", "wait_until"]
