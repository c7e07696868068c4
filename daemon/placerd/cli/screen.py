"""The terminal. All text passes through `visible`, so nobody's name can steer it."""

import json
import os
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Sequence
from typing import Any

import typer

Json = dict[str, Any]

_QUIET_S = 0.7
_REDRAW_S = 0.1
_NARROWEST_WRAP = 24
_GAP = "  "


class Tinted(str):
    colour: str


def tinted(text: str, colour: str) -> str:
    result = Tinted(text)
    result.colour = colour
    return result


def visible(text: str) -> str:
    """With control and direction characters spelt out, as `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


class Screen:
    """Wraps and colours only on a terminal. Rich's tables take seconds for 5,000 rows."""

    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self.doing = "working"
        is_terminal, is_dumb = sys.stdout.isatty(), os.environ.get("TERM") == "dumb"
        self._columns = shutil.get_terminal_size().columns if is_terminal else None
        self._has_colour = is_terminal and not is_dumb and not os.environ.get("NO_COLOR")
        self._has_progress = sys.stderr.isatty() and not is_dumb
        self._started = time.monotonic()
        self._next_redraw = self._started + _QUIET_S
        self._is_progress_shown = False

    def show(self, value: Json, view: Callable[["Screen", Json], None]) -> None:
        if self.as_json:
            self._write(json.dumps(value, separators=(",", ":")))
        else:
            view(self, value)

    def say(self, text: str = "") -> None:
        """A sentence that `--json` leaves out."""
        if not self.as_json:
            self._write("\n".join(self._paint(text, line) for line in self._wrap(text, 0)))

    def warn(self, text: str) -> None:
        self.clear_progress()
        lines = self._wrap(text, 0) if sys.stderr.isatty() else [visible(text)]
        typer.echo("\n".join(lines), err=True)

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """A heading that starts with `>` aligns right. Only the last column is wrapped."""
        if not rows:
            return
        if headings:
            rows = [[tinted(each.lstrip(">"), "bold") for each in headings], *rows]
        widths = [max(_width(visible(row[n])) for row in rows) for n in range(len(rows[0]))]
        to_right = [each.startswith(">") for each in headings] or [False] * len(widths)
        self._write("\n".join(self._row(row, widths, to_right) for row in rows))

    def _row(self, row: Sequence[str], widths: list[int], to_right: list[bool]) -> str:
        cells = []
        for cell, width, is_right in zip(row, widths, to_right, strict=True):
            text, gap = self._paint(cell, visible(cell)), " " * (width - _width(visible(cell)))
            cells.append(gap + text if is_right else text + gap)
        indent = sum(widths[:-1]) + len(_GAP) * (len(widths) - 1)
        if self._columns is None or indent + _width(visible(row[-1])) <= self._columns:
            return _GAP.join(cells).rstrip()
        is_below = self._columns - indent < _NARROWEST_WRAP
        indent = 4 if is_below else indent
        new_line = "\n" + " " * indent
        last = new_line.join(self._paint(row[-1], line) for line in self._wrap(row[-1], indent))
        start = _GAP.join(cells[:-1])
        return start.rstrip() + new_line + last if is_below else start + _GAP + last

    def _wrap(self, text: str, indent: int) -> list[str]:
        if self._columns is None:
            return [visible(text)]
        width = max(1, self._columns - indent)
        return textwrap.wrap(visible(text), width, break_long_words=False, break_on_hyphens=False)

    def _paint(self, original: str, text: str) -> str:
        if not (self._has_colour and isinstance(original, Tinted)):
            return text
        is_bold = original.colour == "bold"
        return typer.style(text, bold=True) if is_bold else typer.style(text, fg=original.colour)

    def _write(self, text: str) -> None:
        self.clear_progress()
        typer.echo(text)

    def progress(self, doing: str | None = None) -> None:
        """One line on standard error that the next output replaces. Quick work shows none."""
        self.doing = doing or self.doing
        if self._has_progress and (now := time.monotonic()) >= self._next_redraw:
            self._next_redraw, self._is_progress_shown = now + _REDRAW_S, True
            line = visible(f"{self.doing} ({now - self._started:.0f} s)")
            typer.echo(f"\r{line[: (self._columns or 80) - 1]}\x1b[K", nl=False, err=True)

    def clear_progress(self) -> None:
        if self._is_progress_shown:
            self._is_progress_shown = False
            typer.echo("\r\x1b[K", nl=False, err=True)
