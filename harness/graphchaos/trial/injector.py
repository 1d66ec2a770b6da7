"""The state of a trial's faults: which are on, what each has seen, and how often it has struck."""

from __future__ import annotations

import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from weakref import WeakKeyDictionary

from graphchaos.formats import points
from graphchaos.history.events import FaultFired, FaultWindow
from graphchaos.network.base import ProxyLink
from graphchaos.plugin.faults import (
    Fault,
    LinkFault,
    Passage,
    ProcessFault,
    RequestFault,
    ServerFault,
    ServiceFault,
    selects,
)
from graphchaos.plugin.services import CHECKPOINTER
from graphchaos.trial.call_tracker import Call, CallTracker
from graphchaos.trial.journal import Journal
from graphchaos.trial.server import GateServer, Loss
from graphchaos_fakes import Request


@dataclass
class FaultState:
    index: int
    fault: Fault
    on: bool = False
    begun: bool = False  # Its window has opened, or its strike is under way.
    is_over: bool = False  # No turn opens its window again.
    seen: int = 0
    hits: int = 0
    memory: list[Any] = field(default_factory=list)
    # The calls that met a link fault and have yet to feel it, and when they met it.
    unfelt: WeakKeyDictionary[Call, float] = field(default_factory=WeakKeyDictionary)

    @property
    def spent(self) -> bool:
        times = self.fault.times if isinstance(self.fault, RequestFault) else 1
        return times is not None and self.hits >= times


