"""Values that were mentioned earlier, to be used again where a property's name fits them."""

from __future__ import annotations

import ast
import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from graphchaos_fakes.values.names import vocabulary, words

IDS = vocabulary("id number no num ref reference code sku key uuid")
_WRITTEN_AFRESH = vocabulary("text content message body query description summary reason answer")
_EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64})+")
_URL = re.compile(r"https?://[^\s\"'<>\\]*[\w/]")
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d:\d\d|^1\d{9}(\d{3})?(\.\d+)?$")
_CODE = re.compile(r"(?<![\w-])(?:[A-Z]{1,5}-?|#)\d{2,8}(?![\w-])")
_LABELLED = re.compile(
    r"\b([A-Za-z_]{2,30}(?:'s)?(?: (?:id|number|code))?)(?: is |\s?[:=]\s?| )[#'\"]?"
    r"((?=[\w-]{0,40}\d)\w[\w-]{0,63}(?:[.:]\d+)?)",
    re.IGNORECASE,
)
_LONGEST_TEXT, _LONGEST_VALUE, _MOST_ITEMS, _DEEPEST = 20_000, 200, 20, 6


class _Fact(NamedTuple):
    key: tuple[str, ...]
    context: frozenset[str]  # The words of the key, of the keys around it and of its source.
    value: Any


class KnownValues:
    """What was learnt last is offered first, and what is known to be true before all else."""

    def __init__(self, true: Mapping[str, Any] | None = None) -> None:
        self._true = list(_in_data(dict(true or {}), (), frozenset(), 0))
        self._facts: list[_Fact] = []
        self._demanded: dict[str, Sequence[str]] = {}

    def read(self, text: str, source: str = "") -> None:
        """Learn from JSON or prose. `source` names the tool that returned it."""
        self._facts[:0] = _facts_in(text, source)

    def demand(self, name: str, options: Sequence[str]) -> None:
        """An error has said that this property takes one of `options`."""
        self._demanded[name] = options

    def demanded(self, name: str) -> Sequence[str]:
        return self._demanded.get(name, ())

    def values(self, name: str, *, surely: bool = False) -> list[Any]:
        """Those that may be meant by a property of this name, the likeliest first.

        Any id may be meant by `note_id`, but not `surely`.
        """
        wanted = words(name)
        if not wanted or wanted[-1] in _WRITTEN_AFRESH:
            return []
        ranks = ((_rank(wanted, fact), fact.value) for fact in (*self._true, *self._facts))
        ranked = [(rank, value) for rank, value in ranks if rank > surely]
        return list(dict.fromkeys(value for _, value in sorted(ranked, key=lambda pair: -pair[0])))


@functools.lru_cache(maxsize=128)  # Each request repeats the last one's messages.
def _facts_in(text: str, source: str) -> tuple[_Fact, ...]:
    data = _parsed(text)
    if isinstance(data, dict | list):
        facts = list(_in_data(data, (), vocabulary(source), 0))
    else:
        facts = list(_in_prose(text[:_LONGEST_TEXT], vocabulary(source)))
        if source and re.fullmatch(r"\S{1,64}", bare := text.strip().strip('"')):
            is_id = re.search(r"\d", bare)
            facts += [_Fact(("id",) if is_id else words(source)[-1:], vocabulary(source), bare)]
    return tuple(fact for fact in facts if not _TIME.search(str(fact.value)))


def _rank(wanted: tuple[str, ...], fact: _Fact) -> int:
    if not fact.key:
        return 0
    if wanted == fact.key:
        return 4
    same_kind = wanted[-1] == fact.key[-1]
    subject = set(wanted) - IDS
    if subject and subject <= fact.context and (same_kind or fact.key[-1] in IDS):
        return 3
    if wanted[-1] in IDS and wanted[:-1] == fact.key:
        return 3
    if fact.key == ("email",) and ("email" in wanted or wanted in (("to",), ("recipient",))):
        return 2 if wanted[-1] in ("email", "address", "to", "recipient") else 0
    if fact.key == ("url",) and wanted[-1] in ("url", "link"):
        return 2
    return int(fact.key == ("id",) and wanted[-1] == "id")


def _parsed(text: str) -> Any:
    if not text.lstrip().startswith(("{", "[")):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    # Tools often return str(a_dict).
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text[:_LONGEST_TEXT]) if "\\" not in text else None
    return None


def _in_data(
    data: Any, key: tuple[str, ...], context: frozenset[str], depth: int
) -> Iterator[_Fact]:
    if depth > _DEEPEST:
        return
    if isinstance(data, dict):
        for name, inner in data.items():
            yield from _in_data(inner, words(str(name)), context | vocabulary(str(name)), depth + 1)
    elif isinstance(data, list):
        for inner in data[:_MOST_ITEMS]:
            yield from _in_data(inner, key or ("id",), context, depth + 1)
    elif isinstance(data, str):
        if 0 < len(data) <= _LONGEST_VALUE:
            yield _Fact(key, context, data)
        yield from _addresses(data[:_LONGEST_TEXT], context)
    elif isinstance(data, int | float) and not isinstance(data, bool):
        yield _Fact(key, context, data)


def _in_prose(text: str, context: frozenset[str]) -> Iterator[_Fact]:
    yield from _addresses(text, context)
    for label, value in _LABELLED.findall(_EMAIL.sub(" ", _URL.sub(" ", text))):
        key = words(label.replace("'s", ""))
        # A bare `id` in prose is as likely a request's or a run's, and new each time.
        if key != ("id",):
            yield _Fact(key, frozenset(key), value)
    for code in _CODE.findall(text):
        yield _Fact(("id",), context, code.lstrip("#"))


def _addresses(text: str, context: frozenset[str]) -> Iterator[_Fact]:
    yield from (_Fact(("email",), context, found) for found in _EMAIL.findall(text))
    yield from (_Fact(("url",), context, found) for found in _URL.findall(text))
