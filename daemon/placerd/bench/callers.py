"""Stands in for a fleet's agents: `python -m placerd.bench.callers HOST:PORT NODES`.

Each node keeps one connection, and asks for its assignments again as soon as it is answered. It
reads only `as_of` and counts the replicas. For each number on standard input, this prints a line
once the nodes have been told of exactly that many replicas in all.
"""

import asyncio
import os
import re
import sys
from functools import partial
from typing import Any

import uvloop

from placerd.service.descriptors import allow_open_files
from placerd_consumers.addresses import host_and_port

_LENGTH = re.compile(rb"\r\nContent-Length: (\d+)\r\n")
_AS_OF = re.compile(rb'"as_of":(\d+)')
_REQUEST = (
    b"GET /v1/nodes/n%d/assignments?after=%b&wait_s=60 HTTP/1.1\r\n"
    b"Host: bench\r\nAuthorization: Bearer %b\r\n\r\n"
)


class _Caller(asyncio.Protocol):
    def __init__(self, node: int, told: dict[int, int], token: bytes) -> None:
        self._node, self._told, self._token = node, told, token
        self._received = b""
        self._after = b"0"

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._ask()

    def connection_lost(self, error: Exception | None) -> None:
        _fail(f"n{self._node} was disconnected")

    def _ask(self) -> None:
        self._transport.write(_REQUEST % (self._node, self._after, self._token))

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, has_head, body = self._received.partition(b"\r\n\r\n")
        length = _LENGTH.search(head + has_head)
        if not (has_head and length and len(body) >= int(length[1])):
            return
        if as_of := head.startswith(b"HTTP/1.1 200") and _AS_OF.search(body):
            self._after = as_of[1]
            self._told[self._node] = body.count(b'"workload"')
        else:
            _fail(f"n{self._node} was refused: {body!r}")
        self._received = b""
        self._ask()


def _fail(cause: str) -> None:
    print(cause, flush=True)
    os._exit(1)


async def _call(address: str, nodes: int) -> None:
    loop = asyncio.get_running_loop()
    told: dict[int, int] = {}
    token = os.environ["PLACERD_TOKEN"].encode()
    for node in range(nodes):
        await loop.create_connection(partial(_Caller, node, told, token), *host_and_port(address))
    while line := await asyncio.to_thread(sys.stdin.readline):
        while len(told) < nodes or sum(told.values()) != int(line):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        print(flush=True)
    os._exit(0)


if __name__ == "__main__":
    allow_open_files(int(sys.argv[2]) + 100)
    uvloop.run(_call(sys.argv[1], int(sys.argv[2])))
