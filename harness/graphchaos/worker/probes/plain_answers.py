"""The worker's half of `resume`."""

from __future__ import annotations

from graphchaos.worker.probes.host import Host


def install(host: Host, _: None) -> None:
    """Most callers write `Command(resume=answer)`, which LangGraph keeps for any task."""
    host.worker.caller.answers_by_id = False
