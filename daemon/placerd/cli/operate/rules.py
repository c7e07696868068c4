"""`placerd rules check`."""

from typing import Annotated

import typer

from placerd.cli.operate.command import AsJson, reporting
from placerd.cli.operate.errors import BAD_INPUT, REFUSED, Failure
from placerd.cli.operate.views import what_if
from placerd.cli.screen import Json, Screen


def check(
    names: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Events in YAML or JSON; - is standard input."),
    ],
    as_json: AsJson = False,
) -> None:
    """Report every conflict among the rules in files, with no server. Exits with 1 if any."""
    screen = Screen(as_json)
    with reporting("rules check", screen):
        report = _report(names, screen)
        screen.show(report, what_if.conflicts)
    raise typer.Exit(REFUSED if report["conflicts"] else 0)


def _report(names: list[str], screen: Screen) -> Json:
    from placerd.cli.operate.files import valid_events
    from placerd.model.events.commands import NodeRemove, Rule, RuleDelete, RulePut
    from placerd.model.events.reports import Heartbeat
    from placerd.state.rules.conflicts import find_conflicts

    rules, places, nodes = dict[str, Rule](), dict[str, str](), set[str]()
    for entry, _, event in valid_events(names, screen):
        match event:
            case RulePut(rule=rule):
                if rule.name in rules:
                    screen.warn(f"{entry.place}: {rule.name} replaces that of {places[rule.name]}")
                rules[rule.name], places[rule.name] = rule, entry.place
            case RuleDelete():
                rules.pop(event.name, None)
            case Heartbeat():
                nodes.add(event.node)
            case NodeRemove():
                nodes.discard(event.node)
    if not places:  # or a check of the wrong file would pass
        raise Failure(BAD_INPUT, f"there is no rule.put in {', '.join(names)}")
    conflicts = find_conflicts(rules.values(), nodes or None)
    return {
        "conflicts": [conflict.as_json() for conflict in conflicts],
        "places": {name: places[name] for name in rules},
    }
