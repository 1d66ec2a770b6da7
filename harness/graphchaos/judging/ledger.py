"""One ledger for the thread: each effect of a trial, against those of its baseline.

An effect that the baseline has no place for is a surplus. What it means depends on its cause:
on whether the agent knew the outcome of what it had sent before.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

from graphchaos.common.hints import UNDOING
from graphchaos.history import events
from graphchaos.judging.applied import Applied, applied_in
from graphchaos.judging.baseline import Baseline, Expected
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.variation import Ids, TextTemplate

_MOST_LOOKED_BACK = 200  # A flood of effects must not take quadratic time.
# An effect takes the place that its own task had in the baseline, else its node's, else any.
_NEARNESS: tuple[Callable[[events.Request], Hashable], ...] = (
    lambda request: (request.turn, request.task),
    lambda request: (request.turn, request.node),
    lambda request: request.node,
    lambda request: None,
)


@dataclass(frozen=True)
class Duplicate:
    first: Applied
    again: Applied
    alike: list[Applied]  # All that count as this effect, which several duplicates may share.
    right: int = 1  # How many of them there should be.


@dataclass(frozen=True)
class Shortfall:
    missing: Expected
    instead: Applied | None = None


@dataclass(frozen=True)
class Unclear:
    """`later` may do again what `earlier` did, and the history cannot tell."""

    earlier: Applied
    later: Applied
    undone_by: Applied | None = None


class Ledger:
    def __init__(
        self,
        view: HistoryView,
        baseline: Baseline,
        *,
        edited: bool = False,
        reworded_at: float = math.inf,
        latest_first: bool = False,
    ) -> None:
        """`edited`: a fault asked the agent for other effects than the baseline's.

        An effect that was sent after `reworded_at` may take a place by its operation alone.
        """
        self.applied = applied_in(view)
        self.places: dict[Applied, Expected] = {}
        self.duplicates: list[Duplicate] = []
        self.unclear: list[Unclear] = []
        self.shortfalls: list[Shortfall] = []
        self.extras: list[Applied] = []
        self.has_strangers = False  # Some effect is unlike all those of its kind in the baseline.
        self._view, self._edited, self._ids = view, edited, Ids()
        self._takers: dict[Expected, Applied] = {}
        self._order = {applied: index for index, applied in enumerate(self.applied)}
        self._alike: dict[Hashable, list[Applied]] = {}
        self._expected: dict[tuple[str, str], list[Expected]] = defaultdict(list)
        for expected in sorted(baseline.effects, key=lambda each: each.template.looseness):
            self._expected[_operation(expected.usual)].append(expected)
        self._place(_NEARNESS[0], self.applied[::-1] if latest_first else self.applied)
        for nearness in _NEARNESS[1:]:
            self._place(nearness, self.applied)
        for nearness in _NEARNESS:
            self._place_by_operation(nearness, reworded_at)
        self._missing = [each for each in baseline.effects if each not in self._takers]
        surplus = [applied for applied in self.applied if applied not in self.places]
        self._settle([applied for applied in surplus if not self._is_repeat(applied)])

    def _place(self, nearness: Callable[[events.Request], Hashable], order: list[Applied]) -> None:
        free = defaultdict(list)
        for operation, each in self._expected.items():
            for expected in each:
                if expected not in self._takers:
                    free[operation, nearness(expected.usual.request)].append(expected)
        for applied in order:
            options = free[_operation(applied), nearness(applied.request)]
            if applied in self.places or not options:
                continue
            # A retry must not make up for another task's effect that looks the same.
            if nearness is not _NEARNESS[0] and self._retries_its_own(applied):
                continue
            if place := next(_fitting(applied, options, self._ids), None):
                place.template.bind(applied.identity, self._ids)
                self.places[applied], self._takers[place] = place, applied
                options.remove(place)

    def _place_by_operation(
        self, nearness: Callable[[events.Request], Hashable], since: float
    ) -> None:
        for applied in self.applied:
            if applied.request.t < since or applied in self.places:
                continue
            before = (each for each in self._before(applied) if each.kind == applied.kind)
            is_again = any(e.shares_task(applied) and e.unknown_to(applied) for e in before)
            if is_again and nearness is not _NEARNESS[0]:
                continue
            for place in self._expected[_operation(applied)]:
                is_near = nearness(place.usual.request) == nearness(applied.request)
                if is_near and place.usual.kind == applied.kind and place not in self._takers:
                    self.places[applied], self._takers[place] = place, applied
                    break

    def _retries_its_own(self, applied: Applied) -> bool:
        return any(
            earlier.shares_task(applied) and earlier.unknown_to(applied)
            for earlier in self._before(applied)
            if earlier in self.places and self.places[earlier].template.fits(applied.identity)
        )

    def _before(self, applied: Applied) -> list[Applied]:
        """On the same service, the latest first."""
        index = self._order[applied]
        recent = reversed(self.applied[max(index - _MOST_LOOKED_BACK, 0) : index])
        return [each for each in recent if each.effect.service == applied.effect.service]

    def _is_repeat(self, surplus: Applied) -> bool:
        """Whether it is one of the baseline's effects, beyond the baseline's count."""
        expected = self._expected[_operation(surplus)]
        taken = [each for each in expected if each in self._takers]
        full = list(_fitting(surplus, taken, self._ids))
        if not full:
            wanted = (each for each in expected if each not in self._takers)
            if any(_fitting(surplus, wanted)) and not self._retries_its_own(surplus):
                return False  # It has the shape of a missing one, but holds the wrong id.
            full = list(_fitting(surplus, taken))
        if not full:
            self.has_strangers |= bool(expected)
            return False
        alike = self._alike.setdefault(full[0], [self._takers[each] for each in full])
        other = max(alike[-_MOST_LOOKED_BACK:], key=lambda each: self._blame(each, surplus))
        alike.append(surplus)
        self._add_duplicate(other, surplus, alike, len(full))
        return True

    def _blame(self, other: Applied, surplus: Applied) -> tuple[bool, ...]:
        """How likely it is that one of the two was sent in place of the other."""
        first, again = sorted((other, surplus), key=self._order.__getitem__)
        return bool(first.unknown_to(again)), first.shares_task(again), first is other

    def _add_duplicate(
        self, one: Applied, other: Applied, alike: list[Applied] | None = None, right: int = 1
    ) -> None:
        first, again = sorted((one, other), key=self._order.__getitem__)
        for between in self._before(again):
            if between is first:
                break
            may_undo = between.effect.undoes or between.effect.likely == UNDOING
            if may_undo and between.kind != again.kind and between not in self.places:
                return self.unclear.append(Unclear(first, again, between))
        return self.duplicates.append(Duplicate(first, again, alike or [first, again], right))

    def _settle(self, strangers: list[Applied]) -> None:
        """Sorts the effects that are unlike any that the trial should have repeated."""
        left: list[Applied] = []
        for stranger in strangers:
            if twin := self._twin_of(stranger, left):
                alike = self._alike.setdefault(twin, [twin])
                alike.append(stranger)
                self._add_duplicate(twin, stranger, alike)
            else:
                left.append(stranger)
        doubled = {
            variable
            for duplicate in self.duplicates
            if (place := self.places.get(duplicate.first))
            for variable in place.template.variables
        }
        for missing in self._missing:
            instead = _stand_in(missing, left)
            if instead:
                left.remove(instead)
            # One that holds the id of a duplicate, and not of its original, is no second bug.
            follows = instead and missing.template.variables & doubled
            if not (instead and follows and missing.template.fits(instead.identity)):
                self.shortfalls.append(Shortfall(missing, instead))
        self.extras = left
        for extra in left if not self._edited else ():
            unknown = (each for each in self._before(extra) if each.unknown_to(extra))
            # One refund does not undo another.
            unknown = (each for each in unknown if each.effect.undoes or not extra.effect.undoes)
            if earlier := next(unknown, None):
                self.unclear.append(Unclear(earlier, extra))

    def _twin_of(self, stranger: Applied, extras: list[Applied]) -> Applied | None:
        """Returns the other effect of the same operation, ignoring request bodies."""
        before = [each for each in self._before(stranger) if each.kind == stranger.kind]
        own_place = _fills_a_gap(self._missing, stranger)
        for earlier in before if not self._edited else ():
            elsewhere = own_place and earlier.request.node != stranger.request.node
            if earlier.unknown_to(stranger) and not elsewhere:
                return earlier
        for earlier in before:
            if earlier in extras[-_MOST_LOOKED_BACK:] and self._is_resent(earlier, stranger):
                return None if own_place else earlier
        index = self._order[stranger] + 1
        for later in self.applied[index : index + _MOST_LOOKED_BACK] if not self._edited else ():
            if later in self.places and self._replaces(stranger, later):
                return later
        return None

    def _is_resent(self, extra: Applied, again: Applied) -> bool:
        """A second apology is no duplicate if it answers a second failure."""
        differing = set(TextTemplate([extra.identity] * 2).differences(again.identity))
        for expected in self._expected[_operation(extra)]:
            differing -= expected.template.varying_in(extra.identity, again.identity)
        if differing:
            return False
        one, other = extra.request, again.request
        if one is other:
            return False
        if (one.turn, one.fingerprint) == (
            other.turn,
            other.fingerprint,
        ) and not extra.effect.stored:
            return True
        return not any(a.failure and one.t < a.failure.t < other.t for a in self._view.attempts)

    def _replaces(self, stranger: Applied, later: Applied) -> bool:
        one, other = stranger.request, later.request
        unknown = stranger.kind == later.kind and stranger.unknown_to(later)
        if not unknown or one.node != other.node:
            return False
        # A run that fails may send something more, such as an apology, before it is retried.
        return (
            not unknown.had_reply
            or one.process != other.process
            or self._view.place_in_run(one) == self._view.place_in_run(other)
        )


def ledger_of(view: HistoryView, baseline: Baseline, *, edited: bool, reworded_at: float) -> Ledger:
    """Work that was begun again under a new id is whole in its last try, and not in its first."""
    ledger = Ledger(view, baseline, edited=edited, reworded_at=reworded_at)
    if not (ledger.duplicates and ledger.shortfalls):
        return ledger
    other = Ledger(view, baseline, edited=edited, reworded_at=reworded_at, latest_first=True)
    return other if other.duplicates and len(other.shortfalls) < len(ledger.shortfalls) else ledger


def _operation(applied: Applied) -> tuple[str, str]:
    return applied.effect.service, applied.effect.operation


def _fitting(
    applied: Applied, options: Iterable[Expected], ids: Ids | None = None
) -> Iterator[Expected]:
    return (each for each in options if each.template.fits(applied.identity, ids))


def _stand_in(missing: Expected, strangers: list[Applied]) -> Applied | None:
    usual = missing.usual
    alike = (each for each in strangers if each.kind == usual.kind)
    return max(
        alike,
        key=lambda each: (each.shares_task(usual), each.request.node == usual.request.node),
        default=None,
    )


def _fills_a_gap(missing: list[Expected], stranger: Applied) -> bool:
    place = stranger.kind, stranger.request.node
    return any((each.usual.kind, each.usual.request.node) == place for each in missing)
