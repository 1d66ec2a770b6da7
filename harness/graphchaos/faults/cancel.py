"""The user walks away from a run: presses stop, or types in place of answering."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import Field

from graphchaos.faults.kill import Then, kill_at
from graphchaos.formats import points
from graphchaos.formats.values import Invalid, PointName
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import Diagnosis, HeldAgent, ProcessFault, Repetition, Work
from graphchaos.plugin.services import ScenarioView
from graphchaos.plugin.strategies import Addition, Survey, strategy

_UNFINISHED = (
    "A new input can meet a thread in any state that a run passes through. Do not count on what a "
    "later node of the last run would have done."
)


class _Walkaway(ProcessFault):
    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        if scenario.target is None:
            yield Invalid(f"{self.type} needs a graph, not a command", "type")
        elif self.at == points.BETWEEN_TURNS:
            yield Invalid("nothing is running between turns", "at")

    async def strike(self, agent: HeldAgent) -> None:
        await agent.settle(flush=True)
        await agent.cancel()

    def explain(self, fired: events.FaultFired, first: Work, again: Work) -> Repetition | None:
        if not first.t <= again.t or not fired.t <= again.t or first.turn != fired.turn:
            return None
        node = first.node or "the work"
        if not self.abandons_the_turn:
            return Repetition(f"the run was cancelled before {node} was saved, so it ran again")
        return Repetition(f"the user left that run unfinished, and the next input ran {node} again")

    def why_lost(self, fired: events.FaultFired) -> str:
        return _UNFINISHED if self.abandons_the_turn else ""

    def diagnose(
        self, fired: events.FaultFired, end: events.TurnEnded | events.TrialEnded, history: History
    ) -> Diagnosis | None:
        failed = any(
            (r.status or 500) >= 400 and r.t > fired.t for r in history.of(events.Response)
        )
        if failed or not self.abandons_the_turn:
            return None
        return Diagnosis(_UNFINISHED, "the run before it was left unfinished")


class Cancel(_Walkaway):
    """Cancels the run, as a stop button or a closed connection does. The process lives on."""

    type: Literal["cancel"]
    then: Then = Field("next_input", description="What the caller does next.")

    told_as = "the user stops the run {at}"

    @property
    def abandons_the_turn(self) -> bool:
        return self.then == "next_input"


class NextInput(_Walkaway):
    """A new message arrives in place of the answer. In the last turn, that input is sent again."""

    type: Literal["next_input"]
    at: PointName = Field(points.ANY_INTERRUPT, description="The interrupt.")

    told_as = "the user sends a new message in place of an answer"

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        yield from super().problems(scenario)
        if points.parse(self.at).kind != "interrupt":
            yield Invalid("next_input needs an interrupt:NAME point. Elsewhere, use cancel.", "at")

    @property
    def abandons_the_turn(self) -> bool:
        return True


@strategy(heals=True)
def cancel(survey: Survey) -> Iterator[Addition]:
    """A stop as each node starts and in its first effect, in each turn. The next input follows.
    For an entry, the client of a streamed reply leaves. Where a client reads along, also a stop
    in the middle of each node's streamed reply.
    """
    scenario, last = survey.scenario, len(survey.scenario.turns)
    if scenario.target is None or not survey.is_first_mode:
        return
    streams = {end.turn: end.t for end in survey.history.of(events.TurnEnded) if end.streamed}
    own = {s.node for s in survey.history.of(events.NodeStarted) if s.task == events.ENTRY_TASK}
    senders = {request.id: request.node for request in survey.history.of(events.Request)}
    had_effect = {effect.request for effect in survey.history.of(events.Effect)}
    tried = set()
    streamed: Counter[str] = Counter()
    for arrival in survey.arrivals:
        point = arrival.point
        is_streamed = bool(arrival.response and arrival.response.streamed)
        streamed[point.at.subject] += is_streamed
        if scenario.entry and (point.t > streams.get(point.turn, 0) or point.at.subject in own):
            continue
        is_start = point.at.kind == "node" and point.at.edge == "start"
        is_effect = point.request in had_effect and point.at.edge == "applied"
        place = point.turn, point.name, senders.get(point.request or 0)
        is_read = is_streamed and (scenario.stream or scenario.entry)
        if (is_start or is_effect or is_read) and place not in tried:
            tried.add(place)
            amid = {"at": f"{point.at.subject}:streaming", "nth": streamed[point.at.subject]}
            aim = amid if is_read else arrival.this_point
            # An entry's next request may need this one's reply, so its client asks again.
            then = {"then": "resume"} if scenario.entry and point.turn < last else {}
            yield Addition(Cancel(type="cancel", **aim | then), arrival)


@strategy(heals=True)
def next_input(survey: Survey) -> Iterator[Addition]:
    """A new message at each interrupt. If the scenario has one mode and several turns, also after a
    crash as a turn begins.
    """
    scenario, last = survey.scenario, len(survey.scenario.turns)
    # Under exit such a crash loses every agent's input, which is news only to one that uses exit.
    crashed = set() if len(scenario.modes) == 1 and not scenario.entry else set(range(last))
    for arrival in survey.arrivals:
        point = arrival.point
        if point.at.kind == "interrupt":
            yield Addition(NextInput(type="next_input", **arrival.this_point), arrival)
        elif point.at.kind == "node" and point.turn not in {last, *crashed}:
            crashed.add(point.turn)
            yield Addition(kill_at(arrival, then="next_input"), arrival)
