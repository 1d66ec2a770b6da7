"""The names of work that can run side by side: a task, or one of a `ToolNode`'s calls."""

from __future__ import annotations

from typing import NamedTuple


class Fork(NamedTuple):
    """One branch, among those of the same parent."""

    label: str  # `a`, or with the number of a `Send`, a `@task` or a tool call, `a[2]`.
    rank: tuple[int, int]  # Where its node was added to the graph, and that number. No name.


Branch = tuple[Fork, ...]  # From the root graph inwards. Empty outside any task.


def name(branch: Branch) -> str:
    return "/".join(fork.label for fork in branch)


def is_within(inner: str | None, outer: str) -> bool:
    return f"{inner}/".startswith(f"{outer}/")
