from __future__ import annotations

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from graphchaos.formats.values import AnyCase, Count, Invalid, suggest
from graphchaos.plugin.faults import Link, LinkFault, Passage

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
    """Adds one of Toxiproxy's toxics to the connection."""

    type: Literal["toxic"]
    toxic: Annotated[Kind, AnyCase] = Field(description="The toxic's type.")
    stream: Annotated[Literal["downstream", "upstream"], AnyCase] = Field(
        "downstream", description="downstream harms replies; upstream harms requests."
    )
    attributes: dict[str, Annotated[Count, Field(lt=2**31)]] = Field(
        {}, description="The toxic's attributes, in Toxiproxy's units."
    )

    told_as = "the connection to {fault.service} is bad"
    spares_handshakes = True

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
    def _threshold(self) -> int:
        """The bytes below which this toxic changes nothing."""
        value = Counter(self.attributes)
        match self.toxic:
            case "limit_data":
                return value["bytes"]
            case "slicer":
                return value["average_size"] + value["size_variation"] + 1
            case "bandwidth":  # A millisecond's worth. A rate of 0 lets nothing through.
                return value["rate"]
        return 0

    @property
    def why_unfelt(self) -> str | None:
        if self.toxic == "noop":
            return "a noop toxic changes nothing"
        if self.toxic == "slow_close":
            return "slow_close is felt only downstream, by a reply that is reset or truncated"
        if not self._threshold:
            return None
        if self.toxic == "limit_data":
            return f"no connection was seen to carry {self._threshold:,} bytes {self.stream}"
        message = "reply" if self.stream == "downstream" else "request"
        return f"no {message} had the {self._threshold:,} bytes that it takes to feel this toxic"

    def weighs(self, stream: str) -> bool:
        return stream == self.stream

    def is_felt_by_a_driver(self, *, had_errors: bool) -> bool:
        if self.toxic == "limit_data" and self._threshold:
            return had_errors  # Only an error shows that the limit was reached.
        return self.toxic not in ("noop", "slow_close")

    def is_felt(self, passage: Passage, carried: int) -> bool:
        if self.toxic == "noop":
            return False
        if self.toxic == "slow_close":  # A whole reply says where it ends, so nobody waits.
            return passage.cut_short
        return (carried if self.toxic == "limit_data" else passage.size) >= self._threshold

    @property
    def can_stop_requests(self) -> bool:
        return self.why_unfelt is None or (self.stream == "upstream" and self._threshold > 0)

    @property
    def holds_requests_s(self) -> float:
        if self.stream == "downstream" or self.toxic not in ("latency", "bandwidth", "slicer"):
            return 0.0
        return 2 + (self.attributes.get("latency", 0) + self.attributes.get("jitter", 0)) / 1000
