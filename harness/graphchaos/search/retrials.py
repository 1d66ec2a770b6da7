"""The trials that decide whether a bug is fixed.

A fix moves points and adds requests, so the faults are aimed afresh, at the bug's place.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from graphchaos.formats.results import Finding, Trial
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.services import STORE
from graphchaos.runs.briefs import Sighting
from graphchaos.scenario import Scenario
from graphchaos.search.candidates import Candidate, candidates
from graphchaos.search.settings import Search

ON_EFFECTS = ("no_duplicate_effects", "no_lost_effects", "no_changed_effects")
_DEFEAT_FALSE_FIXES = ("kill", "reset", "late", "diverge")
_FAMILIES = {"checkpoint_error": "checkpointer", "timeout": "hang"}  # Where the names differ.
_MOST_AS_BEFORE = 3


def retrials(
    seen: list[Sighting], scenario: Scenario, mode: str, history: History
) -> Iterator[Candidate]:
    """`history` is today's run of the scenario as it is written."""
    (plainest, finding), own = seen[0], tuple(scenario.faults)
    is_first = mode == plainest.durability
    by_kind: dict[Hashable, Trial] = {}
    for trial in (trial for trial, _ in seen if trial.durability == mode and trial.explored):
        by_kind.setdefault(tuple(fault["type"] for fault in trial.faults), trial)
    as_before = list(by_kind.values())[: _MOST_AS_BEFORE if is_first else 1]
    for trial in as_before:
        faults = tuple(_fault(scenario, each) for each in trial.faults)
        yield Candidate(mode, faults, 0, heals=bool(trial.case and trial.case.on_error))
    wanted = {_FAMILIES.get(f["type"], f["type"]) for trial in as_before for f in trial.faults}
    wanted |= {*_DEFEAT_FALSE_FIXES} if is_first and finding.check in ON_EFFECTS else set()
    wanted |= {"store"} if is_first and finding.service == STORE else set()
    known = scenario.registry.strategies
    if not (
        families := [name for name in known if name in wanted and "from" not in known[name].flags]
    ):
        return
    # Some families are tried only in a scenario's first mode.
    reach = Search(only=families).reach(scenario.model_copy(update={"durability": [mode]}))
    firsts: dict[Hashable, Candidate] = {}
    for each in candidates(history, mode, own, reach):
        if place := _place(history, each, finding):
            added = (f.model_dump(exclude={"nth"}) for f in each.faults if f not in own)
            firsts.setdefault((repr(list(added)), place), each)
    yield from firsts.values()
    if is_first and finding.check == "no_duplicate_effects" and not own:
        yield from _second_workers(scenario, mode, firsts.values(), history)


def _fault(scenario: Scenario, saved: dict[str, object]) -> Fault:
    keys = {key: value for key, value in saved.items() if key != "fired"}
    return scenario.registry.faults[str(keys["type"])].model_validate(keys)


def _place(history: History, candidate: Candidate, finding: Finding) -> Hashable:
    """The line or the point that it hits, if that is at the finding's service or node."""
    point = candidate.at
    request = next((r for r in history.of(events.Request) if point and r.id == point.request), None)
    nodes = {start.node for start in history.of(events.NodeStarted)}
    is_about_a_call = finding.check in ON_EFFECTS or finding.code.endswith("timeout")
    if request is None:
        at = point and point.at
        is_its_own = at and at.subject == finding.node and at.kind in ("node", "interrupt")
        is_anywhere = not is_about_a_call and not candidate.point
        return point and point.name if is_its_own or is_anywhere else None
    is_its_node = request.node == finding.node
    is_its_service = request.service == finding.service
    is_near = is_its_node or (is_its_service and (finding.node not in nodes or is_about_a_call))
    return (request.source, request.method) if is_near or not is_about_a_call else None


def _second_workers(
    scenario: Scenario, mode: str, near: Iterable[Candidate], history: History
) -> Iterator[Candidate]:
    """Each comes between a look and the effect that follows it."""
    acted = {effect.request for effect in history.of(events.Effect)}
    for each in near:
        is_before = each.at and each.at.request in acted and each.at.at.edge == "received"
        if is_before and each.point and each.column == f"{mode} landed":
            aim = {"type": "second_worker", "at": each.point[0], "nth": each.point[1]}
            yield Candidate(mode, (_fault(scenario, dict(aim)),), 0, heals=True)
