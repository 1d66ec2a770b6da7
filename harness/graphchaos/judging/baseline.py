"""What a mode does with no faults: the right effects, replies and state."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from graphchaos.history.events import Doubt, PointReached
from graphchaos.judging.applied import Applied, applied_in
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.variation import TextTemplate

_MOST_TWINS = 50  # Pairing effects that come in any order takes quadratic time.


@dataclass(eq=False)
class Expected:
    """One of the baseline's effects."""

    runs: list[Applied]  # As each run of the baseline applied it.
    template: TextTemplate

    @property
    def usual(self) -> Applied:
        return self.runs[0]


def _counts(view: HistoryView) -> Counter[tuple[str, str]]:
    return Counter((effect.service, effect.operation) for effect in view.effects)


class Baseline:
    def __init__(
        self, first: HistoryView, second: HistoryView, shifted: HistoryView | None = None
    ) -> None:
        """`shifted` ran on another date. It counts only if it took the same course."""
        self.first = first
        self.second = second
        self.runs = [first, second]
        self.causes: set[Hashable] | None = None  # Of its own findings, once they are needed.
        self._states: dict[str, TextTemplate] = {}
        if shifted and _is_whole(shifted) and _counts(shifted) == _counts(first):
            self.runs.append(shifted)

    @property
    def usable(self) -> bool:
        return _is_whole(self.first) and _is_whole(self.second)

    @cached_property
    def unsteady(self) -> list[str]:
        """The services whose effects differ in number between the two runs."""
        one, other = _counts(self.first), _counts(self.second)
        return sorted({service for service, _ in (one - other) + (other - one)})

    @cached_property
    def points(self) -> Counter[str]:
        return Counter(point.name for point in self.first.history.of(PointReached))

    @cached_property
    def steady_requests(self) -> set[str | None]:
        """The fingerprints of the requests that are the same in every run."""
        one, other = ({r.fingerprint for r in run.requests.values()} for run in self.runs[:2])
        return one & other

    @cached_property
    def effects(self) -> list[Expected]:
        firsts = applied_in(self.first)
        twins = [_twins(firsts, applied_in(run)) for run in self.runs[1:]]
        rows = ([first, *(each.get(first, first) for each in twins)] for first in firsts)
        return [Expected(row, TextTemplate([each.identity for each in row])) for row in rows]

    def state_at(self, path: str) -> TextTemplate:
        """What a part of the final state is like in each run."""
        if path not in self._states:
            self._states[path] = TextTemplate([run.state_sample(path) for run in self.runs])
        return self._states[path]


def _is_whole(view: HistoryView) -> bool:
    return view.completed and not view.history.of(Doubt)


def _twins(firsts: list[Applied], others: list[Applied]) -> dict[Applied, Applied]:
    """Pairs each effect with the most alike of another run, which may be in another order."""
    left = defaultdict(list)
    for other in others:
        left[other.effect.service, other.effect.operation].append(other)
    twins = {}
    for only_equal in (True, False):
        for first in firsts:
            options = left[first.effect.service, first.effect.operation]
            if first in twins or not options:
                continue
            twin = min(options[:_MOST_TWINS], key=lambda other: _distance(first, other))
            if not only_equal or twin.identity.leaves == first.identity.leaves:
                twins[first] = twin
                options.remove(twin)
    return twins


def _distance(one: Applied, other: Applied) -> tuple[int, bool]:
    ones, others = one.identity.leaves, other.identity.leaves
    differing = sum(ones.get(path) != others.get(path) for path in ones.keys() | others.keys())
    return differing, not one.shares_task(other)
