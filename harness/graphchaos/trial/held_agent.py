"""The agent, held at a point, and what a process fault can do to it."""

from __future__ import annotations

import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from graphchaos.formats.protocol import CancelTurn, FlushWrites, RunSecondUser, WithholdAnswer
from graphchaos.history.events import Signal
from graphchaos.plugin.faults import ProcessFault
from graphchaos.trial.injector import FaultInjector
from graphchaos.trial.process import AgentProcess


class AlreadyGone(Exception):
    """Another fault took the process first."""


class HeldProcess:
    def __init__(
        self,
        injector: FaultInjector,
        process: AgentProcess,
        fault: ProcessFault,
        run_second_worker: Callable[[bool], Awaitable[None]],
    ) -> None:
        self._injector = injector
        self._journal = process.journal
        self._run_second_worker = run_second_worker
        self._process = process
        self._fault = fault
        self.write_fails = False

    @contextmanager
    def _holding(self) -> Iterator[None]:
        self._process.held_at = self._fault.at
        try:
            yield
        finally:
            self._process.held_at = None

    async def settle(self, *, flush: bool) -> None:
        """Lets the rest of the process run as far as it can, so that its state is repeatable."""
        sequencer = self._journal.sequencer
        if flush:
            self._process.tell(FlushWrites())
            self._process.lazy_writes = False
        elif not self._process.lazy_writes:
            message = (
                f"`{self._fault.label()}` could lose no writes, because another fault needed them "
                "to land in that process. List kills in the order that they happen."
            )
            self._journal.doubt("writes_landed", message)
        if self._process in sequencer.workers:
            rest = sequencer.rest(
                lambda idle: not (flush and any(i.writing for i in idle)), still=True
            )
            try:
                with self._holding():
                    await sequencer.first_of(rest, self._process.ended)
            finally:
                rest.cancel()
        await self._process.acknowledge()
        if not self._process.alive:
            raise AlreadyGone

    def fired(self) -> None:
        self._injector.fired(self._fault, point=self._fault.at)
        self._process.abandons_the_turn |= self._fault.abandons_the_turn

    def _signal(self, name: str, point: str | None) -> None:
        self._process.catch_up()
        self._journal.record(Signal(name=name, point=point), process=self._process.number)
        cause = "killed" if point and name == "KILL" else "terminated"
        self._process.signal(signal.Signals[f"SIG{name}"], cause)

    async def kill(self) -> None:
        self.fired()
        self._signal("KILL", self._fault.at)
        await self._journal.sequencer.first_of(self._process.ended)

    def terminate(self, grace_s: float) -> None:
        self.fired()
        self._signal("TERM", self._fault.at)
        self._journal.sequencer.spawn(self._kill_after(grace_s))

    async def _kill_after(self, grace_s: float) -> None:
        grace = self._journal.sequencer.timer(grace_s)
        await self._journal.sequencer.first_of(grace, self._process.ended)
        grace.cancel()
        if self._process.alive:
            self._signal("KILL", None)

    async def cancel(self) -> None:
        """Returns once the cancellation has spread as far as it can."""
        self.fired()
        self._process.is_cancelling = True
        self._process.tell(CancelTurn())
        with suppress(AlreadyGone):
            await self.settle(flush=True)

    def withhold_answer(self) -> None:
        self.fired()
        self._process.tell(WithholdAnswer())

    async def run_second_worker(self, *, from_its_input: bool = False) -> None:
        self.fired()
        with self._holding():
            await self._run_second_worker(from_its_input)

    async def run_second_user(self) -> None:
        """Returns once they have gone as far as they can, which may be up to a lock."""
        self.fired()
        self._journal.has_second_user = True
        self._process.tell(RunSecondUser())
        with suppress(AlreadyGone):
            await self.settle(flush=True)

    def fail_write(self) -> None:
        self.fired()
        self.write_fails = True
