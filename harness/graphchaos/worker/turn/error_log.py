"""Notes which task wrote each entry of the agent's error log, and when."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from graphchaos.formats.paths import dig, entries
from graphchaos.history.events import Logged
from graphchaos.history.json_data import as_state, plain
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.context import Task


class ErrorLogWatcher:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.path: str | None = None

    def in_input(self, state: Any) -> list[Any]:
        if self.path is None:
            return []
        root = self.path.partition(".")[0]
        if isinstance(state, dict) and root:
            state = {root: state.get(root)}
        return entries(dig(plain(state), self.path))

    def in_output(self, task: Task, before: list[Any], writes: Iterable[tuple[str, Any]]) -> None:
        logged = Logged(node=task.name, task=task.key, entries=[])
        left = list(before)
        for channel, value in writes if self.path else ():
            for entry in self.in_input(as_state(channel, value)):
                # Equal text that is another object was written anew, not handed back.
                old = [e for e in left if e is entry or (not isinstance(e, str) and e == entry)]
                if old:
                    left.remove(old[0])
                (logged.carried if old else logged.entries).append(entry)
        if logged.entries or logged.carried:
            self._channel.record(logged)
