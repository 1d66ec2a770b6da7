"""Did the agent finish, and how well did it recover?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from graphchaos.checks.redelivery import forgotten_thread
from graphchaos.checks.repetition import repetition
from graphchaos.evidence import Attempt, Evidence, recovery
from graphchaos.formats.results import Finding, Outcome
from graphchaos.formats.values import AnyCase, Duration
from graphchaos.history import events, words
from graphchaos.plugin.checks import NoEvidence, Unproven, check
from graphchaos.plugin.faults import Diagnosis
from graphchaos.plugin.services import CHECKPOINTER

_NEVER_ENDS = "The run never ends"
_CATCH = (
    "An exception ends the run before any edge is followed, so catch it in the node, keep it in "
    "state and fall back."
)


def _require_ending(evidence: Evidence) -> None:
    if not evidence.timeout and evidence.last_ending is None:
        raise NoEvidence("the last turn neither returned nor raised")


@check(
    default=True,
    on_baseline=True,
    needs_evidence=True,
    harm="{who} can fail the whole run",
    cell="stuck",
    tells_apart="states",
)
def completes(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """The last attempt returns, within the timeout.

    No evidence: the last turn neither returned nor raised.
    """
    _require_ending(evidence)
    if evidence.timeout:
        yield _hang(evidence, evidence.timeout)
    elif raised := _raised_by_the_order(evidence):
        if "Timeout" in (raised.error or "").partition(":")[0]:
            raise Unproven("one of the agent's timeouts expired while `order` held a task back")
        yield _exception(evidence, raised)
    elif evidence.last_ending and evidence.last_ending.error:
        yield _exception(evidence, evidence.last_ending)


def _raised_by_the_order(evidence: Evidence) -> events.TurnEnded | None:
    """Nothing has failed, so a search that then tries the turn again must not hide it."""
    if not evidence.is_only_reordered:
        return None
    ends = evidence.history.of(events.TurnEnded)
    is_expected = evidence.scenario.on_error in ("resume", "continue")
    usual = {end.turn for end in evidence.baseline_history.of(events.TurnEnded) if end.error}
    unusual = (end for end in (ends[-1:] if is_expected else ends) if end.turn not in usual)
    return next((end for end in unusual if end.error), None)


def _diagnosis(
    evidence: Evidence, end: events.TurnEnded | events.TrialEnded
) -> tuple[events.FaultFired, Diagnosis] | None:
    """From the latest fault that has one."""
    for fired in reversed(evidence.history.of(events.FaultFired)):
        fault = evidence.faults[fired.fault]
        if fired.t <= end.t and (found := fault.diagnose(fired, end, evidence.history)):
            return fired, found
    return None


def _hang(evidence: Evidence, end: events.TrialEnded) -> Finding:
    limit = words.seconds(evidence.scenario.timeout)
    expected = f"the run ends within {limit}"
    if diagnosed := _diagnosis(evidence, end):
        fired, (fix, cause, model_code) = diagnosed
        struck = evidence.requests.get(fired.request or 0)
        message = f"the run had not ended after {limit}" + (cause and f"; {cause}")
        proof = [struck, fired, end]
        is_a_model = struck and evidence.services[struck.service].is_model
        return evidence.finding(
            message,
            expected=expected,
            title=_NEVER_ENDS,
            code=model_code if is_a_model else "",
            why=cause,
            fix=fix,
            proof=proof,
            about=struck,
        )
    alive = max((ready.process for ready in evidence.history.of(events.ProcessReady)), default=0)
    for attempt in reversed(evidence.attempts):
        request = attempt.request
        # A client that we stopped at the end may be recorded as hanging up then.
        waited = attempt.hangup.t >= end.t if attempt.hangup else attempt.response is None
        if (
            waited
            and request.process == alive
            and end.t - request.t > evidence.scenario.timeout / 10
        ):
            is_a_model = evidence.services[request.service].is_model
            return evidence.finding(
                f"{words.request(request)} was never answered, and its client was still waiting "
                f"after {words.seconds(end.t - request.t)}",
                expected=expected,
                title=f"A call to {request.service} has no timeout, so the run can hang",
                why=f"its client was still waiting after {words.seconds(end.t - request.t)}",
                code="no_model_timeout" if is_a_model else "no_timeout",
                fix="Give the client a timeout, such as timeout=60."
                + ("" if is_a_model else " Add a fallback for when it expires."),
                proof=[request, *evidence.causes_between(request, end), end],
                about=request,
            )
    ended = {(e.process, e.task): e.t for e in evidence.history.of(events.NodeEnded)}
    starts = [e for e in evidence.history.of(events.NodeStarted) if e.process == alive]
    running = [start for start in starts if ended.get((alive, start.task), -1) < start.t][-1:]
    return evidence.finding(
        f"the run had not ended after {limit}"
        + "".join(f"; {s.node} was running" for s in running),
        expected=expected,
        title=_NEVER_ENDS,
        fix="Bound every wait, loop and retry. If the agent needs longer, raise `timeout`.",
        proof=[*running, end],
        node=running[0].node if running else None,
        source=running[0].source if running else None,
    )


def _unset_key(evidence: Evidence, error: str) -> str | None:
    """The key of the state that a node missed with no fault, as after a fix that reads an id."""
    if evidence.history.of(events.FaultFired):
        return None
    keys = (key for ready in evidence.history.of(events.ProcessReady) for key in ready.channels)
    return next((key for key in keys if error == f"KeyError: {key!r}"), None)


def _exception(evidence: Evidence, end: events.TurnEnded) -> Finding:
    attempts = [
        a
        for a in evidence.attempts
        if (a.request.process, a.request.turn) == (end.process, end.turn)
    ]
    last = [a for a in attempts if end.node in (None, a.request.node)][-1:]
    blamed = last[0] if last and last[0].failure else None
    error = (end.error or "").partition("\n")[0]
    faults = [f for f in evidence.history.of(events.FaultFired) if f.t <= end.t][-1:]
    write = evidence.failed_write(end)
    is_stuck = (
        sum(bool(e.error) for e in evidence.history.of(events.TurnEnded) if e.turn == end.turn) > 1
    )
    # Catching helps with what a service did, and not with what a restart took away.
    fix = _CATCH if any(a.failure for a in attempts) else ""
    if evidence.scenario.entry:
        cause, fix = _why_an_entry_failed(evidence, end, blamed)
        error += cause and f"; {cause}"
    elif "No synchronous function" in error or "sync invocation" in error.lower():
        fix = "The graph has an async part. Add `invoke: async` to the scenario."
    elif key := _unset_key(evidence, error):
        fix = f"If the caller is to supply `{key}`, add it to the scenario's `input`."
    elif diagnosed := _diagnosis(evidence, end):
        fix, cause, _ = diagnosed[1]
        error += cause and f"; {cause}"
    elif blamed:
        fix = _fix_for_request(evidence, blamed)
    elif write or any(fault.service == CHECKPOINTER for fault in faults):
        fix = "Give the saver a pool that checks its connections, and resume the thread on failure."
    return evidence.finding(
        f"{end.node} raised {error}" if _is_a_nodes_error(evidence, end) else error,
        expected="the run returns",
        title=f"{end.node or 'The run'} fails"
        + (", and a retry does not help" if is_stuck else ""),
        why=error,
        code="refused_history" if blamed and blamed.request.history_flaw else "raised",
        fix=fix,
        proof=[*([blamed.request, blamed.failure] if blamed else [*faults, write]), end],
        service=blamed.request.service if blamed else None,
        node=end.node,
        source=end.source,
    )


def _is_a_nodes_error(evidence: Evidence, end: events.TurnEnded) -> bool:
    """An app's error begins with its request, and one of ours is a whole sentence already."""
    is_an_apps = evidence.scenario.entry_kind == "app"
    return bool(end.node) and not is_an_apps and not (end.error or "").startswith("the ")


