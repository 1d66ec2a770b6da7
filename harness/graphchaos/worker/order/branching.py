"""Tells the history which branches ran side by side, and holds each until its turn."""

from __future__ import annotations

from collections.abc import Iterable

from graphchaos.formats import branches
from graphchaos.formats.branches import Branch
from graphchaos.history.events import Branched
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.context import CURRENT, Progress, Task, branch_of
from graphchaos.worker.order.holds import HoldKind
from graphchaos.worker.order.scheduler import Scheduler


class Branching:
    def __init__(self, channel: Channel, progress: Progress, scheduler: Scheduler) -> None:
        self._channel, self._progress, self._scheduler = channel, progress, scheduler

    async def await_turn(self, hold: HoldKind, kind: str = "start") -> None:
        task = CURRENT.get()
        assert task is not None
        turn = hold()
        self._scheduler.start_in_order(task.order, turn.release, branch_of(task), kind)
        await turn.wait()

    def note_siblings(self, task: Task) -> None:
        """Once a task has got its turn, all that were submitted with it are waiting too."""
        if task.has_siblings:
            return
        running = (each for each in self._progress.running.copy() if not each.is_entry)
        siblings = [each for each in running if each.branch[:-1] == task.branch[:-1]]
        # Calls of one subgraph that a node gathers are one branch, which has no order to choose.
        if len(parallel := {each.branch for each in siblings}) > 1:
            self.note_fan_out(task, sorted(parallel))
            for each in siblings:
                each.has_siblings = True

    def note_fan_out(self, task: Task, parallel: Iterable[Branch]) -> None:
        ranked = sorted(parallel, key=lambda branch: branch[-1].rank)
        names, ranks = list(map(branches.name, ranked)), [list(each[-1].rank) for each in ranked]
        self._channel.record(Branched(branches=names, ranks=ranks, step=task.step))
