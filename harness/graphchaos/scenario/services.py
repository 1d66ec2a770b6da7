"""The `services` section."""

from __future__ import annotations

import fnmatch
import re
from functools import partial
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    model_validator,
)

from graphchaos.faults import CHECKPOINTER
from graphchaos.values import AnyCase, Invalid, Many, Spec, refuse_unknown_keys, suggest
from graphchaos_fakes import FAKES
from graphchaos_fakes.settings import Price, Route, ScriptedReply

FUNCTION = "function"
KINDS = [*FAKES, FUNCTION]
_FUNCTION_SETTINGS = {"target", "returns", "passthrough", "idempotency_arg", "identity"}
_RESERVED = {CHECKPOINTER, "env", "interrupt"}


def _host(text: str) -> str:
    host = text.strip().lower()
    if not re.fullmatch(r"(\*\.)?[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?(:[0-9]{1,5})?", host):
        raise Invalid(f"'{text}' is not a host. Write a name like api.example.com, with no scheme.")
    return host


def _checked(model: Any) -> BeforeValidator:
    return BeforeValidator(partial(refuse_unknown_keys, model))


class Service(Spec):
    kind: Annotated[str, AnyCase] = Field(
        "", description="What it speaks. Default: its name.", json_schema_extra={"enum": [*KINDS]}
    )
    hosts: Many[Annotated[str, AfterValidator(_host)]] | None = Field(
        None, description="Names whose calls arrive here. Default: the kind's real names."
    )
    identity: Many[str] = Field([], description="Dotted paths that make two effects the same.")
    routes: Many[Annotated[Route, _checked(Route)]] = Field([], description="Replies, by path.")
    upstream: str | None = Field(None, description="The URL of a server that you run.")
    script: Many[Annotated[ScriptedReply, _checked(ScriptedReply)]] = Field(
        [], description="The model's replies."
    )
    prices: dict[str, Annotated[Price, _checked(Price)]] = Field(
        {}, description="Money per million tokens, by model name or glob."
    )
    target: str | None = Field(None, description="The function, coroutine or tool: module:name.")
    returns: Any = Field(None, description="What a call gives back.")
    passthrough: bool = Field(False, description="Run the real function too.")
    idempotency_arg: str | None = Field(None, description="The argument that holds a key.")

    @model_validator(mode="after")
    def _fits_kind(self) -> Self:
        if self.kind not in KINDS:
            hint = suggest(self.kind, KINDS)
            raise Invalid(f"unknown kind '{self.kind}'. {hint} Yours needs 'kind: http'.", "kind")
        takes = _FUNCTION_SETTINGS if self.is_function else {"hosts", *FAKES[self.kind].settings}
        for key in sorted(self.model_fields_set - takes - {"kind"}):
            raise Invalid(f"a {self.kind} service takes only: {', '.join(sorted(takes))}", key)
        if self.is_function and not re.fullmatch(r".+:[\w.]+", self.target or ""):
            raise Invalid("a function service needs 'target: module:name'", "target")
        if self.passthrough and "returns" in self.model_fields_set:
            raise Invalid("with passthrough, the real function's result is returned", "returns")
        if self.upstream and not re.match(r"https?://[^/\s]+", self.upstream):
            raise Invalid("'upstream' is a URL, such as http://127.0.0.1:8000", "upstream")
        return self

    @property
    def is_function(self) -> bool:
        return self.kind == FUNCTION

    @property
    def host_names(self) -> list[str]:
        if self.hosts is not None or self.is_function:
            return self.hosts or []
        return list(FAKES[self.kind].hosts)


def kind_at(host: str) -> str | None:
    """The built-in kind that stands for a real host."""
    for kind, fake in FAKES.items():
        if any(fnmatch.fnmatchcase(host.lower(), pattern) for pattern in fake.hosts):
            return kind
    return None


def url_variable(service: str) -> str:
    return f"{service.upper().replace('-', '_')}_URL"


def _by_name(section: Any) -> Any:
    """`[payments, {crm: …}]`, `payments` and a mapping all become name → settings."""
    named: dict[Any, Any] = {}
    taken: set[str] = set()
    for item in section if isinstance(section, list | tuple) else [section]:
        if not isinstance(item, str | dict):
            raise Invalid(f"a service is a kind, or name: settings, not {item!r:.60}")
        for name, settings in (item if isinstance(item, dict) else {item: None}).items():
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", str(name)) or name in _RESERVED:
                rule = f"letters, digits, _ and -, and not {', '.join(sorted(_RESERVED))}"
                raise Invalid(f"'{name}' cannot name a service. Use {rule}.", name)
            if url_variable(str(name)) in taken:
                raise Invalid(f"service '{name}' is declared twice", name)
            taken.add(url_variable(str(name)))
            if settings is None or isinstance(settings, dict):
                settings = (settings or {}) | {"kind": (settings or {}).get("kind") or name}
            named[name] = settings
    return named


class _OrKinds:
    @staticmethod
    def __get_pydantic_json_schema__(core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        named = handler(core)
        named["additionalProperties"] = {"anyOf": [named["additionalProperties"], {"type": "null"}]}
        item = {"anyOf": [{"type": "string", "examples": list(FAKES)}, named]}
        return {"anyOf": [*item["anyOf"], {"type": "array", "items": item}]}


Services = Annotated[dict[str, Service], BeforeValidator(_by_name), _OrKinds]
