from __future__ import annotations

from typing import Any, Literal

from graphchaos.plugin.faults import (
    Exchange,
    RequestFault,
)


class Timeout(RequestFault):
    """Never answers."""

    type: Literal["timeout"]

    def in_words(self, it: str, at: str) -> str:
        return f"the reply to {it} is lost" if self.stage == "applied" else f"{it} is not answered"

    async def strike(self, exchange: Exchange, memory: list[Any]) -> None:
        exchange.fired(self)
        exchange.ignore()
