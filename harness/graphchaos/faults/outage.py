from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from graphchaos.faults.hang import Hang
from graphchaos.formats.values import AnyCase, Duration, Invalid
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import Diagnosis, Exchange, RequestFault
from graphchaos.plugin.services import HttpService, ScenarioView
from graphchaos.plugin.strategies import Addition, Arrival, Survey, strategy

_USUAL_S = 15.0
_MOST_REFUSALS = 200  # For an agent that retries with no wait.


class Outage(RequestFault):
    """Fails every request until the turn has ended, and then heals.

    A turn that raised is resumed, unless the scenario states `on_error`.
    """

    type: Literal["outage"]
    code: int = Field(503, ge=400, le=599, description="The HTTP status.")
    at_most: Duration = Field(_USUAL_S, description="It ends then, for one that never gives up.")

    only: Annotated[Literal["reads", "start"], AnyCase] | None = Field(
        None,
        description="`reads` fails the nodes' reads of Postgres or Redis, and no write. `start` "
        "lasts until the agent has started. One that refuses to start is started again.",
    )

    heals: ClassVar[bool] = True

    def problems(self, scenario: ScenarioView) -> Iterable[Invalid]:
        service = scenario.services.get(self.service)
        if self.only == "reads" and service and not (service.keeps_data and service.holds_sessions):
            yield Invalid(f"only Postgres and Redis have reads, not {service.kind}", "only")

    @property
    def ends_with_the_start(self) -> bool:
        return self.only == "start"

    def _lasts(self, now: float, memory: list[Any]) -> bool:
        memory.append(now)
        return bool(now - memory[0] <= self.at_most and len(memory) <= _MOST_REFUSALS)

    def refuses(self, what: Literal["connection", "read"], now: float, memory: list[Any]) -> bool:
        return self.only == ("reads" if what == "read" else "start") and self._lasts(now, memory)

    def in_words(self, it: str, at: str) -> str:
        during = {"reads": " for a read", "start": " as the agent starts"}.get(self.only or "", "")
        return f"{self.service} is down{during}"

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        if self.only != "reads" and self._lasts(exchange.now(), memory):
            exchange.fired(self)
            exchange.refuse(self.code, None)

    def why_lost(self, fired: events.FaultFired) -> str:
        return f"Try {self.service} again once it is back: do not remember its failure for good."

    def diagnose(
        self, fired: events.FaultFired, end: events.TurnEnded | events.TrialEnded, history: History
    ) -> Diagnosis | None:
        if not any(fired.t < start.t <= end.t for start in history.of(events.TurnStarted)):
            return None
        return Diagnosis(
            "Keep nothing from a failure that outlives it: no error text in the messages, no "
            "cached failure, and no breaker that never probes.",
            f"{self.service} had come back by then",
        )


@strategy(heals=True)
def outage(survey: Survey) -> Iterator[Addition]:
    """An outage from each node's first request to each service, in each turn; of each node's reads
    of Postgres and Redis; and of each service that the agent uses as it starts.

    Where async branches overlap, each also fails while a sibling awaits the reply to its effect.
    """
    if not survey.is_first_mode or not survey.arrivals:
        return
    # An agent that backs off for as long again must still have time to finish.
    at_most = survey.scenario.timeout / 4
    limit: dict[str, Any] = {} if at_most == _USUAL_S else {"at_most": at_most}
    for at, aim in (*_at_start(survey), *_of_reads(survey)):
        yield Addition(Outage.model_validate({"type": "outage"} | aim | limit), at)
    tried = set()
    for arrival in survey.arrivals:
        request = arrival.request
        if request is None or request.service in survey.stores or not request.turn:
            continue
        if (place := (request.service, request.node, request.turn)) not in tried:
            tried.add(place)
            fault = Outage(type="outage", service=request.service, nth=arrival.nth, **limit)
            yield Addition(fault, arrival)
            if slow := _sibling_effect(survey, request):
                yield Addition(fault, arrival, also=(slow,))


def _at_start(survey: Survey) -> Iterator[tuple[Arrival, dict[str, Any]]]:
    history = survey.history
    used = [each.service for each in history.of(events.Connected)]
    asked = (a.request.service for a in survey.arrivals if a.request and not a.request.turn)
    used += [service for service in asked if isinstance(survey.services[service], HttpService)]
    for service in dict.fromkeys(used) if survey.scenario.target else ():
        yield survey.arrivals[0], {"service": service, "only": "start"}


def _of_reads(survey: Survey) -> Iterator[tuple[Arrival, dict[str, Any]]]:
    for read in survey.history.of(events.Read):
        start = f"node:{read.node}:start"
        if at := next((each for each in survey.arrivals if each.point.name == start), None):
            yield at, {"service": read.service, "only": "reads", "from": start}


def _sibling_effect(survey: Survey, failing: events.Request) -> Hang | None:
    """Holds the reply of a branch that would finish first, so that the failure finds it waiting."""
    history = survey.history
    if not any(ready.invoke == "async" for ready in history.of(events.ProcessReady)):
        return None
    acted = {effect.request for effect in history.of(events.Effect)}
    for arrival in survey.arrivals:
        sent = arrival.request
        if (
            not sent
            or sent.id not in acted
            or not isinstance(survey.services[sent.service], HttpService)
        ):
            continue
        step, other_step = (_step(each.task) for each in (sent, failing))
        is_sibling = (sent.turn, step) == (failing.turn, other_step) and sent.task != failing.task
        if is_sibling and step and arrival.point.t < _served_at(survey, failing):
            return Hang(type="hang", stage="applied", **arrival.this_request)
    return None


def _step(task: str | None) -> str:
    """Equal for the tasks of one step of one graph."""
    outer, slash, own = (task or "").rpartition("/")
    return outer + slash + own.partition(".")[0]


def _served_at(survey: Survey, request: events.Request) -> float:
    return next(each.point.t for each in survey.arrivals if each.request is request)
