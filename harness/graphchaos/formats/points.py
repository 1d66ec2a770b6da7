"""The names of the moments at which a process fault can strike."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

FORMS = (
    "Write node:NAME:start|end, SERVICE:received|applied|effect|streaming, "
    "checkpoint:STEP:before|after, writes:NAME:before|after, interrupt:NAME or between_turns."
)
# Not a step, but an empty checkpoint that LangGraph saves `DeltaChannel` writes under.
PLACEHOLDER_STEP = -2
BETWEEN_TURNS = "between_turns"  # As each turn after the first is about to begin.
ANY_INTERRUPT = "interrupt:*"
_EDGES = {
    "node": ("start", "end"),
    "checkpoint": ("before", "after"),
    "writes": ("before", "after"),
    "service": ("received", "applied", "effect", "streaming"),
}


class BadPoint(ValueError):
    def __init__(self, word: str = "", choices: Sequence[str] = ()) -> None:
        super().__init__(word)
        self.word = word
        self.choices = choices


class Point(NamedTuple):
    kind: str  # node, checkpoint, writes, interrupt, service or between_turns
    subject: str
    edge: str = ""

    @staticmethod
    @functools.lru_cache(maxsize=4096)
    def named(name: str) -> Point:
        """Reads a name that we made. `parse` checks one that a user wrote."""
        kind, _, rest = name.partition(":")
        subject, _, edge = rest.rpartition(":")
        if name == BETWEEN_TURNS or (kind == "interrupt" and rest not in _EDGES["service"]):
            return Point(kind, rest)
        return Point(kind, subject, edge) if subject else Point("service", kind, edge)

    def __str__(self) -> str:
        parts = self[1:] if self.kind == "service" else self
        return ":".join(part for part in parts if part)

    @property
    def is_write(self) -> bool:
        return self.kind in ("checkpoint", "writes")

    @property
    def is_placeholder(self) -> bool:
        step = self.subject.rpartition(":")[2]
        return self.kind == "checkpoint" and step == str(PLACEHOLDER_STEP)

    @property
    def write(self) -> str:
        """The name that a `Write` event has for the write that this point lies beside."""
        return f"{self.kind}:{self.subject}"

    @property
    def names(self) -> tuple[str, ...]:
        """Its own name, and the one with `*` that stands for every node's point of its kind."""
        has_a_node = self.kind in ("node", "interrupt")
        return (str(self), str(self._replace(subject="*"))) if has_a_node else (str(self),)


def parse(text: str) -> Point:
    parts = [part.strip() for part in text.split(":")]
    if text.strip().lower() == BETWEEN_TURNS:
        return Point(BETWEEN_TURNS, "")
    if len(parts) < 2 or not all(parts):
        raise BadPoint
    kind, edge = parts[0].lower(), parts[-1].lower()
    if len(parts) == 2 and kind == "interrupt":
        return Point(kind, parts[1])
    if len(parts) == 2:
        if kind in _EDGES and edge not in _EDGES["service"]:
            raise BadPoint
        kind, subject = "service", parts[0]
    elif kind in ("node", "writes", "checkpoint"):
        subject = ":".join(parts[1:-1])
        shape = r"([^:]+:)?(0|-?[1-9][0-9]*)" if kind == "checkpoint" else "[^:]+"
        if not re.fullmatch(shape, subject):
            raise BadPoint
    else:
        raise BadPoint(kind, ("node", "writes", "checkpoint"))
    if edge not in _EDGES[kind]:
        raise BadPoint(edge, _EDGES[kind])
    return Point(kind, subject, edge)
