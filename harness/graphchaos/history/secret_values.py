"""Secrets that are known by value, and the forms in which each may turn up again."""

from __future__ import annotations

import base64
import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from graphchaos.formats import limits
from graphchaos.history.secret_names import is_bare_name
from graphchaos.history.secret_text import MASK, ORDINARY, SCHEME

# Replacing a key such as "test" everywhere would mangle ordinary text. So a value is looked for
# inside words from 8 characters, and as a whole word from 6 if it is not all letters.
_INSIDE_WORDS = 8
_SHORTEST = 6
_MOST_SEARCHES = 150  # Beyond this many, one walk along the text is quicker than a search for each.
_MAY_BE_CUT = limits.SAVED_BODY_CHARS // 4  # A limit in bytes leaves fewer characters.
_PLAIN = re.compile(r"[A-Za-z0-9_.-]*")


class SecretValues:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: set[str] = set()
        self._forms: set[str] = set()
        self._by_start: dict[str, set[int]] = defaultdict(set)  # → the lengths of those forms.
        self.every_form: set[str] = set()  # With those too short to look for.
        for value in values:
            self.add(value)

    def __contains__(self, text: str) -> bool:
        return text in self.every_form

    def add(self, value: str) -> None:
        if value in self.values or MASK in value:
            return
        self.values.add(value)
        for meaning in _meanings(value):
            forms = _forms(meaning)
            self.every_form |= forms
            for form in filter(_is_distinctive, forms) if _is_distinctive(meaning) else ():
                self._forms.add(form)
                self._by_start[form[:_SHORTEST]].add(len(form))

    def find(self, text: str) -> list[tuple[int, int]]:
        if len(text) < _SHORTEST or not self._forms:
            return []
        found = self._search(text) if len(self._forms) <= _MOST_SEARCHES else self._walk(text)
        spans = [span for span in found if _stands_out(text, *span)]
        return [*spans, *self._cut_short(text)] if len(text) >= _MAY_BE_CUT else spans

    def _search(self, text: str) -> Iterator[tuple[int, int]]:
        for form in self._forms:
            end = 0
            while (start := text.find(form, end)) >= 0:
                yield start, (end := start + len(form))

    def _walk(self, text: str) -> Iterator[tuple[int, int]]:
        for start in range(len(text)):
            for length in self._by_start.get(text[start : start + _SHORTEST], ()):
                if text[start : start + length] in self._forms:
                    yield start, start + length

    def _cut_short(self, text: str) -> Iterator[tuple[int, int]]:
        """The start of a secret, at the end of a text that was cut."""
        for form in self._forms:
            start = text.find(form[:_INSIDE_WORDS], max(len(text) - len(form), 0))
            if start >= 0 and form.startswith(text[start:]):
                yield start, len(text)


def _is_distinctive(value: str) -> bool:
    shortest = _INSIDE_WORDS if value.isalpha() else _SHORTEST
    return len(value.strip()) >= shortest and not (ORDINARY.fullmatch(value) or is_bare_name(value))


def _stands_out(text: str, start: int, end: int) -> bool:
    if end - start >= _INSIDE_WORDS:
        return True
    follows_escape = re.search(r"%..\Z|\\[nrt]\Z", text[max(start - 3, 0) : start])
    joins_on = text[start - 1 : start].isalnum() and not follows_escape
    return not joins_on and not text[end : end + 1].isalnum()


def _meanings(value: str) -> set[str]:
    """What a value may stand for, since it may have been seen escaped, or inside a header."""
    scheme = SCHEME.match(value)
    prefix = scheme[0] if scheme else ""
    value = value.removeprefix(prefix)
    found = {value}
    if _PLAIN.fullmatch(value) and not prefix:
        return found
    found |= {unquote(value), html.unescape(value)}
    found.add(value if " " in value else unquote_plus(value))
    if prefix.lower().startswith("basic"):
        with suppress(ValueError):
            user, _, password = base64.b64decode(value).decode().partition(":")
            found.add(password or user)
    with suppress(ValueError):
        for _ in range(3):
            found.add(value := json.loads(f'"{value}"'))
    return found


def _forms(value: str) -> set[str]:
    if _PLAIN.fullmatch(value):
        return {value}
    raw = value.encode(errors="replace")
    escaped = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
    escaped |= {repr(value)[1:-1], repr(raw)[2:-1]}
    return {
        *(value, quote(raw), quote(raw, safe=""), quote_plus(raw)),
        quote(quote(raw, safe="")),  # In a URL that is itself in a form.
        *(html.escape(value), html.escape(value, quote=False)),
        *escaped,
        *(json.dumps(each, ensure_ascii=False)[1:-1] for each in escaped),
    }
