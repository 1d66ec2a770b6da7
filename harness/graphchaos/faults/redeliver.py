from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from pydantic import Field

from graphchaos.common import hints
from graphchaos.formats.values import AnyCase, Invalid, Positive
from graphchaos.history.events import FaultFired
from graphchaos.plugin.faults import Repetition, TurnFault, Work
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.services import ScenarioView
from graphchaos.plugin.strategies import Addition, Survey, strategy

When = Literal["at_once", "after_end", "after_restart"]
_CAUSES: dict[When, tuple[str, str]] = {
    "at_once": (
        "two copies of the input arrived at once, and each was handled",
        "Claim the input's id in one atomic step, such as an INSERT into a unique column.",
    ),
    "after_end": (
        "the input was delivered a second time, and was handled again",
        "Record the id of each input that has been handled, and skip one that is known.",
    ),
    "after_restart": (
        "the input was delivered a second time after a restart, and was handled again",
        "Keep the ids of handled inputs in a database, and not in the process.",
    ),
}


class Redeliver(TurnFault):
    """An entry gets the same input a second time, as it does from any webhook or queue."""

    type: Literal["redeliver"]
    when: Annotated[When, AnyCase] = Field(
        "after_end", description="When the second copy arrives. Only an app can get it `at_once`."
    )

    turn: Positive = Field(1, description="Which input arrives again.")

    told_as = "the same input is delivered twice"

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if scenario.entry is None:
            yield Invalid("redeliver needs an entry. For a graph, use resend.", "type")
        elif self.when == "at_once" and getattr(scenario, "entry_kind", None) != "app":
            yield Invalid("only an app can get two inputs at once", "when")

    @property
    def follows_the_turn(self) -> bool:
        return self.when != "at_once"

    @property
    def restarts_first(self) -> bool:
        return self.when == "after_restart"

    def probe(self) -> Probe | None:
        doubled = None if self.follows_the_turn else self.turn
        return Probe("graphchaos.worker.entry.redelivery:install", doubled)

    def explain(self, fired: FaultFired, first: Work, again: Work) -> Repetition | None:
        is_between = first.t <= fired.t <= again.t or self.when == "at_once"
        if not is_between or not first.turn == again.turn == fired.turn:
            return None
        return Repetition(*_CAUSES[self.when], fired)


@strategy(heals=True)
def redeliver(survey: Survey) -> Iterator[Addition]:
    """Each input of an entry that carries an id of its own, such as `event_id`, arrives again: at
    once, after its end, and after a restart.
    Two equal chat messages may both be meant, so an input with no such id is left alone.
    """
    scenario = survey.scenario
    if not scenario.entry or not survey.is_first_mode:
        return
    firsts = {arrival.point.turn: arrival for arrival in reversed(survey.arrivals)}
    for turn in sorted(firsts.keys() - {0}):
        if hints.has_its_own_id(scenario.turns[turn - 1]):
            for when in _CAUSES:
                if when != "at_once" or scenario.entry_kind == "app":
                    fault = Redeliver(type="redeliver", when=when, turn=turn)
                    yield Addition(fault, firsts[turn])
