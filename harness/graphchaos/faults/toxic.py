from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from graphchaos.faults.base import LinkFault
from graphchaos.values import AnyCase, Count, Invalid, suggest

if TYPE_CHECKING:
    from graphchaos.network.base import Link

# Toxiproxy leaves a misspelt attribute at zero and says nothing, so we check them.
_ATTRIBUTES = {
    "latency": {"latency", "jitter"},
    "bandwidth": {"rate"},
    "slow_close": {"delay"},
    "timeout": {"timeout"},
    "reset_peer": {"timeout"},
    "slicer": {"average_size", "size_variation", "delay"},
    "limit_data": {"bytes"},
    "noop": set(),
}
Kind = Literal[
    "latency", "bandwidth", "slow_close", "timeout", "reset_peer", "slicer", "limit_data", "noop"
]


class Toxic(LinkFault):
    """One of Toxiproxy's toxics."""

    type: Literal["toxic"]
    toxic: Annotated[Kind, AnyCase] = Field(description="The toxic's type.")
    stream: Annotated[Literal["downstream", "upstream"], AnyCase] = Field(
        "downstream", description="downstream harms replies; upstream harms requests."
    )
    attributes: dict[str, Annotated[Count, Field(lt=2**31)]] = Field(
        {}, description="The toxic's attributes, in Toxiproxy's units."
    )

    @model_validator(mode="after")
    def _check_attributes(self) -> Self:
        known = _ATTRIBUTES[self.toxic]
        for name in self.attributes.keys() - known:
            problem = f"the {self.toxic} toxic has no attribute '{name}'. {suggest(name, known)}"
            raise Invalid(problem, "attributes", name)
        value = {name: self.attributes.get(name, 0) for name in known}
        if self.toxic == "slicer" and value["average_size"] <= value["size_variation"]:
            problem = (
                "a slicer needs an average_size above its size_variation, or Toxiproxy crashes"
            )
            raise Invalid(problem, "attributes")
        if self.toxic in ("latency", "slow_close") and not any(value.values()):
            raise Invalid("this toxic does nothing with no attributes", "attributes")
        return self

    def apply(self, link: Link, name: str) -> None:
        link.add_toxic(name, self.toxic, self.stream, self.attributes)

    def lift(self, link: Link, name: str) -> None:
        link.remove_toxic(name)

    @property
    def holds_requests_s(self) -> float:
        if self.stream == "downstream" or self.toxic not in ("latency", "bandwidth", "slicer"):
            return 0.0
        return 2 + (self.attributes.get("latency", 0) + self.attributes.get("jitter", 0)) / 1000
