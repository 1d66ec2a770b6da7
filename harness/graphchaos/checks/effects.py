"""Side effects: none twice, none lost, none changed."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from graphchaos.checks.duplicate_advice import advice
from graphchaos.checks.redelivery import forgotten_thread
from graphchaos.checks.store import doubled_items
from graphchaos.evidence import (
    Applied,
    Evidence,
    Failure,
    Shortfall,
    TextTemplate,
    Unclear,
    duplicates,
    has_the_usual_replies,
    is_asked_anew,
    questions,
    sample,
    subject_of,
    twin_in_baseline,
)
from graphchaos.formats.paths import leaves
from graphchaos.formats.results import Finding, Question
from graphchaos.formats.values import Count
from graphchaos.history import events, words
from graphchaos.history.events import Effect
from graphchaos.plugin.checks import NoEvidence, Unanswered, Unproven, check
from graphchaos.plugin.schedules import ORDER_ADVICE
from graphchaos.plugin.services import undeclared

_BY_ORDER = "whether that is applied depends on the order of parallel tasks"
_DECIDE_EARLIER = "Decide its values in an earlier step, so that they are in a checkpoint."


def _require_effects(evidence: Evidence) -> None:
    if not evidence.ledger.applied and not evidence.baseline.effects:
        raise NoEvidence("no side effect was seen, with or without faults")


def _ask(asked: Iterable[Question | None]) -> None:
    if unanswered := list(filter(None, asked)):
        raise Unanswered(unanswered)


def _unexcused(evidence: Evidence, *, changed: bool) -> dict[Shortfall, Question | None]:
    """Each is a finding, unless it has a question."""
    _require_effects(evidence)
    everyone = (*evidence.ledger.applied, *(each.usual for each in evidence.baseline.effects))
    if not any(each.request.turn in evidence.returned for each in everyone):
        raise NoEvidence("no turn with a side effect returned")
    left = (each for each in evidence.shortfalls if each not in evidence.excuses.excused)
    return {
        each: questions.about_shortfall(evidence, each)
        for each in left
        if bool(each.instead) == changed and not _is_a_harmless_rewrite(evidence, each.instead)
    }


def _catcher(evidence: Evidence, failure: Failure | None) -> str | None:
    caught = evidence.catcher_of(failure.event) if failure and failure.stayed_failed else None
    return caught.source if caught else None


def _is_a_harmless_rewrite(evidence: Evidence, instead: Applied | None) -> bool:
    return bool(
        instead and instead.effect.opaque and evidence.answer_for(instead.effect) == "repeatable"
    )


@check(
    default=True,
    on_baseline=True,
    beyond_doubt=True,
    harm="{who} can run twice",
    cell="duplicated",
    tells_apart="states",
)
def no_duplicate_effects(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """No effect is applied twice.

    That is more often than in the baseline, or again while the agent does not know its outcome.
    A value that is put in the long-term store again, under a new key, counts too.

    No evidence: no effect was seen, with or without faults.
    """
    yield from (items := list(doubled_items(evidence)))
    if not (outlets := list(questions.repeated_outlets(evidence))) and not items:
        _require_effects(evidence)
    found = [(each, questions.about_duplicate(evidence, each)) for each in duplicates(evidence)]
    sure = [duplicate for duplicate, question in found if question is None]
    by_cause = {(d.again.request.service, d.again.request.node): d for d in reversed(sure)}
    for duplicate in reversed(by_cause.values()):
        first, again = duplicate.first.request, duplicate.again.request
        why, count = advice(evidence, first, again), words.times(len(duplicate.alike))
        applied = f"{first.service} applied {words.effect(duplicate.first.effect)} {count}"
        proof = [each.effect for each in duplicate.alike]
        yield evidence.finding(
            applied + (f"; {why.cause}" if why.cause else ""),
            expected=f"it is applied {words.times(duplicate.right)}",
            title=words.twice(again, duplicate.again.effect),
            why=why.cause,
            fix=why.fix,
            guessed=_guessed(duplicate.again.effect),
            proof=[*proof, *evidence.causes_between(first, again), why.proof],
            about=again,
        )
    if evidence.is_reordered and evidence.completed:
        yield from _doubled_in_the_baseline(evidence)
    asked = [question for _, question in found]
    for file, writer in questions.rewritten_files(evidence):
        asked.append(questions.about_rewrite(evidence, file))
        if asked[-1] is None:
            yield _repeated_unread(evidence, file.effect.subject, writer)
    for outlet in outlets:
        asked.append(questions.about_outlet(evidence, outlet))
        if asked[-1] is None:
            yield _repeated_unread(evidence, outlet.subject, outlet)
    _ask([*asked, *(_about_unclear(evidence, each) for each in evidence.ledger.unclear)])


def _repeated_unread(
    evidence: Evidence, subject: str, use: events.Request | events.Outlet
) -> Finding:
    return evidence.finding(
        f"{use.node or 'the agent'} ran again after it had used {subject}",
        expected="that happens once, as `assume` says",
        title=f"{subject} can be changed twice",
        proof=[use, *evidence.history.of(events.FaultFired)[:1]],
        node=use.node,
        source=use.source,
    )


def _about_unclear(evidence: Evidence, unclear: Unclear) -> Question | None:
    """Raises `Unproven` where no answer would help."""
    earlier, later = unclear.earlier, unclear.later
    is_usual = evidence.alternative and evidence.alternative.has(later)
    answer = evidence.answer_for(later.effect)
    if is_usual or answer == "repeatable" or is_asked_anew(evidence, earlier, later):
        return None
    may_be_safe = later.effect.guess == "unsure" or later.effect.likely != "once"
    if answer is None and may_be_safe and not unclear.undone_by:
        happened = f"was applied while the outcome of {words.request(earlier.request)} was unknown"
        return questions.question(later, happened)
    if earlier.effect.guess == "unsure" and not evidence.answer_for(earlier.effect):
        return questions.question(earlier, "had an unknown outcome when the agent went on")
    raise Unproven(_why_unclear(unclear))


def _doubled_in_the_baseline(evidence: Evidence) -> Iterator[Finding]:
    for shortfall in evidence.ledger.shortfalls:
        if once := twin_in_baseline(shortfall, evidence.ledger):
            yield evidence.finding(
                f"{once.effect.service} applies {words.effect(once.effect)} twice with no faults, "
                "where parallel branches overlap, and once in this order",
                expected="it is applied as often in any order",
                fix=ORDER_ADVICE,
                proof=[*evidence.history.of(events.FaultFired)[:1], once.effect],
                service=once.effect.service,
                source=once.request.source,
            )


def _guessed(effect: Effect) -> str:
    return subject_of(effect) if effect.guess else ""


def _why_unclear(unclear: Unclear) -> str:
    earlier, later = (words.request(each.request) for each in (unclear.earlier, unclear.later))
    if unclear.undone_by:
        return (
            f"{later} was applied again after {words.request(unclear.undone_by.request)}. That is "
            "a duplicate unless the first was undone, which the history cannot show. If it was, "
            "turn no_duplicate_effects off and count the effects in expect.effects"
        )
    return (
        f"{later} was applied while the outcome of {earlier} was unknown to the agent, so the same "
        "thing may have been done twice. Repeat the first with its idempotency key before "
        "anything else, or declare the two as separate services if they are unrelated"
    )


@check(
    default=True, harm="{who} can lose its effect on {service}", cell="lost", tells_apart="states"
)
def no_lost_effects(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """No effect of a turn that returned is missing, unless `observe.errors` reports why.

    No evidence: no turn with an effect returned.
    """
    lost = _unexcused(evidence, changed=False)
    for shortfall in (each for each in lost if lost[each] is None):
        missing, turn = shortfall.missing.usual.effect, shortfall.missing.usual.request.turn
        silent = [f for f in evidence.failures if f not in evidence.error_log.reported]
        in_turn = [f for f in silent if f.request.turn == turn and f.stayed_failed]
        failure = evidence.excuses.failure_of(shortfall) or (in_turn[-1] if in_turn else None)
        faults = [f for f in evidence.history.of(events.FaultFired) if f.turn <= turn]
        explain = _loss_in_an_entry if evidence.scenario.entry else _loss_in_a_graph
        message, expected, cause, fix = explain(
            evidence, shortfall, failure.event if failure else None
        )
        was_accepted = _struck_after_its_reply(evidence, turn)
        yield evidence.finding(
            message,
            expected=expected,
            title=f"{words.deed(shortfall.missing.usual.request, missing)} is lost",
            why=cause,
            fix=fix,
            code="lost_after_reply" if was_accepted else "",
            guessed=_guessed(missing),
            proof=[*faults[-1:], failure.event if failure else None, evidence.returned[turn]],
            about=shortfall.missing.usual.request,
            blame=None if was_accepted else _catcher(evidence, failure),
        )
    # After a failure, a removal may be meant as an undoing. After a crash alone, data is lost.
    may_be_meant = evidence.is_edited or any(failure.event for failure in evidence.failures)
    for extra in evidence.ledger.extras if not may_be_meant else ():
        if extra.effect.stored and " removed from " in extra.effect.operation:
            yield evidence.finding(
                f"{extra.effect.service} ended with {words.effect(extra.effect)}",
                expected="it is kept, as with no faults",
                title=f"Data on {extra.effect.service} is lost",
                fix="Replace data in one step: one transaction, or a new file that is renamed.",
                proof=[extra.effect, *evidence.history.of(events.FaultFired)[:1]],
                about=extra.request,
            )
    _ask(lost.values())


def _struck_after_its_reply(evidence: Evidence, turn: int) -> bool:
    """Whichever fault it was, the cause is that nothing takes accepted work up again."""
    if not evidence.scenario.entry or evidence.is_only_reordered:
        return False
    strikes = (*evidence.history.of(events.Signal), *evidence.history.of(events.FaultFired))
    return any(each.turn == turn and each.t > evidence.returned[turn].t for each in strikes)


def _loss_in_a_graph(
    evidence: Evidence, shortfall: Shortfall, failure: events.Event | None
) -> tuple[str, str, str, str]:
    """Returns what happened, what was expected, the cause and the fix."""
    missing, turn = shortfall.missing.usual.effect, shortfall.missing.usual.request.turn
    return (
        f"turn {turn} returned without {words.effect(missing)} on {missing.service}, and "
        + (_BY_ORDER if evidence.is_only_reordered else "reported no error for it"),
        "the effect is applied, or its failure is written to the error log",
        _BY_ORDER
        if evidence.is_only_reordered
        else ("the error is caught, and " if failure else "") + "the run ends as if all went well",
        _fix_for_loss(evidence, failure),
    )


def _loss_in_an_entry(
    evidence: Evidence, shortfall: Shortfall, failure: events.Event | None
) -> tuple[str, str, str, str]:
    missing, turn = shortfall.missing.usual.effect, shortfall.missing.usual.request.turn
    end, starts = evidence.returned[turn], evidence.history.of(events.TurnStarted)
    *earlier, last = (start for start in starts if start.turn == turn)
    trouble = failure or next(reversed(evidence.history.of(events.Signal)), None)
    forgotten = None if failure else forgotten_thread(evidence, end)
    if evidence.is_only_reordered:
        cause, fix = _BY_ORDER, ORDER_ADVICE
    elif (trouble and trouble.t > end.t) or _struck_after_its_reply(evidence, turn):
        what = "the process died" if trouble and not failure else "it failed"
        cause = f"{what} after the reply, and nobody sends an input again that was accepted"
        fix = "Reply only when the work is done, or save the job first and retry it from there."
    elif forgotten:
        cause, fix = forgotten
    elif earlier and trouble and trouble.t < last.t:
        cause = "the first try had not got that far, and the second did not make up for it"
        fix = "Mark an input as handled only once its work is done, and keep that in a database."
    elif failure:
        cause = "its failure made no difference to the reply"
        fix = "Let the error reach the caller, which then sends the input again."
    else:
        cause, fix = "", "Keep what is still to be done in a database, and not in the process."
    answered = f"was answered with {end.status}" if end.status else "ended well"
    lost = f"{missing.service} never applied {words.effect(missing)}"
    return (
        "; ".join(filter(None, (f"{last.call} {answered}, but {lost}", cause))),
        "the effect is applied, or the caller is told that it was not",
        "; ".join(filter(None, (f"{last.call} {answered}", cause))),
        fix,
    )


def _fix_for_loss(evidence: Evidence, failure: events.Event | None) -> str:
    if evidence.is_only_reordered:
        return ORDER_ADVICE
    # A failure in an attempt that raised was no secret, and a spoiled 200 looked like none.
    raised = (end for end in evidence.history.of(events.TurnEnded) if end.error)
    seemed_well = isinstance(failure, events.Response) and failure.status == 200
    if (
        failure is None
        or seemed_well
        or any(end.turn == failure.turn and end.t > failure.t for end in raised)
    ):
        for fired in evidence.history.of(events.FaultFired):
            if fix := evidence.faults[fired.fault].why_lost(fired):
                return fix
    if failure is None and evidence.history.of(events.Signal):
        return "Keep what is still to be done in state, not in the process."
    if path := evidence.scenario.observe.errors:
        return f"Retry it, or add an entry to `{path}` that names the service which failed."
    return (
        "Retry it, or let the error through. If the state logs it, give its path as observe.errors."
    )


@check(
    default=True,
    harm="{who} can send {service} something else",
    compares=True,
    tells_apart="states",
)
def no_changed_effects(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """No other effect takes the place of a missing one.

    A reported failure, or a rewind with `update`, excuses that.

    No evidence: no turn with an effect returned.
    """
    altered = {} if evidence.is_edited else _unexcused(evidence, changed=True)
    for shortfall in (each for each in altered if altered[each] is None):
        assert shortfall.instead
        changed, usual = shortfall.instead.effect, shortfall.missing.usual.effect
        wrong_id = shortfall.missing.template.fits(shortfall.instead.identity)
        # A key can be a secret too, so only a path that the saved effects have is shown.
        shown = leaves(changed.identity) | leaves(usual.identity)
        differences = shortfall.missing.template.differences(shortfall.instead.identity)
        first = [path for path in differences if path in shown]
        failed = [f for f in evidence.failures if f.event and f.stayed_failed and f.t < changed.t]
        now, was = leaves(changed.identity), leaves(usual.identity)
        again = leaves(shortfall.missing.runs[-1].effect.identity)
        what = (
            f"{path} is {words.contrast(now.get(path), was.get(path), again.get(path))}"
            for path in first[:3]
        )
        yield evidence.finding(
            f"{changed.service} applied {words.effect(changed, first)}"
            + ("; an id in it is not the one that its other effects hold" if wrong_id else ""),
            expected=f"{words.effect(usual, first)}, as with no faults",
            title=f"{words.deed(shortfall.instead.request, changed)} has wrong values",
            why="; ".join(what),
            fix=_fix_for_change(evidence, shortfall.instead, has_failed=bool(failed)),
            proof=[*evidence.history.of(events.FaultFired)[:1], changed],
            about=shortfall.instead.request,
            blame=_catcher(evidence, failed[-1] if failed else None),
        )
    yield from _changed_content(evidence)
    _ask(altered.values())


def _changed_content(evidence: Evidence) -> Iterator[Finding]:
    """A text may rightly tell of a failure, so it is compared only if the agent met none."""
    placed = [(a, place) for a, place in evidence.ledger.places.items() if a.effect.content]
    is_comparable = placed and not evidence.is_reordered and evidence.reworded_at == math.inf
    for applied, place in placed if is_comparable and has_the_usual_replies(evidence) else ():
        views = zip((*evidence.baseline.runs, evidence), (*place.runs, applied), strict=True)
        *usual, now = (sample(v.reveal(a.effect.content), a.identity.span) for v, a in views)
        for path in TextTemplate(usual).differences(now):
            was, found = (leaves(a.effect.content).get(path) for a in (place.usual, applied))
            if not evidence.is_renumbered(was, found) or was == found:
                yield evidence.finding(
                    f"{applied.effect.service} applied {words.effect(applied.effect)} with "
                    f"{words.brief(found)}",
                    expected=f"{words.brief(was)}, as with no faults",
                    title=f"{words.deed(applied.request, applied.effect)} has the wrong text",
                    why=f"it says {words.brief(found, 80)}, not {words.brief(was, 80)}",
                    fix="Keep what a run decides in state, not in the process.",
                    proof=[*evidence.history.of(events.FaultFired)[:1], applied.effect],
                    about=applied.request,
                )


def _fix_for_change(evidence: Evidence, changed: Applied, *, has_failed: bool) -> str:
    if evidence.is_only_reordered:
        return ORDER_ADVICE
    ran_again = evidence.runs_of(changed.request.turn, changed.request.task)[1:]
    if changed.effect.stored and ran_again:
        return "Make the update safe to repeat: save the work's own id in the same transaction."
    if has_failed:
        return "Do not go on with a default after a failed call."
    if any(signal.t > changed.request.t for signal in evidence.history.of(events.Signal)):
        return "After a restart, take up the work that was under way, or mark it as failed."
    return _DECIDE_EARLIER if ran_again or evidence.redeliveries else ""


@check(
    setting=dict[str, Count],
    problems=undeclared,
    states_effects=True,
    invariant=True,
    follows=True,
    tells_apart="states",
)
def effects(evidence: Evidence, counts: dict[str, int]) -> Iterator[Finding]:
    """Each service has exactly this many effects, as in `{payments: 1}`."""
    for service, count in counts.items():
        every = [effect for effect in evidence.effects if effect.service == service]
        applied = [effect for effect in every if effect.is_counted]
        # With an input left unfinished, or sent twice, only "none at all" is still exact.
        is_loose = evidence.explored and evidence.abandoned and count
        if len(applied) != count and not is_loose:
            hits = evidence.history.of(events.CacheHit) if len(applied) < count else []
            yield evidence.finding(
                f"{service} applied {words.plural(len(applied), 'effect')}"
                + "".join(f"; {words.describe(hit)}" for hit in hits[:1]),
                expected=words.plural(count, "effect"),
                fix="A cached node does not run, so keep effects out of it." if hits else "",
                proof=[*applied, *hits[:1]] or [evidence.last_ending],
                about=evidence.requests[applied[-1].request] if applied else None,
                service=service,
            )
