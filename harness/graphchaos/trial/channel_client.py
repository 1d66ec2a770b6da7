"""A request that a probe made. It comes over the worker's channel, and not over HTTP."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Callable

from graphchaos.formats.protocol import Called, CallRan, CallReply
from graphchaos.gate.client import Client
from graphchaos.trial.sequencer import Sequencer
from graphchaos_fakes import Reply


class ChannelClient(Client):
    def __init__(
        self,
        called: Called,
        tell: Callable[[CallReply], None],
        sequencer: Sequencer,
        undo: Callable[[], None],
    ) -> None:
        super().__init__()
        self._number = called.call
        self._performs = called.performs
        self._tell = tell
        self._sequencer = sequencer
        self._undo = undo
        self.delegated = False
        self._ran: asyncio.Future[CallRan] = asyncio.get_running_loop().create_future()

    async def do_the_work(self, reply: Reply) -> Reply:
        if not self._performs:
            return reply
        ran = CallRan(self._number, raised=True)
        if not self.gone:
            self._tell(CallReply(self._number, "run"))
            ran = await self._sequencer.wait(self._ran)
        reply = dataclasses.replace(reply, status=500 if ran.raised else ran.status, body=ran.body)
        if ran.applied and not ran.raised:
            if not self.delegated:
                return reply
        elif reply.effect:
            self._undo()
            if ran.is_unknown and not self.delegated:
                effect = dataclasses.replace(reply.effect, outcome="unknown")
                return dataclasses.replace(reply, effect=effect)
        return dataclasses.replace(reply, effect=None, replayed=False)

    def ran(self, ran: CallRan) -> None:
        if not self._ran.done():
            self._ran.set_result(ran)

    def delegate(self) -> None:
        """The real work has written to a watched store."""
        self.delegated = True

    def leave(self) -> None:
        super().leave()
        # Killed inside the real work. It may have done its work, so we count it.
        self.ran(CallRan(self._number, raised=False))

    def send(self, reply: Reply, *, torn: bool = False) -> None:
        self.sent = 1
        if reply.status < 400:
            self._tell(CallReply(self._number, "return"))
        else:
            wait = reply.headers.get("Retry-After")
            self._tell(CallReply(self._number, "raise", (reply.status, wait and float(wait))))

    def reset(self) -> None:
        self.dropped = True
        self._tell(CallReply(self._number, "reset"))
