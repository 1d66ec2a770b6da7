"""`kind: redis`."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from graphchaos.formats.values import Many
from graphchaos.services.relayed import RelayedService


class Redis(RelayedService):
    """A real Redis server for each trial. Each value that changes is an effect."""

    kind: Literal["redis"]
    ignore: Many[str] = Field([], description="Globs of the keys and channels not to judge.")

    advice = (
        "Make the write one that can be repeated, such as SET, HSET or SADD under the work's own "
        "id, or guard it with a marker that the same script sets. If the key does not matter, add "
        "it to the service's `ignore`."
    )

    async def open(self, site: Any) -> None:
        from graphchaos.services.redis.conversation import start

        await start(site, self.ignore)
