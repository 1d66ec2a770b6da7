from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from graphchaos.formats.values import Duration
from graphchaos.plugin.faults import (
    Exchange,
    RequestFault,
)


class Latency(RequestFault):
    """Delays a request, which is still applied if its client leaves.

    With `service: checkpointer`, it slows a graph's checkpoint writes.
    """

    type: Literal["latency"]
    delay: Duration = Field(description="How long to hold each request or checkpoint write.")

    told_as = "{it} is slow"

    @property
    def write_delay_s(self) -> float:
        return self.delay

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        exchange.fired(self)
        await exchange.delay(self.delay)