class FaultInjector:
    def __init__(
        self,
        journal: Journal,
        faults: list[Fault],
        calls: CallTracker,
        links: Mapping[str, ProxyLink],
    ) -> None:
        self._journal, self._calls, self._links = journal, calls, links
        calls.on_begin = self._meet_link_faults
        calls.has_bad_link = lambda service: bool(self._links_on(service))
        self._states = [FaultState(index, fault) for index, fault in enumerate(faults)]
        self.has_faults = bool(faults)
        self._windows: list[asyncio.Task[None]] = []
        self.losses: dict[str, list[Loss]] = defaultdict(list)  # In a restart, by service.
        self.unused: set[str] = set()  # Servers that are known to have had no client yet.
        for state in self._states:
            fault = state.fault
            if isinstance(fault, RequestFault):
                state.on = fault.turns is None and fault.from_ is None and fault.for_ is None

    def state(self, fault: Fault) -> FaultState:
        return next(state for state in self._states if state.fault is fault)

    def fired(
        self, fault: Fault, *, t: float | None = None, turn: int | None = None, **where: Any
    ) -> None:
        state = self.state(fault)
        state.hits += 1
        event = FaultFired(fault=state.index, label=fault.label(), **where)
        self._journal.record(event, turn=turn)
        event.t = event.t if t is None else t

    # Request faults.

    def select(self, service: str, request: Request) -> list[RequestFault]:
        """Counts the request, and gives the faults that would hit it."""
        chosen = []
        for state in self._states:
            fault = state.fault
            if isinstance(fault, RequestFault) and state.on and fault.service == service:
                if not selects(fault, request):
                    continue
                state.seen += 1
                if state.seen >= fault.nth and not state.spent and self._lucky(state, fault):
                    chosen.append(fault)
        return chosen

    def _lucky(self, state: FaultState, fault: RequestFault) -> bool:
        draw = f"{self._journal.scenario.seed}/{state.index}/{state.seen}"
        return fault.probability == 1 or random.Random(draw).random() < fault.probability

    def refusing(self, service: str, what: Literal["connection", "read"]) -> RequestFault | None:
        now = self._journal.sequencer.now()
        for state in self._states:
            fault = state.fault
            is_on = state.on and isinstance(fault, RequestFault) and fault.service == service
            if is_on and isinstance(fault, RequestFault) and fault.refuses(what, now, state.memory):
                return fault
        return None

    def write_delay(self, point: str) -> float:
        """How long a fault on the checkpointer holds a write, at `checkpointer:STAGE`."""
        delay = 0.0
        for state in self._states:
            fault = state.fault
            if (
                isinstance(fault, RequestFault)
                and state.on
                and point == f"{fault.service}:{fault.stage}"
            ):
                state.seen += 1
                if state.seen >= fault.nth and not state.spent and self._lucky(state, fault):
                    self.fired(fault, service=CHECKPOINTER)
                    delay += fault.write_delay_s or 0.0
        return delay

    # Link faults.

    def _links_on(self, service: str) -> list[LinkFault]:
        on = (state.fault for state in self._states if state.on)
        return [fault for fault in on if isinstance(fault, LinkFault) and fault.service == service]

    def spares_handshakes(self, service: str) -> bool:
        links = (state.fault for state in self._states if isinstance(state.fault, LinkFault))
        return any(fault.spares_handshakes and fault.service == service for fault in links)

    def _meet_link_faults(self, call: Call) -> None:
        for fault in self._links_on(call.service):
            self._meet(fault, call)

    def _meet(self, fault: LinkFault, call: Call) -> None:
        call.bad_link = True
        if fault.why_unfelt is None:
            self.fired(fault, service=call.service, request=call.id)
        else:
            self.state(fault).unfelt[call] = self._journal.sequencer.now()

    def passed(self, call: Call, carried: Counter[int], passage: Passage) -> None:
        """Fires the faults that only some traffic feels. `carried` is the connection's tally."""
        for state in self._states:
            fault = state.fault
            if (
                isinstance(fault, LinkFault)
                and call in state.unfelt
                and fault.weighs(passage.stream)
            ):
                carried[state.index] += passage.size
                # A request is seen here after it has crossed, when the window may have closed.
                crosses = state.on or passage.stream == "upstream"
                if crosses and fault.is_felt(passage, carried[state.index]):
                    self.felt(fault, call)

    def felt(self, fault: LinkFault, call: Call) -> None:
        met_at = self.state(fault).unfelt.pop(call)
        self.fired(fault, t=met_at, turn=call.event.turn, service=call.service, request=call.id)

    # Server faults.

    async def strike_server(self, fault: ServerFault) -> None:
        def fired() -> None:
            self.fired(fault, service=fault.service, point=fault.at)

        if fault.service in self.unused:
            return
        with self._journal.asking(f"fault {fault.type}"):
            losses = self.losses[fault.service]
            await fault.strike(GateServer(self._journal, fault.service, losses, fired))

    # Windows.

    async def begin_turn(self, turn: int) -> None:
        for state in self._states:
            fault = state.fault
            if isinstance(fault, ServerFault) and (fault.turn, fault.at) == (turn, None):
                await self.strike_server(fault)
            if not isinstance(fault, ServiceFault) or state.is_over:
                continue
            if fault.turns is not None:
                await self._switch(state, on=turn in fault.turns)
            elif turn == 1 and not isinstance(fault.from_, str):
                if fault.from_:
                    self._windows.append(
                        self._journal.sequencer.spawn(self._open_after(state, fault.from_))
                    )
                else:
                    await self.open(state)

    async def _open_after(self, state: FaultState, seconds: float) -> None:
        await self._journal.sequencer.sleep(seconds)
        await self.open(state)

    async def open(self, state: FaultState) -> None:
        assert isinstance(state.fault, ServiceFault)
        await self._switch(state, on=True)
        if state.fault.for_ is not None:
            self._windows.append(
                self._journal.sequencer.spawn(self._close_after(state, state.fault.for_))
            )

    async def _close_after(self, state: FaultState, seconds: float) -> None:
        await self._journal.sequencer.sleep(seconds)
        await self._switch(state, on=False)

    async def _switch(self, state: FaultState, *, on: bool) -> None:
        fault = state.fault
        assert isinstance(fault, ServiceFault)
        if state.on == on:
            return
        if isinstance(fault, LinkFault):
            waiting = self._under_way(fault.service) if on else []
            change = fault.apply if on else fault.lift
            with self._journal.asking(f"fault {fault.type}"):
                await asyncio.to_thread(change, self._links[fault.service], f"fault-{state.index}")
            for call in waiting:
                self._meet(fault, call)
        state.on = on
        self._journal.record(FaultWindow(fault=state.index, service=fault.service, open=on))

    def _under_way(self, service: str) -> list[Call]:
        calls = self._calls
        streaming = (call for call in calls.all if call.exchange and call.exchange.streaming)
        return [*calls.open_on(service), *(call for call in streaming if call.service == service)]

    async def heal(self) -> bool:
        """Lifts the faults that last for one attempt at a turn. True if there was one."""
        struck = [state for state in self._states if state.fault.heals and state.hits and state.on]
        for state in struck:
            await self._switch(state, on=False)
        return bool(struck)

    async def end_the_start(self) -> bool:
        """Lifts the faults that last while a process starts. True if one had struck."""
        on = [s for s in self._states if s.on and getattr(s.fault, "ends_with_the_start", False)]
        for state in on:
            await self._switch(state, on=False)
            state.is_over = True
        return any(state.hits for state in on)

    def stop_windows(self) -> None:
        for task in self._windows:
            task.cancel()

    # Points.

    def watched(self) -> frozenset[str]:
        """The points at which a worker must ask what to do."""
        names = set()
        for state in self._states:
            fault = state.fault
            if isinstance(fault, ProcessFault) and not state.spent:
                names |= {fault.at, fault.holds_at}
            if isinstance(fault, ServerFault) and fault.at and not state.spent:
                names.add(fault.at)
            if isinstance(fault, ServiceFault) and isinstance(fault.from_, str):
                names.add(fault.from_)
            if isinstance(fault, RequestFault) and fault.service == CHECKPOINTER:
                names.add(f"{CHECKPOINTER}:{fault.stage}")
        return frozenset(names)

    def arrive(self, *names: str, request: Request | None = None) -> list[FaultState]:
        """Counts the arrival at one moment, which may have several names.

        Gives the windows to open and the servers to strike, then the process faults that are due.
        """
        windows, strikes = [], []
        for state in self._states:
            fault = state.fault
            if isinstance(fault, ServiceFault) and fault.from_ in names and not state.begun:
                windows.append(state)
            if isinstance(fault, ServerFault) and fault.at in names and not state.begun:
                state.seen += fault.turn in (None, self._journal.turn)
                windows += [state] if state.seen >= fault.nth else []
            if isinstance(fault, ProcessFault) and fault.at in names:
                in_turn = fault.turn in (None, self._journal.turn)
                counts = in_turn and (request is None or selects(fault, request))
                state.seen += counts
                if counts and state.seen >= fault.nth and not state.begun:
                    strikes.append(state)
        for state in (*windows, *strikes):
            state.begun = True
        return [*windows, *strikes]

    def unspent(self) -> list[FaultState]:
        return [state for state in self._states if not state.spent]

    def needs_lazy_writes(self) -> bool:
        """A `landed` kill flushes them itself. But lazy writes would move one aimed at a write."""
        left = (state.fault for state in self.unspent() if isinstance(state.fault, ProcessFault))
        for fault in left:
            if fault.ends_the_process and (fault.loses_writes or points.parse(fault.at).is_write):
                return fault.loses_writes
        return False
