from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from graphchaos.formats.values import Positive, suggest
from graphchaos.history.events import (
    Branched,
    Effect,
    FaultFired,
    Interrupted,
    NodeStarted,
)
from graphchaos.history.log import History
from graphchaos.plugin.faults import Repetition, TurnFault, Work
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.strategies import Addition, Survey, strategy


class Rewind(TurnFault):
    """Time travel: once the turn has ended, runs it again from before a node."""

    type: Literal["rewind"]
    before: str = Field(description="The node to go back to. In a subgraph, outer/inner.")
    update: dict[str, Any] | None = Field(None, description="State to change first.")
    nth: Positive = Field(1, description="Which run of that node in the turn.")
    turn: Positive | None = Field(None, description="The turn to rewind. Default: the last.")

    told_as = "the thread is rewound to before {fault.before}"

    def probe(self) -> Probe:
        return Probe("graphchaos.worker.probes.rewind:install", self.model_dump())

    @property
    def edits_the_work(self) -> bool:
        return self.update is not None

    def why_unfired(self, history: History) -> str:
        hint = f"no checkpoint of that turn comes just before {self.before}."
        ran = {start.node for start in history.of(NodeStarted)}
        if self.before not in ran:
            return f"{hint} {suggest(self.before, ran)}".strip()
        if "/" in self.before:
            return (
                f"{hint} A subgraph needs a checkpointer, and must be a node or be called by one."
            )
        return hint

    def is_absent_from(self, durability: str, history: History) -> bool:
        # A `@task` has no checkpoint before it in any mode. Its key has a part that its name lacks.
        ran = [
            start
            for start in history.of(NodeStarted)
            if start.node == self.before and start.task.count("/") == start.node.count("/")
        ]
        return durability == "exit" and len(ran) >= self.nth

    def explain(self, fired: FaultFired, first: Work, again: Work) -> Repetition | None:
        if not first.t <= fired.t <= again.t:
            return None
        node = first.node or "the work"
        outer = self.before.rpartition("/")[0]
        if outer and node != self.before and node.startswith(f"{outer}/"):
            fix = (
                f"LangGraph can start {outer} again from its first node, whichever of its "
                f"checkpoints is named. If {node} comes before {self.before}, move it out of the "
                "subgraph, or compile that with `checkpointer=True`."
            )
            return Repetition(f"time travel into {outer} ran {node} again", fix)
        fix = f"Rewind to a checkpoint after {node}."
        return Repetition(f"time travel ran {node} again", fix, settles_it=True)


@strategy(heals=True)
def rewind(survey: Survey) -> Iterator[Addition]:
    """Time travel to before the last node that has an effect. When it is asked for by name, to
    before each such node, since only an app that offers time travel has to bear that.
    """
    if not survey.scenario.graph or not survey.is_first_mode or survey.durability == "exit":
        return
    history, last = survey.history, len(survey.scenario.turns)
    starts = [start for start in history.of(NodeStarted) if start.turn == last]
    # The tasks of the Functional API have no checkpoint before them.
    if any(start.task.count("/") > start.node.count("/") for start in starts):
        return
    found = list(_before_each_effect(survey, starts))
    # In a step with several tasks, or after an answer, a rewind repeats more than the node.
    repeats_more = history.of(Branched) or any(e.turn == last for e in history.of(Interrupted))
    yield from found if "rewind" in survey.named else () if repeats_more else found[-1:]


def _before_each_effect(survey: Survey, starts: list[NodeStarted]) -> Iterator[Addition]:
    acted = {effect.request for effect in survey.history.of(Effect)}
    sent = [(each.request, each) for each in reversed(survey.arrivals) if each.request]
    firsts = {(r.turn, r.task): arrival for r, arrival in sent if r.id in acted}
    attempts, runs = Counter(start.task for start in starts), Counter[str]()
    for start in starts:
        runs[start.node] += 1
        # A node that stops for an answer, or is retried, has one checkpoint for all its runs.
        is_plain = attempts[start.task] == 1 and "/" not in start.task
        if is_plain and (at := firsts.get((start.turn, start.task))):
            yield Addition(Rewind(type="rewind", before=start.node, nth=runs[start.node]), at)
