"""The Lua scripts that ship beside this file."""

from importlib.resources import files

from redis.asyncio import Redis
from redis.commands.core import AsyncScript


def script(redis: Redis, name: str) -> AsyncScript:
    """A callable that loads itself again if Redis has forgotten it."""
    return redis.register_script(source(name))


def source(name: str) -> str:
    return files(__package__).joinpath(f"{name}.lua").read_text("utf-8")
