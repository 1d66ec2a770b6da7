"""A model is no function: asked again, it says something else."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from graphchaos.faults.kill import kill_at
from graphchaos.formats.values import AnyCase, Invalid
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import Diagnosis, Exchange, Repetition, RequestFault, Work
from graphchaos.plugin.services import ScenarioView
from graphchaos.plugin.strategies import Addition, Arrival, Survey, strategy

_SAVE_FIRST = (
    "Have the model's reply saved before anything acts on it: call the model in a node of its "
    "own, under durability='sync'."
)


class Diverge(RequestFault):
    """When a task runs again, as after a restart, the model gives it another valid reply."""

    type: Literal["diverge"]
    stage: Annotated[Literal["applied"], AnyCase] = Field(
        "applied", description="It always comes once the model has answered."
    )

    told_as = "the model then gives another reply"
    needs_http: ClassVar[bool] = True

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        service = scenario.services.get(self.service)
        if service and not service.is_model:
            yield Invalid(f"diverge is for models, and not for a {service.kind} service", "service")

    @property
    def rewords_the_work(self) -> bool:
        return True

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        take = exchange.earlier_askings()
        usual = await exchange.whole_reply() if take else None
        if other := usual and exchange.fake.retell(exchange.request, usual, take):
            exchange.fired(self)
            exchange.answer(other)

    def why_unfired(self, history: History) -> str:
        return (
            f"no task that asked {self.service} ran again, or the reply had no amount or prose "
            "that the model was free to choose. Add a kill that makes the agent ask again."
        )

    def is_absent_from(self, durability: str, history: History) -> bool:
        asked = any(request.service == self.service for request in history.of(events.Request))
        was_killed = any(end.cause == "killed" for end in history.of(events.ProcessEnded))
        ran_again = len(history.of(events.TurnStarted)) > history.events[-1].turn
        return asked and (was_killed or ran_again)

    def explain(self, fired: events.FaultFired, first: Work, again: Work) -> Repetition | None:
        if not isinstance(first, events.Request) or not isinstance(again, events.Request):
            return None
        if not first.t <= fired.t <= again.t or first.fingerprint == again.fingerprint:
            return None
        cause = f"{self.service} was asked again, and gave another reply"
        return Repetition(cause, f"Put nothing that a model chose into a key. {_SAVE_FIRST}", fired)

    def diagnose(
        self, fired: events.FaultFired, end: events.TurnEnded | events.TrialEnded, history: History
    ) -> Diagnosis | None:
        refused = {r.request for r in history.of(events.Response) if r.status in (400, 409, 422)}
        if not any(r.key and r.t > fired.t and r.id in refused for r in history.of(events.Request)):
            return None
        cause = f"{self.service} gave another reply, so a used key came with other values"
        return Diagnosis(f"{_SAVE_FIRST} Or take that refusal to mean that it is done.", cause)


@strategy(heals=True)
def diverge(survey: Survey) -> Iterator[Addition]:
    """Another reply from the model, with a kill at each effect that leaves the first reply unsaved,
    or where an interrupt has it asked again.
    """
    history = survey.history
    had_effect = {p.request for p in history.of(events.PointReached) if p.at.edge == "effect"}
    answered = {response.request for response in history.of(events.Response)}
    asked = [
        request
        for request in history.of(events.Request)
        if request.id in answered and survey.services[request.service].is_model
        if "embed" not in request.path.lower()
    ]
    for arrival in survey.arrivals:
        point = arrival.point
        if point.request not in had_effect or point.at.edge != "applied":
            continue
        before = [each for each in asked if each.turn == point.turn and each.t < point.t]
        for writes in ("landed", "lost") if survey.durability == "async" else ("landed",):
            if unsaved := [r for r in before if _is_unsaved(history, r, arrival, writes)]:
                more = {"writes": writes} if writes == "lost" else {}
                yield Addition(kill_at(arrival, **more), arrival, also=_faults(unsaved))
                break
    # A task that an interrupt runs again asks again, with no crash at all.
    first_asked: dict[tuple[int, str | None], float] = {}
    for arrival in survey.arrivals:
        if (request := arrival.request) and request.task and request in asked:
            first = first_asked.setdefault((request.turn, request.task), request.t)
            starts = (s for s in history.of(events.NodeStarted) if s.task == request.task)
            if had_effect and any(first < start.t <= request.t for start in starts):
                yield Addition(_faults([request])[0], arrival)


def _faults(requests: list[events.Request]) -> tuple[Diverge, ...]:
    services = sorted({request.service for request in requests})
    return tuple(Diverge(type="diverge", service=service) for service in services)


def _is_unsaved(history: History, asking: events.Request, at: Arrival, writes: str) -> bool:
    """Whether a kill there has the task that asked run again."""
    since = [event for event in history if asking.t < event.t < at.point.t]
    if any(isinstance(event, events.Interrupted) for event in since):
        return False  # The run stopped there, and every mode saves it then.
    if writes == "lost":
        return True
    ends = (e.t for e in since if isinstance(e, events.NodeEnded) and e.task == asking.task)
    ended = next(ends, at.point.t)
    return not any(isinstance(event, events.Write) and event.t > ended for event in since)
