"""Joins the two views of each request: the worker's, which sent it, and the gate's."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from graphchaos.formats import branches
from graphchaos.formats.protocol import Called, Sending
from graphchaos.gate.client import Client
from graphchaos.history.events import UNSEEN, Event, Hangup, Request, Response
from graphchaos.trial.journal import Journal
from graphchaos.trial.process import AgentProcess
from graphchaos.trial.sequencer import Traffic


@dataclass(eq=False)
class Serving:
    """How far the gate has got with a call."""

    client: Client
    over: bool = False  # Its fate is decided: no more faults, and no more acting.
    went_well: bool = False
    streaming: bool = False
    was_reset: bool = False


@dataclass(eq=False)
class Call:
    journal: Journal
    event: Request
    process: AgentProcess | None
    number: int | None = None  # None if no worker announced it: a command, or an agent's child.
    scheduled_writes: int = 0
    timeout: float | None = None  # Its socket's; 0 if an event loop keeps the time.
    exchange: Serving | None = None
    bad_link: bool = False  # A link fault was on while it was open.
    closed: bool = False  # The client has closed its connection.
    hangup: Hangup | None = None
    retracted: bool = False  # It is left out of the history.
    branch: branches.Branch = ()

    @property
    def id(self) -> int:
        return self.event.id

    @property
    def service(self) -> str:
        return self.event.service

    @property
    def answered(self) -> bool:
        client = self.exchange.client if self.exchange else None
        return client is not None and (client.sent > 0 or client.dropped)

    def record(self, event: Event) -> None:
        """It belongs to the request's turn and process, however late it comes."""
        if not self.retracted:
            self.journal.record(event, process=self.event.process, turn=self.event.turn)

    def client_left(self) -> None:
        if self.process is None or self.process.alive:
            self.hang_up(self.journal.sequencer.now())
        self.journal.sequencer.poke()

    def close(self, t: float, received: int) -> None:
        self.closed = True
        sent = self.exchange.client.sent if self.exchange else 0
        if received == 0 or (self.bad_link and received < sent):
            self.hang_up(t)

    def hang_up(self, t: float) -> None:
        if self.hangup is None:
            self.hangup = Hangup(request=self.id)
            self.record(self.hangup)
        # The worker's time is the earlier and the truer: the gate may hear only after a jump.
        self.hangup.t = min(self.hangup.t, t)


