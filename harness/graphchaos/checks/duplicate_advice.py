"""Why an effect was applied twice, and the usual fix."""

from __future__ import annotations

from graphchaos.checks.case import Case
from graphchaos.history import events
from graphchaos.history.events import Request

_KEY = "Send an idempotency key made from the work's own id, such as the order id."
_NO_KEYS = (
    "This service takes no idempotency key, so give the effect a node of its own, and record it "
    "before sending (at most once) or accept that a crash can repeat it."
)


def advice(case: Case, first: Request, again: Request) -> tuple[str, str]:
    """The end of the finding's message, and its fix."""
    history = case.history
    key = _NO_KEYS if case.scenario.services[first.service].kind == "mail" else _KEY
    between = [event for event in history if first.t <= event.t <= again.t]
    restarts = {event.how for event in between if isinstance(event, events.TurnStarted)}
    ends = [e for e in between if isinstance(e, events.NodeEnded) and e.task == first.task]
    volatile = [ready for ready in history.of(events.ProcessReady) if ready.volatile]
    # Killed before even sync could have saved the node's result.
    at_its_end = any(
        isinstance(event, events.Signal)
        and event.point in (f"node:{first.node}:end", f"writes:{first.node}:before")
        for event in between
    )
    restarted = first.process != again.process
    if restarted and volatile:
        return (
            f"; {volatile[0].saver} lost the thread with its process",
            f"{volatile[0].saver} keeps checkpoints in memory. Use SQLite, Postgres or Redis.",
        )
    if first.key and again.key:
        return ", with a different idempotency key each time", _KEY
    if "rewind" in restarts:
        return "; time travel ran it again", f"Rewind to a point after it. {key}"
    if any(isinstance(event, events.Interrupted) for event in between) and not restarted:
        return (
            "; a node runs again from its first line when its interrupt is answered",
            "Move the effect into a node or task after the one that calls interrupt().",
        )
    if not restarted:
        failed = any(a.failure for a in case.attempts if a.request is first)
        if failed or not ends:
            cause = "; the first was applied, but its reply was lost" if failed else ""
            return (
                cause,
                key if case.faults else f"{key} If both are meant, say so in expect.effects.",
            )
        return "; its node was retried", f"Give each effect a node of its own. {key}"
    if (
        any(isinstance(event, events.Signal) and event.name == "TERM" for event in between)
        and not ends
    ):
        return "; SIGTERM cut its node short", f"Drain the graph on SIGTERM. {key}"
    if any(end.status == "ok" for end in ends) and case.mode != "sync" and not at_its_end:
        return (
            f"; its node had finished, but {case.mode} had not saved that",
            f"Use durability='sync' to narrow the window. {key}",
        )
    return "", key
