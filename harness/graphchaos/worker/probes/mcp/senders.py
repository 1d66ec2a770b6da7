"""Follows a request from the task that makes it to the task in which the SDK sends it.

The SDK passes each message through an anyio memory stream, and awaits its response on another.
"""

from __future__ import annotations

from contextvars import Context, ContextVar
from typing import Any

from graphchaos.formats.protocol import CallGivenUp
from graphchaos.worker.base import clock, patches
from graphchaos.worker.base.context import CURRENT, SENDER, Sender, call_site
from graphchaos.worker.probes.host import Host
from graphchaos.worker.state import WorkerState

_awaited: ContextVar[Sender | None] = ContextVar("graphchaos_awaited", default=None)


def give_up(worker: WorkerState, sender: Sender) -> None:
    if sender.call is not None:
        worker.channel.send(CallGivenUp(clock.now(), sender.call))


def _is_a_message(item: object) -> bool:
    return type(item).__name__ == "SessionMessage" and type(item).__module__.startswith("mcp.")


def _tag(item: Any) -> Sender | None:
    """Gives the sender if a response is due."""
    context = None
    if type(item) is tuple and len(item) == 2 and isinstance(item[0], Context):
        context, item = item  # From version 2, the SDK sends from a copy of the caller's context.
    if not _is_a_message(item):
        return None
    message = getattr(item.message, "root", item.message)
    is_request = hasattr(message, "method") and hasattr(message, "id")
    sender = item.graphchaos_sender = Sender(CURRENT.get(), call_site())
    if context:
        context.run(SENDER.set, sender if is_request else None)
    return sender if is_request else None


def follow_streams(worker: WorkerState) -> None:
    worker.when_imported("anyio", lambda: _patch_streams(worker))


def _patch_streams(worker: WorkerState) -> None:
    async def send(stream: Any, item: Any) -> None:
        sender = _tag(item)
        await real_send(stream, item)
        if sender:
            _awaited.set(sender)

    async def receive(stream: Any) -> Any:
        if awaited := _awaited.get():
            _awaited.set(None)
        try:
            item = await real_receive(stream)
        except BaseException:
            if awaited:
                give_up(worker, awaited)
            raise
        if _is_a_message(item):
            SENDER.set(getattr(item, "graphchaos_sender", None))
        return item

    real_send = patches.patch("anyio.streams.memory:MemoryObjectSendStream.send", send)
    real_receive = patches.patch("anyio.streams.memory:MemoryObjectReceiveStream.receive", receive)


def install(host: Host, settings: None) -> None:
    host.worker.shared(follow_streams)
