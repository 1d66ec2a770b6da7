"""What a run reached. The scenarios that are kept must together reach all that any run did."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from pathlib import Path

from graphchaos.history import events
from graphchaos.onboarding.world import code
from graphchaos.onboarding.world.draft import Draft
from graphchaos.onboarding.world.observation import (
    SEVERAL_CALLS,
    SEVERAL_CALLS_THAT_ACT,
    Observation,
)


def features(seen: Observation, draft: Draft, root: Path) -> Iterator[Hashable]:
    yield "ends"
    starts = seen.history.of(events.NodeStarted)
    yield from (("node", each.node) for each in starts if each.task != events.ENTRY_TASK)
    for run in seen.history.of(events.GraphRun) if not seen.obstacle else ():
        # The routes that a library adds, as LangServe does, all run the graph alike.
        sent = seen.operations[run.turn - 1 : run.turn]
        yield from (("sent", run.source and each.name) for each in sent)
    yield from (("started", each.tool) for each in seen.history.of(events.ToolStarted))
    yield from (("returned", name) for (name,) in seen.notes["tool returned"])
    yield from (("asked", each.node) for each in seen.history.of(events.Interrupted))
    yield from (("act", line) for line in seen.lines & code.acts(root, seen.lines).keys())
    for event in seen.history:
        if isinstance(event, events.Effect):
            yield "effect", event.service, event.operation
        elif isinstance(event, events.Request):
            yield "request", event.service, event.task != events.ENTRY_TASK and event.node
    yield from _of_parallel_calls(seen, draft)


def acts(seen: Observation) -> set[Hashable]:
    """The lines that it reached which look like side effects."""
    return {each for each in seen.features if isinstance(each, tuple) and each[0] == "act"}


def broken_tools(tried: list[Observation]) -> frozenset[str]:
    """Those that raised, and that no run has called and still come to its end."""
    raised = {name for each in tried for name, _, trace in each.notes["tool raised"] if trace}
    ended = (each for each in tried if not each.obstacle)
    survived = {start.tool for each in ended for start in each.history.of(events.ToolStarted)}
    return frozenset(raised - survived)


def effects(tried: list[Observation]) -> set[Hashable]:
    """What the runs that ended have changed, in a service or in the store."""
    found: set[Hashable] = set()
    for event in (event for each in tried if not each.obstacle for event in each.history):
        if isinstance(event, events.Effect):
            found.add((event.service, event.operation))
        elif isinstance(event, events.StoreCall) and event.writes:
            found.add(event.node)
    return found


def _of_parallel_calls(seen: Observation, draft: Draft) -> Iterator[Hashable]:
    for turn in _after_each_model_call(seen, draft):
        if sum(isinstance(event, events.ToolStarted) for event in turn) > 1:
            yield SEVERAL_CALLS
            if any(map(_may_leave_a_mark, turn)):
                yield SEVERAL_CALLS_THAT_ACT
    # As when a node of the agent's own runs only the first call of a reply.
    if any(request.unanswered_tool_calls for request in seen.history.of(events.Request)):
        yield SEVERAL_CALLS_THAT_ACT


def _after_each_model_call(seen: Observation, draft: Draft) -> list[list[events.Event]]:
    turns: list[list[events.Event]] = []
    for event in seen.history:
        if isinstance(event, events.Request) and draft.is_model(event.service):
            turns.append([])
        elif turns:
            turns[-1].append(event)
    return turns


def _may_leave_a_mark(event: events.Event) -> bool:
    if isinstance(event, events.Request):
        return not event.only_reads
    if isinstance(event, events.StoreCall):
        return bool(event.writes)
    return isinstance(event, events.Effect | events.Outlet | events.Interrupted)
