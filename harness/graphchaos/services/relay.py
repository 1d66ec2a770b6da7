"""Stands between the agent and a real server, and takes each write through the gate.

All else passes straight through. The trial is not at rest while the server works, and a reply is
sent whole, so the order of what the agent does is the same each time.
"""

from __future__ import annotations

import asyncio
import dataclasses
import socket
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from graphchaos.common.errors import HarnessError
from graphchaos.databases.base import Lease
from graphchaos.formats.protocol import Parked, Sending
from graphchaos.gate.client import Client
from graphchaos.gate.port import reset
from graphchaos.history.events import Connected, Read, Response
from graphchaos.history.excerpts import excerpt
from graphchaos.plugin.probes import Probe
from graphchaos.processes.ports import LOOPBACK
from graphchaos.services.relayed import Malformed, RelayedStore
from graphchaos.trial.process import AgentProcess
from graphchaos.trial.site import Site
from graphchaos_fakes import Reply, Request

CANCELLED = 0  # In place of a status: the client has withdrawn its request.
_POLL_S = 0.02
_LONGEST_STANDSTILL_S = 5.0  # For a server that is at work. Then the rest of the agent goes on.


class Relay:
    def __init__(self, site: Site, lease: Lease) -> None:
        self.site = site
        self.lease = lease
        self.conversations: set[WireConversation] = set()  # Every open connection.
        self.failed: set[str | None] = set()  # The readers whose last try a fault has refused.
        self.readers: set[str | None] = set()  # Nodes, and None for the agent's start.

    async def open(self, converse: Callable[[], WireConversation]) -> None:
        """Listens until the trial ends, and tells the agent where."""
        site = self.site
        listener = await asyncio.get_running_loop().create_server(converse, LOOPBACK, backlog=1024)
        site.stack.callback(self._close, listener)
        port = listener.sockets[0].getsockname()[1]
        site.url_parts = self.lease.parts(LOOPBACK, port)
        site.url = site.url_parts["url"]
        site.allow.append(f"{LOOPBACK}:{port}")
        site.passwords.append(self.lease.password)
        site.probe = Probe("graphchaos.worker.probes.drivers:install", (LOOPBACK, port))
        assert isinstance(site.gate.fake, RelayedStore)
        site.gate.fake.drop_connections = self.drop_connections
        site.trial.injector.unused.add(site.name)

    def drop_connections(self) -> None:
        for conversation in list(self.conversations):
            conversation.drop()

    def _close(self, listener: asyncio.Server) -> None:
        listener.close()
        for conversation in list(self.conversations):
            conversation.drop()
            conversation.leave_server()


