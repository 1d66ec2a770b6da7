"""The family `order`: each fan-out in every order, or a sample, and with one switch inside a task.

It draws from the branches' ranks and never from their names, so renaming a node changes nothing.
"""

from __future__ import annotations

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from graphchaos.faults.order import Order
from graphchaos.formats import branches
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.strategies import Addition, Survey, strategy

_SMALL = 4  # The widest fan-out whose every order is tried.
_SAMPLED_ORDERS = 8
_MOST_PAUSES = 12

Call = events.Request | events.StoreCall


@dataclass
class _FanOut:
    """The same branches in a later step or turn are the same fan-out."""

    began: list[events.Branched] = field(default_factory=list)
    ranks: dict[str, list[int]] = field(default_factory=dict)

    @property
    def branches(self) -> list[str]:
        return sorted(self.ranks, key=self.ranks.__getitem__)


@strategy(heals=True)
def order(survey: Survey) -> Iterator[Addition]:
    """Every order of up to four parallel branches, a sample of more, and a switch before a branch's
    calls.
    """
    history, planned = survey.history, set()
    is_ordered = any(each.label.split()[0] == "order" for each in history.of(events.FaultFired))
    if is_ordered or not survey.is_first_mode:
        return
    for fan_out in _fan_outs(history):
        since = survey.arrivals[0].point.t if survey.arrivals else None
        if since is None or fan_out.began[-1].t < since:
            continue
        at = next((a for a in survey.arrivals if a.point.t >= fan_out.began[0].t), None)
        for settings in _schedules(fan_out, history):
            fault = Order(type="order", **settings)
            if fault.label() not in planned:
                planned.add(fault.label())
                yield Addition(fault, at or survey.arrivals[-1])


def _fan_outs(history: History) -> list[_FanOut]:
    # A pool that is narrower than a step shows that step's tasks a few at a time.
    steps: dict[tuple[Any, ...], _FanOut] = defaultdict(_FanOut)
    for event in history.of(events.Branched):
        step = steps[event.turn, event.step, event.branches[0].rpartition("/")[0]]
        step.began.append(event)
        step.ranks.update(zip(event.branches, event.ranks, strict=True))
    distinct: dict[frozenset[str], _FanOut] = {}
    for step in steps.values():
        if (first := distinct.setdefault(frozenset(step.ranks), step)) is not step:
            first.began += step.began
    return list(distinct.values())


def _schedules(fan_out: _FanOut, history: History) -> Iterator[dict[str, Any]]:
    names = fan_out.branches
    is_small = len(names) <= _SMALL
    if is_small:
        yield from ({"first": list(each)} for each in itertools.permutations(names))
    else:
        yield from ({"seed": seed + 1, "overlap": False} for seed in range(_SAMPLED_ORDERS))
    pauses = _pauses(fan_out, history)
    for index, (name, call) in enumerate(pauses):
        yield {"first": [name], "pause": {name: call}} | ({} if is_small else {"seed": index + 1})
    if pauses:
        yield from ({"seed": seed} for seed in (1, 2))


def _pauses(fan_out: _FanOut, history: History) -> list[tuple[str, int]]:
    """Before a write first, since that is where what a task has read goes stale."""
    stored = history.of(events.StoreCall)
    calls: list[Call] = [*history.of(events.Request), *(c for c in stored if not c.is_request)]
    calls.sort(key=lambda call: call.t)
    effects = {p.request for p in history.of(events.PointReached) if p.at.edge == "effect"}
    found: list[tuple[tuple[bool, ...], str, int]] = []
    copies: Counter[tuple[str, int]] = Counter()
    for name in random.Random(0).sample(fan_out.branches, len(fan_out.ranks)):
        own = (call for call in calls if branches.is_within(call.branch, name))
        for number, call in enumerate(own, 1):
            if call.t < fan_out.began[0].t:
                continue
            writes = call.writes if isinstance(call, events.StoreCall) else call.id in effects
            # Two copies of a node come first, so that a wide `Send` cannot crowd out the rest.
            copies[copy := (name.rpartition("[")[0] or name, number)] += 1
            found.append(((copies[copy] > 2, not writes, number == 1), name, number))
    found.sort(key=lambda each: each[0])
    return [(name, number) for _, name, number in found[:_MOST_PAUSES]]
