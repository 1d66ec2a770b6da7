"""A service is settings, and the fake that they start for each trial."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Protocol, Self

from pydantic import AfterValidator, Field

from graphchaos.formats.values import Invalid, Many, Spec, suggest
from graphchaos.plugin.probes import Probe
from graphchaos_fakes.base import Fake

CHECKPOINTER = "checkpointer"  # Stands for the saver where a fault names a service.
STORE = "store"  # The long-term store, unless the scenario has a service of that name.
KEY_ADVICE = "Send an idempotency key made from the work's own id, such as the order id."

Identity = Annotated[Many[str], Field(description="Dotted paths that make two effects the same.")]


class Anchor(Protocol):
    """Makes a path absolute, from the folder of the scenario file that states its key."""

    def reference(self, key: str, text: str) -> str:
        """For `file.py:name` or `module:name`."""

    def file(self, key: str, text: str) -> str:
        """It must exist."""


class Service(Spec):
    """One that is not reached over HTTP gets its requests from its probe."""

    kind: str

    advice: ClassVar[str] = KEY_ADVICE  # What keeps one of its effects from being applied twice.
    how_to_answer: ClassVar[str] = ""  # Goes before the fake's words on a request that it lacks.
    holds_sessions: ClassVar[bool] = False  # Its clients keep a connection or a session open.
    key_lifetime_s: ClassVar[float] = float("inf")  # Then it forgets an idempotency key.
    is_model: ClassVar[bool] = False
    keeps_data: ClassVar[bool] = False  # Its requests are commits and writes.
    has_url: ClassVar[bool] = False
    url_parts: ClassVar[tuple[str, ...]] = ()  # Such as `host`, for `${NAME.host}`.
    needs_graph: ClassVar[bool] = True  # A command's process has no probes.

    def fake(self, seed: int) -> Fake:
        """A new one for each trial. It must be cheap to make."""
        raise NotImplementedError

    async def open(self, site: Any) -> None:
        """For one with more than a fake. See `trial.site`."""

    def probe(self) -> Probe | None:
        return None

    def anchored(self, anchor: Anchor) -> Self:
        return self

    @property
    def host_names(self) -> list[str]:
        return []

    def advice_on_refusal(self, body: str) -> str:
        """What would have prevented this error reply, if it is one that the service knows."""
        return ""

    def cost(self, model: str, input_tokens: int, output_tokens: int) -> float | None:
        return None


def _host(text: str) -> str:
    host = text.strip().lower()
    if not re.fullmatch(r"(\*\.)?[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?(:[0-9]{1,5})?", host):
        raise Invalid(f"'{text}' is not a host. Write a name like api.example.com, with no scheme.")
    return host


class HttpService(Service):
    """Has a port of its own, and its URL in `<NAME>_URL`."""

    hosts: Many[Annotated[str, AfterValidator(_host)]] | None = Field(
        None, description="Names whose calls arrive here. Default: the kind's real ones."
    )
    standby: bool = Field(
        False, description="It is called only after a failure, so a run need not call it."
    )

    has_url = True
    needs_graph = False
    real_hosts: ClassVar[tuple[str, ...]] = ()  # `*.` is a wildcard.

    @property
    def host_names(self) -> list[str]:
        return list(self.real_hosts if self.hosts is None else self.hosts)


class ScenarioView(Protocol):
    """What a plug-in's settings are checked against."""

    @property
    def services(self) -> Mapping[str, Service]: ...

    @property
    def graph(self) -> str | None:
        """None for an entry or a command."""

    @property
    def entry(self) -> str | None: ...

    @property
    def target(self) -> str | None:
        """The graph or the entry. None for a command, which does not run in our worker."""


def undeclared(names: Iterable[str], scenario: ScenarioView, *at: str) -> Iterable[Invalid]:
    for name in names:
        if name not in scenario.services:
            hint = suggest(name, scenario.services)
            yield Invalid(f"'{name}' is not in services. {hint}", *at, name)
