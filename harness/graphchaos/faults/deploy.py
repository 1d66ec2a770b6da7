from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from graphchaos.formats import points
from graphchaos.formats.values import Invalid, PointName
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import Diagnosis, HeldAgent, ProcessFault, Repetition, Work
from graphchaos.plugin.services import Anchor, ScenarioView
from graphchaos.plugin.strategies import Addition, Survey, strategy

_KEEP_NAMES = (
    "A saved thread names the nodes, keys and classes of the old graph. Keep each, or migrate the "
    "thread, until the old threads have ended."
)


class Deploy(ProcessFault):
    """The thread starts on an older graph. At the point, a process with `graph` takes over."""

    type: Literal["deploy"]
    older: str = Field(
        alias="from", min_length=1, description="The older graph, named as `graph` is."
    )
    at: PointName = Field(
        points.ANY_INTERRUPT,
        description="The point. With only a later `turn`, it is just before that turn.",
    )

    told_as = "a new release takes over the thread {at}"
    ends_the_process = True

    @model_validator(mode="before")
    @classmethod
    def _before_a_later_turn(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("at") is None and data.get("turn") not in (None, 1):
            return data | {"at": points.BETWEEN_TURNS}
        return data

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if scenario.graph is None:
            yield Invalid("deploy needs a graph, not a command or an entry", "type")

    def anchored(self, anchor: Anchor) -> Self:
        return self.model_copy(update={"older": anchor.reference("from", self.older)})

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"from": self.older.rpartition("/")[2]}

    @property
    def starts_on(self) -> str:
        return self.older

    async def strike(self, agent: HeldAgent) -> None:
        await agent.settle(flush=True)
        await agent.kill()

    def explain(self, fired: events.FaultFired, first: Work, again: Work) -> Repetition | None:
        if not first.t <= fired.t <= again.t or first.task == again.task:
            return None
        cause = f"the old graph did it in {first.node}, and the new one again in {again.node}"
        return Repetition(cause, "Have the new node pass over threads that have done it.", fired)

    def diagnose(
        self, fired: events.FaultFired, end: events.TurnEnded | events.TrialEnded, history: History
    ) -> Diagnosis:
        return Diagnosis(_KEEP_NAMES, "the thread had begun on the old graph")

    def why_lost(self, fired: events.FaultFired) -> str:
        return f"LangGraph drops a waiting task whose node is gone, with no error. {_KEEP_NAMES}"


@strategy(heals=True, flags=("from",))
def deploy(survey: Survey) -> Iterator[Addition]:
    """With `--from`, a release at each interrupt of the older graph and between turns. If it never
    waits, one at each of its nodes.
    """
    old = survey.old_graph
    waits = [each for each in survey.arrivals if each.point.at.kind == "interrupt"]
    firsts = {each.point.turn: each for each in reversed(survey.arrivals) if each.point.turn > 1}
    starts = [each for each in survey.arrivals if each.point.at.edge == "start"]
    for arrival in waits if waits or firsts else starts[1:] or starts:
        stated = {"type": "deploy", "from": old} | arrival.this_point
        yield Addition(Deploy.model_validate(stated), arrival)
    for turn, arrival in sorted(firsts.items()):
        stated = {"type": "deploy", "from": old, "at": points.BETWEEN_TURNS, "turn": turn}
        yield Addition(Deploy.model_validate(stated), arrival)
