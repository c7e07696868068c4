"""`placerd example`."""

from importlib.resources import files

import typer


def example() -> None:
    """Print sample events."""
    typer.echo(files("placerd").joinpath("example.jsonl").read_text("utf-8"), nl=False)
