"""Tells the history which branches ran side by side, and holds each until its turn."""

from __future__ import annotations

from collections.abc import Iterable

from graphchaos import branches
from graphchaos.branches import Branch
from graphchaos.history.events import Branched
from graphchaos.worker.base.channel import CHANNEL
from graphchaos.worker.base.context import CURRENT, PROGRESS, Task, branch_of
from graphchaos.worker.order.holds import HoldKind
from graphchaos.worker.order.scheduler import SCHEDULER


async def await_turn(hold: HoldKind, kind: str = "start") -> None:
    task = CURRENT.get()
    assert task is not None
    turn = hold()
    SCHEDULER.start_in_order(task.order, turn.release, branch_of(task), kind)
    await turn.wait()


def note_siblings(task: Task) -> None:
    """For a task that has just got its turn: all that were submitted with it are waiting too."""
    if task.has_siblings:
        return
    siblings = [each for each in PROGRESS.running.copy() if each.branch[:-1] == task.branch[:-1]]
    # Calls of one subgraph that a node gathers are one branch, which has no order to choose.
    if len(parallel := {each.branch for each in siblings}) > 1:
        note_fan_out(task, sorted(parallel))
        for each in siblings:
            each.has_siblings = True


def note_fan_out(task: Task, parallel: Iterable[Branch]) -> None:
    ranked = sorted(parallel, key=lambda branch: branch[-1].rank)
    names, ranks = list(map(branches.name, ranked)), [list(each[-1].rank) for each in ranked]
    CHANNEL.record(Branched(branches=names, ranks=ranks, step=task.step))
