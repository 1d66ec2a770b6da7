"""Applies the user's answers to a history's effects. Nothing else may make an effect not count."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping

from graphchaos.formats.results import Answer
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.history.redact import REDACTED, without_digests


def subject_of(record: events.Effect | events.Outlet) -> str:
    is_a_program = isinstance(record, events.Outlet) and record.kind == "program"
    return "program " * is_a_program + without_digests(record.subject).replace(REDACTED, "*")


@functools.lru_cache(maxsize=4096)
def matches(pattern: str, subject: str) -> bool:
    """A pattern that names a service or a file covers each of its tables too."""
    glob = ".*".join(map(re.escape, pattern.split("*")))
    return bool(re.fullmatch(f"(?:{glob})(?: .*)?", subject, re.DOTALL))


def answer_for(subject: str, assume: Mapping[str, Answer]) -> Answer | None:
    """The pattern that spells out the most decides."""
    fitting = (pattern for pattern in assume if matches(pattern, subject))
    best = max(fitting, key=lambda pattern: len(pattern.replace("*", "")), default=None)
    return None if best is None else assume[best]


def counted_effects(history: History, assume: Mapping[str, Answer]) -> list[events.Effect]:
    """Less those that are harmless, those that a key held back, and a call's only error."""
    requests = {request.id: request for request in history.of(events.Request)}
    kept: list[events.Effect] = []
    first_with_key: dict[tuple[str, str], int] = {}
    effects = history.of(events.Effect)
    for effect in effects:
        answer, key = answer_for(subject_of(effect), assume), requests[effect.request].offered_key
        first = first_with_key.setdefault((effect.subject, key or ""), effect.request)
        if answer == "keyed" and key and first != effect.request:
            continue
        may_be_doubled = effect.outcome == "ok" or any(
            (other.operation, other.identity) == (effect.operation, effect.identity)
            for other in effects
            if other is not effect
        )
        if answer != "harmless" and may_be_doubled:
            kept.append(effect)
    return kept
