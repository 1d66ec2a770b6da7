from __future__ import annotations

import math
from typing import Any, Literal

from pydantic import Field

from graphchaos.formats.values import Duration, Positive
from graphchaos.plugin.faults import (
    Exchange,
    RequestFault,
)


class Quota(RequestFault):
    """Answers 429 with Retry-After past a limit, in a sliding window.

    Refused requests count too, so haste makes it worse.
    """

    type: Literal["quota"]
    limit: Positive = Field(description="Requests allowed in each period.")
    per: Duration = Field(gt=0, description="The period.")

    told_as = "{it} is over its rate limit"

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        now = exchange.now()
        memory[:] = [*(t for t in memory[-self.limit :] if t > now - self.per), now]
        if len(memory) > self.limit:
            exchange.fired(self)
            wait_s = round(memory[-self.limit] + self.per - now, 6)
            exchange.refuse(429, math.ceil(wait_s))
