from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from pydantic import Field

from graphchaos.formats.values import Duration
from graphchaos.history import events
from graphchaos.history.log import History
from graphchaos.plugin.faults import Diagnosis, Exchange, RequestFault
from graphchaos.plugin.strategies import Addition, Survey, strategy

_USUAL_S = 15.0
_MOST_REFUSALS = 200  # For an agent that retries with no wait.


class Outage(RequestFault):
    """Fails every request until the turn has ended, and then heals.

    A turn that raised is resumed, unless the scenario states `on_error`.
    """

    type: Literal["outage"]
    code: int = Field(503, ge=400, le=599, description="The HTTP status.")
    at_most: Duration = Field(_USUAL_S, description="It ends then, for one that never gives up.")

    heals: ClassVar[bool] = True

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        memory.append(exchange.now())
        if memory[-1] - memory[0] <= self.at_most and len(memory) <= _MOST_REFUSALS:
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
    """An outage from each node's first request to each service, in each turn."""
    # An agent that backs off for as long again must still have time to finish.
    at_most = survey.scenario.timeout / 4
    limit: dict[str, Any] = {} if at_most == _USUAL_S else {"at_most": at_most}
    tried = set()
    for arrival in survey.arrivals if survey.is_first_mode else ():
        request = arrival.request
        if request is None or request.service in survey.stores or not request.turn:
            continue
        if (place := (request.service, request.node, request.turn)) not in tried:
            tried.add(place)
            fault = Outage(type="outage", service=request.service, nth=arrival.nth, **limit)
            yield Addition(fault, arrival)
