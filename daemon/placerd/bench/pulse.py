"""Asks a daemon for /healthz until standard input ends, then prints the longest gap in seconds.

It is a process of its own, so that the benchmark's pauses are not taken for the daemon's.
"""

import select
import sys
from http.client import HTTPConnection
from time import perf_counter


def longest_gap_s(address: str) -> float:
    http, longest, last = HTTPConnection(address), 0.0, perf_counter()
    while not select.select([sys.stdin], [], [], 0.01)[0]:
        http.request("GET", "/healthz")
        http.getresponse().read()
        now = perf_counter()
        longest, last = max(longest, now - last), now
    return longest


if __name__ == "__main__":
    print(longest_gap_s(sys.argv[1]))
