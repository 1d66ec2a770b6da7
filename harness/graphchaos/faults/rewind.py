from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from graphchaos.formats.values import Positive, suggest
from graphchaos.history.events import FaultFired, NodeStarted
from graphchaos.history.log import History
from graphchaos.plugin.faults import Repetition, TurnFault, Work
from graphchaos.plugin.probes import Probe


class Rewind(TurnFault):
    """Time travel: once the turn has ended, runs it again from before a node."""

    type: Literal["rewind"]
    before: str = Field(description="The node to go back to. In a subgraph, outer/inner.")
    update: dict[str, Any] | None = Field(None, description="State to change first.")
    nth: Positive = Field(1, description="Which run of that node in the turn.")
    turn: Positive | None = Field(None, description="The turn to rewind. Default: the last.")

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
