"""Tries guesses until a few scenarios together reach all that can be reached."""

from __future__ import annotations

import asyncio
import copy
import itertools
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.onboarding.world import code, lessons, variables
from graphchaos.onboarding.world.alternatives import (
    alternatives,
    is_a_last_resort,
    is_a_reply,
    is_only_a_librarys,
)
from graphchaos.onboarding.world.draft import Draft
from graphchaos.onboarding.world.features import broken_tools, effects, features
from graphchaos.onboarding.world.gaps import gaps
from graphchaos.onboarding.world.guesses import Place
from graphchaos.onboarding.world.observation import NO_GRAPH, Choice, Observation
from graphchaos.onboarding.world.observed_runs import AHEAD, ObservedRuns
from graphchaos.onboarding.world.progress import Progress
from graphchaos.onboarding.world.requests import Requests
from graphchaos.onboarding.world.selection import fewest
from graphchaos.onboarding.world.target import Target
from graphchaos.scenario.extends import services_by_name
from graphchaos.trial.run_resources import RunResources

_Tries = Counter[tuple[Place, str]]  # How often each value has been put in each place.
MOST_RUNS = 200
_MOST_LESSONS = 20  # For one choice. Each run that teaches something is followed by another.
_MOST_VARIANTS = 40
_MOST_BLOCKERS = 5
_PATIENCE = 6  # Variants in a row that reach only new lines, while something is unreached.
_PATIENCE_WITH_VALUES = 40  # The same for changed values.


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
        self._deadline, self._progress = deadline, progress
        self._target, self._draft = target, draft
        self._root = Path(target.root)
        self._runs = ObservedRuns(shared, target, draft)
        self._tried: list[Observation] = []
        self._reached: set[Hashable] = set()
        lessons.begin(draft, self._root)
        for name, settings in services_by_name(target.stated.get("services") or {}).items():
            draft.services[name] = {"kind": settings.get("kind", name)}
            draft.services[name] |= {"path": settings["path"]} if "path" in settings else {}

    async def run(self) -> World:
        try:
            return await self._work_out()
        except asyncio.CancelledError:
            choice = (
                max(self._tried, key=lambda e: len(e.features)).choice if self._tried else Choice()
            )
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

    @property
    def _is_over(self) -> bool:
        return self._runs.count >= MOST_RUNS or time.monotonic() > self._deadline

    async def _work_out(self) -> World:
        draft = self._draft
        first = await self._settle(Choice())
        if first.load_error:  # A guessed reply may be what its import could not use.
            await self._try_alternatives([first], _Tries(), until_one_ends=True)
            first = next((each for each in self._tried if not each.load_error), first)
        if first.load_error:
            keys = draft.keys(first.choice, first.called)
            return World(
                self._target, [keys], self._runs.count, obstacle=first.load_error, started=False
            )
        if draft.entry == "app" and self._target.stated.keys().isdisjoint({"input", "inputs"}):
            first = await self._explore_requests(first)
        else:
            await self._explore(first)
        kept = await fewest(self._tried, draft, self._settle)
        await self._meet_fallbacks([each for each in kept if not each.is_outdated])
        scenarios = [k.scenario if k.is_outdated else draft.keys(k.choice, k.called) for k in kept]
        world = World(self._target, scenarios, self._runs.count)
        world.guesses = list(self._guesses())
        if kept:
            world.gaps = [*gaps(self._tried, kept, draft, self._root), *draft.requests.unreached()]
            sent = (
                each.name for seen in kept for each in seen.choice.operations or () if each.runs
            )
            world.requests = list(dict.fromkeys(sent))
            reached = set[Hashable]().union(*(each.features for each in kept))
            world.reached_every_node = self._nodes() <= reached
        else:
            world.scenarios, world.obstacle = (
                [draft.keys(first.choice, first.called)],
                first.obstacle,
            )
            world.was_refused = bool(first.history.of(events.Doubt))
            world.may_run_a_graph = first.obstacle != NO_GRAPH or bool(first.choice.operations)
        return world

    async def _explore(self, first: Observation) -> _Tries:
        """Tries the other values and the models' other replies, from one run."""
        self._is_news(first)
        done = _Tries()
        if first.history.of(events.Doubt):
            return done  # No other value would lift a refusal.
        found = [first, *await self._try_variants(first)]
        if all(each.obstacle for each in found):
            await self._try_alternatives([first], _Tries(), until_one_ends=True)
            found = [each for each in self._like(first) if not each.obstacle][:1] or found
            found += await self._try_variants(found[0]) if found[0] is not first else []
        found = [each for each in found if not each.obstacle] or found
        start = found[0]
        # Even if nothing seems to be missing: an update that matches no row gives no error.
        if self._draft.databases:
            # Rows come second, since one may also tell the agent that its work has been done.
            seeded = await self._settle(replace(start.choice, has_rows=True))
            found += [seeded, *await self._try_variants(seeded)] if self._is_news(seeded) else []
        await self._try_alternatives(found, done)
        await self._go_round_broken_tools(start.choice, done)
        return done

    async def _go_round_broken_tools(self, choice: Choice, done: _Tries) -> None:
        """A tool whose error ends each run that calls it hides the tools that come after it.

        The search cannot pass until it is mended, so only their effects are worth trials now.
        """
        before = list(self._tried)
        while (broken := broken_tools(self._tried)) - choice.avoids and not self._is_over:
            others = self._tools("started") - {("started", name) for name in broken}
            if others <= self._reached_by_ended_runs():
                break
            choice = replace(choice, avoids=broken)
            for each in self._runs.ahead([replace(choice, variant=variant) for variant in (0, 1)]):
                seen = await self._settle(each)
                if self._is_news(seen) and not seen.obstacle:
                    await self._try_alternatives([seen, *await self._with_rows(seen)], done)
        if effects(self._tried) <= effects(before):
            self._tried[:] = before

    async def _with_rows(self, seen: Observation) -> list[Observation]:
        """The same again with rows in the tables, if a tool failed that has never had them."""
        known = (each for each in self._tried if each.choice.has_rows)
        tried = {start.tool for each in known for start in each.history.of(events.ToolStarted)}
        failed = {name for name, *_ in seen.notes["tool raised"]}
        if not self._draft.databases or failed <= tried:
            return []
        seeded = await self._settle(replace(seen.choice, has_rows=True))
        return [seeded] if self._is_news(seeded) else []

    def _like(self, seen: Observation) -> list[Observation]:
        return [each for each in self._tried if each.choice.operations == seen.choice.operations]

    async def _explore_requests(self, every: Observation) -> Observation:
        """`every` sent all of the app's requests. Returns the run to report if none ends."""
        requests = self._draft.requests
        for _ in range(_MOST_BLOCKERS):
            if requests.leave_out_a_blocker(every):
                every = await self._settle(Choice())
        self._tried.clear()
        firsts: list[Observation] = []
        for chain in requests.first_chains():
            if self._is_over and firsts:
                break
            firsts.append(first := await self._settle(Choice(operations=chain)))
            # Its body is its own, so the use of that would always seem new.
            if not self._is_news(first, by_use=False):
                continue
            done = await self._explore(first)
            ended = [each for each in self._like(first) if not each.obstacle]
            waiting = {each.waits_after: each for each in reversed(ended) if each.is_waiting}
            for base in [*reversed(waiting.values())] or ended[:1]:
                longer = requests.followers(chain, is_waiting=base.is_waiting)
                for choice in self._runs.ahead(
                    [replace(base.choice, operations=e) for e in longer]
                ):
                    seen = await self._settle(choice)
                    self._is_news(seen)
                    await self._try_alternatives([seen, *await self._with_rows(seen)], done)
        if firsts:
            return max(firsts, key=_how_telling)
        # A route that refuses us may be the very one that runs the graph.
        denied = [each for each in requests.operations if each.needs_a_login and each.reply is None]
        every = replace(every, choice=Choice(operations=tuple(denied[:1])), history=History([]))
        return await self._settle(every.choice) if denied else every

    async def _meet_fallbacks(self, kept: list[Observation]) -> None:
        """Fails each service once, since the agent may then turn to one that we do not know."""
        draft = self._draft
        callers = {name: seen for seen in reversed(kept) for name in seen.called}
        names = sorted(filter(draft.is_http, callers))
        for choice in self._runs.ahead([replace(callers[n].choice, failing=n) for n in names]):
            if time.monotonic() > self._deadline:
                return
            seen = await self._learn_from(choice)
            name = str(choice.failing)
            draft.fallbacks[name] = set(filter(draft.is_http, seen.called - callers[name].called))

    async def _settle(self, choice: Choice) -> Observation:
        seen = await self._learn_from(choice)
        seen.features = set(features(seen, self._draft, self._root))
        if not seen.obstacle:  # No other run can be kept.
            seen.scenario = copy.deepcopy(self._draft.keys(choice, seen.called))
        self._tried.append(seen)
        self._progress.note(self._runs.count, seen.features, self._nodes())
        return seen

    async def _learn_from(self, choice: Choice) -> Observation:
        """Runs it until a run teaches nothing."""
        draft = self._draft
        for _ in range(_MOST_LESSONS):
            seen = await self._runs.observe(choice)
            lessons.learn(draft, seen, self._root)
            if not self._tried and not seen.obstacle:
                variables.drop_uncalled(draft, seen)
            if repr(draft.keys(choice)) == seen.written:
                break
        return seen

    def _is_news(self, seen: Observation, *, by_use: bool = True) -> bool:
        """One more line, or one more clause of a condition, may be a step towards a node."""
        ended = not seen.obstacle
        uses = (repr(use) for use in seen.notes["used"] if by_use)
        news = {(each, ended) for each in (*seen.features, *seen.lines, *uses)} - self._reached
        self._reached |= news | {(each, False) for each, _ in news}
        return bool(news)

    def _nodes(self) -> set[Hashable]:
        graphs = (each.graph for each in self._tried if each.graph)
        return {("node", name) for graph in graphs for name in graph.all_nodes if "__" not in name}

    def _lacks_something(self) -> bool:
        return self._lacks(self._nodes() | self._tools("returned"))

    def _may_lead_on(self, start: Observation, place: Place) -> bool:
        """A tool that has only failed is no reason to vary a run that does not call it."""
        called = {("returned", each.tool) for each in start.history.of(events.ToolStarted)}
        wanted = self._nodes() | (self._tools("returned") & called)
        if not is_a_reply(self._draft, place):
            return self._lacks(wanted | self._tools("started"))
        # It is the model that calls a tool, and a made-up one pays no heed to a service's reply.
        graphs = (each.graph for each in self._tried if each.graph)
        return self._lacks(wanted - {("node", name) for each in graphs for name in each.tool_nodes})

    def _tools(self, how: str) -> set[Hashable]:
        names = {name for each in self._tried if each.graph for name in each.graph.tools}
        return {(how, name) for name in names - self._draft.refused_tools.keys()}

    def _lacks(self, wanted: set[Hashable]) -> bool:
        """Whether the runs that ended have missed one of those, or a line that acts."""
        reached = self._reached_by_ended_runs()
        lines = set[code.Line]().union(*(each.lines for each in self._tried if not each.obstacle))
        return not {"ends", *wanted} <= reached or not code.acts(self._root, lines).keys() <= lines

    def _reached_by_ended_runs(self) -> set[Hashable]:
        return set[Hashable]().union(*(each.features for each in self._tried if not each.obstacle))

    async def _try_variants(self, start: Observation) -> list[Observation]:
        """Variant 1 is the one with two calls in a reply, so it is always tried."""
        found, dull, has_no_choice = [], 0, True
        for variant in range(
            1, _MOST_VARIANTS if any(map(self._draft.is_model, start.called)) else 0
        ):
            self._runs.start(replace(start.choice, variant=variant + 1))
            seen = await self._settle(replace(start.choice, variant=variant))
            is_dull = all((each, not seen.obstacle) in self._reached for each in seen.features)
            dull = dull + 1 if is_dull else 0
            found += [seen] if self._is_news(seen) else []
            # A model with no choice to make says the same in every variant.
            has_no_choice &= seen.said == start.said
            patience = _PATIENCE if self._lacks_something() and not has_no_choice else 2
            if dull >= patience or self._is_over:
                break
        return found

    async def _try_alternatives(
        self, starts: list[Observation], done: _Tries, *, until_one_ends: bool = False
    ) -> None:
        """Changes one value at a time, and goes on from each run that got somewhere new."""
        waiting, dull = deque(starts), 0
        while waiting:
            start = waiting.popleft()
            options = deque(alternatives(self._draft, start, self._root))
            while options and not self._is_over and dull < _PATIENCE_WITH_VALUES:
                place, value = options.popleft()
                if not (choice := self._changed(start, place, value, done)):
                    continue
                done[place, repr(value)] += 1
                later = (self._changed(start, *each, done) for each in options)
                for upcoming in itertools.islice(filter(None, later), AHEAD):
                    self._runs.start(upcoming)
                known = set[Hashable]().union(*(each.features for each in self._tried))
                seen = await self._settle(choice)
                # To give up while nothing seems to be missing would leave no sign of it.
                may_give_up = not until_one_ends and self._lacks_something()
                dull = dull + 1 if may_give_up and seen.features <= known else 0
                if self._is_news(seen):
                    waiting += [seen, *await self._with_rows(seen)]
                if until_one_ends and not seen.obstacle:
                    return
                if self._meets_a_model(seen):
                    waiting += await self._try_variants(seen)

    def _changed(self, start: Observation, place: Place, value: Any, done: _Tries) -> Choice | None:
        """Once is enough for a value, unless something is still to be reached."""
        is_a_librarys = is_only_a_librarys(self._draft, start, place)
        tries = done[place, repr(value)]
        is_unlikely = tries or is_a_librarys or is_a_last_resort(self._draft, place, value)
        if is_unlikely and not self._may_lead_on(start, place):
            return None
        # One condition may need several parts of the same data to change.
        most_tries = 1 if is_a_librarys else 2
        if tries >= most_tries and all(changed[0] != place[0] for changed in start.choice.picks):
            return None
        choice = replace(start.choice, picks={**start.choice.picks, place: value})
        is_new = place not in start.choice.picks and all(choice != e.choice for e in self._tried)
        return choice if is_new else None

    def _meets_a_model(self, seen: Observation) -> bool:
        """A value may open the way to a model that no run has spoken to yet."""
        asked = {f for f in seen.features if isinstance(f, tuple) and f[0] == "request"}
        earlier = set[Hashable]().union(*(e.features for e in self._tried if e is not seen))
        return any(self._draft.is_model(each[1]) for each in asked - earlier)

    def _guesses(self) -> Iterator[str]:
        for route in self._draft.routes:
            if resource := self._draft.resource_of(route):
                if route is resource:
                    yield f"{route.path} on {route.service} is a collection that remembers"
            elif said := route.in_words():
                yield said


def _how_telling(seen: Observation) -> tuple[bool, int, int]:
    """An error says most, and most of all one that a whole login, or much code, led to."""
    return seen.obstacle != NO_GRAPH, len(seen.operations), len(seen.lines)