class WireConversation(asyncio.Protocol):
    """One connection of the agent's, with its own to the server. A subclass knows the protocol."""

    def __init__(self, relay: Relay) -> None:
        self.relay = relay
        self.outbox = bytearray()  # For the agent, once all that it has sent is dealt with.
        self.held: HeldReply | None = None
        self._trial = relay.site.trial
        self._sequencer = self._trial.sequencer
        self._loop = asyncio.get_running_loop()
        self._inbox = bytearray()
        self._server: asyncio.Transport | None = None
        self._working = False
        self._answered: asyncio.Future[None] = self._loop.create_future()
        self._left: asyncio.Future[None] = self._loop.create_future()
        self._server_left: asyncio.Future[None] = self._loop.create_future()
        self._bytes_read = 0

    async def from_agent(self, data: bytes) -> None:
        """Deals with each whole message, by `tell`, `ask` or `submit`."""
        raise NotImplementedError

    def from_server(self, data: bytes) -> bool:
        """Puts whole messages in the outbox. True if it is now the agent's turn."""
        raise NotImplementedError

    async def is_blocked(self) -> bool:
        """Whether the server waits for another client, or for the clock."""
        raise NotImplementedError

    async def abandon(self) -> None:
        """Undoes what the server has of a write that will not be sent."""
        raise NotImplementedError

    def error(self, status: int) -> bytes:
        raise NotImplementedError

    def connection_made(self, transport: Any) -> None:
        self._agent: asyncio.Transport = transport
        self._port: int = (transport.get_extra_info("peername") or (None, 0))[1]
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.relay.conversations.add(self)
        self._trial.injector.unused.discard(self.relay.site.name)

    def data_received(self, data: bytes) -> None:
        self._inbox += data
        self._bytes_read += len(data)
        if not self._working:
            self._working = True
            self._sequencer.spawn(self._work())

    def eof_received(self) -> None:
        self.connection_lost(None)  # Now, before the clock can jump.

    def connection_lost(self, exc: Exception | None) -> None:
        _resolve(self._left)
        if self.held:
            self.held.leave()
        if not self._working:
            self.leave_server()

    def drop(self) -> None:
        reset(self._agent)
        self._park(None)
        _resolve(self._left)

    def leave_server(self) -> None:
        self.relay.conversations.discard(self)
        if self._server:
            self._server.close()

    async def _work(self) -> None:
        gate = self.relay.site.gate
        try:
            with gate.asking():
                try:
                    await self._connect()
                    while self._inbox:
                        data, self._inbox = bytes(self._inbox), bytearray()
                        await self.from_agent(data)
                except Malformed as error:
                    gate.reject(str(error))
                    self.drop()
                except Ended:
                    self._inbox.clear()
        finally:
            self._working = False
            self._flush()
            if self._left.done():
                self.leave_server()

    async def _connect(self) -> None:
        if self._server is None:
            self._meet_faults_at_start()
            host, port = self.relay.lease.host.strip("[]"), self.relay.lease.port
            try:
                self._server, _ = await self._loop.create_connection(
                    lambda: _ServerEnd(self), host, port
                )
            except OSError as error:
                raise HarnessError(
                    f"the server of {self.relay.site.name} failed: {error}. "
                    "This says nothing about the agent."
                ) from None

    def _meet_faults_at_start(self) -> None:
        trial, name = self._trial, self.relay.site.name
        if not trial.turn and None not in self.relay.readers:
            self.relay.readers.add(None)
            trial.record(Connected(service=name))
        if self._is_refused("connection", "CONNECT", None):
            self.drop()
            raise Ended

    async def read(self, data: bytes) -> None:
        """Like `ask`, for what only reads. It is a request only if a fault fails it."""
        trial, name, sender = self._trial, self.relay.site.name, self.sender()
        if sender is None or (node := sender[1].node) is None:
            return await self.ask(data)
        if node not in self.relay.readers:
            self.relay.readers.add(node)
            trial.record(Read(service=name, node=node))
        if not self._is_refused("read", "READ", sender):
            return await self.ask(data)
        self.outbox += self.error(503)
        return None

    def _is_refused(
        self,
        what: Literal["connection", "read"],
        method: str,
        sender: tuple[AgentProcess, Sending] | None,
    ) -> bool:
        """The history gets each one that fails, and the next that does not."""
        trial, name, failed = self._trial, self.relay.site.name, self.relay.failed
        fault, asker = trial.injector.refusing(name, what), sender and sender[1].node
        if fault or asker in failed:
            calls = trial.calls
            call = calls.relayed(*sender) if sender else calls.begin(name, "", trial.processes[-1])
            call.event.method, call.event.fingerprint, call.closed = method, f"{what} {asker}", True
            if fault:
                trial.injector.fired(fault, service=name, request=call.id)
            call.record(Response(request=call.id, status=503 if fault else 200))
            (failed.add if fault else failed.discard)(asker)
        return fault is not None

    def heard(self, data: bytes) -> None:
        try:
            if self.from_server(data):
                _resolve(self._answered)
        except Malformed as error:
            self._sequencer.fail(HarnessError(f"the server of {self.relay.site.name} sent {error}"))
        if not self._working:
            self._flush()

    def server_left(self) -> None:
        _resolve(self._server_left)
        if not self._working:
            self._flush()

    def _flush(self) -> None:
        if not self._left.done():
            self._agent.write(bytes(self.outbox))
            if self._server_left.done():
                self._agent.close()
        self.outbox.clear()
        self._park(None)  # Also makes the worker look again at whether it is idle.

    def tell(self, data: bytes) -> None:
        if self._server is None or self._server.is_closing():
            raise Ended
        self._server.write(data)

    async def ask(self, data: bytes) -> None:
        """Waits for the server's answer, which is then in the outbox."""
        self._answered = self._loop.create_future()
        self.tell(data)
        ends = [self._answered, self._server_left]
        began = self._loop.time()
        while not await _any_of(ends, _POLL_S):
            if self._loop.time() - began > _LONGEST_STANDSTILL_S or await self.is_blocked():
                await self._wait_aside(ends)
                break
        if not self._answered.done():
            raise Ended

    async def _wait_aside(self, ends: list[asyncio.Future[None]]) -> None:
        """Lets the rest of the agent go on, since it may hold what the server waits for."""
        if any(end.done() for end in ends):
            return
        if self.held is None:
            self._park(0)
        await self._sequencer.outside(_any_of([*ends, self._left]))
        if self.held and self._server and not any(end.done() for end in ends):
            # The server decides what becomes of a write whose client has gone.
            self._server.write_eof()
            await self._sequencer.outside(_any_of(ends, _LONGEST_STANDSTILL_S))

    def sender(self) -> tuple[AgentProcess, Sending] | None:
        """None for a command, a child process, or a driver that the probe does not know."""
        for process in reversed(self._trial.processes):
            process.catch_up()
            sending = process.senders.get((self.relay.site.name, self._port))
            if sending and (process.alive or self._left.done()):
                return process, sending
        return None

    def _park(self, call: int | None) -> None:
        if sender := self.sender():
            sender[0].tell(Parked(self._port, call, self._bytes_read))

    def note_write(self) -> None:
        """A `passthrough` function that writes here has no effect of its own."""
        if sender := self.sender():
            for call in sender[1].within:
                sender[0].delegate(call)

    async def submit(
        self, request: Request, shown: str, work: Callable[[Request], Awaitable[Reply]]
    ) -> None:
        """Takes a write through the gate. `shown` is its body with no values, for the history."""
        calls, site, sender = self._trial.calls, self.relay.site, self.sender()
        call = calls.relayed(*sender) if sender else calls.claim(site.name, None)
        mark = len(self.outbox)

        async def do() -> Reply:
            return await work(call.exchange.request)  # type: ignore[union-attr]

        held = self.held = HeldReply(do, self.drop)
        served = site.gate.admit(call, request, held)
        call.event.body = excerpt(shown.encode())
        self._park(call.number)
        if self._left.done():
            held.leave()
        try:
            await self._sequencer.first_of(served, held.withdrawn)
            if not held.sent:  # A fault keeps it waiting, for as long as its client will.
                await self._sequencer.first_of(self._left, held.withdrawn)
        finally:
            self.held = None
        if held.failed or not (held.sent or held.withdrawn.done()):
            if held.failed:
                _resolve(self._server_left)
            self.leave_server()
            raise Ended
        if held.status != 200 and (held.sent or not held.begun):
            if not held.begun:
                await self.abandon()
            self.outbox[mark:] = self.error(held.status)


