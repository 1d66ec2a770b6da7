from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal

from pydantic import Field

from graphchaos.formats import branches
from graphchaos.formats.branches import Branch
from graphchaos.formats.protocol import Waiting
from graphchaos.formats.values import Count, Many, Positive, suggest
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import Diagnosis, Repetition, Work
from graphchaos.plugin.schedules import ORDER_ADVICE, Schedule, ScheduleFault

# How long, in one fan-out, the sleeps of those who go first may hold the others up. A sleeper may
# be polling for one of them, and a call may have a timeout.
_SLEEP_BUDGET_S = {"start": 3.0, "call": 0.5}
_SHORTEST_SLEEP_S = 0.02  # What a sleep counts for at least, so that a tight poll soon ends.


class Order(ScheduleFault):
    """Parallel tasks and tool calls start, and are answered, in another order."""

    type: Literal["order"]
    first: Many[str] = Field([], description="The branches that go first, in this order.")
    pause: dict[str, Positive] = Field(
        {},
        description="For a branch, the number of the call, from 1, before which it lets the "
        "others go ahead.",
    )
    seed: Count | None = Field(
        None,
        description="Draws the order of the other branches, and 0 reverses the usual one. "
        "Default: the scenario's, or with `first` or `pause` the order of "
        "`add_node`.",
    )
    overlap: bool | None = Field(
        None,
        description="The branches take turns, one call each. If false, each runs as far as it "
        "can. Default: true, unless `first` or `pause` is given.",
    )

    told_as = "parallel work runs in another order"

    @property
    def named(self) -> list[str]:
        return list(dict.fromkeys([*self.first, *self.pause]))

    def label(self) -> str:
        said = [f"first={','.join(self.first)}"] if self.first else []
        said += [f"pause={name}:{call}" for name, call in self.pause.items()]
        said += [] if self.seed is None else [f"seed={self.seed}"]
        said += [] if self.overlap is None else [f"overlap={str(self.overlap).lower()}"]
        return " ".join([self.type, *said])

    def schedule(self, seed: int, fired: Callable[[], None]) -> Schedule:
        return _Priorities(self, seed, fired)

    def why_unfired(self, history: History) -> str:
        parallel = [name for each in history.of(events.Branched) for name in each.branches]
        if not parallel:
            return "no tasks or tool calls ran in parallel."
        for name in self.named:
            if name not in parallel:
                return f"{name} did not run beside another branch. {suggest(name, parallel)}"
        return "a trial follows only its first `order`."

    def explain(self, fired: events.FaultFired, first: Work, again: Work) -> Repetition | None:
        if not (isinstance(first, events.Request) and isinstance(again, events.Request)):
            return None
        same_run = (first.process, first.turn) == (again.process, again.turn)
        if not same_run or first.branch == again.branch:
            return None
        return Repetition(
            f"in this order, {first.branch} and {again.branch} both did it", ORDER_ADVICE
        )

    def diagnose(
        self, fired: events.FaultFired, end: events.TurnEnded | events.TrialEnded, history: History
    ) -> Diagnosis | None:
        if any(other.fault != fired.fault for other in history.of(events.FaultFired)):
            return None
        return Diagnosis(ORDER_ADVICE, "it depends on the order of parallel tasks")


class _Priorities:
    """As in PCT: the branch of the highest priority goes on, and a pause makes it the lowest."""

    def __init__(self, fault: Order, seed: int, fired: Callable[[], None]) -> None:
        self._fault, self._salt = fault, seed
        self._seed = (seed if not fault.named else 0) if fault.seed is None else fault.seed
        self._overlap = not fault.named if fault.overlap is None else fault.overlap
        self._fired: Callable[[], None] | None = fired
        self._unseen = set(fault.named)
        self._calls: Counter[str] = Counter()  # Those that have been let go, by named branch.
        self._paused: dict[str, int] = {}
        self._round = 0
        self._arrived: dict[int, int] = {}  # The round in which each began to wait.
        self._slept: dict[int, float] = {}

    def choose(self, waiting: Sequence[Waiting]) -> Waiting | None:
        self._round += 1
        self._arrived = {each.id: self._arrived.get(each.id, self._round) for each in waiting}
        held = [each for each in waiting if each.kind in ("start", "call")]
        if outside := next((each for each in held if not each.branch), None):
            return outside
        if busy := {each.branch for each in waiting if each.kind == "busy"}:
            # The store is at work. Only what it asks for itself, such as an embedding, goes on.
            return next((each for each in held if each.branch in busy), None)
        if len({each.branch for each in waiting}) > 1:
            self._note_rivals(waiting)
        else:
            self._slept.clear()
        if not held:
            return None
        self._pause(held)
        chosen = min(held, key=self._priority)
        if not self._overlap and (sleeper := self._sleeper_ahead(chosen, waiting)):
            return sleeper
        if chosen.kind == "call":
            self._calls.update(self._pauses_over(chosen))
        return chosen

    def _note_rivals(self, waiting: Sequence[Waiting]) -> None:
        for name in {branches.name(each.branch) for each in waiting} if self._unseen else ():
            self._unseen -= {each for each in self._unseen if branches.is_within(name, each)}
        if self._fired and not self._unseen:
            self._fired()
            self._fired = None

    def _pauses_over(self, waiting: Waiting) -> list[str]:
        name = branches.name(waiting.branch)
        return [each for each in self._fault.pause if branches.is_within(name, each)]

    def _pause(self, held: list[Waiting]) -> None:
        for name in (n for each in held if each.kind == "call" for n in self._pauses_over(each)):
            if self._calls[name] + 1 == self._fault.pause[name]:
                self._paused.setdefault(name, len(self._paused) + 1)

    def _sleeper_ahead(self, chosen: Waiting, waiting: Sequence[Waiting]) -> Waiting | None:
        sleeper = min((w for w in waiting if w.kind == "sleep"), key=self._priority, default=None)
        if sleeper is None or self._place(sleeper.branch) >= self._place(chosen.branch):
            return None
        slept = self._slept | {sleeper.id: max(sleeper.seconds, _SHORTEST_SLEEP_S)}
        if sum(slept.values()) > _SLEEP_BUDGET_S[chosen.kind]:
            return None
        self._slept = slept
        return sleeper

    def _priority(self, waiting: Waiting) -> tuple[Any, ...]:
        arrived, place = self._arrived[waiting.id], self._place(waiting.branch)
        return (arrived, place) if self._overlap else (place, arrived)

    def _place(self, branch: Branch) -> list[tuple[Any, ...]]:
        return [self._among_siblings(branch[: depth + 1]) for depth in range(len(branch))]

    def _among_siblings(self, branch: Branch) -> tuple[Any, ...]:
        name, first = branches.name(branch), self._fault.first
        ahead = (place for place, each in enumerate(first) if branches.is_within(each, name))
        return self._paused.get(name, 0), next(ahead, len(first)), self._drawn(branch)

    def _drawn(self, branch: Branch) -> Any:
        label, rank = branch[-1]
        if self._seed == 0 and self._fault.named:
            return rank
        if self._seed == 0:  # The reverse of the usual order, which goes by name.
            return [-ord(letter) for letter in label.partition("[")[0] + "."], -rank[1]
        # Seeds come in opposite pairs, so that two trials put every branch before every other.
        draw = f"{self._salt}/{(self._seed + 1) // 2}/{[fork.rank for fork in branch]}"
        number = int.from_bytes(hashlib.sha256(draw.encode()).digest()[:8])
        return number if self._seed % 2 else -number
