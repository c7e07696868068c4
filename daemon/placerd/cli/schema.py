"""`placerd schema`."""

from pathlib import Path
from typing import Annotated

import typer


def schema(
    name: Annotated[
        str,
        typer.Argument(help="openapi, or a message such as workload.place or query.nodes.answer."),
    ] = "asyncapi",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write them all there instead, as NAME.json."),
    ] = None,
) -> None:
    """Print the AsyncAPI or OpenAPI document, or the JSON Schema of one message."""
    import orjson

    from placerd.model.errors import nearest, shown
    from placerd.schema import asyncapi, openapi
    from placerd.schema.messages import json_schemas

    documents = {"asyncapi": asyncapi.document(), "openapi": openapi.document()}
    texts = {
        each: orjson.dumps(content, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
        for each, content in (documents | json_schemas()).items()
    }
    if name not in texts:
        problem = f"unknown {shown(name)}; the nearest is {nearest(name, texts)!r}"
        raise typer.BadParameter(problem, param_hint="NAME")
    if out is None:
        typer.echo(texts[name], nl=False)
    else:
        _write(out, texts)


def _write(folder: Path, texts: dict[str, bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            (folder / f"{name}.json").write_bytes(text)
    except OSError as error:
        raise typer.BadParameter(str(error), param_hint="--out") from None
