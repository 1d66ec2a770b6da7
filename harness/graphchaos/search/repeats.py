"""Spares a search the faults at reads that would only repeat another trial."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable

from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import RequestFault
from graphchaos.runs.engine import Judged
from graphchaos.runs.verdict import is_decided
from graphchaos.search.call_sites import CallSites
from graphchaos.search.candidates import Candidate
from graphchaos.search.crash_states import task_endings
from graphchaos.search.pruning import Planned


class AbsorbedFaults:
    """The faults at reads that their node got over, in the scenarios worked out for one agent.

    A later scenario needs such a fault again only if something new follows that read.
    """

    def __init__(self) -> None:
        self._followed_by: dict[Hashable, list[frozenset[Hashable]]] = {}

    def note(self, candidates: list[Candidate], ran: Judged, baseline: History) -> None:
        """The run stands for all of the candidates."""
        reads = [each for each in candidates if each.call]
        if not reads or not _was_absorbed(ran, baseline):
            return
        sites = CallSites(baseline)
        for each in reads:
            if key := _key(each, sites):
                self._followed_by.setdefault(key, []).append(_followers(each, baseline, sites))

    def left_to_try(self, candidates: list[Candidate], baseline: History) -> list[Candidate]:
        sites = CallSites(baseline)

        def is_a_repeat(candidate: Candidate) -> bool:
            earlier = self._followed_by.get(_key(candidate, sites), ())
            return any(_followers(candidate, baseline, sites) <= each for each in earlier)

        return [each for each in candidates if not is_a_repeat(each)]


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
        is_harmless = _was_absorbed(ran, baseline) and ran.trial.verdict == "pass"
        usual = sum(each.service == read.service for each in baseline.of(events.Request))
        is_retried = ran.trial.requests.get(read.service, 0) > usual
        first.set_result(ran if is_harmless and (read.stack or not is_retried) else None)


def _was_absorbed(ran: Judged, baseline: History) -> bool:
    """Whether the fault struck, and yet each task ended as it does with none."""
    if ran.history is None or ran.unfired or not is_decided(ran.trial):
        return False
    return ran.trial.outcome != "failed" and task_endings(ran.history) == task_endings(baseline)


def _key(candidate: Candidate, sites: CallSites) -> Hashable:
    """None unless its only fault is at a read."""
    fault, *more = candidate.faults
    if more or not isinstance(fault, RequestFault) or not (candidate.call and candidate.at):
        return None
    return fault.model_copy(update={"nth": 1}).label(), sites.of(candidate.at.request)


def _followers(candidate: Candidate, baseline: History, sites: CallSites) -> frozenset[Hashable]:
    """The nodes, tools and requests that may change something, from the start of its node on."""
    read_at = candidate.at.t if candidate.at else 0.0
    starts = (each.t for each in baseline.of(events.NodeStarted) if each.t <= read_at)
    since = max(starts, default=0.0)
    found: set[Hashable] = set()
    for event in baseline:
        match event:
            case _ if event.t < since:
                pass
            case events.NodeStarted() if event.task != events.ENTRY_TASK:
                found.add(("node", event.node))
            case events.ToolStarted():
                found.add(("tool", event.tool))
            case events.Request() if not event.only_reads:
                found.add(sites.of(event.id))
            case events.StoreCall() if event.writes:
                found.add(("store", event.node))
    return frozenset(found)
