"""The small value types that scenarios are written in."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainSerializer,
    WithJsonSchema,
    model_validator,
)

from graphchaos.formats import points

PLACEHOLDER = "placeholder"  # What a worked-out scenario has in place of a secret.
T = TypeVar("T")


class Invalid(ValueError):
    """A bad value. `at` leads from the model being validated to the key at fault."""

    def __init__(self, message: str, *at: str | int) -> None:
        super().__init__(message)
        self.at = at


def suggest(word: object, choices: Iterable[str]) -> str:
    """The end of a message about a wrong word: the nearest spelling, or else all of them."""
    valid = sorted(choices)
    by_lower_case = {choice.lower(): choice for choice in valid}
    near = difflib.get_close_matches(str(word).lower()[:100], by_lower_case, n=1)
    if near:
        return f"Did you mean '{by_lower_case[near[0]]}'?"
    return f"Choose from: {', '.join(valid)}." if valid else "There are none."


def refuse_unknown_keys(model: type[BaseModel], data: Any) -> Any:
    if isinstance(data, dict):
        known = {field.alias or name for name, field in model.model_fields.items()}
        for key in data:
            if key not in known:
                raise Invalid(f"unknown key '{key}'. {suggest(key, known)}", key)
    return data


class Spec(BaseModel):
    """A part of a scenario: frozen, and strict about its keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        coerce_numbers_to_str=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        refuse_unknown_keys(cls, data)
        if isinstance(data, dict):
            # A section left empty means the same as one left out.
            return {key: value for key, value in data.items() if value is not None}
        return data

    @classmethod
    def setting_names(cls) -> set[str]:
        return {field.alias or name for name, field in cls.model_fields.items()}

    def as_written(self) -> dict[str, Any]:
        """The keys that were stated, as they would be in a file."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


_DURATION = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)\s*([a-z]*)")
_UNIT_S = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
}
_LONGEST_S = 365 * 24 * 3600


def parse_duration(value: object) -> float:
    """Seconds in `250ms`, `2s`, `1m`, `1h` or a bare number."""
    seconds = math.nan
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = min(value, _LONGEST_S + 1)
    elif isinstance(value, str):
        match = _DURATION.fullmatch(value.strip().lower())
        if match and match[2] in _UNIT_S:
            seconds = round(float(match[1]) * _UNIT_S[match[2]], 9)
    if not 0 <= seconds <= _LONGEST_S:
        raise Invalid(f"{value!r} is not a duration. Write 250ms, 2s, 1m or a number of seconds.")
    return float(seconds)


def format_duration(seconds: float) -> str:
    number, unit = (seconds * 1000, "ms") if 0 < seconds < 1 else (seconds, "s")
    return f"{number:.6f}".rstrip("0").rstrip(".") + unit


def _point(value: object) -> str:
    try:
        return str(points.parse(str(value)))
    except points.BadPoint as bad:
        hint = suggest(bad.word, bad.choices) if bad.choices else points.FORMS
        raise Invalid(f"'{value}' is not a point. {hint}") from None


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _no_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise Invalid(f"expected a number, not {str(value).lower()}")
    return value


class _OrOneItem:
    @staticmethod
    def __get_pydantic_json_schema__(core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        many = handler(core)
        return {"anyOf": [many, many["items"]]}


AnyCase = BeforeValidator(_lower)
Many = Annotated[
    list[T],
    BeforeValidator(lambda value: list(value) if isinstance(value, list | tuple) else [value]),
    _OrOneItem,
]
Duration = Annotated[
    float,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, when_used="json"),
    WithJsonSchema({"type": ["string", "number"], "examples": ["250ms", "2s", "1m"]}),
]
PointName = Annotated[str, BeforeValidator(_point)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_no_bool)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_no_bool)]
