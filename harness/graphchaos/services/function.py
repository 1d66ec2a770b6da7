"""`kind: function`: one of the agent's own functions or tools, each call of which is an effect."""

from __future__ import annotations

import json
import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from graphchaos.formats.values import Invalid
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.services import KEY_ADVICE, Anchor, Identity, Service
from graphchaos_fakes import Effect, Fake, Reply, Request


class Function(Service):
    """Stands in for a Python function or a tool. Each call is an effect."""

    kind: Literal["function"]
    identity: Identity = []
    target: str = Field(
        "", description="The function, method or tool, as `module:name` or `file.py:name`."
    )
    returns: Any = Field(None, description="What a call gives back.")
    passthrough: bool = Field(False, description="Run the real function too.")
    idempotency_arg: str | None = Field(None, description="The argument that holds a key.")

    advice = f"{KEY_ADVICE} Name it in the scenario as idempotency_arg."

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not re.fullmatch(r".+:[\w.]+", self.target):
            raise Invalid("a function service needs 'target: module:name'", "target")
        if self.passthrough and "returns" in self.model_fields_set:
            raise Invalid("with passthrough, the real function's result is returned", "returns")
        return self

    def anchored(self, anchor: Anchor) -> Self:
        return self.model_copy(update={"target": anchor.reference("target", self.target)})

    def fake(self, seed: int) -> Fake:
        return FunctionFake(self)

    def probe(self) -> Probe:
        return Probe("graphchaos.worker.probes.functions:install", self.model_dump())


class FunctionFake(Fake):
    def __init__(self, service: Function) -> None:
        super().__init__()
        self._service = service
        self._keys: set[str] = set()

    @property
    def has_effects(self) -> bool:
        return True

    def idempotency_key(self, request: Request) -> str | None:
        key = (dict(request.headers) | json.loads(request.body)).get(self._service.idempotency_arg)
        return None if key in (None, "") else json.dumps(key)

    def handle(self, request: Request) -> Reply:
        arguments = json.loads(request.body)
        name = self._service.idempotency_arg
        if name and name not in arguments and name not in request.headers:
            return Reply(200, unhandled=f"It has no argument '{name}' for idempotency_arg.")
        key = self.idempotency_key(request)
        if key in self._keys:
            return Reply(200, replayed=True)
        if key:
            self._keys.add(key)
        identity = {argument: value for argument, value in arguments.items() if argument != name}
        return Reply(200, effect=Effect(request.path, identity, arguments))

    def forget(self, request: Request) -> None:
        self._keys.discard(self.idempotency_key(request) or "")
