"""One value, as several runs with no faults had it: what in it is fixed, and what varies."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from graphchaos.judging import times
from graphchaos.judging.times import Moment, TimeSpan

UUID = r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_GAP = r"\s,;/()\[\]{}\"'=&?#"
_WHOLE = f"{UUID}|{times.STAMP}|{times.EPOCH}"
_TOKEN = re.compile(rf"{_WHOLE}|[{_GAP}]+|(?:(?!{_WHOLE})[^{_GAP}])+")
_LONG_WORD = re.compile(r"([\w+/.$-]{16,})")
_FINE_TOKEN = re.compile(r"\d+|[^\W\d_]+|[\W_]+")
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_NOTHING = r"(?i:none|null|nil|nan|undefined)"  # What a missing value is formatted as.
_LONGEST_DATE_GAP = 3

Column = tuple[str, ...]  # The same token in each run.


@dataclass(frozen=True)
class Variable:
    """Those with the same values in every run are one variable, wherever they stand."""

    values: Column
    shape: re.Pattern[str]

    @property
    def is_linked(self) -> bool:
        """Two small numbers can be equal by chance."""
        return min(map(len, self.values)) >= 3

    @property
    def is_unique(self) -> bool:
        """It is an id, which two runs or two places never draw alike."""
        if all(re.fullmatch(r"-?\d+\.\d+", value) for value in self.values):
            return False  # Two measurements may well be equal.
        return all(len(v) >= 6 and " " not in v for v in self.values) and any(
            map(str.isdigit, "".join(self.values))
        )


Bindings = list[tuple[Variable, str]]


class Shape(Protocol):
    def match(self, value: Any, span: TimeSpan) -> Bindings | None:
        """None if it does not fit, else what each variable stands for in it."""


def equal(first: Any, second: Any) -> bool:
    """As ==, but true is not 1."""
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)


@dataclass(frozen=True)
class Fixed:
    value: Any

    def match(self, value: Any, span: TimeSpan) -> Bindings | None:
        return [] if equal(value, self.value) else None


@dataclass(frozen=True)
class OfType:
    types: frozenset[type]

    def match(self, value: Any, span: TimeSpan) -> Bindings | None:
        return [] if type(value) in self.types else None


@dataclass(frozen=True)
class CalendarField:
    usual: Any

    def match(self, value: Any, span: TimeSpan) -> Bindings | None:
        return [] if equal(value, self.usual) or times.is_calendar_field(value, span) else None


@dataclass(frozen=True)
class Text:
    """A number is matched as its digits, so that an id is the same id inside a text."""

    pattern: re.Pattern[str]
    parts: tuple[tuple[Column, Moment | Variable], ...]
    is_number: bool
    is_one_variable: bool

    def match(self, value: Any, span: TimeSpan) -> Bindings | None:
        if not (_is_number(value) if self.is_number else isinstance(value, str)):
            return None
        found = self.pattern.fullmatch(str(value))
        if found is None:
            return None
        bindings = []
        for (usual, part), text in zip(self.parts, found.groups(), strict=True):
            if isinstance(part, Variable):
                if not part.shape.fullmatch(text):
                    return None
                bindings.append((part, text))
            elif text not in usual[:2] and not part.fits(text, span):
                return None
        return bindings


def shape_of(values: Sequence[Any], spans: Sequence[TimeSpan]) -> Shape:
    """A third value, if there is one, is from a run on another date."""
    same = all(equal(value, values[0]) for value in values)
    is_number = all(map(_is_number, values))
    if not is_number and not all(isinstance(value, str) for value in values):
        return Fixed(values[0]) if same else OfType(frozenset(map(type, values)))
    texts = tuple(map(str, values))
    if same and not re.search(f"{times.STAMP}|{times.EPOCH}", texts[0]):
        return Fixed(values[0])
    if is_number and not times.moment(texts, spans):
        if same or equal(values[0], values[1]):
            is_field = not same and all(map(times.is_calendar_field, values, spans))
            return CalendarField(values[0]) if is_field else Fixed(values[0])
        return _text([(texts, Variable(texts, re.compile(_NUMBER)))], is_number=True)
    parts = list(_parts(_columns(texts), spans))
    return _text(parts, is_number) if any(part for _, part in parts) else Fixed(values[0])


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _text(parts: Sequence[tuple[Column, Moment | Variable | None]], is_number: bool) -> Text:
    pattern = "".join(
        f"({_extent(usual, len(parts))})" if part else _literal(usual) for usual, part in parts
    )
    varying = tuple((usual, part) for usual, part in parts if part)
    is_one_variable = len(parts) == 1 and isinstance(parts[0][1], Variable)
    return Text(re.compile(pattern, re.DOTALL), varying, is_number, is_one_variable)


def _literal(usual: Column) -> str:
    # Dates are padded with spaces.
    return re.escape(usual[0]) if len(set(usual)) == 1 else r"\s+"


def _extent(usual: Column, parts: int) -> str:
    """How much of a text a part takes. It is bounded, so that matching never backtracks far."""
    for whole in (UUID, times.STAMP):
        if all(re.fullmatch(whole, text) for text in usual):
            return whole
    gaps = {len(re.findall(f"[{_GAP}]+", text)) for text in usual}
    word = f"[^{_GAP}]{{1,{2 * max(map(len, usual)) + 16}}}"
    if parts > 1 and _is_base64(usual):
        return f"(?:[^{_GAP}]|/){{{len(usual[0])}}}|{word}"
    if parts == 1 or len(gaps) > 1:
        return ".*"
    return f"[{_GAP}]++".join([word] * (gaps.pop() + 1))


def _columns(texts: Column) -> list[Column]:
    """The texts, token beside token."""
    rows = [
        [text[slice(*token.span())] for token in _TOKEN.finditer(masked)]
        for text, masked in zip(texts, _with_base64_unbroken(texts), strict=True)
    ]
    from_clock = texts[0] == texts[1]
    if len(set(map(len, rows))) == 1:
        columns = list(zip(*rows, strict=True))
        if all(len({" ".join(t.split()) for t in c}) == 1 for c in columns if any(map(_is_gap, c))):
            return [fine for column in columns for fine in _finely(column)]
    if not from_clock:
        return [texts]
    head = _shared_start(rows)
    tail = _shared_start([row[head:][::-1] for row in rows])
    stretches = ((r[:head], r[head : len(r) - tail], r[len(r) - tail :]) for r in rows)
    return [c for c in zip(*(map("".join, each) for each in stretches), strict=True) if any(c)]


def _with_base64_unbroken(texts: Column) -> Column:
    """A slash parts the words of a path, but in a hash or a signature it is one more letter."""
    rows = [_LONG_WORD.split(text) for text in texts]
    if len(set(map(len, rows))) > 1:
        return texts
    columns = (
        [word.replace("/", "+") for word in column] if _is_base64(column) else column
        for column in zip(*rows, strict=True)
    )
    return tuple(map("".join, zip(*columns, strict=True)))


def _is_base64(words: Column) -> bool:
    """Each run has another of the same length, in mixed case.

    A path starts with fixed words, or else its slashes all keep their places.
    """
    slashes = {re.sub("[^/]", ".", word) for word in words}
    fixed = words[0] if len(slashes) == 1 else words[0][: _shared_start(words)]
    return (
        all(_LONG_WORD.fullmatch(word) and word.lower() != word != word.upper() for word in words)
        and len(set(map(len, words))) == 1 < len(set(words))
        and "/" not in fixed
    )


def _shared_start(rows: Sequence[Sequence[str]]) -> int:
    columns = zip(*rows, strict=False)
    return len(list(itertools.takewhile(lambda column: len(set(column)) == 1, columns)))


def _is_gap(token: str) -> bool:
    return bool(re.fullmatch(f"[{_GAP}]+", token))


def _finely(column: Column) -> list[Column]:
    """Of a word such as INV-20260105-7, only the date is made from the clock."""
    rows = [_FINE_TOKEN.findall(token) for token in column]
    if _is_gap(column[0]) or re.fullmatch(_WHOLE, column[0]) or len(set(map(len, rows))) > 1:
        return [column]
    frames = {re.sub(r"\d{6,}", "0", token) for token in column}
    from_clock = column[0] == column[1] != column[-1]
    return (
        list(zip(*rows, strict=True))
        if from_clock or len(frames) == 1 < len(set(column))
        else [column]
    )


def _varies(column: Column) -> bool:
    return len({" ".join(token.split()) for token in column}) > 1


def _parts(
    columns: list[Column], spans: Sequence[TimeSpan]
) -> Iterator[tuple[Column, Moment | Variable | None]]:
    for stretch in _stretches(columns):
        joined = tuple(map("".join, zip(*stretch, strict=True)))
        if moment := times.moment(joined, spans):
            yield joined, moment
            continue
        for column in stretch:
            if not _varies(column):
                yield column, None
            else:
                variable = Variable(column, re.compile(_shape(column)))
                yield column, times.moment(column, spans) or variable


def _stretches(columns: list[Column]) -> Iterator[list[Column]]:
    """Tokens that vary side by side may be one date."""

    def is_word(index: int) -> bool:
        if not 0 <= index < len(columns):
            return False
        if columns[index][0].lower() in ("am", "pm") and is_word(index - 2):
            return True  # Though every run may have fallen in the same half of the day.
        return _varies(columns[index]) and not re.fullmatch(_WHOLE, columns[index][0])

    def in_a_date(index: int) -> bool:
        text = columns[index][0]
        joins = len(text) <= _LONGEST_DATE_GAP and not any(map(str.isalnum, text))
        return is_word(index) or (joins and is_word(index - 1) and is_word(index + 1))

    for together, indexes in itertools.groupby(range(len(columns)), in_a_date):
        group = [columns[index] for index in indexes]
        yield from [group] if together else ([column] for column in group)


def _shape(values: Column) -> str:
    """Two samples show little, so this is as narrow as a third is sure to fit."""

    def each(pattern: str) -> bool:
        return all(re.fullmatch(pattern, value) for value in values)

    shortest, longest = min(map(len, values)), max(map(len, values))
    if exact := next(filter(each, (UUID, times.STAMP)), None):
        return exact
    if each(_NUMBER):  # A short hex id can be all digits twice.
        return f"{_NUMBER}|[0-9a-fA-F]{{{longest}}}"
    if shortest == longest >= 16 and each("[0-9a-fA-F]+"):
        return f"[0-9a-fA-F]{{{longest}}}"
    if shortest >= 12 and each(r"\S*\d\S*") and not each(r"\S+@\S+"):
        kind = re.match(r"[A-Za-z]{2,}[-_:]|", values[0][: _shared_start(values)])
        return f"(?=\\S{{{shortest * 2 // 3}}}){kind[0] if kind else ''}\\S+"
    empty = not shortest or any(re.fullmatch(_NOTHING, value) for value in values)
    return "(?s:.*)" if empty else f"(?!{_NOTHING}$)(?s:.+)"
