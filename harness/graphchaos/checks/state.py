"""What the agent ends up with: its answer, its state and its error log."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from graphchaos.evidence import (
    Evidence,
    Ids,
    StateChange,
    equal,
    has_the_usual_replies,
    is_usual,
)
from graphchaos.formats.paths import MISSING, dig, leaves
from graphchaos.formats.results import Finding
from graphchaos.formats.values import Many, Spec
from graphchaos.history import words
from graphchaos.history.cuts import holds_a_cut, is_cut_at
from graphchaos.history.events import Drew, ProcessReady
from graphchaos.history.redact import Redactor, is_redacted, without_digests
from graphchaos.plugin.checks import NoEvidence, Unproven, check, for_each
from graphchaos.plugin.schedules import ORDER_ADVICE
from graphchaos_reports.words import short_path

# The last message of a state, of an entrypoint's list, and of an OpenAI-compatible reply.
_LAST_MESSAGE = ("messages.-1", "-1", "choices.0.message")
_TOKEN_COUNT = re.compile(r"(usage_metadata|response_metadata.(token_)?usage)[.]")
_EMPTY: tuple[Any, ...] = (None, [], {})


class AnswerExpectation(Spec):
    contains: Many[str] = Field([], description="Text that the answer must hold.")


def answer_text(evidence: Evidence) -> str:
    path, state = evidence.scenario.observe.answer, evidence.state
    if path:
        evidence.require_path(path)
        return _as_text(dig(state, path))
    for candidate in (state, *(dig(state, path) for path in _LAST_MESSAGE)):
        if isinstance(candidate, str) or (isinstance(candidate, dict) and "content" in candidate):
            return _as_text(candidate)
        if candidate is not state and isinstance(candidate, list) and len(candidate) == 2:
            return _as_text({"role": candidate[0], "content": candidate[1]})
    if dig(state, "messages") == []:
        return ""
    raise NoEvidence("the state has no messages. Name the answer's path in observe.answer")


def _as_text(value: Any, *, is_content: bool = False) -> str:
    """Of a message's content blocks, only the text is an answer."""
    if isinstance(value, dict) and "content" in value:
        speaker = value.get("role") or value.get("type")
        return "" if speaker in ("human", "user") else _as_text(value["content"], is_content=True)
    if isinstance(value, list):
        blocks = (
            item.get("text", "") if is_content and isinstance(item, dict) else item
            for item in value
        )
        return "\n".join(map(_as_text, blocks))
    if value is MISSING or value is None or value == {}:
        return ""
    return value if isinstance(value, str) else words.brief(value, 1_000_000)


def _true(evidence: Evidence, data: Any) -> Any:
    """With the scenario's own secrets in it too, since `expect` may quote one. Never show it."""
    secrets = evidence.secrets
    return evidence.hidden.knowing(secrets).reveal(data) if evidence.hidden else data


def _quoted(evidence: Evidence, wanted: Any, name: str = "") -> str:
    """Redacted before it is cut, since half of a secret would not be recognised."""
    return words.brief(Redactor(evidence.secrets).data(wanted, name))


@check(setting=AnswerExpectation, when_true={}, tells_apart="states")
def answer(evidence: Evidence, wanted: AnswerExpectation) -> Iterator[Finding]:
    """The answer is not empty. With `{contains: [TEXT]}`, it also holds each text.

    No evidence: the last turn did not return, the state has no messages or no such path, or a text
    may lie in a secret that cannot be recovered.
    """
    end = evidence.require_completion()
    text = answer_text(evidence)
    true = str(_true(evidence, text))
    lacking = [_quoted(evidence, part) for part in wanted.contains if part not in true]
    if lacking and without_digests(true) != true:
        raise NoEvidence("part of the answer is a secret, which the history does not hold")
    if lacking or not text.strip():
        if is_cut_at(end.state, evidence.scenario.observe.answer or "messages"):
            raise NoEvidence("the answer is too large to be saved whole")
        yield evidence.finding(
            f"the answer is {words.brief(text, 300) if text.strip() else 'empty'}",
            expected=f"an answer that holds {', '.join(lacking)}" if lacking else "an answer",
            fix=""
            if text.strip()
            else "When every source fails, give a default answer that says so.",
            proof=[end],
        )


@check(setting=dict[str, Any], quotes=True, follows=True, tells_apart="states")
def state(evidence: Evidence, wanted: dict[str, Any]) -> Iterator[Finding]:
    """The final state has these values, by dotted path, as in `{order.paid: true}`.

    No evidence: the last turn did not return, the state cannot have that path, or the value is a
    secret that cannot be recovered.
    """
    return for_each(wanted, lambda path: _value(evidence, path, wanted[path]))


def _value(evidence: Evidence, path: str, value: Any) -> Iterator[Finding]:
    end = evidence.require_completion()
    evidence.require_path(path)
    found = dig(end.state, path)
    true = dig(_true(evidence, end.state), path)
    have, want = leaves(None if true is MISSING else true), leaves(value)
    wrong = [
        have.get(key)
        for key in have.keys() | want.keys()
        if not equal(have.get(key, MISSING), want.get(key, MISSING))
    ]
    only_secrets = all(isinstance(leaf, str) and is_redacted(leaf) for leaf in wrong)
    if wrong and (only_secrets or any(map(is_redacted, have))):
        raise NoEvidence(f"{path} looks like a secret, so the history does not hold it")
    if wrong and is_cut_at(end.state, path):
        raise NoEvidence(f"{path} is too large to be saved whole")
    added = (fault for fault in evidence.faults if fault not in evidence.scenario.faults)
    if wrong and evidence.reworded_at < end.t and any(each.rewords_the_work for each in added):
        raise NoEvidence(f"the model gave another reply, so {path} may differ")
    if wrong:
        yield evidence.finding(
            f"{path} is {'not set' if found is MISSING else words.brief(found)}",
            expected=f"{path} is {_quoted(evidence, value, path.rpartition('.')[2])}",
            fix=ORDER_ADVICE if evidence.is_only_reordered else "",
            proof=[end],
        )


