"""The agent's clock: the real one, plus however far the harness has made it jump."""

from __future__ import annotations

import ctypes
import datetime
import gc
import time
from typing import Any

from graphchaos.worker.base import patches

real_monotonic, real_sleep = time.monotonic, time.sleep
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
