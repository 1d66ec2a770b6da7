from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from graphchaos.formats.values import AnyCase
from graphchaos.history import events
from graphchaos.plugin.faults import Exchange, Repetition, RequestFault, Work
from graphchaos.plugin.strategies import Addition, Survey, strategy


class Late(RequestFault):
    """The client loses its connection, and the request reaches the service later all the same.

    It arrives after the service's next effect, or as the turn ends. So an agent that looks before
    it retries finds nothing yet.
    """

    type: Literal["late"]
    stage: Annotated[Literal["received"], AnyCase] = Field(
        "received", description="It always comes before the service acts."
    )

    told_as = "{it} arrives after its client gave up on it"
    needs_http: ClassVar[bool] = True

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        exchange.fired(self)
        await exchange.fall_behind()

    def explain(self, fired: events.FaultFired, first: Work, again: Work) -> Repetition | None:
        if not isinstance(first, events.Request) or first.id != fired.request:
            return None
        cause = "the first was still on its way when the agent sent it again"
        return Repetition(cause, "Looking before a retry cannot see such a request.", fired)


@strategy(heals=True)
def late(survey: Survey) -> Iterator[Addition]:
    """One request with an effect from each line arrives after its client has given up on it."""
    added = {effect.request for effect in survey.history.of(events.Effect) if not effect.replaces}
    for arrival, request in survey.call_sites if survey.is_first_mode else ():
        if request.id in added and request.method not in ("PUT", "DELETE"):
            yield Addition(Late(type="late", **arrival.this_request), arrival)
