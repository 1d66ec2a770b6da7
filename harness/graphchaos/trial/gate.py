"""One service's gate, for one trial."""

from __future__ import annotations

import asyncio
import copy
import dataclasses
import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from graphchaos.common import hints
from graphchaos.formats import limits
from graphchaos.formats.paths import MISSING, dig
from graphchaos.formats.protocol import CALL_HEADER, Changed
from graphchaos.formats.second_user import is_marked, is_theirs
from graphchaos.gate.client import Client
from graphchaos.gate.upstream import Forwarded
from graphchaos.history import events
from graphchaos.history.excerpts import excerpt
from graphchaos.history.redact import is_secret_setting
from graphchaos.plugin.faults import RequestFault
from graphchaos.plugin.services import Service
from graphchaos.plugin.stores import DataFake
from graphchaos.trial import second_user
from graphchaos.trial.arrivals import Arrivals
from graphchaos.trial.call_tracker import Call, CallTracker
from graphchaos.trial.exchange import GateExchange
from graphchaos.trial.injector import FaultInjector
from graphchaos.trial.journal import Journal
from graphchaos.trial.records import record_of
from graphchaos_fakes import Effect, Fake, Reply, Request
from graphchaos_fakes.bodies import parsed_body

# Of an effect's default identity, what says where it happened. The user's paths add to these.
_PLACE_FIELDS = ("route", "object")


class _Broken(Fake):
    """Stands in for one that could not be made, while the trial stops."""

    def handle(self, request: Request) -> Reply:
        return Reply(500)


