"""Reads circuit breakers out of node outputs, as they happen."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from graphchaos.formats.paths import MISSING, dig
from graphchaos.history.events import BreakerSeen
from graphchaos.history.json_data import as_state, plain
from graphchaos.worker.base.channel import Channel


class Breakers:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.paths: str | dict[str, str] | None = None
        self._seen: set[str] = set()

    def in_input(self, value: Any) -> dict[str, Any]:
        return self._read(value) if self.paths else {}

    def in_output(
        self, task: str, before: dict[str, Any], writes: Iterable[tuple[str, Any]]
    ) -> None:
        if not self.paths:
            return
        for channel, value in writes:
            found = self._read(as_state(channel, value))
            for service, breaker in found.items():
                # A parallel node that hands back its stale copy of another's breaker says nothing.
                if service not in self._seen or breaker != before.get(service):
                    self._record(service, breaker, task)

    def in_state(self, state: Any) -> None:
        for service, breaker in self.in_input(state).items():
            self._record(service, breaker, None)

    def _read(self, value: Any) -> dict[str, Any]:
        assert self.paths is not None
        paths = {"": self.paths} if isinstance(self.paths, str) else self.paths
        if isinstance(value, dict) and "." not in paths.values():
            roots = {path.partition(".")[0] for path in paths.values()}
            value = {key: value[key] for key in roots if key in value}
        data = plain(value)
        found = {service: dig(data, path) for service, path in paths.items()}
        if isinstance(self.paths, str):
            return found[""] if isinstance(found[""], dict) else {}
        return {service: breaker for service, breaker in found.items() if breaker is not MISSING}

    def _record(self, service: str, breaker: Any, task: str | None) -> None:
        word = breaker.get("state") if isinstance(breaker, dict) else breaker
        state = str(word).lower().replace("_", "-")
        if state in ("closed", "open", "half-open"):
            self._seen.add(service)
            self._channel.record(BreakerSeen(service=service, state=state, task=task))
