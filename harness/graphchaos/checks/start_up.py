"""What an agent has lost for good, because a service was down as it started."""

from __future__ import annotations

from collections.abc import Iterator

from graphchaos.evidence import Evidence, HistoryView
from graphchaos.formats.results import Finding
from graphchaos.history import events
from graphchaos.plugin.checks import NoEvidence, check


def _savers(view: HistoryView) -> list[tuple[events.Event, str | None]]:
    """Each start of a graph, with the agent's own checkpointer if that outlives the process."""
    graphs = [ready for ready in view.history.of(events.ProcessReady) if ready.saver]
    starts: list[events.ProcessReady | events.GraphRun]
    starts = [*graphs, *view.history.of(events.GraphRun)]
    return [(e, None if e.volatile or getattr(e, "is_ours", False) else e.saver) for e in starts]


@check(default=True, harm="the graph can run without its checkpointer", tells_apart="states")
def same_checkpointer(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """A graph that has a durable checkpointer of its own has it after a fault too.

    No evidence: it has none with no faults.
    """
    usual = [saver for _, saver in _savers(evidence.baseline.first)]
    if not usual or not all(usual):
        raise NoEvidence("the graph has no durable checkpointer of its own")
    for start, saver in _savers(evidence):
        before = [f for f in evidence.failures if f.request.process == start.process and f.event]
        before = [failure for failure in before if failure.t <= start.t]
        if saver is None and before:
            failure = before[-1]
            caught = evidence.catcher_of(failure.event)
            yield evidence.finding(
                f"the graph came up without its checkpointer, {usual[0]}, because "
                f"{failure.request.service} was down; its threads are lost at the next restart",
                title="The graph runs without its checkpointer",
                why=f"it starts without {usual[0]}, so its threads are lost at the next restart",
                expected="it refuses to start",
                fix="Let the error stop the start, so that the process is started again.",
                proof=[failure.event, caught, start],
                service=failure.request.service,
                blame=caught.source if caught else None,
            )
            return
