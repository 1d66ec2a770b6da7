"""The settings of an `mcp` service."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from graphchaos.formats.values import Invalid, Many, Spec
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.services import KEY_ADVICE, HttpService, Identity
from graphchaos.services.http import Upstream
from graphchaos_fakes.mcp.server import McpServer, ToolDefinition

_FORMS = ("tools", "upstream", "stdio")


class McpTool(Spec):
    name: str = Field(min_length=1, description="What a client calls it by.")
    description: str = Field("", description="What a model is told about it.")
    input_schema: dict[str, JsonValue] = Field(
        {"type": "object", "properties": {}},
        description="The JSON Schema of its arguments. A call that lacks a `required` one "
        "returns `isError`, and nothing else is checked. Default: any object.",
    )
    returns: JsonValue = Field(
        None,
        description="Text, or data that is sent as JSON text. A mapping is sent as "
        "`structuredContent` too.",
    )
    effect: bool = Field(True, description="False for a tool that only reads.")

    @model_validator(mode="after")
    def _takes_an_object(self) -> Self:
        if self.input_schema.get("type") != "object":
            raise Invalid("a tool's input_schema needs 'type: object'", "input_schema")
        required = self.input_schema.get("required", [])
        if not isinstance(required, list) or not all(isinstance(each, str) for each in required):
            raise Invalid("'required' is a list of names", "input_schema", "required")
        return self


class Mcp(HttpService):
    """An MCP server, with one of `tools`, `upstream` and `stdio`.

    A call is an effect unless its tool only reads.
    """

    kind: Literal["mcp"]
    identity: Identity = []
    tools: Many[McpTool] = Field([], description="The tools of a fake server.")
    upstream: Upstream = None
    stdio: str = Field(
        "", description="Text in the command line of a server that the agent starts."
    )
    idempotency_arg: str | None = Field(None, description="The argument that holds a key.")

    advice = (
        f"{KEY_ADVICE} Name it in the scenario as idempotency_arg. "
        "If the tool only reads, have its server mark it readOnlyHint."
    )
    holds_sessions = True

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        stated = [form for form in _FORMS if getattr(self, form)]
        if len(stated) != 1:
            problem = "an mcp service takes exactly one of 'tools', 'upstream' and 'stdio'"
            raise Invalid(problem, *stated[1:2])
        if self.stdio and not self.stdio.strip():
            raise Invalid("'stdio' is text from the server's command line", "stdio")
        if self.stdio and self.hosts:
            raise Invalid("a server that is reached over stdio has no hosts", "hosts")
        names = [tool.name for tool in self.tools]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise Invalid(f"there are two tools named '{name}'", "tools", index, "name")
        return self

    @property
    def has_url(self) -> bool:  # type: ignore[override]
        return not self.stdio

    @property
    def needs_graph(self) -> bool:  # type: ignore[override]
        return bool(self.stdio)

    def fake(self, seed: int) -> McpServer:
        return McpServer(
            [ToolDefinition(**dict(tool)) for tool in self.tools], self.idempotency_arg
        )

    async def open(self, site: Any) -> None:
        from graphchaos.services.mcp.front import McpFront

        site.gate.intake = McpFront(site, self.upstream, over_stdio=bool(self.stdio)).take

    def probe(self) -> Probe:
        if self.stdio:
            return Probe("graphchaos.worker.probes.mcp.children:install", self.stdio)
        return Probe("graphchaos.worker.probes.mcp.senders:install")
