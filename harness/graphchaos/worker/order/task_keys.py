"""Gives each task a place, `STEP.NAME.INDEX`, that is the same after a restart or a retry.

LangGraph's own counts of a task's calls run on through its retries, so we keep ours by attempt.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from graphchaos.worker.base.context import CURRENT


@dataclass
class _Attempt:
    graphs: Counter[str] = field(default_factory=Counter)  # Graphs called, by their nodes' names.
    is_retry: bool = False
    first_call: int | None = None  # LangGraph's number for a retry's first call of a `@task`.


class TaskKeys:
    def __init__(self) -> None:
        # Both are by LangGraph's task id.
        self._attempts: dict[str, _Attempt] = {}
        self._indexes: dict[str, str] = {}

    def begin_attempt(self, task_id: str, *, is_retry: bool) -> None:
        self._attempts[task_id] = _Attempt(is_retry=is_retry)

    def place(self, task_id: str, step: int, name: str, index: int) -> str:
        return f"{step:04}.{name}.{self._indexes.get(task_id) or f'{index:04}'}"

    def graph_called(self, nodes: Iterable[str]) -> dict[str, int]:
        """Of the nodes that the running task has called before, how often it has now."""
        caller = CURRENT.get()
        if caller is None:
            return {}
        called = self._attempts.setdefault(caller.id, _Attempt()).graphs
        called.update(nodes := list(nodes))
        return {name: called[name] for name in nodes if called[name] > 1}

    def graph_resumed(self, caller_id: str, nodes: Iterable[str]) -> None:
        """The call that follows goes on with an earlier one, so its tasks keep their keys."""
        called = self._attempts.setdefault(caller_id, _Attempt()).graphs
        called -= Counter(nodes)

    def in_a_repeated_call(self, task_id: str, nth: int, index: int) -> None:
        # In front, so that one key starts with another only if it runs inside it.
        self._indexes[task_id] = f"{nth}-{index:04}"

    def task_called(self, caller_id: str, number: int, task_id: str | None) -> None:
        attempt = self._attempts.setdefault(caller_id, _Attempt())
        if attempt.is_retry and attempt.first_call is None:
            attempt.first_call = number
        if task_id and attempt.first_call and number >= attempt.first_call:
            self._indexes[task_id] = f"{number - attempt.first_call:04}"
