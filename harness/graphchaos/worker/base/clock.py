"""The agent's clock: the real one, plus however far the harness has made it jump."""

from __future__ import annotations

import ctypes
import datetime
import functools
import gc
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

from graphchaos.worker.base import patches
from graphchaos.worker.base.context import is_users

# For each reading, and in all. The first two clocks also give timestamps and deadlines.
_LAGS_S = {"time": (0.023, 1.0), "monotonic": (0.023, 1.0), "perf_counter": (0.113, 30.0)}

real_monotonic = time.monotonic
offset = 0.0
origin = 0.0  # `real_monotonic()` when the trial began.
fast = False


def now() -> float:
    """Seconds since the trial began."""
    return real_monotonic() + offset - origin


def make_fast() -> None:
    """Lets the offset show. Must precede the libraries, which bind these names at import.

    `time.time_ns` is left alone, because checkpoint ids sort by it.
    """
    global fast
    fast = True
    for name in ("time", "monotonic", "perf_counter"):
        patches.wrap(f"time:{name}", lambda real: lambda: real() + offset)
    for name in ("monotonic_ns", "perf_counter_ns"):
        patches.wrap(f"time:{name}", lambda real: lambda: real() + int(offset * 1e9))
    for name in ("threading:_time", "queue:time", "subprocess:_time"):
        patches.patch(name, time.monotonic)
    _follow_time()


def shift_calendar(seconds: float) -> None:
    """Puts the agent on another date, to show which of its text is made from the clock."""
    patches.wrap("time:time", lambda real: lambda: real() + seconds)
    patches.wrap("time:time_ns", lambda real: lambda: real() + int(seconds * 1e9))
    _follow_time()


def stretch_durations() -> None:
    """Has each reading by the agent's own code take a moment, as on a slow machine.

    A duration that it measures then differs from that of another run, and so is seen to vary.
    """
    for name, (step_s, most_s) in _LAGS_S.items():
        lag = _Lag(step_s, most_s)
        patches.wrap(f"time:{name}", functools.partial(_SlowReading, lag, float))
        patches.wrap(f"time:{name}_ns", functools.partial(_SlowReading, lag, _nanoseconds))


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


@dataclass
class _Lag:
    step_s: float
    most_s: float
    seconds: float = 0.0
    last_reader: object = None

    def at(self, frame: FrameType) -> float:
        """A line that polls is not slowed, or its deadline would come early."""
        if (reader := (frame.f_code, frame.f_lasti)) != self.last_reader:
            self.last_reader, self.seconds = reader, min(self.seconds + self.step_s, self.most_s)
        return self.seconds


@dataclass(eq=False)
class _SlowReading:
    """An object, since a function would be bound by a class that keeps it as an attribute."""

    lag: _Lag
    in_its_unit: Callable[[float], float]
    real: Callable[[], float]

    def __call__(self) -> float:
        caller = sys._getframe(1)
        lag_s = self.lag.at(caller) if is_users(caller.f_code.co_filename) else 0.0
        return self.real() + self.in_its_unit(lag_s)


def _follow_time() -> None:
    """Makes every calendar read `time.time`."""
    for name in ("time:gmtime", "time:localtime", "time:ctime"):
        patches.wrap(name, lambda real: lambda at=None: real(time.time() if at is None else at))
    patches.wrap("time:asctime", lambda real: lambda at=None: real(at or time.localtime()))
    patches.wrap(
        "time:strftime", lambda real: lambda text, at=None: real(text, at or time.localtime())
    )
    _patch_datetime()


def _patch_datetime() -> None:
    """Changes the class in place: serialisers and pydantic know `datetime` by identity."""

    def now(cls: Any, /, tz: Any = None) -> Any:
        return cls.fromtimestamp(time.time(), tz)

    def utcnow(cls: Any, /) -> Any:
        return now(cls, datetime.UTC).replace(tzinfo=None)

    def today(cls: Any, /) -> Any:
        return cls.fromtimestamp(time.time())

    for path, method in {
        "datetime.now": now,
        "datetime.utcnow": utcnow,
        "date.today": today,
    }.items():
        kind, name = patches.locate(f"datetime:{path}")
        gc.get_referents(kind.__dict__)[0][name] = classmethod(method)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))
