from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import Field

from graphchaos.faults.second_worker import Overlap
from graphchaos.formats import points
from graphchaos.formats.values import Invalid, PointName
from graphchaos.history.events import FaultFired
from graphchaos.plugin.faults import HeldAgent, Repetition, Work
from graphchaos.plugin.services import ScenarioView
from graphchaos.plugin.strategies import Addition, Survey, strategy


class Resend(Overlap):
    """A double click: the answer arrives twice at an interrupt, and the input anywhere else."""

    type: Literal["resend"]
    at: PointName = Field("node:*:start", description="How far the first copy has got.")

    told_as = "the user sends the same thing twice at once"

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if self.at == points.BETWEEN_TURNS:
            yield Invalid("nothing is running between turns", "at")

    @property
    def _is_an_answer(self) -> bool:
        return points.parse(self.at).kind == "interrupt"

    async def strike(self, agent: HeldAgent) -> None:
        await agent.settle(flush=True)
        await agent.run_second_worker(from_its_input=not self._is_an_answer)

    def explain(self, fired: FaultFired, first: Work, again: Work) -> Repetition | None:
        if not self.overlapped(fired, first, again):
            return None
        sent, node = "answer" if self._is_an_answer else "input", first.node or "the work"
        fix = "LangGraph does not lock a thread: refuse a second run while one is under way."
        return Repetition(f"the {sent} arrived twice at once, and each ran {node}", fix, fired)


@strategy(heals=True)
def resend(survey: Survey) -> Iterator[Addition]:
    """A second copy of the answer at each `interrupt()`."""
    for arrival in survey.questions if survey.is_first_mode else ():
        yield Addition(Resend(type="resend", **arrival.this_point), arrival)
