"""Says now and then how far a long working out has come."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable

from graphchaos.history.words import plural

QUIET_S, _QUIET_RUNS = 20.0, 10  # Both must have passed since the last line.


class Progress:
    def __init__(self, name: str, say: Callable[[str], None]) -> None:
        self._name, self._say = name, say
        self._reached: set[Hashable] = set()
        self._said_at, self._runs_then = time.monotonic(), 0

    def note(self, runs: int, features: set[Hashable], nodes: set[Hashable]) -> None:
        self._reached |= features
        now = time.monotonic()
        if now - self._said_at >= QUIET_S and runs - self._runs_then >= _QUIET_RUNS:
            self._said_at, self._runs_then = now, runs
            reached = f"{len(nodes & self._reached)} of {plural(len(nodes), 'node')}"
            self._say(f"{self._name}: {runs} runs so far, which reached {reached}")
