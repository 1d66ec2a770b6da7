"""Times in the agent's data, which are compared as offsets from its clock."""

from __future__ import annotations

import datetime
import re
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

STAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
EPOCH = r"(?<![\w.])\d{10}(?:\d{3}){0,3}(?:\.\d+)?(?![^\W_])"
DAY_S = 86400
_UNITS_S = (DAY_S, 3600, 1800, 900, 600, 300, 60)
_SLACK_S = 2
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_PACKED = re.compile(r"20\d{10}(\d\d)?")
# Too little of a date, such as one small number, would be read into any random value.
_DATE_LIKE = re.compile(r"\d\D+\d|\d{6}|[A-Za-z]{3}\W+\d|\d\W+[A-Za-z]{3}")


class TimeSpan(NamedTuple):
    """When a value can have been made: from the trial's start until it was seen. Epoch seconds."""

    start: float
    end: float


_Reader = Callable[[str, TimeSpan], float | None]


def _exact(text: str, _: TimeSpan) -> float | None:
    if re.fullmatch(EPOCH, text):
        return float(text) / 10.0 ** (len(text.partition(".")[0]) - 10)
    try:
        stamp = datetime.datetime.fromisoformat(text) if re.fullmatch(STAMP, text) else None
    except ValueError:
        return None
    return _seconds(stamp) if stamp else None


def _as_people_write(text: str, span: TimeSpan, *, dayfirst: bool) -> float | None:
    from dateutil import parser

    today = datetime.datetime.fromtimestamp(span.end // DAY_S * DAY_S, datetime.UTC)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _seconds(parser.parse(text, default=today, dayfirst=dayfirst, ignoretz=True))
    except (ValueError, OverflowError):
        return None


def _seconds(stamp: datetime.datetime) -> float:
    """With no zone, any will do: it is the same in every run."""
    return stamp.replace(tzinfo=stamp.tzinfo or datetime.UTC).timestamp()


@dataclass(frozen=True)
class Moment:
    """A time that lies between two offsets from when it was made."""

    readers: tuple[_Reader, ...]  # 02/01 can be read in two ways.
    earliest_s: float
    latest_s: float
    period_s: float | None = None  # For a time of day with no date.

    def fits(self, text: str, span: TimeSpan) -> bool:
        values = (read(text, span) for read in self.readers)
        return any(value is not None and self._is_near(value, span) for value in values)

    def _is_near(self, value: float, span: TimeSpan) -> bool:
        width = self.latest_s - self.earliest_s + span.end - span.start
        beyond = value - span.start - self.earliest_s
        return 0 <= (beyond % self.period_s if self.period_s else beyond) <= width


def moment(texts: Sequence[str], spans: Sequence[TimeSpan]) -> Moment | None:
    """What several runs wrote in one place, if it is a time that follows the clock."""
    if all(_exact(text, span) for text, span in zip(texts, spans, strict=True)):
        return _following_the_clock(_exact, texts, spans, None)
    on_another_date = abs(spans[-1].end - spans[0].end) > DAY_S
    of_day = all(map(_TIME_OF_DAY.fullmatch, texts))
    like_a_date = (_DATE_LIKE.search if on_another_date else _PACKED.fullmatch)(texts[0])
    if len(set(texts)) == 1 or not (of_day or like_a_date):
        return None
    readers = (partial(_as_people_write, dayfirst=first) for first in (False, True))
    period_s = DAY_S / 2 if of_day else None
    found = [each for r in readers if (each := _following_the_clock(r, texts, spans, period_s))]
    return replace(found[0], readers=tuple(each.readers[0] for each in found)) if found else None


def _following_the_clock(
    read: _Reader, texts: Sequence[str], spans: Sequence[TimeSpan], period_s: float | None
) -> Moment | None:
    values = [v for text, span in zip(texts, spans, strict=True) if (v := read(text, span))]
    if len(values) < len(texts):
        return None
    steps = {value - values[0] for value in values} - {0}
    # With no step, the runs may have fallen in one second. Far from them, it is a fixed date.
    if not steps and max(abs(values[0] - span.end) for span in spans) > DAY_S:
        return None
    rounding = (unit for unit in _UNITS_S if steps and all(step % unit == 0 for step in steps))
    slack_s = next(rounding, 0) + _SLACK_S
    offsets = [
        TimeSpan(v - span.end, v - span.start) for v, span in zip(values, spans, strict=True)
    ]
    first = Moment((read,), offsets[0].start - slack_s, offsets[0].end + slack_s, period_s)
    if all(map(first.fits, texts, spans)):
        return first
    if read is _exact and texts[0] == texts[1]:  # Such as next Monday: it follows, but in steps.
        return Moment((read,), min(o.start for o in offsets), max(o.end for o in offsets))
    return None


def is_calendar_field(number: object, span: TimeSpan) -> bool:
    """Whether it is the hour, the minute, the day or the like, at some time in the span."""
    moments = (*range(int(span.start), int(span.end), 60)[: 24 * 60], span.end)
    return any(number in read(at)[:8] for at in moments for read in (time.gmtime, time.localtime))