def _why_an_entry_failed(
    evidence: Evidence, end: events.TurnEnded, blamed: Attempt | None
) -> tuple[str, str]:
    """Returns the cause and the fix. Advice about catching errors in nodes would not fit."""
    tries = sum(start.turn == end.turn for start in evidence.redeliveries)
    if blamed and blamed.request.unanswered_tool_calls:
        fix = "An earlier tool call has no result. Give it one before the next model call."
        return "the thread was left in a state that the model refuses", fix
    if forgotten := forgotten_thread(evidence, end):
        return forgotten
    if tries:
        return f"it was sent again {words.times(tries)}, and still failed", ""
    if blamed and end.status and end.status < 500:
        fix = "Answer with a 5xx when a service fails, so that the caller tries again."
        return "no caller sends a request again after that status", fix
    if end.process > 1 and evidence.history.of(events.Signal):
        fix = "Keep what a later request needs in a database, and not in the process."
        return "the app had been restarted since the request before", fix
    return "", ""


def _fix_for_request(evidence: Evidence, failed: Attempt) -> str:
    status = (failed.refusal and failed.refusal.status) or 0
    if failed.request.unanswered_tool_calls:
        return "An earlier tool call has no result. Give it one before the next model call."
    service = evidence.scenario.services.get(failed.request.service)
    if service and failed.refusal and (fix := service.advice_on_refusal(failed.refusal.body)):
        return fix
    if failed.request.history_flaw and status == 400:
        return "The provider refuses the thread's messages. Repair them before the next model call."
    if any(retry.again is failed.request for retry in evidence.retries):
        return f"Its retries ran out. {_CATCH}"
    if status == 429:
        return f"The 429 was not retried: see that `retry_on` covers it. {_CATCH}"
    return _CATCH if 400 <= status < 500 and status != 408 else f"It was not retried. {_CATCH}"


