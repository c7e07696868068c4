import socket
import threading
from contextlib import suppress

from placerd.local.server import HOST, free_port


class Proxy:
    """Forwards one loopback port to another while it is entered."""

    def __init__(self, target_port):
        self.port = free_port()
        self.lose_reply_to = None  # bytes: the next request that holds them gets no reply
        self._target_port = target_port
        self._sockets = []

    def __enter__(self):
        listener = socket.create_server((HOST, self.port))
        self._sockets = [listener]
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        return self

    def __exit__(self, *_):
        _close(*self._sockets)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                server = socket.create_connection((HOST, self._target_port))
                self._sockets += [client, server]
                doomed = threading.Event()
                for relay in (self._relay_requests, self._relay_replies):
                    args = client, server, doomed
                    threading.Thread(target=relay, args=args, daemon=True).start()

    def _relay_requests(self, client, server, doomed):
        with suppress(OSError):
            while data := client.recv(1 << 16):
                if self.lose_reply_to and self.lose_reply_to in data:
                    self.lose_reply_to = None
                    doomed.set()
                server.sendall(data)
        _close(client, server)

    def _relay_replies(self, client, server, doomed):
        with suppress(OSError):
            while (data := server.recv(1 << 16)) and not doomed.is_set():
                client.sendall(data)
        _close(client, server)


def _close(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
