"""A service's side of its connections, and what a fault can do to it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from graphchaos.formats.protocol import RestartService
from graphchaos.network.base import GET_TOXIPROXY
from graphchaos.trial.journal import Journal

_CLOSING_S = 0.05  # For a close to pass through Toxiproxy, which gives no sign when it has.

Loss = Callable[[], Awaitable[None] | None]  # Drops something that a server holds in memory.


class GateServer:
    def __init__(
        self,
        journal: Journal,
        service: str,
        losses: Sequence[Loss],
        fired: Callable[[], None],
    ) -> None:
        self._journal, self._service, self._losses, self._fired = journal, service, losses, fired

    async def restart(self) -> None:
        """It is back at once, with its data. Returns when the agent has taken that in."""
        sequencer = self._journal.sequencer
        self._fired()
        if not self._losses:
            message = f"to restart the {self._service} needs Toxiproxy. {GET_TOXIPROXY}"
            self._journal.doubt("no_link", message)
            return None
        for lose in self._losses:
            if losing := lose():
                await losing
        for worker in sequencer.workers:
            worker.tell(RestartService(self._service))
        await sequencer.outside(asyncio.sleep(_CLOSING_S))
        return await sequencer.wait(sequencer.rest(still=True))
