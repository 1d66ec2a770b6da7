"""Spares a worked-out scenario the trials that would only repeat those of an earlier one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from graphchaos.formats.points import Point
from graphchaos.formats.results import Trial
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import ProcessFault, RequestFault
from graphchaos.runs.engine import Judged
from graphchaos.search.call_sites import CallSites
from graphchaos.search.candidates import Candidate
from graphchaos.search.pruning import was_absorbed


class Sorted(NamedTuple):
    new: list[Candidate]
    repeated_kills: list[Candidate]  # They are needed only if the route recovers in a new way.


class EarlierScenarios:
    """What has been tried in the scenarios that were worked out for one agent.

    A fault at a read that its node got over is needed again only if something new follows the read.
    A kill among checkpoint writes is needed again unless an app merely has another route to the
    same graph. Then the graph does nothing new, and each kill at a node ends as it did before.
    """

    def __init__(self) -> None:
        self._followed_by: dict[Hashable, list[frozenset[Hashable]]] = {}
        self._routes: list[tuple[frozenset[Hashable], dict[Hashable, Hashable]]] = []

    def note_searched(self, baseline: History, trials: Sequence[Trial]) -> None:
        self._routes.append((_of_the_graph(baseline), _recoveries(baseline, trials)))

    def note_absorbed(self, candidates: list[Candidate], ran: Judged, baseline: History) -> None:
        """The run stands for all of the candidates."""
        reads = [each for each in candidates if each.call]
        if not reads or not was_absorbed(ran, baseline):
            return
        sites = CallSites(baseline)
        for each in reads:
            if key := _key(each, sites):
                self._followed_by.setdefault(key, []).append(_followers(each, baseline, sites))

    def sort(self, candidates: list[Candidate], baseline: History) -> Sorted:
        """Leaves out the faults at reads that would be repeats."""
        sites, found = CallSites(baseline), Sorted([], [])
        has_the_same_graph = bool(self._recoveries_of_its_graph(baseline))
        for each in candidates:
            earlier = self._followed_by.get(_key(each, sites), ())
            if has_the_same_graph and _is_a_kill_among_writes(each):
                found.repeated_kills.append(each)
            elif not any(_followers(each, baseline, sites) <= deeds for deeds in earlier):
                found.new.append(each)
        return found

    def recovers_alike(self, baseline: History, trials: Sequence[Trial]) -> bool:
        own = _recoveries(baseline, trials).items()
        return bool(own) and any(own <= e.items() for e in self._recoveries_of_its_graph(baseline))

    def _recoveries_of_its_graph(self, baseline: History) -> list[dict[Hashable, Hashable]]:
        if not baseline.of(events.GraphRun):  # Only an entry has routes.
            return []
        own = _of_the_graph(baseline)
        return [recoveries for deeds, recoveries in self._routes if own <= deeds]


def _recoveries(baseline: History, trials: Sequence[Trial]) -> dict[Hashable, Hashable]:
    """How each kill at one of the graph's nodes ended."""
    starts = baseline.of(events.NodeStarted)
    nodes = sorted({each.node for each in starts if each.task != events.ENTRY_TASK})
    at_nodes = {str(Point("node", node, edge)) for node in nodes for edge in ("start", "end")}
    return {
        (trial.durability, trial.label): (
            trial.verdict,
            frozenset(finding.check for finding in trial.findings),
            tuple(trial.node_runs.get(node) for node in nodes),
            _harm(trial),
        )
        for trial in trials
        if [(f["type"], f.get("at") in at_nodes) for f in trial.faults] == [("kill", True)]
    }


def _harm(trial: Trial) -> Hashable:
    """Not the counts of effects, since each route may add some of its own."""
    doubled, lost = (frozenset((+Counter(each)).items()) for each in (trial.duplicates, trial.lost))
    return trial.outcome, doubled, lost, len(trial.extra), len(trial.dropped)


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
