"""Tells the differences that any other order of parallel work brings from those of a race.

A list, or the words of a text, may come in another order. Ids may be handed out in another order.
Another branch may get there first, and do a job in the usual one's place.
"""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphchaos.formats.paths import leaves
from graphchaos.history import events
from graphchaos.judging import times
from graphchaos.judging.applied import Applied, route
from graphchaos.judging.attempts import Attempt
from graphchaos.judging.baseline import Baseline
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.ledger import Ledger, Shortfall

_MOMENT = re.compile(f"{times.STAMP}|{times.EPOCH}")
_WORD = re.compile(r"[\w@-]+(?:\.[\w@-]+)*")
_INDEX = re.compile(r"(?<![^.])\d+(?![^.])")
_NUMBERED = re.compile(r"(.*?)(\d{1,18})")

Trade = tuple[str, str]  # A word of the baseline's, and the one that stands for it here.


@dataclass(frozen=True, eq=False)
class StateChange:
    runs: Sequence[Any]  # Some data, as each run of the baseline had it.
    now: Any
    branch: str = ""  # The one that made it.


class Reordering:
    def __init__(self, view: HistoryView, baseline: Baseline) -> None:
        self._view, self._usual, self._again = view, baseline.first, baseline.second

    def harmful(self, shortfalls: list[Shortfall], ledger: Ledger) -> list[Shortfall]:
        left = [each for each in shortfalls if not self._is_done_by_another(each, ledger)]
        changes = {
            index: StateChange(
                [run.identity.leaves for run in each.missing.runs],
                each.instead.identity.leaves,
                each.instead.request.branch,
            )
            for index, each in enumerate(left)
            if each.instead
        }
        races = self.races(changes.values())
        return [s for index, s in enumerate(left) if not s.instead or changes[index] in races]

    def has_a_new_winner(self, ledger: Ledger) -> bool:
        """Whether a branch made an effect that another makes in the baseline."""
        pairs = [(place.usual, applied) for applied, place in ledger.places.items()]
        pairs += [(each.missing.usual, each.instead) for each in ledger.shortfalls if each.instead]
        moved = ((a, b) for a, b in pairs if a.request.branch != b.request.branch)
        return any(not _acted(self._view, a) and not _acted(self._usual, b) for a, b in moved)

    def _is_done_by_another(self, shortfall: Shortfall, ledger: Ledger) -> bool:
        usual, instead = shortfall.missing.usual, shortfall.instead
        if instead is None:
            return twin_in_baseline(shortfall, ledger) is not None
        return not _acted(self._view, usual) and not _acted(self._usual, instead)

    def races(self, changes: Iterable[StateChange]) -> list[StateChange]:
        """Those that the order alone does not account for."""
        steadied = {each: _without_measurements(each) for each in changes}
        left = [each for each, steady in steadied.items() if not self._is_alike(steady)]
        swaps = {each: self._swapped_words(steadied[each]) for each in left}
        lost = {word for was, _ in swaps.values() for word in was}
        if not lost or lost != {word for _, now in swaps.values() for word in now}:
            return left
        # The same values, in other hands.
        if self._are_counted_out(lost, swaps):
            return []
        return [each for each in left if not self._saw_otherwise(each.branch)]

    def _is_alike(self, change: StateChange) -> bool:
        was, now = leaves(change.runs[0]), leaves(change.now)
        steady = self._known_words(change)
        wanted = _unordered(was, steady)
        mended = {
            p: was[p] if self._is_traded(was.get(p), v, steady) else v for p, v in now.items()
        }
        back = {now: was for was, now in self._trades}
        return wanted in (_unordered(mended, steady), _unordered(now, steady, back))

    def _is_traded(self, was: Any, now: Any, steady: set[str]) -> bool:
        ones, others = _words(was), _words(now)
        return (
            was is not None
            and len(ones) == len(others)
            and all(
                (one, other) in self._trades or _masked(one, steady) == _masked(other, steady)
                for one, other in zip(ones, others, strict=True)
            )
        )

    def _swapped_words(self, change: StateChange) -> tuple[Counter[str], Counter[str]]:
        was, now, steady = leaves(change.runs[0]), leaves(change.now), self._known_words(change)
        gone: Counter[str] = Counter()
        come: Counter[str] = Counter()
        varying = {p for p in was if any(leaves(run).get(p) != was[p] for run in change.runs[1:])}
        for path in was.keys() | now.keys():
            if not self._is_traded(was.get(path), now.get(path), steady):
                one, other = (
                    Counter(
                        _masked(w, steady) if path in varying else w for w in _words(flat.get(path))
                    )
                    for flat in (was, now)
                )
                gone += one - other
                come += other - one
        return gone, come

    def _are_counted_out(
        self, swapped: set[str], swaps: Mapping[StateChange, tuple[Counter[str], Counter[str]]]
    ) -> bool:
        """Numbers in a row, from a counter that we cannot see: in the process, or in a table."""
        numbered = [found for word in swapped if (found := _NUMBERED.fullmatch(word))]
        if len(numbered) < len(swapped) or len({found[1] for found in numbered}) > 1:
            return False
        numbers = [int(found[2]) for found in numbered]
        parallel = sum(len(each.branches) for each in self._view.history.of(events.Branched))
        if max(numbers) - min(numbers) >= max(parallel, len(numbers)):
            return False
        # One that a branch was told in both runs, or that its data still holds, is its own.
        for change, (gone, come) in swaps.items():
            held = Counter(w for value in leaves(change.now).values() for w in _words(value))
            if any(held[word] > come[word] for word in gone if not word.isdigit()):
                return False
        return not all(word in self._read_alike for word in swapped)

    @cached_property
    def _replies(self) -> list[tuple[Attempt, list[str], list[str]]]:
        """Each reply, with its words in the baseline and here."""
        usual: dict[Hashable, list[Attempt]] = defaultdict(list)
        for attempt in self._usual.attempts:
            usual[_asked(attempt.request)].append(attempt)
        return [
            (attempt, _said(twins.pop(0)), _said(attempt))
            for attempt in self._view.attempts
            if (twins := usual[_asked(attempt.request)])
        ]

    @cached_property
    def _trades(self) -> set[Trade]:
        """What a service gave for a request in the baseline, and what it gave for it here."""
        made = {each.request for each in self._view.history.of(events.Effect)}
        trades: set[Trade] = set()
        read: set[Trade] = set()
        for attempt, was, now in self._replies:
            request = attempt.request
            echoed = set(_words(f"{request.path} {request.query} {request.body}"))
            pairs = zip(was, now, strict=True) if len(was) == len(now) else ()
            moved = {(one, other) for one, other in pairs if one != other and other not in echoed}
            (trades if request.id in made else read).update(moved)
        # What a read gave counts only if it went round: a stale value is just one that differs.
        both = {was for was, _ in read} & {now for _, now in read}
        return trades | {pair for pair in read if both.issuperset(pair)}

    def _known_words(self, change: StateChange) -> set[str]:
        """Those that mean something: the same in every run, or handed out by a service."""
        runs = (leaves(run).values() for run in change.runs)
        steady = set.intersection(*({w for leaf in run for w in _words(leaf)} for run in runs))
        return steady.union(*self._trades)

    @cached_property
    def _read_alike(self) -> set[str]:
        reads = (each for each in self._replies if each[0].request.method == "GET")
        return {word for _, was, now in reads if was == now for word in was}

    def _saw_otherwise(self, branch: str) -> bool:
        """Whether it read other things than in the baseline. After a join, whether any did."""
        return branch in self._surprised or (bool(self._surprised) and branch not in self._parallel)

    @cached_property
    def _parallel(self) -> set[str]:
        return {name for each in self._view.history.of(events.Branched) for name in each.branches}

    @cached_property
    def _surprised(self) -> set[str]:
        usual, again, now = (self._told(view) for view in (self._usual, self._again, self._view))
        steady = {branch: usual[branch] & again[branch] for branch in usual.keys() | now.keys()}
        return {
            branch
            for branch, words in steady.items()
            if words - now[branch] or now[branch].total() > usual[branch].total()
        }

    def _told(self, view: HistoryView) -> dict[str, Counter[str]]:
        """What each branch read, apart from the ids of what it made and of a model's replies."""
        told: dict[str, Counter[str]] = defaultdict(Counter)
        models = {each.request for each in view.history.of(events.Tokens)}
        made = {each.request for each in view.history.of(events.Effect)}
        for attempt in (each for each in view.attempts if each.request.id not in made):
            is_model = attempt.request.id in models
            said = (word for word in _said(attempt) if not (is_model and _has_digit(word)))
            told[attempt.request.branch].update(said)
        items: dict[str, Any] = {}
        for call in view.history.of(events.StoreCall):
            if call.writes:
                items[call.item] = call.value
            elif call.operation == "get":
                told[call.branch].update(_words(json.dumps(items.get(call.item))))
        return told


