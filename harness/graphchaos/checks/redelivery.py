"""What an entry did when it was sent an input again, and what it had lost by then."""

from __future__ import annotations

from graphchaos.evidence import Evidence
from graphchaos.history import events
from graphchaos.plugin.faults import Repetition, Work
from graphchaos_reports.words import short_path


def why_sent_again(evidence: Evidence, first: Work, again: Work) -> Repetition | None:
    """None unless the entry got the same input between the two."""
    resent = [start for start in evidence.redeliveries if first.t <= start.t <= again.t]
    if not resent:
        return None
    before = (event for event in reversed(evidence.history.events) if event.t <= resent[0].t)
    ending = next((e for e in before if isinstance(e, events.Signal | events.TurnEnded)), None)
    if isinstance(ending, events.TurnEnded) and ending.t >= first.t:
        why = f"was answered with {ending.status}" if ending.status else "failed"
    else:
        why = "had no reply when the process died"
    cause, fix = _why_it_ran_again(evidence, first, again)
    return Repetition(f"{resent[0].call} {why}, so it was sent again{cause}", fix, resent[0])


def _why_it_ran_again(evidence: Evidence, first: Work, again: Work) -> tuple[str, str]:
    runs = evidence.history.of(events.GraphRun)
    earlier, later = (
        next((r for r in reversed(runs) if r.t <= work.t and r.process == work.process), None)
        for work in (first, again)
    )
    if again.task == events.ENTRY_TASK or earlier is None or later is None or earlier is later:
        return "", ""
    line = short_path(later.source) if later.source else "the app"
    if later.thread != earlier.thread:
        fix = "Make the thread's id from the input's own id, so that a second copy finds it."
        return f", and {line} ran the graph again on a new thread", fix
    if later.saver is None:
        return f", and {line} ran the graph again from its start, with no checkpointer", ""
    if forgotten := forgotten_thread(evidence, later):
        return f", and {line} ran the graph again; {forgotten[0]}", forgotten[1]
    if later.how == "input":
        fix = "If the thread has a checkpoint of this input, pass None to resume it."
        return f", and {line} gave the graph its input again, which starts it over", fix
    end = evidence.end_of(first)
    if end and end.status == "ok" and earlier.durability != "sync":
        unsaved = f"; durability='{earlier.durability}' had not saved {first.node} yet"
        return unsaved, "Use durability='sync' to narrow the window."
    return f", and {line} resumed the thread before {first.node} had been saved", ""


def forgotten_thread(evidence: Evidence, by: events.Event) -> tuple[str, str] | None:
    """The cause and the fix, if a restart before that event emptied the app's checkpointer."""
    runs = evidence.history.of(events.GraphRun)
    lost = next((run for run in runs if run.volatile and run.process < by.process), None)
    if lost is None:
        return None
    return (
        f"{lost.saver} lost the thread with its process",
        f"{lost.saver} keeps checkpoints in memory. Use SQLite, Postgres or Redis.",
    )
