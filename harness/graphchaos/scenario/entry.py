"""The inputs of an `entry`: an app's requests, a script's runs, or a function's arguments."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, ValidationError, model_validator

from graphchaos.formats.values import Invalid, Many, Spec
from graphchaos.scenario.problems import from_pydantic
from graphchaos.scenario.variables import Variables

EntryKind = Literal["app", "function", "script"]
_BODIES = ("json", "form", "body")


def _method(text: str) -> str:
    if not (text.isascii() and text.strip().isalpha()):
        raise Invalid(f"'{text}' is not an HTTP method")
    return text.strip().upper()


def _path(text: str) -> str:
    if not text.startswith(("/", "${")):
        raise Invalid(f"'{text}' should start with /")
    return text


class AppRequest(Spec):
    method: Annotated[str, AfterValidator(_method)] = Field(description="Such as POST.")
    path: Annotated[str, AfterValidator(_path)] = Field(
        description="`${reply.a.b}`, here or in any value below, is taken from the latest earlier "
        "reply that has it."
    )
    query: Variables = Field({}, description="The parameters after `?`.")
    headers: Variables = Field({}, description="Added to the scenario's own `headers`.")
    json_: JsonValue = Field(None, alias="json", description="A body, sent as JSON.")
    form: Variables = Field({}, description="A body, sent as a form.")
    body: str | None = Field(None, description="A body, sent as it is.")
    setup: bool = Field(
        False, description="It only prepares, as a login does, so a search aims no fault at it."
    )

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        stated = [key for key in _BODIES if self.as_written().get(key) is not None]
        if stated[1:]:
            raise Invalid(f"give '{stated[0]}' or '{stated[1]}', not both", stated[1])
        return self


class ScriptRun(Spec):
    args: Many[str] = Field([], description="The script's arguments.")
    stdin: str | None = Field(None, description="What a person would type, line by line.")


def kind_of(entry: str, inputs: list[Any]) -> EntryKind:
    """Nothing is imported here, so the inputs tell an app from a function."""
    if entry.endswith(".py"):
        return "script"
    is_request = (isinstance(each, dict) and {"method", "path"} <= each.keys() for each in inputs)
    return "app" if any(is_request) else "function"


def input_problems(kind: EntryKind, input: Any) -> Iterator[Invalid]:
    if not isinstance(input, dict):
        example = {
            "app": "{method: POST, path: /orders, json: {order: A-17}}",
            "function": "{order: A-17}, for its keyword arguments",
            "script": "{args: [A-17]}",
        }
        yield Invalid(f"an input of this entry is a mapping, such as {example[kind]}")
    elif kind != "function":
        try:
            (AppRequest if kind == "app" else ScriptRun).model_validate(input)
        except ValidationError as error:
            yield from map(from_pydantic, error.errors())
