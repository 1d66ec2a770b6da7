"""Hands each input to an entry. We add no checkpointer, and resume nothing."""

from __future__ import annotations

from typing import Any

from graphchaos.formats.protocol import Job, ReopenTurn, RunTurn, TurnHead
from graphchaos.history.events import TurnCancelled, TurnStarted
from graphchaos.worker.entry import routes
from graphchaos.worker.entry.asgi import AsgiApp
from graphchaos.worker.entry.calls import FunctionEntry, ScriptEntry
from graphchaos.worker.probes.host import Host
from graphchaos.worker.startup.importing import LoadError
from graphchaos.worker.state import WorkerState
from graphchaos.worker.turn.caller import Cancelled

Entry = AsgiApp | FunctionEntry | ScriptEntry


def open_entry(worker: WorkerState, probes: list[Host], job: Job, target: Any) -> Entry:
    if job.entry == "script":
        return ScriptEntry(worker, probes, job.graph.rpartition(":")[0])
    if job.entry == "app" and routes.is_app(target):
        return AsgiApp(worker, probes, target)
    if routes.is_app(target):
        problem = "is an ASGI app, so each input is a request, as in {method: POST, path: /orders}"
    elif job.entry == "app":
        problem = "is no ASGI app. If it makes one, add () to its name"
    elif not callable(target):
        kind = type(target).__name__
        problem = f"is a {kind}, and not an ASGI app or a function. For a graph, use 'graph'"
    else:
        return FunctionEntry(worker, probes, target)
    raise LoadError(f"{job.graph} {problem}.")


class Deliveries:
    def __init__(self, worker: WorkerState, entry: Entry, probes: list[Host]) -> None:
        self._worker, self._entry, self._probes = worker, entry, probes

    async def run(self, order: RunTurn | ReopenTurn) -> None:
        channel, input = self._worker.channel, order.input
        channel.turn = order.turn
        self._worker.progress.raisers.clear()
        for probe in self._probes:
            input = probe.on_input(input)
        call = self._entry.describe(input)
        if isinstance(order, ReopenTurn):
            fault = next(probe for probe in self._probes if probe.order.fault == order.fault)
            fault.begin_again("redelivery", call)
        else:
            channel.record(TurnStarted(how="again" if order.takeover else "input", call=call))
            channel.send(TurnHead(None), flush=False)
        copies = 1 + sum(probe.doubles() for probe in self._probes)
        try:
            channel.record(await self._entry.deliver(input, copies), flush=True)
        except Cancelled:
            channel.record(TurnCancelled(), flush=True)
