"""What a fake service is: a function from a request to a reply, with no I/O of its own."""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from graphchaos_fakes.settings import Route, ScriptedReply


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)  # Names are in lower case.
    body: bytes = b""
    now: float = 0.0  # Seconds since the epoch on the agent's clock.
    header_lines: Sequence[tuple[str, str]] = ()  # As they came, if that was over a wire.


@dataclass(frozen=True)
class Effect:
    """Something that the service did to the world."""

    operation: str
    identity: dict[str, Any]  # What makes two effects the same, unless the user names paths.
    data: Any  # The parsed request, which the user's dotted `identity` paths select from.
    paths: Sequence[str] = ()  # Those paths, where a route has its own.
    guess: str = ""  # `guessed` or `unsure`, if nobody has confirmed that it is an effect.
    opaque: bool = False  # It is a file that cannot be read, known only by its digest.
    subject: str = ""  # What `assume` calls it. Default: its route, or its service and operation.
    outcome: str = "ok"  # Or `unknown`, if the service reported an error that may have come late.
    replaces: str = ""  # Effects with the same one here overwrite each other.
    undoes: bool = False  # It is known to take back another kind of effect, as a refund does.
    content: Any = None  # No part of its identity, yet it must survive a restart: a mail's text.
    serials: Sequence[int] = ()  # The numbers that sequences gave it.
    expires: bool = False  # It is judged, but left out of counts, as a marker or a cache's entry.

    def repeatable(self) -> Effect:
        """The very same again changes nothing."""
        return replace(self, replaces=json.dumps(self.identity, sort_keys=True))


@dataclass(frozen=True)
class Usage:
    model: str
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)  # Without Content-Length.
    body: bytes = b""
    effect: Effect | None = None
    replayed: bool = False  # A stored reply to a known idempotency key: nothing was applied.
    usage: Usage | None = None
    # The fake has no true answer (no route, no scripted reply). Says what to add to the scenario.
    unhandled: str | None = None
    changed: bool = False  # It changed what `end_state` reports, and so carries no `effect`.
    header_lines: Sequence[tuple[str, str]] = ()  # As an upstream sent them.


@dataclass(frozen=True)
class Setup:
    seed: int = 0
    routes: Sequence[Route] = ()
    script: Sequence[ScriptedReply] = ()
    upstream: bool = False  # The user runs a real server behind this fake.
    improvise: int | None = None  # The variant in which a model says what its script does not.
    knows: Mapping[str, Any] = field(default_factory=dict)  # Data that it takes arguments from.
    avoids: Sequence[str] = ()  # The tools that it does not call of its own accord.
    says: Sequence[str] = ()  # Texts that it adds to an answer if its instructions have them.
    context_window: int | None = None  # The most tokens that a model takes in a request.


class Fake(ABC):
    """One instance serves one trial, so it may keep state."""

    hosts: ClassVar[tuple[str, ...]] = ()  # The real service's names; `*.` is a wildcard.
    corruptions: ClassVar[frozenset[str]] = frozenset()  # What `corrupt` can do to its replies.

    def __init__(self, setup: Setup | None = None) -> None:
        self.setup = setup or Setup()

    @property
    def has_effects(self) -> bool:
        return False

    def environment(self, url: str) -> dict[str, str]:
        """Variables that point this service's SDKs at `url`."""
        return {}

    @abstractmethod
    def handle(self, request: Request) -> Reply | None:
        """Act and answer. None passes the request to the upstream."""

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        """How this service says `code`. Nothing is applied."""
        return Reply(
            code, {} if retry_after is None else {"Retry-After": str(math.ceil(retry_after))}
        )

    def forget(self, request: Request) -> None:
        """Its effect did not happen after all, as when the agent's own work for it raised."""
        return

    def restart(self) -> None:
        """Loses what a server holds only in memory, such as sessions. Its data stays."""
        return

    def annotate(self, request: Request, reply: Reply) -> Reply:
        """Add the effect or token usage to a reply that came from the upstream."""
        return reply

    def end_state(self) -> Iterable[tuple[Request | None, Effect]]:
        """The net changes to what the fake keeps, each with the request that last made it."""
        return ()

    def is_complete(self, reply: Reply) -> bool:
        """Whether an upstream's stream has said all that it will, though it may stay open."""
        return False

    def only_reads(self, request: Request) -> bool:
        """Whether it surely has no effect, and changes no later reply."""
        return False

    def idempotency_key(self, request: Request) -> str | None:
        return None

    def key_is_implied(self, request: Request) -> bool:
        """Whether the fake made that key from the request's content, and the agent chose none."""
        return False

    def key_in_use(self) -> Reply | None:
        """The refusal of a request whose key's first request is still running, if there is one."""
        return None

    def unanswered_tool_calls(self, request: Request) -> list[str]:
        """Ids of the tool calls in a model request that have no result."""
        return []

    def keeps_error(self, code: int) -> bool:
        """Whether a request that fails so, after its effect, fails again for the same key."""
        return False

    def store_error(self, request: Request, reply: Reply) -> Reply | None:
        """Keeps it for the request's key, and gives it as sent. None leaves that to the gate."""
        return None

    def history_flaw(self, request: Request) -> str | None:
        """Why its provider would refuse the messages of a model request, such as `no_result`."""
        return None

    def errors_told(self, request: Request) -> int:
        """For a model: the tool results in the request that are errors."""
        return 0

    def retell(self, request: Request, reply: Reply, take: int) -> Reply | None:
        """Another reply that would have been as right, if there is one. Each `take` differs."""
        return None

    def allow_a_second_try(self, request: Request, reply: Reply) -> None:
        """The first call in `reply` is being spoiled. If the agent says so, make it again."""
        return

    def expect_a_failed_tool(self) -> None:
        """A tool's reply was lost. If the next request says that it failed, call it again."""
        return

    def corrupt(self, request: Request, reply: Reply, how: str) -> Reply | None:
        """Spoil `reply` in one of `corruptions`. None if that cannot apply to this request."""
        return None