@check(
    setting=Many[str],
    when_true=["."],
    default=True,
    compares=True,
    follows=True,
    unprompted=True,
    tells_apart="states",
)
def same_state(evidence: Evidence, paths: list[str]) -> Iterator[Finding]:
    """The final state, or the paths given, equal the baseline's.

    Unless it is stated, it judges only a trial in which the services' replies were the usual ones.

    No evidence: the last turn did not return, or a path is missing or varies by itself.
    """
    if not evidence.was_asked("same_state") and not has_the_usual_replies(evidence):
        raise NoEvidence("the services' replies differed from the run with no faults")
    if not evidence.was_asked("same_state") and evidence.redeliveries:
        raise NoEvidence("an entry may rightly give another reply to an input that it has had")
    return for_each(paths, lambda path: _same_value(evidence, path))


def _same_value(evidence: Evidence, path: str) -> Iterator[Finding]:
    end = evidence.require_completion()
    if evidence.reworded_at < end.t:
        raise NoEvidence("the model gave another reply, so the state may differ")
    views = (*evidence.baseline.runs, evidence)
    values = [dig(view.state, path) for view in views]
    if all(value is MISSING for value in values):
        raise NoEvidence(f"the state has no '{path}'")
    template, found = evidence.baseline.state_at(path), evidence.state_sample(path)
    usual = template.samples
    differences = list(dict.fromkeys(template.differences(found, Ids())))
    was, now = usual[0].leaves, found.leaves
    both = [
        each for each in differences if each in was.keys() & now.keys() and was[each] != now[each]
    ]
    renumbered = {each for each in both if evidence.is_renumbered(was[each], now[each])}
    differences = [each for each in differences if each not in renumbered]
    if not evidence.was_asked("same_state"):
        unsaved = {key for ready in evidence.history.of(ProcessReady) for key in ready.unsaved}
        differences = [each for each in differences if each.partition(".")[0] not in unsaved]
        # A prompt that quotes an id or a time has another length in each run.
        differences = [each for each in differences if not _TOKEN_COUNT.search(each)]
        # A resumed run shows a key that nothing wrote as empty, where a whole run leaves it out.
        differences = [
            e for e in differences if not (was.get(e) in _EMPTY and now.get(e) in _EMPTY)
        ]
    if differences:
        change = StateChange([each.leaves for each in usual], found.leaves)
        if evidence.is_reordered and not evidence.reordering.races([change]):
            return
        if holds_a_cut(values[0]) != holds_a_cut(values[-1]):
            raise NoEvidence(f"'{path}' is too large to be saved whole")
        if path == "." and (draws := evidence.baseline.second.history.of(Drew)):
            raise Unproven(
                f"the final state differs, perhaps by chance: {short_path(draws[0].source)} makes "
                "a random choice. Give `same_state` the paths that do not depend on it"
            )
        # A key can be a secret too, so only a path that the saved state has is shown.
        shown = [leaves(None if value is MISSING else value) for value in (values[0], values[-1])]
        leaf = next((each for each in differences if each in shown[0] | shown[1]), ".")
        before, after = (words.brief(flat[leaf]) if leaf in flat else "not set" for flat in shown)
        where = ".".join(part for part in (path, leaf) if part != ".") or "the state"
        more = f", and {len(differences) - 1} more values differ" if differences[1:] else ""
        yield evidence.finding(
            f"{where} is {after}{more}",
            expected=f"{before}, as with no faults",
            title="The run ends with a wrong result",
            why=f"{where} is {after}, not {before}",
            fix=ORDER_ADVICE
            if evidence.is_only_reordered
            else "Keep what a run decides in state, not in the process.",
            proof=[end],
        )
    elif template.is_all_loose:
        raise NoEvidence(f"'{path}' differs between two runs with no faults")


@check(tells_apart="states")
def errors_logged(evidence: Evidence, _: bool) -> Iterator[Finding]:
    """`observe.errors` names each service that stayed failed in a turn.

    An error that the baseline gets too does not count.

    No evidence: that path is not given or not in the state, or no request failed in a turn that
    returned.
    """
    path = evidence.scenario.observe.errors
    if path is None:
        raise NoEvidence("observe.errors does not say where the error log is")
    # Each service's last word in each turn that returned.
    decided = [
        attempt
        for attempt in evidence.attempts
        if attempt.request.turn in evidence.returned
        if attempt.good
        or (attempt.failure and not (evidence.faults and is_usual(evidence.baseline, attempt)))
    ]
    last = {(attempt.request.turn, attempt.request.service): attempt for attempt in decided}
    if not any(attempt.failure for attempt in decided):
        raise NoEvidence("no request failed in a turn that returned")
    evidence.require_path(path)
    for (turn, service), attempt in last.items():
        if attempt.failure and not evidence.reports(service, turn):
            yield evidence.finding(
                f"{service} stayed failed in turn {turn}, and `{path}` does not name it",
                expected=f"an entry for {service} in `{path}`",
                fix="Add each failure to the error log, with its source.",
                proof=[attempt.request, attempt.failure, evidence.returned[turn]],
                about=attempt.request,
            )
