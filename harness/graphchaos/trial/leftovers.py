"""Waits for the work that a worker still has under way when a turn has returned."""

from __future__ import annotations

import math

from graphchaos.formats import limits
from graphchaos.formats.protocol import Idle, Leftover
from graphchaos.history import words
from graphchaos.history.events import Event, PointReached
from graphchaos.trial.process import AgentProcess
from graphchaos.trial.state import TrialState

_HORIZON_S, _MOST_LEAPS = 40 * 24 * 3600.0, 8
_LEAST_WAIT_S = 2.0  # However little time is left, to hear that no work is.


class LeftoverWait:
    """Has a `timeout` of its own for each process, so that it cannot make a later turn late."""

    def __init__(self, trial: TrialState, process: AgentProcess) -> None:
        self._process = process
        self._trial = trial
        self._sequencer = trial.sequencer
        self._time_left = trial.scenario.timeout
        self._give_up_at = 0.0
        self._left: list[Leftover] = []  # As of the latest report.
        self._librarys: list[float] = []  # When each timer that a library set in a turn is due.
        self._jumps = False
        self._handed_over_at = 0.0

    async def run(self, *, last: bool, run_on: bool) -> str | None:
        """Says what would be cut off if the process were stopped now."""
        self._give_up_at = self._sequencer.now() + self._time_left
        try:
            unfinished = await self._finish_work()
            unfinished = await self._run_on(unfinished) if run_on else unfinished
            return await self._finish_rounds() if last and not unfinished else unfinished
        finally:
            self._time_left = self._give_up_at - self._sequencer.now()

    async def _run_on(self, unfinished: str | None) -> str | None:
        """Leaps to each timer that is kept for later.

        Most of a library's new timers are its upkeep. They count after a new kind of request, or
        after work was handed to a thread or task, as a scheduler does with each job.
        """
        sequencer, calls = self._sequencer, self._trial.calls
        librarys = set(self._librarys)
        leaps = silent_jobs = 0
        while leaps < _MOST_LEAPS + silent_jobs:
            own = (each.due for each in self._left if each.due and not each.endless)
            due = min((at for at in (*own, *librarys) if at > sequencer.now()), default=math.inf)
            if not (self._jumps and self._process.alive) or due > _HORIZON_S:
                break
            known = {call.event.fingerprint for call in calls.all}
            self._give_up_at += due - sequencer.now()
            sequencer.leap_to(due)
            leaps += 1
            unfinished = await self._finish_work()
            if any(call.event.fingerprint not in known for call in calls.all):
                librarys.update(self._librarys)
            elif due in librarys and self._handed_over_at >= due and silent_jobs < _MOST_LEAPS:
                librarys.update(self._librarys)
                silent_jobs += 1
        return unfinished

    async def _finish_work(self) -> str | None:
        rest = self._sequencer.rest(self._has_no_more_in_time)
        late = self._sequencer.timer(max(self._give_up_at - self._sequencer.now(), _LEAST_WAIT_S))
        try:
            await self._sequencer.first_of(rest, late, self._process.ended)
        finally:
            rested = not rest.cancel()
            late.cancel()
        work = [each for each in self._left if not each.endless]
        if not self._process.alive or (rested and not work):
            return None
        return self._in_words(work[0] if work else None)

    def _has_no_more_in_time(self, _: list[Idle]) -> bool:
        report = self._process.idle
        # A fault that holds the agent waits for rest too, and must come first.
        if report is None or report.leftovers is None or self._process.held_at:
            return False
        found = [] if report.stuck else report.leftovers
        self._left = [each for each in found if not each.is_librarys]
        self._librarys = [each.due for each in found if each.is_librarys and each.due]
        self._jumps = self._sequencer.fast and not report.opaque
        self._handed_over_at = report.handed_over_at
        calls = self._trial.calls
        if report.sleeper_due or report.writing:
            return False
        if calls.being_served(self._process) or calls.traffic().on_a_bad_link:
            return False
        return all(each.endless or (each.due or 0) > self._give_up_at for each in self._left)

    async def _finish_rounds(self) -> str | None:
        """An endless loop may have been handed work. It has none after a round with no effect."""
        trial, sequencer = self._trial, self._sequencer
        busy = False
        while self._process.alive:
            owed = busy or self._jumps or trial.calls.failed_changes(self._process)
            patience = math.inf if owed else limits.ROUND_PATIENCE_S
            horizon = min(self._give_up_at, sequencer.now() + patience)
            rounds = [each.due for each in self._left if each.due and each.due <= horizon]
            if not rounds:
                return self._in_words(self._left[0]) if busy and self._left else None
            events, calls = len(trial.events), len(trial.calls.all)
            # Until just after it is due, so that the report which follows is of its next wait.
            await sequencer.first_of(
                sequencer.timer(max(rounds) - sequencer.now() + 0.02), self._process.ended
            )
            if unfinished := await self._finish_work():
                return unfinished
            busy = any(map(_is_effect, trial.events[events:]))
            busy |= trial.calls.failed_changes(self._process, since=calls)
            if not busy:
                break
        return None

    def _in_words(self, work: Leftover | None) -> str:
        what = f"{work.kind} ({work.source})" if work else "work"
        return (
            f"the agent left {what} running, which does not end within the "
            f"{words.seconds(self._trial.scenario.timeout)} of `timeout`, so it was cut off. "
            "Wait for it or cancel it before the turn returns, or raise `timeout`."
        )


def _is_effect(event: Event) -> bool:
    return isinstance(event, PointReached) and event.at.edge == "effect"
