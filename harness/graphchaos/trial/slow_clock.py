"""The extra time that a fault gives a trial is meant to be skipped, and some waits cannot be."""

from __future__ import annotations

import asyncio

from graphchaos.trial.state import TrialState

_MOST_REAL_WAIT_S = 15
_LEAST_SPEED = 20  # Pollers slow the clock, since it stops at each of their rounds.
_WHY = (
    "the clock could not skip the wait for a request that is never answered, because a child "
    "process or native code keeps real time"
)


class SlowClockGuard:
    def __init__(self, trial: TrialState) -> None:
        self._trial = trial
        self._look(0, 0.0)

    def _look(self, waited_s: int, offset: float) -> None:
        trial = self._trial
        if waited_s > _MOST_REAL_WAIT_S:
            trial.stop("slow_clock", _WHY)
        is_waiting = any(trial.calls.ignored(each) for each in trial.processes if each.alive)
        is_stuck = is_waiting and trial.sequencer.offset - offset < _LEAST_SPEED
        self._timer = asyncio.get_running_loop().call_later(
            1, self._look, waited_s + 1 if is_stuck else 0, trial.sequencer.offset
        )

    def stop(self) -> None:
        self._timer.cancel()
