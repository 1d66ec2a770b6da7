from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import Field

from graphchaos.formats import points
from graphchaos.formats.values import Invalid, PointName
from graphchaos.history.events import FaultFired
from graphchaos.plugin.faults import HeldAgent, ProcessFault, Repetition, Work
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.services import ScenarioView
from graphchaos.plugin.strategies import Addition, Survey, strategy


class Resume(ProcessFault):
    """A recovery job resumes a waiting thread with no answer. The answer comes afterwards."""

    type: Literal["resume"]
    at: PointName = Field(points.ANY_INTERRUPT, description="The interrupt.")

    told_as = "a job resumes the waiting thread with no answer"

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if points.parse(self.at).kind != "interrupt":
            yield Invalid("resume needs an interrupt:NAME point", "at")

    def probe(self) -> Probe:
        return Probe("graphchaos.worker.probes.plain_answers:install")

    async def strike(self, agent: HeldAgent) -> None:
        agent.withhold_answer()

    def explain(self, fired: FaultFired, first: Work, again: Work) -> Repetition | None:
        if not first.t <= fired.t <= again.t or first.task != again.task:
            return None
        return Repetition(
            f"a resume with no answer ran {first.node or 'the work'} again from its first line",
            "Move the effect into a node or task after the one that calls interrupt(), and have "
            "recovery jobs pass over threads that have an interrupt.",
            fired,
            settles_it=True,
        )


@strategy(heals=True)
def resume(survey: Survey) -> Iterator[Addition]:
    """A resume with no answer at each `interrupt()`."""
    for arrival in survey.questions:
        yield Addition(Resume(type="resume", **arrival.this_point), arrival)
