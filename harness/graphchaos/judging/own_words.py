"""The words that the agent uses of its own accord in a trial, and not with no faults."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote_plus

from graphchaos.formats.paths import leaves
from graphchaos.history import events
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.variation import without_ids

EMPTY: tuple[Any, ...] = (None, "", [], {})


def has_new_words(said: Iterable[Any], view: HistoryView, usual: HistoryView) -> bool:
    """What a service told the agent in a good reply is not the agent's own."""
    replies = (attempt.response for attempt in view.attempts if attempt.good)
    known = [*_all_text(usual), *(reply.body for reply in replies if reply)]
    return bool(_words(said) - _words(known))


def tool_results(state: Any) -> Iterator[Any]:
    if isinstance(state, dict) and "tool" in (state.get("type"), state.get("role")):
        yield state.get("content")
    elif isinstance(state, dict | list):
        for part in state.values() if isinstance(state, dict) else state:
            yield from tool_results(part)


def text_of(request: events.Request) -> str:
    return unquote_plus(f"{request.path} {request.query} {request.body}")


def tokens(values: Iterable[Any]) -> Counter[str]:
    text = " ".join(str(value) for value in values if value not in EMPTY)
    return Counter(re.findall(r"[^\W_]+", re.sub(r"\\[nrt]", " ", without_ids(text)).lower()))


def _all_text(view: HistoryView) -> Iterator[str]:
    yield from map(text_of, view.requests.values())
    for end in view.returned.values():
        yield from (f"{path} {value}" for path, value in leaves(view.reveal(end.state)).items())


def _words(texts: Iterable[Any]) -> set[str]:
    # A template that is filled with no value says `None`, which tells nobody anything.
    return {token for token in tokens(texts) if token.isalpha()} - {"none", "null"}
