from __future__ import annotations

from typing import ClassVar, Literal

from graphchaos.plugin.faults import Link, LinkFault


class Down(LinkFault):
    """Closes the service's connections and refuses new ones."""

    type: Literal["down"]

    told_as = "{fault.service} is down"
    cuts_connections: ClassVar[bool] = True

    def apply(self, link: Link, name: str) -> None:
        link.cut(name)

    def lift(self, link: Link, name: str) -> None:
        link.mend(name)