class Ended(Exception):
    """One side has gone, and the rest of what the agent sent is not for the server."""


class HeldReply(Client):
    """A write at the gate."""

    def __init__(self, work: Callable[[], Awaitable[Reply]], drop: Callable[[], None]) -> None:
        super().__init__()
        self.status = CANCELLED
        self.begun = self.failed = False
        self.withdrawn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._work, self._drop = work, drop
        self._at_server = False

    async def do_the_work(self, reply: Reply) -> Reply:
        if self.withdrawn.done():
            return reply
        self.begun = self._at_server = True
        try:
            return await self._work()
        except Ended:
            self.failed = True
            return dataclasses.replace(reply, status=502)
        finally:
            self._at_server = False

    def withdraw(self) -> None:
        """Its client has cancelled it, and keeps the connection. The server sees to its own."""
        if not self._at_server and not self.sent:
            self.leave()
            _resolve(self.withdrawn)

    def send(self, reply: Reply, *, torn: bool = False) -> None:
        self.sent, self.status = 1, reply.status

    def reset(self) -> None:
        self.dropped = True
        self._drop()


class _ServerEnd(asyncio.Protocol):
    def __init__(self, conversation: WireConversation) -> None:
        self._conversation = conversation

    def data_received(self, data: bytes) -> None:
        self._conversation.heard(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._conversation.server_left()


async def _any_of(futures: list[asyncio.Future[None]], timeout: float | None = None) -> bool:
    done, _ = await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    return bool(done)


def _resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
