"""The worker's half of `refuse`."""

from __future__ import annotations

from typing import Any

from graphchaos.worker.probes.host import Host
from graphchaos.worker.turn.answers import for_each_action


def install(host: Host, settings: tuple[str | None, int, Any]) -> None:
    wanted, nth, refusal = settings
    stops: list[int] = []  # Each is known by how many tasks had started by then.
    is_due, payload = False, None

    def on_question(node: str, question: Any) -> None:
        nonlocal is_due, payload
        now = host.worker.progress.attempts
        is_its = wanted in (None, node, node.rpartition("/")[2])
        if is_its and now not in stops:
            stops.append(now)
            if len(stops) == nth:
                host.fired()
        is_due, payload = is_its and len(stops) == nth, question

    host.on_question = on_question
    host.on_answer = lambda _, answer: for_each_action(payload, refusal) if is_due else answer
