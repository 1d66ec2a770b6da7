"""One process of the agent, as the trial sees it, whether it is a graph's worker or a command."""

from __future__ import annotations

import asyncio
import signal
from typing import Any

from graphchaos.common.errors import HarnessError
from graphchaos.formats.protocol import Idle, Sending
from graphchaos.history.events import ProcessEnded, ProcessStarted, TurnEnded
from graphchaos.processes.children import Child
from graphchaos.trial.journal import Journal


class CannotLoad(Exception):
    """The agent did not start. The message is its own traceback or output."""


class AgentProcess:
    def __init__(self, journal: Journal, calendar_s: float = 0.0) -> None:
        self.journal = journal
        self.number = journal.process_count = journal.process_count + 1
        self.cause: str | None = None  # Set once we have signalled it, or asked it to stop.
        self.ended: asyncio.Future[ProcessEnded] = asyncio.get_running_loop().create_future()
        self._child: Child | None = None
        self._doomed = False
        self.held_at: str | None = None  # The point at which a fault is keeping it waiting.
        self.is_cancelling = False  # These two are for the attempt at a turn that is under way.
        self.abandons_the_turn = False
        self.load_s = 0.0  # How long its templates took, which a later process may take again.
        self.lazy_writes = False  # Whether it can still lose a write.
        self.senders: dict[tuple[str, int], Sending] = {}  # The latest, by service and port.
        journal.record(ProcessStarted(calendar_s=calendar_s))

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    @property
    def alive(self) -> bool:
        return not self._doomed and not self.ended.done()

    @property
    def idle(self) -> Idle | None:
        return None

    @property
    def struck(self) -> bool:
        return self.cause in ("killed", "terminated")

    async def start(self) -> None:
        """Returns once it is ready for a turn, or has been killed by a fault."""
        raise NotImplementedError

    async def run_turn(self, turn: int, input: Any, *, takeover: bool) -> TurnEnded | None:
        """None if the process ended first, or the run was cancelled."""
        raise NotImplementedError

    async def stop(self) -> None:
        """Ends it as gently as is quick."""
        raise NotImplementedError

    async def await_leftovers(self, *, last: bool, run_on: bool = False) -> str | None:
        """Waits for work that has outlived its turn. Says what would still be cut off."""
        return None

    async def held_up(self, since: float) -> str | None:
        """What our scheduler in it has kept waiting since then."""
        return None

    async def line_of(self, thread: int) -> str | None:
        """The user's line at which that thread stands, or which started its program."""
        return None

    async def busy_stack(self) -> str | None:
        """A digest of the user's lines that have led to a request from native code."""
        return None

    async def acknowledge(self) -> None:
        """Waits for a reply that is racing with the work which it accepts."""

    def tell(self, command: object) -> None:
        pass

    def delegate(self, call: int) -> None:
        """The real work of that call has written to a watched store."""

    def catch_up(self) -> None:
        """Takes in all that the process has said so far."""

    def adopt(self, child: Child) -> None:
        self._child = child
        child.exited.add_done_callback(self._on_exit)

    def disown(self) -> None:
        """Ends a process that has done nothing, so that another can take its place."""
        assert self._child is not None
        child, self._child = self._child, None
        child.exited.remove_done_callback(self._on_exit)
        child.signal(signal.SIGKILL)
        child.output.finish()

    def last_words(self) -> str:
        return self.ended.result().output if self.ended.done() else ""

    def signal(self, number: signal.Signals, cause: str) -> None:
        self.cause = self.cause or cause
        self._doomed |= number == signal.SIGKILL
        if self._child:
            self._child.signal(number)

    async def kill(self) -> None:
        self.signal(signal.SIGKILL, "stopped")
        if self._child:
            await asyncio.wait([self.ended], timeout=30)

    def _on_exit(self, exited: asyncio.Future[int | None]) -> None:
        assert self._child is not None
        code = exited.result()
        if code is None:
            self.journal.sequencer.fail(HarnessError("a template process died under the agent"))
        self.catch_up()
        self._release()
        cause = self.cause or "crashed"
        ended = ProcessEnded(code=code or 0, cause=cause, output=self._child.output.finish())
        self.journal.record(ended, process=self.number)
        self.ended.set_result(ended)
        self.journal.sequencer.poke()

    def _release(self) -> None:
        assert self._child is not None
        self._child.control.close()

    def death(self) -> str:
        """How it ended, in words."""
        code = self.ended.result().code
        if code >= 0:
            return f"the process exited with code {code}"
        names = {number.value: number.name for number in signal.Signals}
        return f"the process died of {names.get(-code, f'signal {-code}')}"
