from __future__ import annotations

from typing import Literal

from graphchaos.formats import points
from graphchaos.history.events import FaultFired
from graphchaos.plugin.faults import (
    HeldAgent,
    ProcessFault,
    Repetition,
    Work,
)


class Overlap(ProcessFault):
    """Two processes have the thread at once."""

    @property
    def holds_at(self) -> str:
        """At an interrupt, the first worker must have read the thread to answer it.

        Held any sooner, it would find the thread finished, and there would be no race.
        """
        point = points.parse(self.at)
        return f"node:{point.subject}:start" if point.kind == "interrupt" else self.at

    @staticmethod
    def overlapped(fired: FaultFired, first: Work, again: Work) -> bool:
        pair = {fired.process, fired.process + 1}
        return first.turn == fired.turn and pair == {first.process, again.process}


class SecondWorker(Overlap):
    """Holds the process while another one resumes the thread to its end, then lets it go on."""

    type: Literal["second_worker"]

    told_as = "a second worker takes the thread {at}"

    async def strike(self, agent: HeldAgent) -> None:
        await agent.settle(flush=True)
        await agent.run_second_worker()

    def explain(self, fired: FaultFired, first: Work, again: Work) -> Repetition | None:
        if not self.overlapped(fired, first, again):
            return None
        cause = f"two workers had the thread at once, and both ran {first.node or 'the work'}"
        return Repetition(cause, "LangGraph does not lock a thread: lease it.", fired)