class CallTracker:
    def __init__(self, journal: Journal, processes: Sequence[AgentProcess]) -> None:
        self._journal = journal
        self._processes = processes
        self.on_begin: Callable[[Call], None] = lambda _: None
        self.has_bad_link: Callable[[str], bool] = lambda _: False
        self._ids = itertools.count(1)
        self.all: list[Call] = []
        self._numbered: dict[tuple[int, int], Call] = {}
        self.unarrived: set[Call] = set()

    def get(self, process: int, number: int) -> Call | None:
        return self._numbered.get((process, number))

    def announce(self, process: AgentProcess, called: Called) -> Call:
        path, _, query = called.target.partition("?")
        call = self.begin(called.service, called.method, process)
        call.number, call.scheduled_writes = called.call, called.scheduled_writes
        call.timeout, event = called.timeout, call.event
        event.t, event.path, event.query, event.slept_s = called.t, path, query, called.slept_s
        event.node, event.task, event.source = called.node, called.task, called.source
        call.branch, event.branch = called.branch, branches.name(called.branch)
        self._numbered[process.number, called.call] = call
        if called.refused:
            call.close(called.t, 0)
        elif called.arguments is None:
            self.unarrived.add(call)
        return call

    def relayed(self, process: AgentProcess, sending: Sending) -> Call:
        """A request that a relay found in a worker's bytes. Only these have numbers below 0."""
        call = self.begin(sending.service, "", process)
        call.number, call.scheduled_writes = -call.id, sending.scheduled_writes
        call.timeout, event = sending.timeout, call.event
        event.node, event.task, event.source = sending.node, sending.task, sending.source
        call.branch, event.branch = sending.branch, branches.name(sending.branch)
        self._numbered[process.number, call.number] = call
        return call

    def claim(self, service: str, mark: str | None) -> Call:
        """The call that a request at the gate belongs to. `mark` is the worker's header."""
        for process in self._processes:
            process.catch_up()
        numbers = [int(part) for part in (mark or "").split(".") if part.isdecimal()]
        call = self.get(*numbers) if len(numbers) == 2 else None
        if call is None or call.exchange is not None:
            begun = self.begin(service, "", self._processes[-1] if self._processes else None)
            begun.event.external = call is None
            return begun
        self.unarrived.discard(call)
        return call

    def begin(self, service: str, method: str, process: AgentProcess | None) -> Call:
        event = Request(id=next(self._ids), service=service, method=method, path="")
        self._journal.record(event, process=process.number if process else 0)
        call = Call(self._journal, event, process)
        self.all.append(call)
        self.on_begin(call)
        return call

    def unseen(self, service: str, process: int, t: float) -> Request:
        """Stands in the history for a write that was noticed only after it had been made."""
        request = Request(id=next(self._ids), service=service, method=UNSEEN, path="")
        for event in (request, Response(request=request.id, status=200)):
            self._journal.record(event, process=process)
            event.t = t
        return request

    def retract(self, call: Call) -> None:
        """For a protocol's housekeeping, which is known as such only once it has come whole."""
        call.retracted = True
        self.all.remove(call)
        for event in filter(None, (call.event, call.hangup)):
            self._journal.remove(event)

    def open_on(self, service: str) -> list[Call]:
        waiting = (call for call in self.all if not (call.answered or call.closed or call.hangup))
        return [c for c in waiting if c.service == service and (not c.process or c.process.alive)]

    def background_trouble(self, process: AgentProcess) -> bool:
        """Whether a request from outside any task has not gone well, and so may yet be retried."""
        last = {c.service: c for c in self.all if c.process is process and c.event.task is None}
        return any(map(_went_badly, last.values()))

    def being_served(self, process: AgentProcess) -> bool:
        """Whether it waits for a reply that will come."""
        return any(c.exchange and not c.exchange.over for c in self._awaited(process))

    def ignored(self, process: AgentProcess) -> bool:
        """Whether it waits for a reply that never will."""
        return any(c.exchange and c.exchange.over for c in self._awaited(process))

    def _awaited(self, process: AgentProcess) -> list[Call]:
        own = (call for call in self.all if call.process is process)
        return [call for call in own if not (call.answered or call.closed or call.hangup)]

    def failed_changes(self, process: AgentProcess, since: int = 0) -> bool:
        """Whether its last request to change something on some service has not gone well."""
        own = (call for call in self.all[since:] if call.process is process)
        last = {c.service: c for c in own if c.event.method not in ("GET", "HEAD")}
        return any(map(_went_badly, last.values()))

    def has_lost_a_reply(self, asking: Call) -> bool:
        """Whether another service's last request since this one's previous request was reset."""
        last: dict[str, Call] = {}
        for call in reversed(self.all):
            if call.service == asking.service and call.exchange and call.exchange.went_well:
                break
            last.setdefault(call.service, call)
        others = (call.exchange for call in last.values() if call.service != asking.service)
        return any(exchange and exchange.was_reset for exchange in others)

    @property
    def is_refused_for_good(self) -> bool:
        """Whether a model has refused the same messages from two processes, as it would again."""
        earlier, last = [None, None, *(call.event for call in self.all)][-2:]
        if not (earlier and last and last.history_flaw):
            return False
        return earlier.fingerprint == last.fingerprint and earlier.process != last.process

    def traffic(self) -> Traffic:
        traffic = Traffic()
        moving = [c for c in self.unarrived if not (c.bad_link and (c.closed or _orphaned(c)))]
        for process in self._processes:
            for number, received in process.idle.waiting_on.items() if process.idle else ():
                call = self.get(process.number, number)
                if call is None or call.exchange is None:
                    continue
                client = call.exchange.client
                if client.dropped or client.gone or received < client.sent:
                    moving.append(call)
                elif call.exchange.over and not client.sent:
                    traffic.ignored = True
        traffic.on_a_bad_link = any(call.bad_link for call in moving)
        traffic.on_the_wire = any(not call.bad_link and not _abandoned(call) for call in moving)
        # A handshake is a request on its way, though not yet a call.
        for process in self._processes:
            for service in process.idle.handshakes if process.idle else ():
                if self.has_bad_link(service):
                    traffic.on_a_bad_link = True
                else:
                    traffic.on_the_wire = True
        return traffic


def _went_badly(call: Call) -> bool:
    return bool(call.hangup) or not (call.exchange and call.exchange.went_well)


def _orphaned(call: Call) -> bool:
    return call.process is not None and not call.process.alive


def _abandoned(call: Call) -> bool:
    """Its client left a while ago and it has not come, so it was never sent whole."""
    return (call.closed or _orphaned(call)) and call.journal.sequencer.now() - call.event.t > 1
