"""Spares a worked-out scenario the trials that would only repeat those of an earlier one."""

from __future__ import annotations

from collections.abc import Hashable

from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import ProcessFault, RequestFault
from graphchaos.runs.engine import Judged
from graphchaos.search.call_sites import CallSites
from graphchaos.search.candidates import Candidate
from graphchaos.search.pruning import was_absorbed


class EarlierScenarios:
    """What has been tried in the scenarios that were worked out for one agent.

    A fault at a read that its node got over is needed again only if something new follows the read.
    A kill among checkpoint writes is needed again only if the graph does something new, which it
    does not where an app merely has another route to it.
    """

    def __init__(self) -> None:
        self._followed_by: dict[Hashable, list[frozenset[Hashable]]] = {}
        self._graph_runs: list[frozenset[Hashable]] = []

    def note_searched(self, baseline: History) -> None:
        self._graph_runs.append(_of_the_graph(baseline))

    def note_absorbed(self, candidates: list[Candidate], ran: Judged, baseline: History) -> None:
        """The run stands for all of the candidates."""
        reads = [each for each in candidates if each.call]
        if not reads or not was_absorbed(ran, baseline):
            return
        sites = CallSites(baseline)
        for each in reads:
            if key := _key(each, sites):
                self._followed_by.setdefault(key, []).append(_followers(each, baseline, sites))

    def left_to_try(self, candidates: list[Candidate], baseline: History) -> list[Candidate]:
        sites, own = CallSites(baseline), _of_the_graph(baseline)
        is_an_entry = bool(baseline.of(events.GraphRun))
        has_the_same_graph = is_an_entry and any(own <= each for each in self._graph_runs)

        def is_a_repeat(candidate: Candidate) -> bool:
            if _is_a_kill_among_writes(candidate):
                return has_the_same_graph
            earlier = self._followed_by.get(_key(candidate, sites), ())
            return any(_followers(candidate, baseline, sites) <= each for each in earlier)

        return [each for each in candidates if not is_a_repeat(each)]


def _key(candidate: Candidate, sites: CallSites) -> Hashable:
    """None unless its only fault is at a read."""
    fault, *more = candidate.faults
    if more or not isinstance(fault, RequestFault) or not (candidate.call and candidate.at):
        return None
    return fault.model_copy(update={"nth": 1}).label(), sites.of(candidate.at.request)


def _is_a_kill_among_writes(candidate: Candidate) -> bool:
    fault, *more = candidate.faults
    if more or not isinstance(fault, ProcessFault) or not (candidate.point and candidate.at):
        return False
    return fault.loses_writes or candidate.at.at.is_write


def _followers(candidate: Candidate, baseline: History, sites: CallSites) -> frozenset[Hashable]:
    """What is done from the start of its node on."""
    read_at = candidate.at.t if candidate.at else 0.0
    starts = (each.t for each in baseline.of(events.NodeStarted) if each.t <= read_at)
    return _deeds(baseline, sites, max(starts, default=0.0))


def _of_the_graph(baseline: History) -> frozenset[Hashable]:
    """What is done from the first run of a graph on, and how each run saves and branches."""
    runs = baseline.of(events.GraphRun)
    saving = ((each.how, each.saver, each.durability, each.volatile) for each in runs)
    branches = (frozenset(each.branches) for each in baseline.of(events.Branched))
    deeds = _deeds(baseline, CallSites(baseline), runs[0].t if runs else 0.0)
    return frozenset([*deeds, *saving, *branches])


def _deeds(baseline: History, sites: CallSites, since: float) -> frozenset[Hashable]:
    """The nodes, the tools, and the requests that may change something."""
    found: set[Hashable] = set()
    for event in (each for each in baseline if each.t >= since):
        match event:
            case events.NodeStarted() if event.task != events.ENTRY_TASK:
                found.add(("node", event.node))
            case events.ToolStarted():
                found.add(("tool", event.tool))
            case events.Request() if not event.only_reads:
                found.add(sites.of(event.id))
            case events.StoreCall() if event.writes:
                found.add(("store", event.node))
    return frozenset(found)
