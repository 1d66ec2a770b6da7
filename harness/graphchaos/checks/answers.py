"""A person's answer is for one question, and must not be taken for the answer to another."""

from __future__ import annotations

from collections.abc import Iterator

from graphchaos.evidence import Evidence, HistoryView, Sample, TextTemplate, sample
from graphchaos.formats.results import Finding
from graphchaos.history import words
from graphchaos.history.events import Answered, AnswerRead
from graphchaos.plugin.checks import NoEvidence, check


def _question(view: HistoryView, event: Answered | AnswerRead) -> Sample:
    return sample(view.reveal(event.question), view.span_until(event))


def _is_idle(evidence: Evidence, read: AnswerRead) -> bool:
    """The node runs again after its own effect has changed the question, and does nothing more."""
    own = [each.request for each in evidence.ledger.applied if each.request.node == read.node]
    times = [request.t for request in own if request.turn == read.turn]
    reads = (each for each in evidence.history.of(AnswerRead) if each.node == read.node)
    was_answered = any(each.turn == read.turn and each.t < max(times, default=0) for each in reads)
    return was_answered and max(times) < read.t


@check(
    unprompted=True,
    tells_apart="states",
    invariant=True,
    on_baseline=True,
    compares=True,
    harm="{who} can take an answer that was for another question",
)
def answers_match(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """An answer reaches the question that it was given for.

    No evidence: no `interrupt()` returned.
    """
    reads = [read for read in evidence.history.of(AnswerRead) if read.answer is not None]
    if not reads:
        raise NoEvidence("no interrupt() returned an answer")
    # A question may hold an id or a time that is new each time that its node runs.
    runs = ([_question(run, e) for e in run.history.of(Answered)] for run in evidence.baseline.runs)
    usual = [TextTemplate(each) for each in zip(*runs, strict=False)]
    if evidence.alternative and not evidence.abandoned:
        return  # A release may reword its questions.

    def is_for(given: Answered, read: AnswerRead) -> bool:
        one, other = _question(evidence, given), _question(evidence, read)
        return one.leaves == other.leaves or any(t.fits(one) and t.fits(other) for t in usual)

    for read in reads:
        given = [e for e in evidence.history.of(Answered) if e.t <= read.t]
        same = [each for each in given if each.answer == read.answer]
        if same and not any(is_for(each, read) for each in same) and not _is_idle(evidence, read):
            yield evidence.finding(
                f"the answer to {words.brief(same[-1].question, 80)} was taken for the answer to "
                f"{words.brief(read.question, 80)}",
                title="An answer is taken for another question",
                expected="each question gets the answer that was given to it",
                fix="A node runs again from its first line, and takes its answers in order. Ask "
                "one question in a node, decide what to ask in an earlier one, and resume by the "
                "interrupt's id.",
                proof=[same[-1], *evidence.causes_between(same[-1], read), read],
                node=read.node,
                source=read.source,
            )
