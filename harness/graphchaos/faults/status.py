from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from graphchaos.formats.values import Duration
from graphchaos.plugin.faults import (
    Exchange,
    RequestFault,
)
from graphchaos.plugin.strategies import Addition, Survey, strategy


class Status(RequestFault):
    """Answers with an error, in the service's own format."""

    type: Literal["status"]
    code: int = Field(ge=400, le=599, description="The HTTP status, from 400 to 599.")
    retry_after: Duration | None = Field(
        None, description="Sent as Retry-After, rounded up to whole seconds."
    )
    stored: bool = Field(
        False,
        description="Repeats the error for the same idempotency key. Default: as the real "
        "service would, so only for a 500 from `payments`.",
    )

    def in_words(self, it: str, at: str) -> str:
        return f"{it} gets a {self.code}" + (" after it was applied" * (self.stage == "applied"))

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        exchange.fired(self)
        stored = self.stored if "stored" in self.model_fields_set else None
        exchange.refuse(self.code, self.retry_after, stored=stored)


@strategy(default=True)
def status(survey: Survey) -> Iterator[Addition]:
    """A 503, and a 429, at each request. Neither has a Retry-After."""
    for arrival in survey.arrivals:
        is_asked = arrival.request and arrival.request.service not in survey.stores
        for code in (503, 429) if is_asked else ():
            yield Addition(Status(type="status", code=code, **arrival.this_request), arrival)
