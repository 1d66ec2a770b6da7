"""The worker's half of `kill` with `drain`: wires SIGTERM to LangGraph's drain."""

from __future__ import annotations

import inspect
import signal
from typing import Any

from graphchaos.worker.probes.host import Host
from graphchaos.worker.startup.importing import LoadError


def install(host: Host, _: None) -> None:
    host.on_graph = _wire


def _wire(graph: Any, options: dict[str, Any]) -> None:
    if "control" not in inspect.signature(graph.stream).parameters:
        raise LoadError("'drain: true' needs LangGraph 1.2 or later")
    from langgraph.runtime import RunControl

    control = options.setdefault("control", RunControl())
    signal.signal(signal.SIGTERM, lambda *_: control.request_drain("SIGTERM"))
