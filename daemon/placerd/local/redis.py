"""One Redis server."""

from collections.abc import Mapping
from pathlib import Path

from placerd.local.process import Command
from placerd.local.programs import program
from placerd.local.server import HOST, Server


class RedisServer(Server):
    """Append-only and never evicting, as in production.

    `config` is laid over that, with values as redis.conf spells them, and is read at each start.
    `executable` runs another build, such as Valkey.
    """

    name = "Redis"
    ready_line = b"Ready to accept connections"

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        config: Mapping[str, object] | None = None,
        executable: Path | None = None,
    ) -> None:
        super().__init__(folder, port)
        self.config = dict(config or {})
        self._executable = executable

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}"

    def prepare(self) -> Command:
        executable = self._executable or program("redis-server", "redis-server")
        config = {"bind": HOST, "port": self.port, "appendonly": "yes", "save": '""'} | self.config
        file = self.folder / "redis.conf"
        file.write_text("".join(f"{key} {value}\n" for key, value in config.items()))
        return [executable, file, "--dir", self.folder]
