from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

from graphchaos.plugin.faults import (
    Exchange,
    RequestFault,
)
from graphchaos.plugin.strategies import Addition, Survey, strategy


class Reset(RequestFault):
    """Resets the connection. At `stage: applied` this is a lost reply."""

    type: Literal["reset"]

    def in_words(self, it: str, at: str) -> str:
        return f"the reply to {it} is lost" if self.stage == "applied" else f"{it} is cut off"

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        exchange.fired(self)
        exchange.reset()


@strategy(default=True)
def reset(survey: Survey) -> Iterator[Addition]:
    """A lost reply at each request: the service acts, and then the connection is reset."""
    for arrival in survey.arrivals:
        reply = arrival.response
        if arrival.request and reply and not reply.spoiled and (reply.status or 0) < 400:
            yield Addition(Reset(type="reset", stage="applied", **arrival.this_request), arrival)
