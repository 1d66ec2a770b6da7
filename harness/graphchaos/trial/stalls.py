"""Ends a run that only serves to learn from, once it stalls or takes far too long."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from graphchaos.trial.native_traffic import NativeTraffic
from graphchaos.trial.state import TrialState

_PATIENCE_S = 3
_IDLE_TICKS = 3  # Of CPU, in a second. Our own watchdog takes about one.


class StallGuard:
    def __init__(
        self,
        trial: TrialState,
        native: NativeTraffic,
        most_s: float | None,
        give_up: Callable[[], None],
    ) -> None:
        """`most_s` is real time, from the first turn on.

        With none, we do not know yet how long the agent takes. It is then given up only if it
        stalls after it has failed to reach a host, as a program does that waits to try again.
        """
        self._trial, self._native = trial, native
        self._give_up, self._left_s = give_up, most_s or math.inf
        self._look(0, 0, 0)

    def _look(self, events: int, ticks: int, idle_s: int) -> None:
        trial = self._trial
        now = len(trial.events), sum(_ticks(each.pid) for each in trial.processes if each.alive)
        has_failed = trial.in_doubt or self._native.silent_callers()
        is_watched = has_failed or (trial.turn and self._left_s < math.inf)
        is_idle = is_watched and now[0] == events and now[1] and now[1] - ticks <= _IDLE_TICKS
        self._left_s -= bool(trial.turn)
        if self._left_s < 0 or (is_idle and idle_s + 1 >= _PATIENCE_S):
            self._give_up()
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(1, self._look, *now, idle_s + 1 if is_idle else 0)

    def stop(self) -> None:
        self._timer.cancel()


def _ticks(pid: int | None) -> int:
    """Zero where the system does not say."""
    with suppress(OSError):
        return sum(
            map(int, Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[11:15])
        )
    return 0
