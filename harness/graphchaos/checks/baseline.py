"""What a mode does with no faults: the right effects, replies and state."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from graphchaos.checks.story import Story
from graphchaos.checks.variation import Flat, Pattern, flatten
from graphchaos.history.events import Doubt, Effect, PointReached

Slot = tuple[int, str, str]  # Turn, service, operation.


@dataclass
class Tally:
    """One identity in one turn: how often it should be applied, and how often it was."""

    right: list[Effect] = field(default_factory=list)  # From the baseline.
    applied: list[Effect] = field(default_factory=list)


def _by_slot(story: Story) -> dict[Slot, list[tuple[Effect, Flat]]]:
    slots = defaultdict(list)
    for effect in story.history.of(Effect):
        flat = flatten(effect.identity, story.span)
        slots[effect.turn, effect.service, effect.operation].append((effect, flat))
    return slots


class Baseline:
    def __init__(self, first: Story, second: Story) -> None:
        self.first = first
        self.second = second

    @property
    def usable(self) -> bool:
        stories = (self.first, self.second)
        return all(story.completed and not story.history.of(Doubt) for story in stories)

    @cached_property
    def unsteady(self) -> list[str]:
        """The services whose effects differ in number between the two runs."""
        one, other = (
            {k: len(v) for k, v in _by_slot(s).items()} for s in (self.first, self.second)
        )
        return sorted(
            {slot[1] for slot in one.keys() | other.keys() if one.get(slot) != other.get(slot)}
        )

    @cached_property
    def points(self) -> Counter[str]:
        return Counter(point.name for point in self.first.history.of(PointReached))

    @cached_property
    def _patterns(self) -> dict[Slot, list[tuple[Pattern, list[Effect]]]]:
        seconds = _by_slot(self.second)
        patterns = {}
        for slot, effects in _by_slot(self.first).items():
            twins = [flat for _, flat in seconds.get(slot, ())]
            found: list[tuple[Pattern, list[Effect]]] = []
            for effect, pattern in _pair_up(effects, twins):
                if same := next((each for known, each in found if known == pattern), None):
                    same.append(effect)
                else:
                    found.append((pattern, [effect]))
            patterns[slot] = sorted(found, key=lambda entry: entry[0].looseness)
        return patterns

    def tally(self, story: Story) -> dict[Slot, list[Tally]]:
        """Sorts a trial's effects into the baseline's identities, and new ones."""
        applied = _by_slot(story)
        tallies = {}
        for slot in dict.fromkeys([*self._patterns, *applied]):
            known = [(pattern, Tally(right)) for pattern, right in self._patterns.get(slot, ())]
            new: dict[str, Tally] = defaultdict(Tally)
            for effect, flat in applied.get(slot, ()):
                fitting = [tally for pattern, tally in known if not pattern.differences(flat)]
                short = [tally for tally in fitting if len(tally.applied) < len(tally.right)]
                tally = (short or fitting)[0] if fitting else new[self._steady_part(slot, flat)]
                tally.applied.append(effect)
            tallies[slot] = [*(tally for _, tally in known), *new.values()]
        return tallies

    def _steady_part(self, slot: Slot, flat: Flat) -> str:
        patterns = [pattern for pattern, _ in self._patterns.get(slot, ())]
        steady = {k: v for k, v in flat.items() if not any(p.is_free(k) for p in patterns)}
        for path, text in (entry for pattern in patterns for entry in pattern.texts.items()):
            if path in steady and isinstance(flat[path], str) and text.fullmatch(flat[path]):
                steady[path] = text.pattern
        return json.dumps(steady, sort_keys=True)


def _pair_up(effects: list[tuple[Effect, Flat]], twins: list[Flat]) -> list[tuple[Effect, Pattern]]:
    """Pairs each effect with the most alike of the second run, which may be in another order."""
    paired, unpaired = [], []
    for effect, flat in effects:
        if flat in twins:
            twins.remove(flat)
            paired.append((effect, Pattern.between(flat, flat)))
        else:
            unpaired.append((effect, flat))
    for effect, flat in unpaired:
        options = [Pattern.between(flat, twin) for twin in twins[:50]] or [
            Pattern.between(flat, flat)
        ]
        best = min(range(len(options)), key=lambda index: options[index].looseness)
        del twins[best : best + 1]
        paired.append((effect, options[best]))
    return paired
