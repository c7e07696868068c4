import asyncio
import errno
import os
from types import SimpleNamespace

from placerd.service.leading import term
from tests.engine.lifecycle import Led, fleet


async def test_a_survey_whose_fork_failed_is_tried_again(monkeypatch):
    def refuse_once():
        monkeypatch.setattr(os, "fork", fork)
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    fork = os.fork
    monkeypatch.setattr(os, "fork", refuse_once)
    monkeypatch.setattr(term, "SURVEY_EVERY_S", 0)
    failures = []
    context = SimpleNamespace(
        settings=SimpleNamespace(simulation_timeout_s=60),
        copy=SimpleNamespace(lock=asyncio.Lock()),
        report_failure=lambda what, error: failures.append(str(error)),
    )
    leading = SimpleNamespace(_context=context, _settings=context.settings)
    batches = SimpleNamespace(survey_results=[])
    cell = fleet("a1", "b1", sim=Led()).cell
    cell.needs_survey = lambda: True
    surveying = asyncio.create_task(term.Term._survey(leading, cell, batches))
    async with asyncio.timeout(60):
        while not batches.survey_results:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    surveying.cancel()
    assert len(failures) == 1 and "cannot fork" in failures[0]
