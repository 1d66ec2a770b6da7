"""What happens when the agent arrives at a point."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from graphchaos.history.events import PointReached
from graphchaos.plugin.faults import ProcessFault, ServerFault
from graphchaos.trial.call_tracker import Call
from graphchaos.trial.held_agent import AlreadyGone, HeldProcess
from graphchaos.trial.injector import FaultInjector, FaultState
from graphchaos.trial.journal import Journal
from graphchaos.trial.process import AgentProcess
from graphchaos_fakes import Request


class Arrivals:
    def __init__(self, journal: Journal, injector: FaultInjector) -> None:
        self._journal = journal
        self._injector = injector
        self.run_second_worker: Callable[[bool], Awaitable[None]] | None = None

    async def at_service(self, call: Call, request: Request, *edges: str) -> bool:
        """`edges` all name this moment. False if the caller was killed there."""
        process = call.process
        if process is not None and not process.alive:
            return True  # A request that outlived its sender is still served.
        names, writes = [f"{call.service}:{edge}" for edge in edges], call.scheduled_writes
        for name in names:
            call.record(PointReached(name=name, request=call.id, scheduled_writes=writes))
        await self.strike(self._injector.arrive(*names, request=request), process)
        return process is None or process.alive

    async def amid_a_stream(self, call: Call, request: Request) -> None:
        """It leaves the same state as `applied`, so it is a point only where a fault waits."""
        if f"{call.service}:streaming" in self._injector.watched():
            await self.at_service(call, request, "streaming")

    async def strike(self, due: list[FaultState], process: AgentProcess | None) -> bool:
        """Opens the windows and strikes the faults due at a point. True if a write is to fail."""
        write_fails = False
        for state in due:
            if isinstance(state.fault, ServerFault):
                await self._injector.strike_server(state.fault)
            elif not isinstance(state.fault, ProcessFault):
                await self._injector.open(state)
            elif process is not None:
                assert self.run_second_worker is not None
                agent = HeldProcess(self._injector, process, state.fault, self.run_second_worker)
                with self._journal.asking(f"fault {state.fault.type}"):
                    try:
                        if not process.alive:
                            raise AlreadyGone
                        await state.fault.strike(agent)
                    except AlreadyGone:
                        state.begun = False  # It waits for the next arrival.
                write_fails |= agent.write_fails
        return write_fails
