"""Texts and numbers that suit a property's name, format and bounds."""

from __future__ import annotations

import math
import random
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from graphchaos_fakes.content import pool_of
from graphchaos_fakes.values.draw import Draw
from graphchaos_fakes.values.known import IDS
from graphchaos_fakes.values.names import vocabulary, words

TAKE = re.compile(r"\bTake (\d{1,4}):")

# The words of a name or a format, and the text that suits them. Hosts are reserved for examples.
_TEMPLATES = {
    word: template
    for names, template in {
        "email to recipient sender cc bcc attendee": "{first}.{last}@example.com",
        "url uri link website": "https://example.com/{word}",
        "hostname host domain": "{word}.example.com",
        "ipv ip": "192.0.2.{day}",
        "uuid guid": "{uuid}",
        "datetime timestamp at start end": "2031-03-{day}T10:00:00Z",
        "date day deadline": "2031-03-{day}",
        "time": "10:{day}:00",
        "duration": "PT{day}M",
        "phone mobile": "+120255501{day}",
        "name author customer person owner assignee": "{name}",
        "user username login": "{first}{day}",
        "path file filename": "{word}.txt",
        "directory dir folder": ".",
        "city location destination origin": "{city}",
        "country": "US",
        "address": "{day} {Word} Street",
        "zip postcode": "100{day}",
        "currency": "usd",
        "language lang locale": "en",
        "timezone tz": "UTC",
        "ticker symbol": "ACME",
        "amount price total": "{day}",
        "expression": "{day} + 2",
        "sql": "SELECT 1",
        "command cmd": "echo {word}",
        "script python": "print({day})",
        "json": "{{}}",
        "tag label category type kind status keyword pattern slug key": "{word}",
        "id number ref reference sku order ticket invoice account": "{prefix}-{number}",
    }.items()
    for word in words(names)
}
_STRIPE_IDS: dict[tuple[str, ...], str] = {
    ("charge",): "ch",
    ("intent",): "pi",
}  # As its fake needs.
_CITIES = ("Lisbon", "Oslo", "Nairobi", "Osaka", "Denver", "Lima")
_SHORT = vocabulary("title subject query topic term search heading")
_SCORES = vocabulary("score rating grade confidence quality probability relevance")
_RANGES = {
    word: bounds
    for names, bounds in {
        "amount cent price total cost budget": (10, 99),
        "year": (2020, 2030),
        "age": (20, 60),
        "page index": (1, 1),
        "offset skip": (0, 0),
        "id number": (1000, 9999),
    }.items()
    for word in words(names)
}
_SCALE = re.compile(r"(\d{1,3})(?:\.0)?\s?(?:-|to|and)\s?(\d{1,3})")
_LONGEST, _PATTERN_TRIES = 10_000, 24


def texts(schema: Mapping[str, Any], name: str, path: str, draw: Draw) -> Iterator[str]:
    """Candidates, the most plausible first."""
    shortest = min(int(bound(schema, "minLength") or 0), _LONGEST)
    longest = bound(schema, "maxLength")
    text = _text(schema, name, draw.random(path), draw).ljust(shortest, "x")
    yield text if longest is None else text[: int(longest)]
    if isinstance(pattern := schema.get("pattern"), str):
        from rstr.xeger import Xeger

        for spread in range(_PATTERN_TRIES):
            # It raises all sorts of errors for syntax that it lacks.
            with suppress(Exception):
                yield Xeger(_Tidy(draw.random(path, spread).random(), spread)).xeger(pattern)


def number(schema: Mapping[str, Any], name: str, path: str, draw: Draw, whole: bool) -> float:
    step = bound(schema, "multipleOf") or (1 if whole else 0)
    low, high = _limits(schema, step)
    value: float
    if _SCORES & vocabulary(name):
        scale = _SCALE.search(str(schema.get("description")))
        usual = (1, 10) if whole or not name.endswith(("confidence", "probability")) else (0, 1)
        ends = (int(scale[1]), int(scale[2])) if scale else usual
        ends = (ends[0] if low == -math.inf else low, ends[1] if high == math.inf else high)  # type: ignore[assignment]
        value = ends[draw.choose(path, ends, way_out=1)]
    else:
        ranges = (_RANGES[word] for word in reversed(words(name)) if word in _RANGES)
        value = draw.random(path).randint(*next(ranges, (2, 5)))
    value = min(max(value, low), high)
    if step:
        above = math.ceil(value / step) * step
        value = above if above <= high else above - step
    return int(value) if whole else float(value)


def bound(schema: Mapping[str, Any], keyword: str) -> float | None:
    value = schema.get(keyword)
    with suppress(ValueError, TypeError, OverflowError):
        if not isinstance(value, bool) and abs(found := float(value)) < 1e18:  # type: ignore[arg-type]
            return found
    return None


def _limits(schema: Mapping[str, Any], step: float) -> tuple[float, float]:
    def stated(keyword: str, otherwise: float) -> float:
        return otherwise if (found := bound(schema, keyword)) is None else found

    above, below = stated("exclusiveMinimum", -math.inf), stated("exclusiveMaximum", math.inf)
    low, high = stated("minimum", -math.inf), stated("maximum", math.inf)
    margin = min(step or 0.5, (min(high, below) - max(low, above)) / 4)
    return max(low, above + margin), min(high, below - margin)


def _text(schema: Mapping[str, Any], name: str, dice: random.Random, draw: Draw) -> str:
    pool, said = pool_of(draw.seed), words(name)
    stated = str(schema.get("format"))
    if stated == "ipv6":
        return f"2001:db8::{dice.randint(1, 99)}"
    if said[-1:] == ("id",) and (prefix := _STRIPE_IDS.get(said[-2:-1])):
        return f"{prefix}_{dice.randint(1000, 9999)}"
    kinds = [*words(stated.replace("-", "")), *said[-1:]]
    if said[-2:] == ("email", "address") or said[-2:] == ("phone", "number"):
        kinds.insert(0, said[-2])
    if said[-1:] == ("code",):
        kinds += [*said[-2:-1], "id" if len(said) > 1 else "script"]
    if template := next((_TEMPLATES[kind] for kind in kinds if kind in _TEMPLATES), None):
        person, word = dice.choice(pool.names), dice.choice(pool.words)
        first, *_, last = person.lower().split()
        return template.format(
            name=person,
            first=first,
            last=last,
            word=word.lower(),
            Word=word.title(),
            city=dice.choice(_CITIES),
            day=dice.randint(10, 28),
            number=dice.randint(1000, 9999),
            prefix=next((word[:3].upper() for word in said if word not in IDS), "ID"),
            uuid=uuid.UUID(int=dice.getrandbits(128), version=4),
        )
    is_short = _SHORT & set(said)
    text = " ".join(dice.sample(pool.words, 3)) if is_short else dice.choice(pool.sentences)
    return marked(text, draw.take)


def marked(text: str, take: int) -> str:
    return f"Take {take}: {text}" if take else text


class _Tidy(random.Random):
    """Keeps a pattern's text short and readable, and free of the order of rstr's sets."""

    def __init__(self, seed: float, spread: int) -> None:
        super().__init__(seed)
        self._spread = spread

    def randint(self, a: int, b: int) -> int:
        return min(b, a + 2 + self._spread * self._spread // 4) if self._spread % 2 == 0 else a

    def choice(self, seq: Any) -> Any:
        if all(isinstance(item, str) for item in seq):
            seq = sorted(item for item in seq if item.isalnum()) or sorted(seq)
        return super().choice(seq)
