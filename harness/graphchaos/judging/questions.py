"""Where harm is neither shown nor ruled out, asks the user what kind of operation it was."""

from __future__ import annotations

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from graphchaos.common.hints import UNDOING
from graphchaos.formats.paths import is_excluded
from graphchaos.formats.results import Answer, Question
from graphchaos.history import events
from graphchaos.history.events import Effect, Outlet, Request
from graphchaos.judging.answers import subject_of
from graphchaos.judging.applied import Applied
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.ledger import Duplicate, Shortfall
from graphchaos.judging.shapes import UUID, Fixed

_UNREAD = "was written again, and we cannot read what it holds"


def question(applied: Applied, happened: str, guess: Answer | None = None) -> Question:
    likely = "repeatable" if applied.effect.likely == UNDOING else applied.effect.likely or "once"
    subject = subject_of(applied.effect)
    subject = for_any_id(subject) if applied.effect.stored else subject
    guess, source = guess or cast(Answer, likely), applied.request.source
    return Question(subject=subject, guess=guess, happened=happened, source=source)


def for_any_id(subject: str) -> str:
    """A file whose name holds an id has another in each trial."""
    return re.sub(rf"[\w-]*(?:{UUID}|\d{{4}}|(?:\d[a-z]+){{3}})[\w-]*", "*", subject)


def _is_open(evidence: Evidence, effect: Effect) -> bool:
    return evidence.answer_for(effect) is None


def about_duplicate(evidence: Evidence, duplicate: Duplicate) -> Question | None:
    """None if it is plainly a failure."""
    first, again = duplicate.first, duplicate.again
    if not _is_open(evidence, again.effect):
        return None
    key = again.request.offered_key
    if again.effect.guess and key and key == first.request.offered_key:
        return question(again, "was sent twice, with the same idempotency key", "keyed")
    if "unknown" in (first.effect.outcome, again.effect.outcome):
        return question(again, "was called twice, and its error may have come after the work")
    is_unsure = again.effect.guess == "unsure" or _may_count_requests(evidence, again)
    return question(again, "happened twice") if is_unsure else None


def about_shortfall(evidence: Evidence, shortfall: Shortfall) -> Question | None:
    """None if it is plainly a failure."""
    usual, instead = shortfall.missing.usual, shortfall.instead
    status = evidence.excuses.status_that_tells_of(shortfall)
    if status and _is_open(evidence, status.effect):
        return question(status, "changed after a failure, as a status would", "repeatable")
    if not _is_open(evidence, usual.effect):
        return None
    if instead and instead.effect.opaque:
        return question(instead, _UNREAD, "repeatable")
    # Whether or not a write may be repeated, it must happen.
    is_plainly_lost = usual.effect.likely == "repeatable" and not instead
    is_unsure = usual.effect.guess == "unsure" and not is_plainly_lost
    is_unsure |= usual.effect.outcome == "unknown"
    is_unsure |= bool(instead and _may_count_requests(evidence, instead))
    return question(usual, "differed" if instead else "was left out") if is_unsure else None


def _may_count_requests(evidence: Evidence, applied: Applied) -> bool:
    """A rate limiter's key expires, lies outside the graph, and rightly counts an input again."""
    is_outside = applied.request.task in (None, events.ENTRY_TASK)
    return bool(evidence.scenario.entry and is_outside and applied.effect.expires)


def rewritten_files(evidence: Evidence) -> Iterator[tuple[Applied, Request]]:
    """Unreadable files that a task wrote and then ran again, unless their bytes are as usual."""
    starts = evidence.history.of(events.NodeStarted)
    has_restarted = len(evidence.history.of(events.ProcessStarted)) > 1
    something_ran_again = has_restarted or len(starts) > len(evidence.last_starts)
    for applied in (each for each in evidence.ledger.applied if each.effect.opaque):
        place, effect = evidence.ledger.places.get(applied), applied.effect
        is_as_usual = place is None or isinstance(place.template.shapes.get("sha256"), Fixed)
        if is_as_usual or evidence.answer_for(effect) == "repeatable":
            continue
        sent = (r for r in evidence.requests.values() if r.service == effect.service)
        writers = [r for r in sent if r.path.partition(" ")[2] in ("", effect.identity["file"])]
        for writer in (*writers, applied.request):
            runs = evidence.runs_of(writer.turn, writer.task)
            if runs[1:] if writer.task else something_ran_again:
                yield applied, writer
                break


def about_rewrite(evidence: Evidence, applied: Applied) -> Question | None:
    return question(applied, _UNREAD, "repeatable") if _is_open(evidence, applied.effect) else None


def repeated_outlets(evidence: Evidence) -> Iterator[Outlet]:
    """With no copy, nothing shows what a task that ran again did to a file or with a program."""
    by_subject = defaultdict(list)
    for outlet in evidence.history.of(Outlet) if not evidence.scenario.confine else ():
        by_subject[outlet.subject].append(outlet)
    counted = {effect.request for effect in evidence.history.of(Effect)}
    for uses in by_subject.values():
        was_temporary = uses[0].how == "made" and uses[-1].how == "removed"
        if was_temporary or _is_accepted(uses[0], evidence):
            continue
        for outlet in uses:
            call = _call_around(outlet, evidence)
            # A call that was not counted had a key that was used, and wrote all the same.
            if call.id not in counted if call else _is_redone(outlet, uses, evidence):
                yield outlet
                break


def about_outlet(evidence: Evidence, outlet: Outlet) -> Question | None:
    if evidence.answer_for(outlet):
        return None
    happened = "was used by a task that ran again, outside any copy"
    subject = for_any_id(subject_of(outlet)) if outlet.kind == "file" else subject_of(outlet)
    return Question(subject=subject, guess="once", happened=happened, source=outlet.source)


def _call_around(outlet: Outlet, evidence: Evidence) -> Request | None:
    place = outlet.within, outlet.process, outlet.task
    sent = reversed(evidence.requests.values()) if outlet.within else ()
    return next(
        (r for r in sent if (r.service, r.process, r.task) == place and r.t <= outlet.t), None
    )


def _is_redone(outlet: Outlet, uses: list[Outlet], evidence: Evidence) -> bool:
    # A second worker's run may have begun earlier, and be a repeat all the same.
    own = (use for use in uses if (use.turn, use.task) == (outlet.turn, outlet.task))
    runs = evidence.runs_of(outlet.turn, outlet.task)
    return any(run.t > outlet.t for run in runs) or any(u.process > outlet.process for u in own)


def _is_accepted(outlet: Outlet, evidence: Evidence) -> bool:
    scenario = evidence.scenario
    if evidence.answer_for(outlet) in ("harmless", "repeatable"):
        return True
    if outlet.kind == "program":
        return any(fnmatch.fnmatchcase(outlet.subject, glob) for glob in scenario.allowed_programs)
    path = os.path.realpath(os.path.join(scenario.root or ".", outlet.subject))
    return is_excluded(path, scenario.allowed_paths)
