"""`kind: postgres`."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import Field

from graphchaos.formats.values import Many
from graphchaos.plugin.services import Anchor
from graphchaos.services.relayed import RelayedService


class Postgres(RelayedService):
    """A real Postgres database for each trial. Each row that changes is an effect."""

    kind: Literal["postgres"]
    setup: str | None = Field(None, description="A SQL file that prepares the database.")
    sql: Many[str] = Field([], description="Statements that run after `setup`, such as inserts.")
    ignore: Many[str] = Field([], description="Globs of the tables and columns not to judge.")

    advice = (
        "Give the row a unique key made from the work's own id, and insert it with ON CONFLICT DO "
        "NOTHING. Make any other change in that transaction, and only if the row was new."
    )

    def anchored(self, anchor: Anchor) -> Self:
        if self.setup is None:
            return self
        return self.model_copy(update={"setup": anchor.file("setup", self.setup)})

    async def open(self, site: Any) -> None:
        await site.shared.databases.prepare_bare_postgres()
        from graphchaos.services.postgres.starting import start

        await start(site, self.setup, self.sql, self.ignore)
