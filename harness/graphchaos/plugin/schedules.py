"""A fault that decides in which order parallel work goes on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from graphchaos.formats.protocol import Waiting
from graphchaos.formats.values import Invalid
from graphchaos.plugin.faults import Fault
from graphchaos.plugin.services import ScenarioView

ORDER_ADVICE = (
    "Parallel branches run in any order, and overlap. If one needs another's work, put an edge "
    "between them. If they look at and change the same thing, do that in one atomic step, or in "
    "one node after they have joined."
)


class Schedule(Protocol):
    def choose(self, waiting: Sequence[Waiting]) -> Waiting | None:
        """What goes on, now that all is at rest. None, or a sleeper, leaves the others held."""


class ScheduleFault(Fault):
    """A trial follows the first that it has."""

    def schedule(self, seed: int, fired: Callable[[], None]) -> Schedule:
        raise NotImplementedError

    @property
    def reorders(self) -> bool:
        return True

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if scenario.target is None:
            yield Invalid(f"{self.type} needs a graph, not a command", "type")
