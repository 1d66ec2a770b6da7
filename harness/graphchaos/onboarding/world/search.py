"""Tries guesses until a few scenarios together reach all that can be reached."""

from __future__ import annotations

import secrets
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from graphchaos.common.errors import UsageError
from graphchaos.history import events
from graphchaos.history.redact import Redactor
from graphchaos.onboarding.world import code, lessons, routes
from graphchaos.onboarding.world.draft import Draft, answer_root
from graphchaos.onboarding.world.guesses import Place
from graphchaos.onboarding.world.observation import Choice, Observation
from graphchaos.onboarding.world.target import Target
from graphchaos.onboarding.world.text import with_paths
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.registry import registry
from graphchaos.scenario import build_scenario
from graphchaos.scenario.extends import services_by_name
from graphchaos.trial.run_resources import Observer, RunResources, TrialSpec
from graphchaos.trial.runner import run_trial

_PROBE = Probe("graphchaos.worker.graph.discovery:install")
MOST_RUNS = 200
_MOST_LESSONS = 20  # For one choice. Each run that teaches something is followed by another.
_MOST_VARIANTS = 40
_PATIENCE = 6  # Variants in a row that reach nothing new, while something is unreached.
_SEVERAL_CALLS = "several tool calls in one reply"


@dataclass
class World:
    """What was worked out for one graph."""

    target: Target
    scenarios: list[dict[str, Any]]  # Their keys, without `graph`.
    runs: int
    guesses: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # What a pass would say nothing about.
    obstacle: str | None = None  # Why no run came to its end.


async def work_out(shared: RunResources, target: Target, *, seed: int, confine: bool) -> World:
    """Raises `UsageError` if the graph cannot be loaded."""
    return await _Search(shared, target, Draft(seed, confine, dict(target.env))).run()


