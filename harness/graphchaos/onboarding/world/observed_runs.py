"""Runs a draft's scenarios under the probe that reports what the agent needs."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from graphchaos.common.errors import UsageError
from graphchaos.history.events import ProcessReady
from graphchaos.onboarding.world import routes
from graphchaos.onboarding.world.draft import Draft
from graphchaos.onboarding.world.observation import Choice, Observation
from graphchaos.onboarding.world.target import Target
from graphchaos.onboarding.world.text import with_paths
from graphchaos.plugin.probes import Probe
from graphchaos.scenario import build_scenario
from graphchaos.trial.run_resources import Observer, RunResources, TrialSpec
from graphchaos.trial.runner import run_trial

_PROBE = Probe("graphchaos.worker.graph.discovery:install")
AHEAD = 2  # How many runs to start before their turn. With one, a core often waits for the other.
_LEAST_PATIENCE_S = 10  # For a guess that sends the agent round a loop.


class ObservedRuns:
    def __init__(self, shared: RunResources, target: Target, draft: Draft) -> None:
        self._shared, self._target, self._draft = shared, target, draft
        self._key = secrets.token_bytes(32)
        self._started: dict[str, asyncio.Task[Observation]] = {}
        self._patience_s: float | None = None  # Known once a run has ended.
        self.count = 0  # Of those that were asked for.

    def start(self, choice: Choice) -> str:
        """Runs it beside another. It is of use only if the draft has not changed by its turn."""
        keys = self._draft.keys(choice)
        if (
            name := repr((keys, choice.variant, choice.picks, choice.has_rows))
        ) not in self._started:
            self._started[name] = asyncio.create_task(self._run(choice, keys))
        return name

    def ahead(self, choices: Sequence[Choice]) -> Iterator[Choice]:
        """Gives each in turn, with the next ones started."""
        for index, choice in enumerate(choices):
            for each in choices[index : index + 1 + AHEAD]:
                self.start(each)
            yield choice

    async def observe(self, choice: Choice) -> Observation:
        self.count += 1
        return await self._started.pop(self.start(choice))

    async def close(self) -> None:
        for task in self._started.values():
            task.cancel()
        await asyncio.gather(*self._started.values(), return_exceptions=True)

    async def _run(self, choice: Choice, keys: dict[str, Any]) -> Observation:
        target, draft = self._target, self._draft
        stated = {"name": target.name} | target.head(Path()) | target.completed(keys)
        scenario = build_scenario(with_paths(stated, Path()))
        is_ours = target.stated.keys().isdisjoint({"input", "inputs"})
        sent = draft.chain(choice) if is_ours else ()
        seen = Observation(choice, repr(keys), sent, bool(draft.entry))
        observer = Observer(_PROBE, seen.hear, routes.beyond_guessing, self._patience_s)
        mode = scenario.modes[0] if draft.entry else "sync"
        spec = TrialSpec(scenario, mode, tuple(scenario.faults), key=self._key, observer=observer)
        began = time.monotonic()
        try:
            ran = await run_trial(self._shared, spec)
            seen.history, seen.graph, seen.hidden = ran.history, ran.graph, ran.hidden
            seen.load_error = ran.load_error
        except UsageError as error:
            seen.load_error = str(error)
        if not seen.obstacle:
            start_s = next((each.t for each in seen.history.of(ProcessReady)), 0.0)
            took_s = max(time.monotonic() - began - start_s, 0.0)
            self._patience_s = max(self._patience_s or 0, _LEAST_PATIENCE_S + 3 * took_s)
        elif seen.timed_out and not self._patience_s:  # Once is enough to wait in vain.
            self._patience_s = 2 * _LEAST_PATIENCE_S
        return seen
