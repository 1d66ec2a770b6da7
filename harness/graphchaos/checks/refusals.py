"""What a person has refused does not happen."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator

from graphchaos.evidence import Applied, Evidence, HistoryView, questions
from graphchaos.formats.results import Finding
from graphchaos.history import events, words
from graphchaos.plugin.checks import NoEvidence, Unanswered, check


@check(default=True, harm="{who} acts although the person said no", tells_apart="states")
def refusal_holds(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """An effect that follows a yes does not follow a no.

    That is the first of them if none is left out, or if it holds a value of the question; and any
    that is made in one branch and left out in another.

    No evidence: nothing was refused, or no effect follows the yes.
    """
    fired = (f for f in evidence.history.of(events.FaultFired) if f.label.startswith("refuse"))
    if (refused := next(fired, None)) is None:
        raise NoEvidence("nothing was refused")
    # The answers before it were as usual, so it has the same place in the baseline.
    place = sum(each.t < refused.t for each in evidence.history.of(events.Answered)) - 1
    read, after_no = _sequel(evidence, refused.turn, place)
    after_yes = _sequel(evidence.baseline.first, refused.turn, place)[1]
    owed = [each for each in evidence.baseline.effects if after_yes(each.usual)]
    owed = [each for each in owed if _is_final(evidence, each.usual)]
    if not owed:
        raise NoEvidence("no effect follows the yes")
    made = {at: applied for applied, at in evidence.ledger.places.items() if after_no(applied)}
    left_out = {each.usual.kind for each in owed if each not in made}
    for expected in filter(made.__contains__, owed):
        applied, is_first = made[expected], expected is owed[0]
        if applied.kind in left_out or (is_first and (not left_out or _is_asked(applied, read))):
            if applied.effect.guess == "unsure" and not evidence.answer_for(applied.effect):
                raise Unanswered([questions.question(applied, "happened after a refusal")])
            yield evidence.finding(
                f"{applied.effect.service} applied {words.effect(applied.effect)} after the "
                "approval was refused",
                title=f"{words.deed(applied.request, applied.effect)} happens after a no",
                why="the answer to the approval does not stop it",
                expected="it happens only after a yes",
                fix="Test what interrupt() returns, and go on only for a yes."
                if read
                else "Test the decision, and go on only for a yes.",
                proof=[refused, read, applied.effect],
                about=applied.request,
                blame=read.source if read else None,
            )
            return


def _sequel(
    view: HistoryView, turn: int, place: int
) -> tuple[events.AnswerRead | None, Callable[[Applied], bool]]:
    """Where that answer was read, and a test for the effects from then until the next question."""
    answers = view.history.of(events.Answered)
    given = answers[place] if 0 <= place < len(answers) else None
    since = given.t if given else 0.0
    reads = (r for r in view.history.of(events.AnswerRead) if r.t >= since and r.turn == turn)
    read = next((r for r in reads if given is None or r.question == given.question), None)
    since = read.t if read else since
    until = next((each.t for each in answers if each.t > since), math.inf)
    return read, lambda each: each.request.turn == turn and since < each.request.t < until


def _is_final(evidence: Evidence, usual: Applied) -> bool:
    """A status is set after a no as well."""
    return not usual.effect.replaces and evidence.answer_for(usual.effect) != "repeatable"


def _is_asked(applied: Applied, read: events.AnswerRead | None) -> bool:
    question = json.dumps(read.question if read else None, ensure_ascii=False)
    values = (str(value) for value in applied.identity.leaves.values())
    return any(len(value) > 2 and value in question for value in values)
