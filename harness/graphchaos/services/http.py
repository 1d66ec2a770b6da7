"""The user's own API: routes, an OpenAPI file, an upstream that they run, or all three."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

import graphchaos_fakes as fakes
from graphchaos.common.errors import UsageError
from graphchaos.formats.values import Invalid, Many, refuse_unknown_keys
from graphchaos.plugin.services import KEY_ADVICE, Anchor, HttpService, Identity
from graphchaos_fakes.settings import Route

if TYPE_CHECKING:
    from graphchaos.services.openapi_file import Description


def checked(model: Any) -> BeforeValidator:
    return BeforeValidator(partial(refuse_unknown_keys, model))


def _url(text: str | None) -> str | None:
    if text and not re.match(r"https?://[^/\s]+", text):
        raise Invalid("'upstream' is a URL, such as http://127.0.0.1:8000")
    return text


Upstream = Annotated[
    str | None, AfterValidator(_url), Field(description="The URL of a server that you run.")
]


class RoutesService(HttpService):
    """An API of your own. A route with `effect: true` has effects, and so has a resource.

    By default the identity is the method, path, query and body, or a changed item's fields.
    """

    kind: Literal["http"]
    identity: Identity = []
    routes: Many[Annotated[Route, checked(Route)]] = Field(
        [], description="Its replies, by method and path."
    )
    openapi: str | None = Field(
        None,
        description="An OpenAPI 3 file to make routes from, after your own. Its servers are the "
        "default `hosts`.",
    )
    upstream: Upstream = None

    _described: Description | None = None  # Not a setting, so only the path is ever saved.

    advice = (
        f"{KEY_ADVICE} Name it in the scenario as idempotency_header. If a repeat changes nothing, "
        "mark the route `idempotent`; if the agent looks before it creates, make it a `resource`."
    )
    how_to_answer = "Add to its routes:\n"

    def fake(self, seed: int) -> fakes.Fake:
        routes = [*self.routes, *(self._described.routes if self._described else ())]
        return fakes.Http(fakes.Setup(seed, routes, upstream=bool(self.upstream)))

    def anchored(self, anchor: Anchor) -> Self:
        if self.openapi is None:
            return self
        from graphchaos.services.openapi_file import read_description

        file = anchor.file("openapi", self.openapi)
        anchored = self.model_copy(update={"openapi": file})
        try:
            anchored._described = read_description(Path(file))
        except UsageError as error:
            raise Invalid(str(error), "openapi") from None
        return anchored

    @property
    def host_names(self) -> list[str]:
        if self.hosts is None and self._described:
            return list(self._described.hosts)
        return super().host_names
