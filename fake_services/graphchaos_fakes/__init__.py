"""Fake services. Each turns a request into a reply, with no I/O of its own."""

from graphchaos_fakes.base import Effect, Fake, Reply, Request, Setup, Usage
from graphchaos_fakes.bodies import body_holds
from graphchaos_fakes.content import warm_up

FAKES: dict[str, type[Fake]] = {}

__all__ = [
    "FAKES",
    "Effect",
    "Fake",
    "Reply",
    "Request",
    "Setup",
    "Usage",
    "body_holds",
    "warm_up",
]
