"""What is worth saying of a trial's effects, though it is no finding."""

from __future__ import annotations

import hashlib
import re
from collections import Counter

from graphchaos.formats.paths import leaves
from graphchaos.history import events, words
from graphchaos.history.redact import without_digests
from graphchaos.judging.baseline import Expected
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.shapes import UUID
from graphchaos.judging.times import EPOCH
from graphchaos.judging.variation import without_ids
from graphchaos_reports.words import short_path

_MOST = 20
_LONGEST = 300
_NAMES = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_ENDINGS = "uary|ruary|ch|il|e|y|ust|tember|ober|ember|day|sday|nesday|rsday|urday"
_NAME = rf"\b(?:{_NAMES})(?:{_ENDINGS})?\b"
_FROM_CLOCK = re.compile(
    rf"{UUID}|{EPOCH}|\d+([-/.])\d+\1\d+T?|\d\d?:\d\d[\d:.+Z]*(?: ?[AP]M)?|(?<!\d)20\d{{6}}(?!\d)"
    rf"|(?:\d\d? )?{_NAME}(?:,? +\d+\b(?!:))*"
)


def extra_effects(evidence: Evidence) -> list[str]:
    reworded = (each.instead for each in evidence.excuses.excused if each.instead)
    said = (
        f"{each.effect.service} {without_digests(without_ids(words.effect(each.effect)))}"
        for each in (*evidence.ledger.extras, *reworded)
    )
    return list(dict.fromkeys(said))[:_MOST]


def broad_keys(evidence: Evidence) -> list[str]:
    """With no fault, only a task that runs again has a reason to send a key twice."""
    owners = {
        (each.request.service, each.request.key): each.request for each in evidence.ledger.applied
    }
    warnings = []
    for attempt in evidence.attempts if not evidence.faults else ():
        again = attempt.request
        first = owners.get((again.service, again.key))
        if again.key_implied or not (first and attempt.response and attempt.response.replayed):
            continue
        is_rerun = (first.turn, first.task) == (again.turn, again.task)
        if not is_rerun or evidence.sender(first) is evidence.sender(again):
            warnings.append(
                f"with no fault, {again.node or 'the agent'} sent {words.request(again)} with an "
                "idempotency key that had been used, so nothing was applied. If that was new "
                "work, the key is too broad: make it from the work's own id."
            )
    return list(dict.fromkeys(warnings))[:_MOST]


def started_over(evidence: Evidence) -> list[str]:
    """After a kill, an entry ignored the checkpoints that it had saved."""
    killed = {signal.process for signal in evidence.history.of(events.Signal)}
    resent = {(start.process, start.turn) for start in evidence.redeliveries}
    runs = [run for run in evidence.history.of(events.GraphRun) if run.saver and not run.volatile]
    saved = {(w.process, w.turn) for w in evidence.history.of(events.Write) if not w.error}
    cut_short = {
        (r.turn, r.thread) for r in runs if r.process in killed and (r.process, r.turn) in saved
    }
    return [
        f"after a kill, {short_path(run.source or 'the app')} gives the graph its input again on a "
        "thread that has checkpoints of it. That starts the graph over, where None would resume it."
        for run in runs
        if run.how == "input" and (run.turn, run.thread) in cut_short
        if (run.process, run.turn) in resent and run.process not in killed
    ][:1]


def content(evidence: Evidence) -> list[str] | None:
    """The baseline's effects, in words that stay the same from one day's run to the next."""
    if evidence.faults or not evidence.baseline.usable:
        return None
    counts = Counter(map(_steady_words, evidence.baseline.effects))
    lines = sorted(text + (f" ×{count}" if count > 1 else "") for text, count in counts.items())
    rest = f"{len(lines) - _MOST} more effects #{_digest(str(lines[_MOST:]))}"
    return lines[:_MOST] + ([rest] if lines[_MOST:] else [])


def _steady_words(expected: Expected) -> str:
    first, second = (leaves(each.effect.identity) for each in expected.runs[:2])
    stated = []
    for path in sorted(first.keys() & second.keys()):
        texts = [without_digests(words.brief(run[path], 1_000_000)) for run in (first, second)]
        one, other = (_FROM_CLOCK.sub("…", text) for text in texts)
        if one != other:
            one, other = without_ids(one), without_ids(other)
        if one != "null" or other != "null":
            stated.append(f"{path}={one if one == other else '…'}")
    effect = expected.usual.effect
    text = f"{effect.service} {without_digests(effect.operation)} ({', '.join(stated)})"
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}… #{_digest(text)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
