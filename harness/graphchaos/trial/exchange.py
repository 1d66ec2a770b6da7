"""One request on its way through the gate, and what a fault can do to it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Protocol

from graphchaos.gate import event_streams
from graphchaos.gate.client import Client
from graphchaos.gate.retry_after import asked_wait_s
from graphchaos.gate.upstream import Forwarded
from graphchaos.history.events import NodeStarted, Response
from graphchaos.history.events import Request as Sent
from graphchaos.history.excerpts import excerpt
from graphchaos.plugin.faults import RequestFault
from graphchaos.trial.call_tracker import Call, Serving
from graphchaos.trial.injector import FaultInjector
from graphchaos_fakes import Fake, Reply, Request

_KEEP_ALIVE_S = 0.5  # Shorter than any client's read timeout, which we cannot always see.
_PIECE_GAP_S = 0.002  # For a client whose waits we cannot see.


class _Gate(Protocol):
    fake: Fake
    injector: FaultInjector

    def running(self, exchange: GateExchange) -> AbstractContextManager[None]: ...

    async def rehearse(self, exchange: GateExchange) -> Reply: ...

    def account(self, exchange: GateExchange, reply: Reply) -> None: ...

    def store(self, request: Request, reply: Reply) -> Reply: ...

    async def await_a_later_effect(self) -> None: ...


class GateExchange(Serving):
    def __init__(self, gate: _Gate, call: Call, request: Request, client: Client) -> None:
        super().__init__(client)
        self.request = request
        self.call = call
        self.reply: Reply | None = None  # The service's own, once it has acted.
        self.stream: Forwarded | None = None  # An upstream's reply that was not whole at once.
        self._gate = gate
        self._unsent: list[bytes] = []  # Pieces of a stream that has begun.
        self._stalls = False

    @property
    def fake(self) -> Fake:
        return self._gate.fake

    @property
    def had_effect(self) -> bool:
        return bool(
            self.reply and (self.reply.effect or self.reply.changed) and not self.reply.replayed
        )

    def now(self) -> float:
        return self.call.journal.sequencer.now()

    def fired(self, fault: RequestFault) -> None:
        self._gate.injector.fired(fault, service=self.call.service, request=self.call.id)

    async def delay(self, seconds: float) -> None:
        with self._gate.running(self):
            await self.call.journal.sequencer.sleep(seconds)

    def earlier_askings(self) -> int:
        """How many earlier runs of its task asked this service. A command's runs are processes."""
        own, run, asked_in = self.call.event, 0, set()
        for event in self.call.journal.events:
            if event is own:
                break
            if event.turn != own.turn:
                continue
            if isinstance(event, NodeStarted):
                run += event.task == own.task
            elif isinstance(event, Sent) and (event.service, event.task) == (own.service, own.task):
                asked_in.add((event.process, run))
        return len(asked_in - {(own.process, run)})

    async def true_reply(self) -> Reply:
        """What the service says, or would say. No effect is applied for the asking."""
        return self.reply or await self._gate.rehearse(self)

    async def whole_reply(self) -> Reply | None:
        """The true reply, once a stream has said all that it will. None if the client left."""
        reply, stream = await self.true_reply(), self.stream
        if stream is None:
            return reply
        if await self._follow(stream, lambda: self.fake.is_complete(stream.so_far())):
            return stream.so_far()
        service = self.call.service
        message = f"the upstream of {service} did not finish a reply that a fault was to corrupt"
        self.call.journal.doubt("upstream_failed", message, service)
        return None

    @property
    def _deserted(self) -> bool:
        process = self.call.process
        return self.client.closed or (process is not None and process.ended.done())

    async def _follow(self, stream: Forwarded, until: Callable[[], bool]) -> bool:
        """Also stops at the stream's end. False if there is nobody left to read it."""
        process = self.call.process
        self.client.on_close = stream.wake
        if process:
            process.ended.add_done_callback(stream.wake)
        try:
            await self.call.journal.sequencer.outside(
                stream.until(lambda: self._deserted or until())
            )
        finally:
            if process:
                process.ended.remove_done_callback(stream.wake)
        return not self._deserted

    async def pass_on(self, reply: Reply) -> None:
        """Answers with the service's own reply, as it comes."""
        stream, client = self.stream, self.client
        if stream is None or client.gone or self.was_reset:
            return self.answer(reply)
        self.over = self.streaming = True
        self.went_well = reply.status < 400
        response, passed = self._record(reply, None), 0
        client.begin(reply)

        def send_what_has_come() -> bool:
            nonlocal passed
            if len(stream.body) > passed:
                client.go_on(bytes(stream.body[passed:]))
                passed = len(stream.body)
            return False

        try:
            if await self._follow(stream, send_what_has_come):
                client.end(torn=not stream.is_whole)
            elif "content-length" in reply.headers and passed < int(
                reply.headers["content-length"]
            ):
                client.on_leave()  # To leave a stream with no stated end is no failure.
        finally:
            self.streaming, response.body = False, excerpt(bytes(stream.body))
        return None

    def answer(self, reply: Reply, spoiled: str | None = None) -> None:
        self.over = True
        if not (self.client.gone or self.was_reset):
            self.went_well = reply.status < 400 and not spoiled
            response = self._record(reply, spoiled)
            torn = spoiled == "truncated"
            if self.client.takes_streams and event_streams.is_stream(reply) and not torn:
                self.streaming, self._unsent = True, event_streams.pieces(reply.body)
                response.streamed = True
                self.client.begin(reply)
            else:
                self.client.send(reply, torn=torn)

    async def flow(self, halfway: Callable[[Request], Awaitable[None]]) -> None:
        """Sends the rest of a stream that `answer` began, each piece once the last was read."""
        if not self.streaming:
            return
        client, sequencer = self.client, self.call.journal.sequencer
        half = len(self._unsent) // 2
        try:
            while self._unsent and not self._deserted:
                if len(self._unsent) == half:
                    await halfway(self.request)
                client.go_on(self._unsent.pop(0))
                if self._unsent and self.call.number is None:
                    await asyncio.sleep(_PIECE_GAP_S)
                elif self._unsent:
                    await sequencer.between_pieces(self.call.timeout)
            if self._stalls:
                await self._keep_alive()
            elif not self._deserted:
                client.end()
        finally:
            self.streaming = False

    async def _keep_alive(self) -> None:
        sequencer = self.call.journal.sequencer
        while not (self._deserted or self.call.closed):
            await sequencer.sleep(_KEEP_ALIVE_S)
            if not self._deserted:
                self.client.go_on(event_streams.KEEP_ALIVE)
        self.client.on_leave()

    def stall(self, reply: Reply, how: str) -> None:
        """Sends the first half of a stream, and then only what keeps its connection alive."""
        self.spoil(reply, how)
        self._stalls = True
        del self._unsent[len(self._unsent) // 2 :]

    def spoil(self, reply: Reply, how: str) -> None:
        if self.reply is None and self.stream is None:  # A stream is accounted for as it ends.
            self._gate.account(self, reply)
        self.answer(reply, how)

    def refuse(self, code: int, retry_after: float | None, *, stored: bool | None = None) -> None:
        reply = self.fake.error(self.request, code, retry_after)
        if stored or (stored is None and self.had_effect and self.fake.keeps_error(code)):
            reply = self._gate.store(self.request, reply)
        self.answer(reply)

    def ignore(self) -> None:
        self.over = True

    def reset(self) -> None:
        self.over = self.was_reset = True
        if not self.client.gone:
            self.call.record(Response(request=self.call.id, status=None, spoiled="reset"))
            self.client.reset()

    async def fall_behind(self) -> None:
        """Resets the connection now. The service acts later, and nobody gets its reply."""
        self.reset()
        await self._gate.await_a_later_effect()
        self.over = False

    def _record(self, reply: Reply, spoiled: str | None) -> Response:
        response = Response(
            request=self.call.id,
            status=reply.status,
            body=excerpt(reply.body),
            spoiled=spoiled,
            replayed=reply.replayed,
        )
        self.call.record(response)
        if reply.status >= 400:
            response.retry_after_s = asked_wait_s(
                reply.headers, self.call.journal.wall + response.t
            )
        return response
