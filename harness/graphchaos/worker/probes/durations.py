"""Has each reading of the clock by the agent's own code take a moment, as on a slow machine.

A duration that it measures then differs from that of another run, and so is seen to vary. The
moment really passes, or a wait that is worked out from the clock would end early.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

from graphchaos.worker.base import clock, patches
from graphchaos.worker.base.context import is_users
from graphchaos.worker.startup import preload

_CLOCKS = ("time", "monotonic", "perf_counter")
_MOMENT_S = 0.031


def stretch(most_s: float) -> None:
    slowly = functools.partial(_SlowReading, _Delays(int(most_s / _MOMENT_S)))
    own = [
        vars(module)
        for module in preload.imported_since().values()
        if is_users(preload.file_of(module) or "<none>")
    ]
    for name in (f"time:{each}{unit}" for each in _CLOCKS for unit in ("", "_ns")):
        real = patches.original(name)
        patches.patch(name, reading := slowly(real))
        # A template has run the agent's `from time import ...` already.
        for names in own:
            names.update({key: reading for key, value in names.items() if value is real})


@dataclass
class _Delays:
    left: int
    last_reader: object = None

    def delay(self, frame: FrameType) -> None:
        """A line that polls is delayed once."""
        if self.left > 0 and (reader := (frame.f_code, frame.f_lasti)) != self.last_reader:
            self.left, self.last_reader = self.left - 1, reader
            clock.real_sleep(_MOMENT_S)


@dataclass(eq=False)
class _SlowReading:
    """An object, since a function would be bound by a class that keeps it as an attribute."""

    delays: _Delays
    read: Callable[[], float]

    def __call__(self) -> float:
        if is_users((caller := sys._getframe(1)).f_code.co_filename):
            self.delays.delay(caller)
        return self.read()
