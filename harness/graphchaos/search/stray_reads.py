"""Infers a fault at a stray read, as `call_sites.py` defines one, from another of its site."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable

from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.runs.engine import Judged
from graphchaos.search.pruning import Planned, was_absorbed


class StrayReads:
    """If one stray read's fault does no harm, that is inferred at the site's other reads.

    With no lines known, a read that is retried stands for none: another sender may be careless.
    """

    def __init__(self) -> None:
        self._firsts: dict[Hashable, asyncio.Future[Judged | None]] = {}

    async def stand_in(self, planned: Planned) -> Judged | None:
        """None if it must be run, and then `note` must follow."""
        if first := self._firsts.get(planned.stray):
            return await asyncio.shield(first)
        if planned.stray:
            self._firsts[planned.stray] = asyncio.get_running_loop().create_future()
        return None

    def note(self, planned: Planned, ran: Judged, baseline: History) -> None:
        first, at = self._firsts.get(planned.stray), planned.candidate.at
        if first is None or first.done() or at is None:
            return
        read = next(each for each in baseline.of(events.Request) if each.id == at.request)
        is_harmless = was_absorbed(ran, baseline) and ran.trial.verdict == "pass"
        usual = sum(each.service == read.service for each in baseline.of(events.Request))
        is_retried = ran.trial.requests.get(read.service, 0) > usual
        first.set_result(ran if is_harmless and (read.stack or not is_retried) else None)
