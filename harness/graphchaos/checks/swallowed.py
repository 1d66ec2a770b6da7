"""A failure that the agent catches, and tells nobody of."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from graphchaos.evidence import (
    Evidence,
    Failure,
    TextTemplate,
    own_words,
    sample,
)
from graphchaos.formats.results import Finding
from graphchaos.history import events, words
from graphchaos.plugin.checks import NoEvidence, check


@check(
    unprompted=True,
    compares=True,
    follows=True,
    harm="{who} hides a failure, and its result lacks something",
    cell="lost",
    tells_apart="states",
)
def no_swallowed_failures(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """An agent that goes on without a failed call, and whose result then lacks something, says so.

    Any of these says so: a log or a print; a changed flag or status; or a word of the agent's own,
    in its state or in a request, that it does not use with no faults.

    No evidence: no call stayed failed in a turn that returned.
    """
    hit = {fired.request for fired in evidence.history.of(events.FaultFired)}
    failures = [
        failure
        for failure in evidence.failures
        if failure.request.id in hit and failure.stayed_failed and _was_noticed(failure)
        if failure.request.turn in evidence.returned.keys() & evidence.baseline.first.returned
    ]
    if not failures:
        raise NoEvidence("no call stayed failed in a turn that returned")
    for failure in {(f.request.turn, f.request.task): f for f in failures}.values():
        request, absorbed = failure.request, _absorbed_by(evidence, failure)
        if not absorbed or failure in evidence.error_log.reported or _fell_back(evidence, failure):
            continue
        changes = _changes(evidence, request.turn)
        lacking = [path for path, (was, now) in changes.items() if _lacks(was, now)]
        if lacking and not _has_told(evidence, failure, changes):
            caught = evidence.catcher_of(failure.event)
            yield evidence.finding(
                f"{words.request(request)} failed, and {absorbed.node} went on without a word of "
                f"it; the result lacks {_name(lacking)}",
                title=f"A failed call to {request.service} is hidden",
                why=f"{absorbed.node} says nothing of it, and the result lacks {_name(lacking)}",
                expected="the error is raised, logged, or named in the result",
                fix="Let the error through, or log it and say in the result what is missing.",
                proof=[request, failure.event, caught, absorbed, evidence.returned[request.turn]],
                about=request,
                node=absorbed.node,
                blame=caught.source if caught else None,
            )


def _lacks(was: Any, now: Any) -> bool:
    return bool(own_words.tokens([was]) - own_words.tokens([now]))


def _was_noticed(failure: Failure) -> bool:
    """A reply that is spoiled, and has status 200, may look well to the agent."""
    event = failure.event
    return event is not None and not (isinstance(event, events.Response) and event.status == 200)


def _absorbed_by(evidence: Evidence, failure: Failure) -> events.NodeEnded | None:
    """The innermost task that ended well around the failure, if nothing ran it again."""
    request = failure.request
    around = (
        end
        for end in evidence.history.of(events.NodeEnded)
        if (end.process, end.turn) == (request.process, request.turn) and end.t >= failure.t
        if f"{request.task}/".startswith(f"{end.task}/") and end.status == "ok"
    )
    end = next(around, None)
    last = end and evidence.last_starts.get((end.turn, end.task))
    return end if last and last.t < failure.t else None


def _fell_back(evidence: Evidence, failure: Failure) -> bool:
    """Whether a service then answered something that it is not asked with no faults."""
    usual = {(r.service, r.node, r.source) for r in evidence.baseline.first.requests.values()}
    later = (a.request for a in evidence.attempts if a.good and a.request.t > failure.t)
    return any((r.service, r.node, r.source) not in usual for r in later)


def _changes(evidence: Evidence, turn: int) -> dict[str, tuple[Any, Any]]:
    """By path: the value with no faults, and now. What varies by itself is left out."""
    *usual, now = (
        sample(run.reveal(run.returned[turn].state), run.span_until(run.returned[turn]))
        for run in (*evidence.baseline.runs, evidence)
        if turn in run.returned
    )
    differing = TextTemplate(usual).differences(now)
    return {path: (usual[0].leaves.get(path), now.leaves.get(path)) for path in differing}


def _has_told(evidence: Evidence, failure: Failure, changes: dict[str, tuple[Any, Any]]) -> bool:
    turn, usual = failure.request.turn, evidence.baseline.first
    stacks = {each.stack for each in usual.history.of(events.Printed)}
    printed = (
        p for p in evidence.history.of(events.Printed) if p.t >= failure.t and p.turn == turn
    )
    if any(each.is_alarm or each.stack not in stacks for each in printed):
        return True
    if evidence.returned[turn].status != usual.returned[turn].status:
        return True
    if any(_is_a_signal(was, now) for was, now in changes.values()):
        return True
    sent = (r for r in evidence.requests.values() if r.t > failure.t and r.turn == turn)
    said = [f"{path} {now}" for path, (_, now) in changes.items() if now not in own_words.EMPTY]
    return own_words.has_new_words([*said, *map(own_words.text_of, sent)], evidence, usual)


def _is_a_signal(was: Any, now: Any) -> bool:
    """A flag that has changed, or a count that has left zero."""
    return isinstance(now, bool) or (isinstance(now, int) and bool(now) and not was)


def _name(paths: list[str]) -> str:
    tops = dict.fromkeys(path.partition(".")[0] for path in paths if not path[0].isdecimal())
    return "some of " + (", ".join(f"`{top}`" for top in list(tops)[:3] if top) or "its content")