def twin_in_baseline(shortfall: Shortfall, ledger: Ledger) -> Applied | None:
    """An effect that two branches both made in the baseline, and only one of them made here."""
    usual = shortfall.missing.usual
    for applied, place in ledger.places.items() if shortfall.instead is None else ():
        twin = place.usual
        is_alike = twin.kind == usual.kind and shortfall.missing.template.fits(twin.identity)
        is_beside = (
            twin.request.turn == usual.request.turn and twin.request.branch != usual.request.branch
        )
        if is_alike and is_beside:
            return applied
    return None


def _without_measurements(change: StateChange) -> StateChange:
    """A duration differs in every run, in whichever item of a list it has ended up."""
    first, *others = runs = [leaves(run) for run in change.runs]
    varying = {
        _INDEX.sub("", path)
        for path, value in first.items()
        if isinstance(value, float) and any(other.get(path) != value for other in others)
    }

    def steadied(flat: dict[str, Any]) -> dict[str, Any]:
        is_measured = {
            p for p, v in flat.items() if isinstance(v, float) and _INDEX.sub("", p) in varying
        }
        return flat | dict.fromkeys(is_measured, 0.0)

    return StateChange(list(map(steadied, runs)), steadied(leaves(change.now)), change.branch)


def _acted(view: HistoryView, like: Applied) -> bool:
    """Whether that branch did, in this run, something of that kind."""
    # What a service keeps has one effect, of its last writer. The points show the others.
    points = (p for p in view.history.of(events.PointReached) if p.at.edge == "effect")
    ids = {point.request for point in points} | {e.request for e in view.history.of(events.Effect)}
    acts = (view.requests.get(id or 0) for id in ids)
    return any(_asked(request) == _asked(like.request) for request in acts if request)


def _asked(request: events.Request) -> Hashable:
    return request.turn, request.branch, request.service, re.sub(r"\d+", "", route(request))


def _said(attempt: Attempt) -> list[str]:
    return _words(attempt.response.body) if attempt.response else []


def _words(value: Any) -> list[str]:
    text = value if isinstance(value, str) else json.dumps(value)
    return _WORD.findall(_MOMENT.sub("TIME", text))


def _has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def _masked(word: str, steady: set[str]) -> str:
    """An id that is new in each run matches any other."""
    return "ID" if word not in steady and len(word) > 5 and _has_digit(word) else word


def _unordered(flat: Mapping[str, Any], steady: set[str], back: Mapping[str, str] = {}) -> Any:
    """The data, with no order among the items of a list or the words of a text."""
    if "" in flat:
        return sorted(_masked(back.get(word, word), steady) for word in _words(flat[""]))
    members: dict[str, dict[str, Any]] = defaultdict(dict)
    for path, value in flat.items():
        name, _, rest = path.partition(".")
        members[name][rest] = value
    return sorted(
        repr(("" if name.isdigit() else _masked(name, set()), _unordered(each, steady, back)))
        for name, each in members.items()
    )