@check(setting=Annotated[Outcome, AnyCase], follows=True, tells_apart="states")
def outcome(evidence: Evidence, wanted: str) -> Iterator[Finding]:
    """The trial ends as `recovered`, `degraded` or `failed`, whichever is stated."""
    _require_ending(evidence)
    found = recovery(evidence)
    if found.outcome != wanted:
        yield evidence.finding(
            f"the outcome is {found.outcome}" + _dropped(found.dropped),
            expected=f"the outcome is {wanted}",
            proof=[*evidence.history.of(events.FaultFired)[:1], evidence.last_ending],
        )


@check(setting=Duration, follows=True, tells_apart="tasks")
def recovers_within(evidence: Evidence, limit_s: float) -> Iterator[Finding]:
    """The agent recovers from the first fault within this duration.

    No evidence: no fault fired.
    """
    faults = evidence.history.of(events.FaultFired)
    if not faults:
        raise NoEvidence("there was no fault to recover from")
    found = recovery(evidence)
    if found.seconds is None or found.seconds > limit_s:
        yield evidence.finding(
            f"the outcome is {found.outcome}{_dropped(found.dropped)}"
            if found.seconds is None
            else f"recovery took {words.seconds(found.seconds)}",
            expected=f"recovery within {words.seconds(limit_s)}",
            fix="Keep trying until the service is back."
            if found.seconds is None
            else "Shorten the timeouts and the back-off, or probe an open breaker sooner.",
            proof=[faults[0], found.end or evidence.last_ending],
        )


def _dropped(requests: list[str]) -> str:
    return f" (it did without {', '.join(requests[:3])})" if requests else ""


@check(tells_apart="tasks")
def no_rework(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """No finished task runs again.

    No evidence: no task was observed.
    """
    if not evidence.history.of(events.NodeStarted):
        raise NoEvidence("no task was observed")
    usual = (
        Counter(r.again.node for r in evidence.baseline.first.reruns)
        if evidence.faults
        else Counter()
    )
    counts = Counter(rerun.again.node for rerun in evidence.reruns)
    for node in counts - usual:
        rerun = next(rerun for rerun in evidence.reruns if rerun.again.node == node)
        why = repetition(evidence, rerun.finished, rerun.again)
        yield evidence.finding(
            f"finished work ran again: {why.cause}"
            if why.cause
            else f"{node} had finished, and ran again",
            expected=f"{node} is not redone",
            fix=why.fix or "No mode closes this window. Keep nodes small and safe to repeat.",
            proof=[
                rerun.finished,
                *evidence.causes_between(rerun.finished, rerun.again),
                rerun.again,
            ],
            node=node,
            source=rerun.again.source,
        )
