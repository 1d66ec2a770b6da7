"""What a run reached. The scenarios that are kept must together reach all that any run did."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from pathlib import Path

from graphchaos.history import events
from graphchaos.onboarding.world import code
from graphchaos.onboarding.world.draft import Draft
from graphchaos.onboarding.world.observation import SEVERAL_CALLS, Observation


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
    tools: int | None = None  # Since a model last spoke.
    for event in seen.history:
        if isinstance(event, events.Effect):
            yield "effect", event.service, event.operation
        elif isinstance(event, events.Request):
            yield "request", event.service, event.task != events.ENTRY_TASK and event.node
            tools = 0 if draft.is_model(event.service) else tools
        elif isinstance(event, events.ToolStarted) and tools is not None:
            tools += 1
            if tools > 1:
                yield SEVERAL_CALLS
