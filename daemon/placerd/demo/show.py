"""Puts the fleet, the story and the screen together."""

import asyncio

from placerd.demo.agents import run_agents
from placerd.demo.fleet import Fleet
from placerd.demo.link import Link
from placerd.demo.screen import Screen
from placerd.demo.story import Story
from placerd.service import Settings

_READING_PAUSE_S = 1.2


async def show(settings: Settings, screen: Screen, stay: bool) -> None:
    """Tell the story to a cell that is running and empty."""
    screen.line("kafka", settings.kafka)
    screen.line("redis", settings.redis)
    screen.line("metrics", f"http://{settings.http}/metrics")
    console = f"http://{settings.http}/#token={settings.read_token()}"
    screen.line("console", console)
    async with Link.open(settings) as link, asyncio.TaskGroup() as tasks:
        fleet = Fleet(link)
        heartbeats = tasks.create_task(fleet.keep_reporting())
        agents = tasks.create_task(run_agents(link.client))
        story = Story(link, fleet, screen, _READING_PAUSE_S if screen.is_terminal else 0)
        await story.tell()
        screen.scene("The end")
        if stay:
            screen.line("console", console)
            screen.say(
                f"Still running until Ctrl-C. Send events to placerd.{settings.cell}.requests "
                f"on {settings.kafka}, and their decisions appear here."
            )
            await story.stay()
        heartbeats.cancel()
        agents.cancel()
    screen.say("Each decision, risk and count above came from the running daemon.")
    screen.say("`placerd demo --stay` keeps this fleet up, to explore it in the console.")
    screen.say("Next: `placerd dev` runs the same stack for events of your own.")
