"""Tells the harness of each call, and makes one inside the process a request to the gate."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from graphchaos.formats.protocol import CallClosed, CallDelegated, Called, CallRan, CallReply
from graphchaos.worker.base import clock
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.context import Progress, branch_of, current_sender
from graphchaos.worker.order.connections import Connections
from graphchaos.worker.order.holds import Hold, HoldKind
from graphchaos.worker.order.scheduler import Scheduler
from graphchaos.worker.order.unseen_writes import UnseenWrites


@dataclass
class Performance:
    """A request whose real work is under way."""

    service: str
    ran: CallRan
    outer: Performance | None
    delegated: bool = False


PERFORMING: ContextVar[Performance | None] = ContextVar("graphchaos_performing", default=None)


def calls_being_performed() -> list[int]:
    """For a store whose writes only the harness can tell from its reads."""
    calls, work = [], PERFORMING.get()
    while work:
        calls.append(work.ran.call)
        work = work.outer
    return calls


class ServiceError(ConnectionError):
    """What a call raises under a `status` or `quota` fault."""

    def __init__(self, service: str, status_code: int, retry_after: float | None) -> None:
        super().__init__(f"{service} failed with status {status_code}")
        self.status_code = status_code
        self.retry_after = retry_after


class Calls:
    def __init__(
        self,
        channel: Channel,
        progress: Progress,
        scheduler: Scheduler,
        connections: Connections,
        unseen_writes: UnseenWrites,
    ) -> None:
        self._channel, self._progress, self._scheduler = channel, progress, scheduler
        self._connections, self._unseen_writes = connections, unseen_writes
        self._holds: dict[int, Hold] = {}
        self._replies: dict[int, CallReply] = {}

    def announce(self, service: str, method: str, target: str, **more: Any) -> int:
        """Tells the harness of a call that is about to leave, and numbers it."""
        self._unseen_writes.sweep()
        sender = current_sender()
        task, site = sender.task, sender.source
        node, key = (task.name, task.key) if task else (None, None)
        more["branch"] = branch_of(task)
        if task:
            more["slept_s"], task.slept_s = task.slept_s, None
        with self._scheduler.lock:
            self._connections.calls_made += 1
            call, writes = self._connections.calls_made, self._progress.scheduled_writes
            sender.call = call
            self._channel.send(
                Called(clock.now(), call, service, method, target, node, key, site, writes, **more)
            )
            return call

    def delegate(self, work: Performance | None) -> None:
        """This work has written to a store, which therefore says what its effects were."""
        while work and not work.delegated:
            work.delegated = True
            # It is sent at once, since the process may be killed before the work returns.
            self._channel.send(CallDelegated(work.ran.call))
            work = work.outer

    def deliver(self, reply: CallReply) -> None:
        self._connections.channel_calls.discard(reply.call)
        if hold := self._holds.pop(reply.call, None):
            self._replies[reply.call] = reply
            hold.release()

    async def exchange(self, send: Callable[[], int], hold: HoldKind) -> CallReply:
        held = hold()
        with self._scheduler.lock:
            call = send()
            self._holds[call] = held
            self._connections.channel_calls.add(call)
        try:
            await held.wait()
        except BaseException:
            with self._scheduler.lock:
                self._connections.channel_calls.discard(call)
                self._holds.pop(call, None)
            self._channel.send(CallClosed(clock.now(), call, 0))
            raise
        return self._replies.pop(call)

    async def request(
        self,
        service: str,
        operation: str,
        arguments: dict[str, Any],
        hold: HoldKind,
        real: Callable[[], Awaitable[Any]] | None = None,
        headers: dict[str, str] | None = None,
    ) -> Any:
        """`real` is the work itself, for a service that lives in this process. Gives its result."""
        more = {"arguments": arguments, "headers": headers or {}, "performs": real is not None}
        reply = await self.exchange(lambda: self.announce(service, "CALL", operation, **more), hold)
        result = None
        if real and reply.action == "run":
            ran = CallRan(reply.call, raised=True)

            def report() -> int:
                self._channel.send(ran)
                return ran.call

            token = PERFORMING.set(Performance(service, ran, PERFORMING.get()))
            try:
                result = await real()
            except BaseException:
                report()
                raise
            finally:
                PERFORMING.reset(token)
            ran.raised = False
            reply = await self.exchange(report, hold)
        if reply.action == "raise":
            raise ServiceError(service, *reply.value)
        if reply.action == "reset":
            raise ConnectionResetError(f"the connection to {service} was reset")
        return result
