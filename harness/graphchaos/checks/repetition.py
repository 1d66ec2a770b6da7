"""Why a piece of work was done again, and what would have prevented that."""

from __future__ import annotations

from graphchaos.checks.redelivery import why_sent_again
from graphchaos.evidence import Evidence
from graphchaos.history import events
from graphchaos.plugin.faults import Repetition, Work


def repetition(evidence: Evidence, first: Work, again: Work) -> Repetition:
    between = [event for event in evidence.history if first.t <= event.t <= again.t]
    end, node = evidence.end_of(first), first.node or "the work"
    for fired in evidence.history.of(events.FaultFired):
        if known := evidence.faults[fired.fault].explain(fired, first, again):
            return known
    if end and end.status == "interrupted" and end.t <= again.t:
        return _interrupted(evidence, end)
    if sent_again := why_sent_again(evidence, first, again):
        return sent_again
    if end and end.status == "cancelled" and (raiser := _raiser(evidence, end)):
        return Repetition(f"LangGraph cancelled {node} when {raiser.node} raised", proof=raiser)
    # A later turn repeats work for its own reasons, unless the thread itself was lost.
    is_lost = any(ready.volatile for ready in evidence.history.of(events.ProcessReady))
    if first.process != again.process and (first.turn == again.turn or is_lost):
        return _restarted(evidence, first, end, between)
    is_redone = end and end.status == "ok" and (end.turn, end.task) == (again.turn, again.task)
    if is_redone and (failed := evidence.failed_write(first)):
        return _not_saved(node, failed)
    return _retried(evidence, first, again, end if end and end.t <= again.t else None)


def _not_saved(node: str, failed: events.Write) -> Repetition:
    cause = f"the checkpointer failed to save {node}'s result"
    return Repetition(cause, "Give the saver a pool that checks its connections.", failed)


def _raiser(evidence: Evidence, cancelled: events.NodeEnded) -> events.NodeEnded | None:
    """The sibling whose exception ended the step."""
    ends = (e for e in evidence.history.of(events.NodeEnded) if e.t <= cancelled.t)
    same_run = {
        e.task: e for e in ends if (e.process, e.turn) == (cancelled.process, cancelled.turn)
    }
    return next((e for e in reversed(same_run.values()) if e.status == "error"), None)


def _interrupted(evidence: Evidence, end: events.NodeEnded) -> Repetition:
    fix = "Move the effect into a node or task after the one that calls interrupt()."
    start = evidence.last_starts.get((end.turn, end.task))
    if start and start.source is None:  # A library's node, not a function of the user's.
        fix = (
            "A ToolNode runs all of its calls again, so give each call a task of its own, as "
            "create_agent does. Within a tool, call interrupt() before the effect."
        )
    cause = f"{end.node} ran again from its first line when its interrupt was answered"
    return Repetition(cause, fix, end, settles_it=True)


def _restarted(
    evidence: Evidence, first: Work, end: events.NodeEnded | None, between: list[events.Event]
) -> Repetition:
    node = first.node or "the work"
    signals = [e for e in between if isinstance(e, events.Signal) and e.process == first.process]
    if volatile := [ready for ready in evidence.history.of(events.ProcessReady) if ready.volatile]:
        saver = volatile[0].saver
        return Repetition(
            f"{saver} lost the thread with its process",
            f"{saver} keeps checkpoints in memory. Use SQLite, Postgres or Redis.",
        )
    if end and end.status == "error":
        return Repetition(f"{node} raised, and ran again when the thread was resumed", proof=end)
    if failed := evidence.failed_write(first):
        return _not_saved(node, failed)
    if not signals and not any(
        isinstance(e, events.ProcessEnded) and e.cause == "crashed" for e in between
    ):
        unsaved = f"the run raised before {node}'s result was saved, so it ran again on resume"
        return Repetition(unsaved, proof=end)
    # Killed before even sync could have saved the node's result.
    at_its_end = any(s.point in (f"node:{node}:end", f"writes:{node}:before") for s in signals)
    if end and end.status == "ok" and not at_its_end:
        return _unsaved(evidence.mode, end)
    if any(signal.name == "TERM" for signal in signals):
        if any(signal.name == "KILL" for signal in signals):
            return Repetition(f"{node} outlasted the grace period", "Allow a longer one.")
        return Repetition(f"SIGTERM cut {node} short", "Drain the graph on SIGTERM.")
    return Repetition(f"the process died before {node} could be saved, so it ran again")


def _unsaved(mode: str, end: events.NodeEnded) -> Repetition:
    if mode == "sync":
        cause = "the process died while its pending writes and checkpoint were on their way"
        return Repetition(f"{end.node} had finished, but {cause}", proof=end)
    cause = "saves nothing until the run ends" if mode == "exit" else "had not saved that yet"
    return Repetition(
        f"{end.node} had finished, but durability='{mode}' {cause}",
        "Use durability='sync' to narrow the window.",
        end,
    )


def _retried(
    evidence: Evidence, first: Work, again: Work, end: events.NodeEnded | None
) -> Repetition:
    failure = next((a.failure for a in evidence.attempts if a.request is first), None)
    if isinstance(failure, events.Hangup):
        cause = "the client gave up on a request that was still applied, and sent it again"
        return Repetition(cause, proof=failure)
    if failure:
        return Repetition("the first was applied, but its reply was lost", proof=failure)
    if end and end.status != "ok" and end.task == again.task:
        cause = f"{end.node} failed after it, and was retried from its first line"
        return Repetition(cause, "Give each effect a node of its own.", end)
    if end and end.status == "ok" and end.task != again.task:
        later = "step" if first.turn == again.turn else "turn"
        return Repetition(f"{end.node} had finished, and a later {later} sent it again", proof=end)
    return Repetition()
