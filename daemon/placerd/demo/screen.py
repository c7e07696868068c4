"""Shows the story in a terminal. Outputs are printed as text, never read as markup."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from placerd.demo.fleet import REGION, Machine
from placerd.demo.link import Event

_MAX_WIDTH = 100
_TAG_WIDTH = 10
_STYLES = {
    "placed": "bold green",
    "resolved": "green",
    "moved": "bold cyan",
    "available": "bold",
    "reverted": "bold green",
    "rejected": "bold red",
    "invalid": "bold red",
    "critical": "bold red",
    "warn": "bold yellow",
    "hint": "cyan",
    "send": "bold blue",
}
_NO_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], "\N{REPLACEMENT CHARACTER}")


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._console.width = min(self._console.width, _MAX_WIDTH)
        self.is_terminal = self._console.is_terminal
        self._last_revisions = ""

    def scene(self, title: str) -> None:
        self._console.print()
        self._console.rule(Text(title, "bold"), align="left", style="dim")

    def say(self, words: str) -> None:
        self._console.print(words)

    def line(self, tag: str, words: str) -> None:
        row = Table.grid(padding=(0, 1))
        row.add_column(width=_TAG_WIDTH, justify="right", style=_STYLES.get(tag, "dim"))
        row.add_column(overflow="fold")
        row.add_row(Text(tag), Text(words.translate(_NO_CONTROLS)))
        self._console.print(row)

    def machines(self, machines: Iterable[Machine]) -> None:
        zones: dict[str, list[str]] = {}
        for name, zone, disk, cpu, memory in machines:
            zones.setdefault(zone, []).append(f"{name}: {cpu:>2} cpu {memory:>5} {disk}")
        for zone, described in zones.items():
            self.line(f"zone {zone}", "     ".join(described))

    def output(self, output: Event) -> None:
        if output["type"] == "risk":
            self._risk(output)
        elif output["type"] == "decision":
            self._decision(output)

    def _risk(self, risk: Event) -> None:
        if risk["state"] == "resolved":
            self.line("resolved", risk["key"])
        else:
            self.line(risk["level"], f"{risk['key']}: {risk['message']}")

    def _decision(self, decision: Event) -> None:
        workload, outcome = decision.get("workload") or "", decision["outcome"]
        for move in decision.get("moves", ()):
            route = f"from {move['from']} to {move['to']} (cause: {decision['cause']})"
            self.line("moved", f"{workload}/{move['replica']} {route}")
        if outcome == "placed" and (decision.get("rollout") or decision["cause"] == "rollout"):
            self._revisions(decision)
            return
        if outcome == "placed":
            self.line(outcome, f"{workload} on {', '.join(map(_place, decision['placements']))}")
        else:
            self.line(outcome, decision.get("error") or workload)
        if decision.get("why"):
            self.line("why", decision["why"])
        if outcome == "rejected":
            self._rejection(decision)

    def _revisions(self, decision: Event) -> None:
        runs = (f"{each['node']} runs {each['revision']}" for each in decision["placements"])
        if (told := f"{decision['workload']}: {', '.join(runs)}") != self._last_revisions:
            self._last_revisions = told
            self.line("revisions", told)

    def _rejection(self, decision: Event) -> None:
        if refused := decision.get("rejected"):
            self.line("refused", ", ".join(f"{count} by {why}" for why, count in refused.items()))
        for nearest in decision.get("considered", [])[:1]:
            self.line("nearest", f"{nearest['node']}: {nearest.get('reason', 'eligible')}")
        for hint in decision.get("hints", ()):
            self.line("hint", hint["message"])


def _place(placement: Event) -> str:
    zone = (placement.get("zone") or "").removeprefix(f"{REGION}/")
    return f"{placement['node']} (zone {zone})" if zone else str(placement["node"])
