"""Turns an async function of a source and a screen into a command with the shared flags."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any

import typer

from placerd.cli.operate.claims import Claim
from placerd.cli.operate.errors import INTERRUPTED, Failure
from placerd.cli.operate.signature import Signature
from placerd.cli.operate.where import Where
from placerd.cli.screen import Screen

if TYPE_CHECKING:
    from placerd.cli.operate.sources import Source

Work = Callable[..., Awaitable[int | None]]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]


def command(work: Work, name: str = "") -> Callable[..., None]:
    """`work` takes a Source, a Screen and its own flags, and may return an exit status.

    One that has a parameter `by` gets there the Signature made of --actor and --reason, and
    one that has `claim` gets a Claim.
    """
    own = dict(list(inspect.signature(work).parameters.items())[2:])
    optional = {"claim": Claim, "by": Signature}
    groups: dict[str, type] = {key: group for key, group in optional.items() if own.pop(key, None)}
    groups["where"] = Where

    def run(as_json: bool, **given: Any) -> None:
        from placerd.cli.operate.running import run_on_source

        for key, group in groups.items():
            given[key] = group(**{each.name: given.pop(each.name) for each in fields(group)})
        where, screen = given.pop("where"), Screen(as_json)

        def on(source: "Source") -> Awaitable[int | None]:
            return work(source, screen, **given)

        with reporting(name or work.__name__.replace("_", "-"), screen):
            status = run_on_source(where, screen, on)
        raise typer.Exit(status or 0)

    keyword = inspect.Parameter.KEYWORD_ONLY
    shared = [p for group in groups.values() for p in inspect.signature(group).parameters.values()]
    parameters = [
        *own.values(),
        inspect.Parameter("as_json", keyword, default=False, annotation=AsJson),
        *(each.replace(kind=keyword) for each in shared),
    ]
    run.__name__, run.__doc__ = work.__name__, work.__doc__
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


@contextmanager
def reporting(name: str, screen: Screen) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        for line in failure.lines:
            screen.warn(f"placerd {name}: {line}")
        raise typer.Exit(failure.status) from None
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None
    finally:
        screen.clear_progress()
