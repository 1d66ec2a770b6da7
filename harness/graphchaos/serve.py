"""`chaos serve`: a scenario's fakes and their faults, kept up for use by hand."""

from __future__ import annotations

import asyncio
import shlex
import signal
import socket
import sys
from contextlib import AsyncExitStack

from graphchaos.common.errors import UsageError
from graphchaos.formats import limits, points
from graphchaos.history import events
from graphchaos.history.redact import Redactor
from graphchaos.network.base import GET_TOXIPROXY, Network
from graphchaos.plugin.faults import Fault, LinkFault, ServiceFault
from graphchaos.plugin.services import CHECKPOINTER, HttpService
from graphchaos.processes.ports import LOOPBACK
from graphchaos.scenario import Scenario, variables
from graphchaos.scenario.secrets import secrets_of
from graphchaos.terminal.text import printable
from graphchaos.trial.run_resources import TrialSpec, open_run_resources
from graphchaos.trial.state import TrialState
from graphchaos.trial.trial_resources import TrialResources
from graphchaos_fakes import warm_up

_LAST_PORT = 65535
_CHECK_EVERY_S = 1.0


class LoggingState(TrialState):
    """Prints what a trial would keep, so that it can run for days."""

    def __init__(self, scenario: Scenario, faults: list[Fault]) -> None:
        self._redactor = Redactor(secrets_of(scenario))
        self._applied: set[int] = set()
        super().__init__(scenario, faults, fast=False)

    def say(self, text: str) -> None:
        print(printable(self._redactor.text(text)), file=sys.stderr, flush=True)

    def doubt(self, reason: str, message: str, subject: str | None = None) -> None:
        self.say(message)

    def add(self, event: events.Event) -> None:
        if text := self._describe(event):
            self.say(f"{event.t:9.3f}s  {text}")
        if isinstance(event, events.Request):
            self.calls.all[:] = [c for c in self.calls.all if not c.answered and not c.hangup]
            self._applied &= {call.id for call in self.calls.all}
            if event.id % limits.TRIAL_EVENTS == 0:
                self._forget(event.id)

    def _describe(self, event: events.Event) -> str | None:
        match event:
            case events.FaultFired():
                return f"#{event.request} fault: {event.label}"
            case events.FaultWindow():
                return f"fault {'on' if event.open else 'off'}: {self.faults[event.fault].label()}"
            case events.Effect():
                self._applied.add(event.request)
            case events.Hangup():
                return f"{self._request(event.request)} -> the client left"
            case events.Response():
                fate = [event.status, event.spoiled, event.replayed and "replayed"]
                fate.append(event.request in self._applied and "effect applied")
                told = ", ".join(str(part) for part in fate if part)
                return f"{self._request(event.request)} -> {told}"
        return None

    def _request(self, id: int) -> str:
        sent = (call.event for call in self.calls.all if call.id == id)
        return f"#{id}" + "".join(
            f" {r.service} {r.method} {self._redactor.text(r.path)[:200]}" for r in sent
        )

    def _forget(self, requests: int) -> None:
        self.say(f"After {requests:,} requests, the fakes forget their objects and keys.")
        for gate in self.gates.values():
            gate.forget()


def why_not(fault: Fault, scenario: Scenario, network: Network) -> str | None:
    """Why a fault cannot apply when we do not run the agent."""
    if not isinstance(fault, ServiceFault) or fault.rewords_the_work:
        return "it needs the agent's process, which only `chaos run` controls"
    if fault.service == CHECKPOINTER:
        return "no checkpointer is served"
    if fault.service not in scenario.services:
        return "that service lives in the agent's process"
    if fault.turns is not None:
        return "there are no turns here. Use `from` and `for`"
    if isinstance(fault.from_, str):
        point = points.parse(fault.from_)
        if point.kind != "service" or point.subject not in scenario.services:
            return f"{point} is inside the agent's process"
    if isinstance(fault, LinkFault) and not network.takes_link_faults:
        return f"it needs Toxiproxy. {GET_TOXIPROXY.rstrip('.')}"
    return None


def _fixed_ports(names: list[str], first: int) -> dict[str, int]:
    if not 1 <= first <= _LAST_PORT - len(names) + 1:
        raise UsageError(f"--port {first}: the ports must lie between 1 and {_LAST_PORT}")
    ports = {name: first + index for index, name in enumerate(names)}
    for name, port in ports.items():
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError as error:
            raise UsageError(f"--port {first}: {name} cannot have {port}: {error}") from None
    return ports


def _exports(scenario: Scenario, place: TrialResources) -> dict[str, str]:
    """The services' variables, and those of `env` that are made from their URLs."""
    urls = {f"{name}.url" for name in scenario.services}
    exports = dict(place.service_variables)
    for name, value in scenario.env.items():
        used = {reference for reference, _ in variables.references(value)}
        if used and used <= urls and name.isidentifier():
            exports[name] = place.expand(value)
    return exports


async def serve(written: Scenario, *, network: str, port: int | None) -> None:
    services = {
        name: spec
        for name, spec in written.services.items()
        if isinstance(spec, HttpService) and spec.has_url
    }
    if not services:
        raise UsageError(f"{written.file}: it has no HTTP services to serve")
    scenario = written.model_copy(
        update={"services": services, "confine": False}
        | dict.fromkeys(("command", "checkpointer", "store"))
    )
    ports = None if port is None else _fixed_ports(list(services), port)
    stopped = asyncio.get_running_loop().create_future()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopped.cancel)

    async with AsyncExitStack() as stack:
        opening = open_run_resources([], network=network, isolation="spawn", warn=lambda _: None)
        shared = await stack.enter_async_context(opening)
        warm_up()
        reasons = [(fault, why_not(fault, scenario, shared.network)) for fault in scenario.faults]
        trial = LoggingState(scenario, [fault for fault, reason in reasons if reason is None])
        place = TrialResources(shared, TrialSpec(scenario, "own"), trial, stack)
        try:
            await place.set_up(ports)
            for fault, reason in reasons:
                if reason:
                    trial.say(f"Not applied: {fault.label()}: {reason}.")
            await trial.sequencer.spawn(trial.injector.begin_turn(1))
            for name, value in _exports(scenario, place).items():
                print(printable(f"export {name}={shlex.quote(value)}"))
            sys.stdout.flush()
            trial.say(f"Serving {', '.join(services)} ({shared.network.name}). Ctrl-C stops.")
            ends = [stopped, trial.sequencer.failure]
            while not any(end.done() for end in ends):
                # Nothing else would notice a dead proxy: requests just stop arriving.
                for link in trial.links.values():
                    await asyncio.to_thread(link.check)
                await asyncio.wait(
                    ends, timeout=_CHECK_EVERY_S, return_when=asyncio.FIRST_COMPLETED
                )
            if trial.sequencer.failure.done():
                trial.sequencer.failure.result()
        finally:
            await trial.sequencer.close()
