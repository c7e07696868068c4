import asyncio
from contextlib import suppress

import pytest

from placerd.service.tasks import until_first_ends


async def test_the_first_error_is_raised_once_even_a_task_that_loses_a_cancellation_has_ended():
    ended = []

    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(600)
        try:
            await asyncio.sleep(600)
        finally:
            ended.append(True)

    async def failing():
        raise KeyError

    with pytest.raises(KeyError):
        await asyncio.wait_for(until_first_ends(until_first_ends(stubborn()), failing()), 60)
    assert ended