class Gate:
    def __init__(
        self,
        journal: Journal,
        calls: CallTracker,
        injector: FaultInjector,
        arrivals: Arrivals,
        name: str,
        service: Service,
    ) -> None:
        self.name = name
        self.injector = injector
        self._journal, self._calls, self._arrivals = journal, calls, arrivals
        self._service = service
        self._upstream: str | None = getattr(self._service, "upstream", None)
        self.fake: Fake = _Broken()
        # A service that speaks another protocol over HTTP puts its translator here.
        self.intake: Callable[[Call, Request, Client], object] = self.admit
        self.screen: Callable[[Request], str | None] = lambda _: None
        with self.asking():
            self.fake = self._service.fake(journal.scenario.seed)
        injector.losses[name].append(lambda: self.fake.restart())
        self._stored_errors: dict[str, Reply] = {}
        self._applied_keys: set[str] = set()
        self._running_keys: set[str] = set()
        # By the id of a request that changed the data: itself, its event, and when it did so.
        self._writers: dict[int, tuple[Request, events.Request, float]] = {}
        self._credentials: dict[str, int] = {}
        self._late: list[asyncio.Future[None]] = []  # For requests that have fallen behind.

    def asking(self) -> AbstractContextManager[None]:
        return self._journal.asking(f"service kind {self._service.kind}")

    def forget(self) -> None:
        """Starts afresh: no objects, no idempotency keys."""
        self.fake = self._service.fake(self._journal.scenario.seed)
        self._stored_errors.clear()
        self._applied_keys.clear()
        self._writers.clear()
        self._credentials.clear()

    def receive(self, request: Request, client: Client) -> None:
        headers = dict(request.headers)
        call = self._calls.claim(self.name, headers.pop(CALL_HEADER, None))
        self.intake(call, dataclasses.replace(request, headers=headers), client)
        if why := self.screen(request):
            self._journal.stop("unhandled_request", f"{self.name} {why}")

    def admit(self, call: Call, request: Request, client: Client) -> asyncio.Task[None]:
        """The task ends when the gate has done with the request, answered or not."""
        request = dataclasses.replace(
            request, now=self._journal.wall + self._journal.sequencer.now()
        )
        with self.asking():
            self._describe(call.event, request)
        exchange = call.exchange = GateExchange(self, call, request, client)
        client.on_leave = call.client_left
        client.on_passage = functools.partial(self.injector.passed, call, client.carried)
        return self._journal.sequencer.spawn(self._serve(exchange))

    def reject(self, what: str) -> None:
        self._journal.doubt("unhandled_request", f"{self.name} was sent {what}", self.name)

    async def _serve(self, exchange: GateExchange) -> None:
        try:
            with self.asking():
                await self._take_through(exchange)
                await exchange.flow(functools.partial(self._arrivals.amid_a_stream, exchange.call))
        finally:
            await self._end_stream(exchange)

    async def _take_through(self, exchange: GateExchange) -> None:
        call, request = exchange.call, exchange.request
        if call.number is not None:
            order = (call.event.task or "", self.name, request.path, request.query, request.body)
            await self._journal.sequencer.turn_in_order(order, call.timeout, call.branch)
        elif call.process and call.event.only_reads and not self.injector.has_faults:
            call.event.stack = await call.process.busy_stack()  # A search plans from this run.
        faults = self.injector.select(self.name, request)
        if not await self._arrivals.at_service(call, request, "received"):
            return
        await self._strike(exchange, faults, "received")
        if exchange.over:
            return
        exchange.reply = await self._act(exchange)
        edges = ("applied", "effect") if exchange.had_effect else ("applied",)
        if not await self._arrivals.at_service(call, request, *edges):
            return
        await self._strike(exchange, faults, "applied")
        if not exchange.over:
            await exchange.pass_on(exchange.reply)

    async def _strike(self, exchange: GateExchange, faults: list[RequestFault], stage: str) -> None:
        for fault in faults:
            state = self.injector.state(fault)
            if fault.stage == stage and not exchange.over and not state.spent:
                with self._journal.asking(f"fault {fault.type}"):
                    await fault.strike(exchange, state.memory)

    @contextmanager
    def running(self, exchange: GateExchange) -> Iterator[None]:
        """While the service is slow over a key's first request, that key is in use.

        A request that we hold at a point is not: there it is the agent that stands still.
        """
        key = self.fake.idempotency_key(exchange.request) or ""
        is_first = exchange.had_effect if exchange.reply else key not in self._applied_keys
        taken = {key} - self._running_keys if key and is_first else set()
        self._running_keys |= taken
        try:
            yield
        finally:
            self._running_keys -= taken

    async def _act(self, exchange: GateExchange) -> Reply:
        key = self.fake.idempotency_key(exchange.request) or ""
        if key in self._running_keys and (conflict := self.fake.key_in_use()):
            return conflict
        if stored := self._stored_errors.get(key):
            return stored
        reply = await exchange.client.do_the_work(await self._ask(exchange))
        if isinstance(self.fake, DataFake):
            changed = await self._journal.sequencer.outside(self.fake.look(exchange.request))
            reply = dataclasses.replace(reply, changed=changed)
        if self._journal.has_second_user:
            reply = self._with_two_users(exchange, reply)
        self.account(exchange, reply)
        if (reply.effect or reply.changed) and not reply.replayed:
            self._applied_keys.add(key)
        if reply.effect and not reply.replayed:
            self._record(exchange.call.event, reply.effect)
        if reply.effect or reply.changed:
            self.let_late_ones_in()
        if reply.changed:
            request, now = exchange.request, self._journal.sequencer.now()
            self._writers[id(request)] = request, exchange.call.event, now
        return reply

    def _with_two_users(self, exchange: GateExchange, reply: Reply) -> Reply:
        event, part = exchange.call.event, second_user.marked_part(exchange.request)
        if not is_theirs(event.task):
            event.mixed_in = part if event.task else ""
            if is_marked(reply.body) and not part and not self._service.is_model:
                self._journal.record(events.Exposed(service=self.name))
            return reply
        if self._service.keeps_data:
            self._journal.record(events.Exposed(service=self.name))
        reply = dataclasses.replace(reply, unhandled=None)  # The scenario does not know them.
        is_their_own = part and not self._service.is_model and not self._upstream
        return second_user.reply_to_them(reply) if is_their_own else reply

    async def await_a_later_effect(self) -> None:
        self._late.append(late := asyncio.get_running_loop().create_future())
        await self._journal.sequencer.wait(late)

    def let_late_ones_in(self) -> None:
        while self._late:
            if not (late := self._late.pop(0)).done():
                late.set_result(None)

    def _record(
        self, request: events.Request, effect: Effect, *, stored: bool = False
    ) -> events.Effect:
        event = record_of(effect, request, self._service, self._identity(effect), stored)
        self._journal.record(event, process=request.process, turn=request.turn)
        return event

    def note_unseen_write(self, process: int, changed: Changed) -> None:
        assert isinstance(self.fake, DataFake)
        if is_theirs(changed.task):
            self._journal.record(events.Exposed(service=self.name))
        event = self._calls.unseen(self.name, process, changed.t)
        event.path = f"write {changed.path}".strip()
        event.node, event.task, event.source = changed.node, changed.task, changed.source
        request = Request(event.method, event.path)
        self._writers[id(request)] = request, event, changed.t
        self.fake.note_unseen(changed.path, request)

    async def record_end_state(self) -> None:
        """What the service keeps is its effects, each at the moment that it was last written."""
        with self.asking():
            fake, nobody = self.fake, None
            kept = await fake.net_effects() if isinstance(fake, DataFake) else fake.end_state()
            for request, effect in itertools.islice(kept, limits.TRIAL_EVENTS):
                if writer := self._writers.get(id(request)):
                    self._record(writer[1], effect, stored=True).t = writer[2]
                    continue
                nobody = nobody or self._calls.unseen(self.name, 0, self._journal.sequencer.now())
                self._record(nobody, effect, stored=True)

    async def rehearse(self, exchange: GateExchange) -> Reply:
        if not self.fake.has_effects:
            return await self._ask(exchange)
        reply = copy.deepcopy(self.fake).handle(exchange.request)
        return reply or Reply(200, {"Content-Type": "application/json"}, b'{"status": "ok"}')

    async def _ask(self, exchange: GateExchange) -> Reply:
        """An upstream has acted once it has given its status, though its body may never end."""
        if self._service.is_model and self._calls.has_lost_a_reply(exchange.call):
            self.fake.expect_a_failed_tool()
        reply = self.fake.handle(exchange.request)
        if reply is not None:
            return reply
        assert self._upstream is not None
        if exchange.stream is None:  # Else a rehearsal has asked already.
            exchange.stream = Forwarded(self._upstream, exchange.request)
        stream = exchange.stream
        await self._journal.sequencer.outside(stream.answered())
        if stream.head is None:
            await self._end_stream(exchange)
            return Reply(502)
        reply = self.fake.annotate(exchange.request, stream.so_far())
        if not stream.is_whole:
            return dataclasses.replace(reply, usage=None)
        exchange.stream = None
        return reply

    async def _end_stream(self, exchange: GateExchange) -> None:
        stream, exchange.stream = exchange.stream, None
        if stream is None:
            return
        await stream.close()
        if problem := stream.problem:
            self._journal.doubt(
                "upstream_failed", f"the upstream of {self.name} {problem}", self.name
            )
        if stream.head:  # Only now are its tokens known.
            self.account(exchange, self.fake.annotate(exchange.request, stream.so_far()))

    def account(self, exchange: GateExchange, reply: Reply) -> None:
        """Notes the tokens that a reply cost, and whether the fake had a true answer."""
        if usage := reply.usage:
            tokens = events.Tokens(
                request=exchange.call.id,
                service=self.name,
                model=usage.model,
                input=usage.input_tokens,
                output=usage.output_tokens,
            )
            exchange.call.record(tokens)
        if reply.unhandled:
            asked = (
                f"{self.name} has no answer to {exchange.request.method} {exchange.request.path}."
            )
            advice = self._service.how_to_answer + reply.unhandled
            self._journal.doubt("unhandled_request", f"{asked} {advice}", self.name)

    def store(self, request: Request, reply: Reply) -> Reply:
        """Keeps an error for the request's key, and gives it as it is to be sent now."""
        if kept := self.fake.store_error(request, reply):
            return kept
        if key := self.fake.idempotency_key(request):
            headers = {**reply.headers, "Idempotent-Replayed": "true"}
            self._stored_errors[key] = dataclasses.replace(reply, headers=headers, replayed=True)
        return reply

    def _identity(self, effect: Effect) -> dict[str, Any]:
        paths = effect.paths or getattr(self._service, "identity", ())
        if not paths:
            return effect.identity
        chosen = {path: dig(effect.data, path) for path in paths}
        if all(value is MISSING for value in chosen.values()):
            message = f"an effect on {self.name} has nothing at its identity: {', '.join(paths)}"
            self._journal.doubt("missing_identity", message, self.name)
        place = {key: effect.identity[key] for key in _PLACE_FIELDS if key in effect.identity}
        return place | {path: None if value is MISSING else value for path, value in chosen.items()}

    def _describe(self, event: events.Request, request: Request) -> None:
        event.method, event.path, event.query = request.method, request.path, request.query
        event.headers, event.body = dict(request.headers), excerpt(request.body)
        body = parsed_body(request)
        event.fingerprint = _digest(request.method, request.path, request.query, body)
        offered = hints.offered_key(request.headers, body)
        event.offered_key = _digest(offered) if offered else None
        key = self.fake.idempotency_key(request)
        event.key = _digest(key) if key else None
        event.key_implied = self.fake.key_is_implied(request)
        secrets = _digest({k: v for k, v in request.headers.items() if is_secret_setting(k)})
        event.credentials = self._credentials.setdefault(secrets, len(self._credentials))
        event.unanswered_tool_calls = self.fake.unanswered_tool_calls(request)
        event.history_flaw = self.fake.history_flaw(request)
        event.only_reads = self.fake.only_reads(request)
        event.errors_told = self.fake.errors_told(request)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
