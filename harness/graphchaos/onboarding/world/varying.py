"""Changes one thing at a time in a run, and goes on from each change that gets somewhere new."""

from __future__ import annotations

import itertools
from collections import Counter, deque
from dataclasses import replace
from typing import Any

from graphchaos.history import events
from graphchaos.onboarding.world.alternatives import (
    alternatives,
    is_a_last_resort,
    is_only_a_librarys,
)
from graphchaos.onboarding.world.coverage import Coverage, features_of
from graphchaos.onboarding.world.draft import SWITCH, switched
from graphchaos.onboarding.world.features import acts, broken_tools, effects
from graphchaos.onboarding.world.guesses import Place
from graphchaos.onboarding.world.learner import Learner
from graphchaos.onboarding.world.observation import Choice, Observation
from graphchaos.onboarding.world.observed_runs import AHEAD

_MOST_VARIANTS = 40
_MOST_SWITCHES = 8
_PATIENCE = 6  # Variants in a row that reach only new lines, while something is unreached.
_PATIENCE_WITH_VALUES = 40  # The same for changed values.


class Varier:
    """It remembers how often it has put each value in each place."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self._draft, self._runs = learner, learner.draft, learner.runs
        self._settle = learner.settle
        self._done: Counter[tuple[Place, str]] = Counter()

    @property
    def _coverage(self) -> Coverage:
        return self._learner.coverage

    async def explore(self, first: Observation) -> None:
        """Tries the other values and the models' other replies, from one run."""
        self._coverage.is_news(first)
        if first.history.of(events.Doubt):
            return  # No other value would lift a refusal.
        found = [first, *await self._try_variants(first)]
        if all(each.obstacle for each in found):
            await Varier(self._learner).try_until_one_ends(first)
            found = [each for each in self._coverage.like(first) if not each.obstacle][:1] or found
            found += await self._try_variants(found[0]) if found[0] is not first else []
        found = [each for each in found if not each.obstacle] or found
        start = found[0]
        # Even if nothing seems to be missing: an update that matches no row gives no error.
        if self._draft.databases:
            # Rows come second, since one may also tell the agent that its work has been done.
            seeded = await self._settle(replace(start.choice, has_rows=True))
            if self._coverage.is_news(seeded):
                found += [seeded, *await self._try_variants(seeded)]
        await self._try_alternatives(found)
        await self._go_round_broken_tools(start.choice)
        await self._try_switches(start)

    async def try_until_one_ends(self, start: Observation) -> None:
        await self._try_alternatives([start], until_one_ends=True)

    async def try_values(self, start: Observation) -> None:
        await self._try_alternatives([start, *await self._with_rows(start)])

    async def _go_round_broken_tools(self, choice: Choice) -> None:
        """A tool whose error ends each run that calls it hides the tools that come after it.

        The search cannot pass until it is mended, so only their effects are worth trials now.
        """
        coverage, before = self._coverage, self._coverage.copy()
        while (broken := broken_tools(coverage.tried)) - choice.avoids:
            others = coverage.tools("started") - {("started", name) for name in broken}
            if self._learner.is_over or others <= features_of(coverage.ended):
                break
            choice = replace(choice, avoids=broken)
            for each in self._runs.ahead([replace(choice, variant=variant) for variant in (0, 1)]):
                seen = await self._settle(each)
                if coverage.is_news(seen) and not seen.obstacle:
                    await self.try_values(seen)
        if effects(coverage.tried) <= effects(before.tried):
            before.has_put_off_reads |= len(coverage.ended) > len(before.ended)
            self._learner.coverage = before

    async def _try_switches(self, start: Observation) -> None:
        """A setting such as `DRY_RUN=true` may keep the agent from its side effects."""
        draft = self._draft
        ended = [each for each in self._coverage.like(start) if not each.obstacle]
        choice = max(ended, key=lambda each: len(each.lines), default=start).choice
        for name, value in (draft.switches or [])[:_MOST_SWITCHES]:
            if self._learner.is_over or not self._coverage.lacks_an_act():
                return
            if name in switched(choice):
                continue
            before, known = self._coverage.copy(), (dict(draft.env), dict(draft.services))
            picks = {**choice.picks, (SWITCH, name): value}
            seen = await self._settle(replace(choice, picks=picks))
            if acts(seen) <= features_of(before.tried):
                # What it has taught is true only of a mode that no scenario will have.
                self._learner.coverage, (draft.env, draft.services) = before, known
                continue
            self._coverage.is_news(seen)
            await Varier(self._learner).try_values(seen)
            choice = choice if seen.obstacle else seen.choice

    async def _with_rows(self, seen: Observation) -> list[Observation]:
        """The same again with rows in the tables, if a tool failed that has never had them."""
        known = (each for each in self._coverage.tried if each.choice.has_rows)
        tried = {start.tool for each in known for start in each.history.of(events.ToolStarted)}
        failed = {name for name, *_ in seen.notes["tool raised"]}
        if not self._draft.databases or failed <= tried:
            return []
        seeded = await self._settle(replace(seen.choice, has_rows=True))
        return [seeded] if self._coverage.is_news(seeded) else []

    async def _try_variants(self, start: Observation) -> list[Observation]:
        """Variant 1 is the one with two calls in a reply, so it is always tried."""
        found, dull, has_no_choice = [], 0, True
        for variant in range(
            1, _MOST_VARIANTS if any(map(self._draft.is_model, start.called)) else 0
        ):
            self._runs.start(replace(start.choice, variant=variant + 1))
            seen = await self._settle(replace(start.choice, variant=variant))
            dull = dull + 1 if self._coverage.is_dull(seen) else 0
            found += [seen] if self._coverage.is_news(seen) else []
            # A model with no choice to make says the same in every variant.
            has_no_choice &= seen.said == start.said
            patience = _PATIENCE if self._coverage.lacks_something() and not has_no_choice else 2
            if dull >= patience or self._learner.is_over:
                break
        return found

    async def _try_alternatives(
        self, starts: list[Observation], *, until_one_ends: bool = False
    ) -> None:
        """Changes one value at a time, and goes on from each run that got somewhere new."""
        waiting, dull = deque(starts), 0
        while waiting:
            start = waiting.popleft()
            options = deque(alternatives(self._draft, start, self._learner.root))
            while options and not self._learner.is_over and dull < _PATIENCE_WITH_VALUES:
                place, value = options.popleft()
                if not (choice := self._changed(start, place, value)):
                    continue
                self._done[place, repr(value)] += 1
                later = (self._changed(start, *each) for each in options)
                for upcoming in itertools.islice(filter(None, later), AHEAD):
                    self._runs.start(upcoming)
                known = features_of(self._coverage.tried)
                seen = await self._settle(choice)
                # To give up while nothing seems to be missing would leave no sign of it.
                may_give_up = not until_one_ends and self._coverage.lacks_something()
                dull = dull + 1 if may_give_up and seen.features <= known else 0
                if self._coverage.is_news(seen):
                    waiting += [seen, *await self._with_rows(seen)]
                if until_one_ends and not seen.obstacle:
                    return
                if self._coverage.meets_a_model(seen):
                    waiting += await self._try_variants(seen)

    def _changed(self, start: Observation, place: Place, value: Any) -> Choice | None:
        """Once is enough for a value, unless something is still to be reached."""
        is_a_librarys = is_only_a_librarys(self._draft, start, place)
        tries = self._done[place, repr(value)]
        is_unlikely = tries or is_a_librarys or is_a_last_resort(self._draft, place, value)
        if is_unlikely and not self._coverage.may_lead_on(start, place):
            return None
        # One condition may need several parts of the same data to change.
        most_tries = 1 if is_a_librarys else 2
        if tries >= most_tries and all(changed[0] != place[0] for changed in start.choice.picks):
            return None
        choice = replace(start.choice, picks={**start.choice.picks, place: value})
        is_new = all(choice != each.choice for each in self._coverage.tried)
        # A run with a pick may be the first to show what else that place can hold.
        return choice if is_new and not (tries and place in start.choice.picks) else None
