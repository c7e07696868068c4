import socket
import threading
from contextlib import suppress

from placerd.local.server import HOST, free_port


class Proxy:
    """Forwards one loopback port to another while it is entered."""

    def __init__(self, target_port):
        self.port = free_port()
        self.lose_reply_to = None  # bytes: the next request that holds them gets no reply
        self.flowing = threading.Event()  # while it is clear, data is held and not lost
        self.flowing.set()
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
                self._connect(listener.accept()[0], listener)

    def _connect(self, client, listener):
        server = socket.socket()
        self._sockets += [client, server]
        try:
            listener.getsockname()  # fails if the proxy was left meanwhile
            server.connect((HOST, self._target_port))
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:
            _close(client, server)
            return
        doomed = threading.Event()
        for relay in (self._relay_requests, self._relay_replies):
            threading.Thread(target=relay, args=(client, server, doomed), daemon=True).start()

    def _relay_requests(self, client, server, doomed):
        with suppress(OSError):
            while data := client.recv(1 << 16):
                if self.lose_reply_to and self.lose_reply_to in data:
                    self.lose_reply_to = None
                    doomed.set()
                self.flowing.wait()
                server.sendall(data)
        _close(client, server)

    def _relay_replies(self, client, server, doomed):
        with suppress(OSError):
            while (data := server.recv(1 << 16)) and not doomed.is_set():
                self.flowing.wait()
                client.sendall(data)
        _close(client, server)


def _close(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
