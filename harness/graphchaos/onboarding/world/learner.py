"""Runs each guess until the draft has learnt all that it can from it."""

from __future__ import annotations

import copy
import time
from pathlib import Path

from graphchaos.onboarding.world import lessons, variables
from graphchaos.onboarding.world.coverage import Coverage
from graphchaos.onboarding.world.draft import Draft
from graphchaos.onboarding.world.features import features
from graphchaos.onboarding.world.observation import Choice, Observation
from graphchaos.onboarding.world.observed_runs import ObservedRuns
from graphchaos.onboarding.world.progress import Progress

_MOST_RUNS = 200
_MOST_LESSONS = 20  # For one choice. Each run that teaches something is followed by another.


class Learner:
    def __init__(
        self, runs: ObservedRuns, draft: Draft, root: Path, deadline: float, progress: Progress
    ) -> None:
        self.runs, self.draft, self.root = runs, draft, root
        self.coverage = Coverage(draft, root)
        self._deadline, self._progress = deadline, progress

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self._deadline

    @property
    def is_over(self) -> bool:
        return self.runs.count >= _MOST_RUNS or self.is_late

    async def settle(self, choice: Choice) -> Observation:
        """Learns from it, and counts its last run among those that were tried."""
        seen = await self.learn_from(choice)
        seen.features = set(features(seen, self.draft, self.root))
        if not seen.obstacle:  # No other run can be kept.
            seen.scenario = copy.deepcopy(self.draft.keys(choice, seen.called))
        self.coverage.tried.append(seen)
        self._progress.note(self.runs.count, seen.features, self.coverage.nodes())
        return seen

    async def learn_from(self, choice: Choice) -> Observation:
        """Runs it until a run teaches nothing."""
        draft = self.draft
        for _ in range(_MOST_LESSONS):
            seen = await self.runs.observe(choice)
            lessons.learn(draft, seen, self.root)
            if not self.coverage.tried and not seen.obstacle:
                variables.drop_uncalled(draft, seen)
            if repr(draft.keys(choice)) == seen.written:
                break
        return seen
