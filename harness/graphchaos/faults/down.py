from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from graphchaos.faults.base import LinkFault

if TYPE_CHECKING:
    from graphchaos.network.base import Link


class Down(LinkFault):
    """Closes the service's connections and refuses new ones."""

    type: Literal["down"]

    cuts_connections: ClassVar[bool] = True

    def apply(self, link: Link, name: str) -> None:
        link.cut(name)

    def lift(self, link: Link, name: str) -> None:
        link.mend(name)