class _Search:
    def __init__(self, shared: RunResources, target: Target, draft: Draft) -> None:
        self._shared, self._target, self._draft = shared, target, draft
        self._root = Path(target.root)
        self._key = secrets.token_bytes(32)
        self._runs = 0
        self._tried: list[Observation] = []
        self._reached: set[Hashable] = set()
        lessons.begin(draft)
        for name, settings in services_by_name(target.stated.get("services") or {}).items():
            draft.services[name] = {"kind": settings.get("kind", name)}
            draft.services[name] |= {"path": settings["path"]} if "path" in settings else {}

    async def run(self) -> World:
        first = await self._settle(Choice())
        if first.load_error:
            raise UsageError(first.load_error)
        self._is_news(first)
        if first.obstacle:
            await self._try_alternatives([first], until_one_ends=True)
        start = next((each for each in self._tried if not each.obstacle), first)
        await self._try_alternatives([start, *await self._try_variants(start)])
        kept = await self._fewest()
        draft = self._draft
        world = World(self._target, [draft.keys(k.choice, k.called) for k in kept], self._runs)
        world.guesses = list(self._guesses())
        if kept:
            world.gaps = list(self._gaps(kept))
        else:
            world.scenarios, world.obstacle = [draft.keys(Choice(), first.called)], first.obstacle
        return world

    async def _observe(self, choice: Choice, keys: dict[str, Any]) -> Observation:
        self._runs += 1
        stated = {"name": self._target.name, "graph": self._target.reference}
        scenario = build_scenario(stated | with_paths(self._target.completed(keys), Path()))
        seen = Observation(choice, repr(keys))
        try:
            observer = Observer(_PROBE, seen.hear, routes.beyond_guessing)
            spec = TrialSpec(scenario, "sync", key=self._key, observer=observer)
            recording = await run_trial(self._shared, spec)
            seen.history, seen.graph = recording.history, recording.graph
        except UsageError as error:
            seen.load_error = str(error)
        return seen

    async def _settle(self, choice: Choice) -> Observation:
        """Runs it until a run teaches nothing."""
        draft = self._draft
        for _ in range(_MOST_LESSONS):
            keys = draft.keys(choice)
            seen = await self._observe(choice, keys)
            lessons.learn(draft, seen, self._root)
            if not self._tried and not seen.obstacle:
                lessons.drop_uncalled(draft, seen)
            if repr(draft.keys(choice)) == seen.written:
                break
        seen.features = set(self._features(seen))
        self._tried.append(seen)
        return seen

    def _features(self, seen: Observation) -> Iterator[Hashable]:
        yield "ends"
        yield from (("node", each.node) for each in seen.history.of(events.NodeStarted))
        yield from (("started", each.tool) for each in seen.history.of(events.ToolStarted))
        yield from (("returned", name) for (name,) in seen.notes["tool returned"])
        yield from (("asked", each.node) for each in seen.history.of(events.Interrupted))
        yield from (("act", line) for line in seen.lines & code.acts(self._root, seen.lines).keys())
        tools: int | None = None  # Since a model last spoke.
        for event in seen.history:
            if isinstance(event, events.Effect):
                yield "effect", event.service, event.operation
            elif isinstance(event, events.Request):
                yield "request", event.service, event.node
                tools = 0 if self._is_model(event.service) else tools
            elif isinstance(event, events.ToolStarted) and tools is not None:
                tools += 1
                if tools > 1:
                    yield _SEVERAL_CALLS

    def _is_model(self, service: str) -> bool:
        settings = self._draft.services.get(service)
        return bool(settings and registry().services[settings["kind"]].is_model)

    def _is_news(self, seen: Observation) -> bool:
        """Lines count here, since one more of them may be a step towards a node."""
        ended = not seen.obstacle
        news = {(each, ended) for each in (*seen.features, *seen.lines)} - self._reached
        self._reached |= news | {(each, False) for each, _ in news}
        return bool(news)

    def _lacks_something(self) -> bool:
        ended = [each for each in self._tried if not each.obstacle]
        reached = set[Hashable]().union(*(each.features for each in ended))
        graph = next((each.graph for each in self._tried if each.graph), None)
        wanted: set[Hashable] = {"ends"}
        if graph:
            wanted |= {("node", n) for n in graph.all_nodes if "__" not in n}
            wanted |= {("returned", name) for name in graph.tools}
        lines = set[code.Line]().union(*(each.lines for each in ended))
        return not wanted <= reached or not code.acts(self._root, lines).keys() <= lines

    async def _try_variants(self, start: Observation) -> list[Observation]:
        """Variant 1 is the one with two calls in a reply, so it is always tried."""
        found, dull = [], 0
        for variant in range(1, _MOST_VARIANTS if any(map(self._is_model, start.called)) else 0):
            seen = await self._settle(replace(start.choice, variant=variant))
            dull += 1
            if self._is_news(seen):
                found.append(seen)
                dull = 0
            patience = _PATIENCE if self._lacks_something() else 2
            if dull >= patience or self._runs >= MOST_RUNS:
                break
        return found

    async def _try_alternatives(
        self, starts: list[Observation], *, until_one_ends: bool = False
    ) -> None:
        """Changes one value at a time, and goes on from each run that got somewhere new."""
        waiting, done = deque(starts), set()
        while waiting:
            start = waiting.popleft()
            for place, value in self._alternatives(start):
                # Once is enough for a value, unless something is still to be reached.
                is_stale = (place, repr(value)) in done and not self._lacks_something()
                choice = replace(start.choice, picks={**start.choice.picks, place: value})
                if place in start.choice.picks or is_stale:
                    continue
                if self._runs >= MOST_RUNS:
                    return
                if all(choice != each.choice for each in self._tried):
                    done.add((place, repr(value)))
                    seen = await self._settle(choice)
                    if self._is_news(seen):
                        waiting.append(seen)
                    if until_one_ends and not seen.obstacle:
                        return
                    if self._meets_a_model(seen):
                        waiting += await self._try_variants(seen)

    def _meets_a_model(self, seen: Observation) -> bool:
        """A value may open the way to a model that no run has spoken to yet."""
        asked = {f for f in seen.features if isinstance(f, tuple) and f[0] == "request"}
        earlier = set[Hashable]().union(*(e.features for e in self._tried if e is not seen))
        return any(self._is_model(each[1]) for each in asked - earlier)

    def _alternatives(self, seen: Observation) -> Iterator[tuple[Place, Any]]:
        draft = self._draft
        roots = {place[0] for place, _, _ in seen.notes["used"]} | {"input", "context"}
        roots |= {answer_root(node) for node, _ in seen.notes["question"]}
        yield from list(draft.alternatives(roots))  # Trying one may change the draft.
        for name, guess in list(draft.unused_fields.items()):
            place = ("unused", name)
            values = [guess.value(place, {}, draft.seed)]
            for value in values + [value for _, value in guess.alternatives(place, draft.seed)]:
                if self._lacks_something():
                    yield place, value
        if "messages" in draft.data["input"].parts:
            for word in code.keywords(self._root, seen.lines):
                if self._lacks_something():
                    yield ("input", "messages"), lessons.chat(f"{word} {lessons.MESSAGE}")

    async def _fewest(self) -> list[Observation]:
        """Those that add most, in turn. One that ran before the draft last changed runs again."""
        left = [each for each in self._tried if not each.obstacle]
        kept: list[Observation] = []
        covered: set[Hashable] = set()
        while left:
            best = max(left, key=lambda each: len(each.features - covered))
            if best.features <= covered:
                break
            left = [each for each in left if each is not best]
            if best.written != repr(self._draft.keys(best.choice)):
                best = await self._settle(best.choice)
            if not best.obstacle:
                kept.append(best)
                covered |= best.features
        return sorted(kept, key=lambda each: (len(each.choice.picks), each.choice.variant))

    def _guesses(self) -> Iterator[str]:
        for route in self._draft.routes:
            if resource := self._draft.resource_of(route):
                if route is resource:
                    yield f"{route.path} on {route.service} is a collection that remembers"
            elif said := route.in_words():
                yield said

    def _gaps(self, kept: list[Observation]) -> Iterator[str]:
        covered = set[Hashable]().union(*(each.features for each in kept))
        raised = {n: error for each in self._tried for n, error, _ in each.notes["tool raised"]}
        for name, error in raised.items():
            if ("returned", name) not in covered:
                said = Redactor(()).text(error).partition("\n")[0]
                yield f"the tool {name} only ever raised: {said:.200}"
        lines = set[code.Line]().union(*(each.lines for each in kept))
        for (file, line), call in code.acts(self._root, lines).items():
            if (file, line) not in lines:
                yield f"no run got to {call}() at {file}:{line}, which looks like a side effect"
        covered.add(_SEVERAL_CALLS)
        beyond = (each for each in self._tried if each.obstacle and each.features - covered)
        for obstacle in dict.fromkeys(each.obstacle for each in beyond):
            yield f"the runs that got further did not end: {obstacle}"
