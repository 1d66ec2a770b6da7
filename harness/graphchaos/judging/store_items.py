"""What the long-term store holds at the end of a trial, against what it holds with no faults."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from graphchaos.history import events
from graphchaos.history.events import StoreCall
from graphchaos.judging.baseline import Baseline
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.variation import Sample, TextTemplate, sample, without_ids

_MOST_COMPARED = 200  # Pairing the items of a namespace takes quadratic time.


@dataclass(frozen=True)
class ItemDifference:
    """An item is lost, surplus or changed. Each call is the last that wrote it."""

    runs: list[StoreCall]  # In each run of the baseline. Empty for a surplus.
    now: StoreCall | None


@dataclass(frozen=True)
class Overwrite:
    """One branch read an item, another wrote it, and the first wrote over that."""

    read: StoreCall
    lost: StoreCall
    write: StoreCall


def _held(view: HistoryView) -> dict[str, list[StoreCall]]:
    """By namespace. A store in memory ends with what its last process wrote."""
    last = max((ready.process for ready in view.history.of(events.ProcessReady)), default=0)
    writes = [call for call in view.history.of(StoreCall) if call.writes]
    items = {call.item: call for call in writes if not call.volatile or call.process == last}
    held = defaultdict(list)
    for call in items.values():
        if call.operation == "put":
            held[without_ids(call.arguments["namespace"])].append(call)
    return held


def differences(view: HistoryView, baseline: Baseline) -> Iterator[ItemDifference]:
    usual, found = [_held(run) for run in baseline.runs], _held(view)
    for namespace in dict.fromkeys([*usual[0], *found]):
        runs = [(run, held[namespace]) for run, held in zip(baseline.runs, usual, strict=True)]
        if len(runs[0][1]) != len(runs[1][1]):
            continue  # It varies by itself.
        runs = [each for each in runs if len(each[1]) == len(runs[0][1])]
        by_key = [{call.item: call for call in calls} for _, calls in runs]
        left = {call.item: call for call in found[namespace]}
        missing = []
        for place, first in enumerate(runs[0][1]):
            twins = [
                keyed.get(first.item, calls[place])
                for keyed, (_, calls) in zip(by_key, runs, strict=True)
            ]
            template = TextTemplate(
                [_sample(run, c) for (run, _), c in zip(runs, twins, strict=True)]
            )
            options = [left[first.item]] if first.item in left else list(left.values())
            fits = (c for c in options[:_MOST_COMPARED] if template.fits(_sample(view, c)))
            if same := next(fits, None):
                del left[same.item]
            else:
                missing.append(twins)
        changed = [left.pop(twins[0].item, None) for twins in missing]
        for twins, now in zip(missing, changed, strict=True):
            yield ItemDifference(twins, now or (left.pop(next(iter(left))) if left else None))
        yield from (ItemDifference([], surplus) for surplus in left.values())


def _sample(view: HistoryView, call: StoreCall) -> Sample:
    return sample(view.reveal(call.arguments), view.span_until(call))


def overwrite_of(view: HistoryView, item: str) -> Overwrite | None:
    reads: dict[str, StoreCall] = {}
    last: StoreCall | None = None
    for call in view.history.of(StoreCall):
        is_searched = call.operation == "search" and item.startswith(call.item)
        if is_searched or (call.item == item and not call.writes):
            reads[call.branch] = call
        elif call.item == item:
            read = reads.pop(call.branch, None)
            is_stale = read and last and read.t < last.t and read.turn == call.turn
            if read and last and is_stale and last.branch != call.branch:
                return Overwrite(read, last, call)
            last = call
    return None
