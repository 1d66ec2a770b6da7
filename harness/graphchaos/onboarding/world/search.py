"""Tries guesses until a few scenarios together reach all that can be reached."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from graphchaos.history import events
from graphchaos.onboarding.world import lessons
from graphchaos.onboarding.world.chains import explore_requests
from graphchaos.onboarding.world.coverage import features_of
from graphchaos.onboarding.world.draft import Draft, switched
from graphchaos.onboarding.world.gaps import gaps
from graphchaos.onboarding.world.learner import Learner
from graphchaos.onboarding.world.observation import NO_GRAPH, Choice, Observation
from graphchaos.onboarding.world.observed_runs import ObservedRuns
from graphchaos.onboarding.world.progress import Progress
from graphchaos.onboarding.world.requests import Requests
from graphchaos.onboarding.world.selection import fewest
from graphchaos.onboarding.world.target import Target
from graphchaos.onboarding.world.varying import Varier
from graphchaos.scenario.extends import services_by_name
from graphchaos.trial.run_resources import RunResources


@dataclass
class World:
    """What was worked out for one graph."""

    target: Target
    scenarios: list[dict[str, Any]]  # Their keys, without `graph`.
    runs: int
    guesses: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # What a pass would say nothing about.
    obstacle: str | None = None  # Why no run came to its end.
    requests: list[str] = field(default_factory=list)  # Of an app, those that ran a graph.
    switches: list[str] = field(default_factory=list)  # As NAME=value.
    may_run_a_graph: bool = True  # False for an entry that turned out to have other work.
    reached_every_node: bool = True
    started: bool = True
    was_refused: bool = False  # Then no other input would help.
    was_cut_short: bool = False


async def work_out(
    shared: RunResources,
    target: Target,
    *,
    seed: int,
    confine: bool,
    deadline: float = math.inf,
    say: Callable[[str], None] = lambda _: None,
) -> World:
    """After the `deadline`, on the monotonic clock, nothing new is tried.

    If it is cancelled, it returns the draft that it has, and leaves its task marked as cancelling.
    """
    headers = frozenset(str(name).lower() for name in target.stated.get("headers") or ())
    draft = Draft(seed, confine, dict(target.env), target.entry, Requests(target.likely, headers))
    draft.switches = [] if confine and target.reaches_only_fakes else None
    return await _Search(shared, target, draft, deadline, Progress(target.name, say)).run()


class _Search:
    def __init__(
        self,
        shared: RunResources,
        target: Target,
        draft: Draft,
        deadline: float,
        progress: Progress,
    ) -> None:
        self._target, self._draft = target, draft
        self._root = Path(target.root)
        self._runs = ObservedRuns(shared, target, draft)
        self._learner = Learner(self._runs, draft, self._root, deadline, progress)
        lessons.begin(draft, self._root)
        for name, settings in services_by_name(target.stated.get("services") or {}).items():
            draft.services[name] = {"kind": settings.get("kind", name)}
            draft.services[name] |= {"path": settings["path"]} if "path" in settings else {}

    async def run(self) -> World:
        try:
            return await self._work_out()
        except asyncio.CancelledError:
            tried = self._learner.coverage.tried
            choice = max(tried, key=lambda each: len(each.features)).choice if tried else Choice()
            keys = self._draft.keys(choice, self._draft.services)
            return World(
                self._target,
                [keys],
                self._runs.count,
                obstacle="it was interrupted",
                was_cut_short=True,
            )
        finally:
            await self._runs.close()

    async def _work_out(self) -> World:
        draft, learner = self._draft, self._learner
        first = await learner.settle(Choice())
        if first.load_error:  # A guessed reply may be what its import could not use.
            await Varier(learner).try_until_one_ends(first)
            first = next((each for each in learner.coverage.tried if not each.load_error), first)
        if first.load_error:
            keys = draft.keys(first.choice, first.called)
            return World(
                self._target, [keys], self._runs.count, obstacle=first.load_error, started=False
            )
        if draft.entry == "app" and self._target.stated.keys().isdisjoint({"input", "inputs"}):
            first = await explore_requests(learner, first)
        else:
            await Varier(learner).explore(first)
        coverage = learner.coverage
        kept = await fewest(coverage.tried, draft, learner.settle)
        await self._meet_fallbacks([each for each in kept if not each.is_outdated])
        scenarios = [k.scenario if k.is_outdated else draft.keys(k.choice, k.called) for k in kept]
        world = World(self._target, scenarios, self._runs.count)
        world.guesses = list(self._guesses())
        if kept:
            world.gaps = [*gaps(coverage, kept), *draft.requests.unreached()]
            sent = (
                each.name for seen in kept for each in seen.choice.operations or () if each.runs
            )
            world.requests = list(dict.fromkeys(sent))
            changed = (each for seen in kept for each in switched(seen.choice).items())
            world.switches = sorted({f"{name}={value}" for name, value in changed})
            world.reached_every_node = coverage.nodes() <= features_of(kept)
        else:
            world.scenarios, world.obstacle = (
                [draft.keys(first.choice, first.called)],
                first.obstacle,
            )
            world.was_refused = bool(first.history.of(events.Doubt))
            world.may_run_a_graph = first.obstacle != NO_GRAPH or bool(first.choice.operations)
        return world

    async def _meet_fallbacks(self, kept: list[Observation]) -> None:
        """Fails each service once, since the agent may then turn to one that we do not know."""
        draft = self._draft
        callers = {name: seen for seen in reversed(kept) for name in seen.called}
        names = sorted(filter(draft.is_http, callers))
        for choice in self._runs.ahead([replace(callers[n].choice, failing=n) for n in names]):
            if self._learner.is_late:
                return
            seen = await self._learner.learn_from(choice)
            name = str(choice.failing)
            draft.fallbacks[name] = set(filter(draft.is_http, seen.called - callers[name].called))

    def _guesses(self) -> Iterator[str]:
        for route in self._draft.routes:
            if resource := self._draft.resource_of(route):
                if route is resource:
                    yield f"{route.path} on {route.service} is a collection that remembers"
            elif said := route.in_words():
                yield said
