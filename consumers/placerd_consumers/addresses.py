"""Checks of the addresses and names that people type. Each raises ValueError."""

import re


def host_and_port(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})", address)
    if not found or int(found[3]) > 65535:
        raise ValueError("expected host:port, such as 127.0.0.1:9092 or [::1]:9464")
    return found[1] or found[2], int(found[3])


def checked_servers(servers: str) -> str:
    for server in servers.split(","):
        host_and_port(server.strip())
    return servers


def checked_cell(cell: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", cell):
        raise ValueError("it names topics, so use 1 to 100 letters, digits, '-' or '_'")
    return cell
