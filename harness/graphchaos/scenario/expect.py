"""The `expect` and `observe` sections. Each key of `expect` is a check in the registry."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, GetJsonSchemaHandler, TypeAdapter
from typing_extensions import TypedDict

from graphchaos.formats.values import Invalid, Spec, suggest
from graphchaos.plugin.checks import Check
from graphchaos.plugin.registry import Registry


class _OrBoolean:
    @staticmethod
    def __get_pydantic_json_schema__(core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"anyOf": [handler(core), handler({"type": "bool"})]}


def _switched(check: Check) -> Any:
    """Lets `false` turn a check off, and `true` stand for its usual setting."""

    def read(value: Any) -> Any:
        word = str(value).lower() if isinstance(value, bool | str) else None
        if word in ("false", "no", "off"):
            return None
        return check.when_true if word in ("true", "yes", "on") else value

    if check.setting is bool:
        return bool
    return Annotated[check.setting | None, BeforeValidator(read), _OrBoolean]


def section_type(checks: Iterable[Check]) -> Any:
    keys = {c.name: Annotated[_switched(c), Field(description=c.description)] for c in checks}
    make: Any = TypedDict
    section = make("Expect", keys, total=False)
    section.__pydantic_config__ = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    return section


@functools.lru_cache
def _adapter(*checks: Check) -> TypeAdapter[dict[str, Any]]:
    return TypeAdapter(section_type(checks))


@dataclass(frozen=True)
class Expect:
    stated: dict[str, Any]  # By check. One that is turned off is None or False.
    plugins: Registry = field(compare=False, repr=False)
    thorough: bool = False  # A search adds the checks that can judge unprompted.

    @classmethod
    def read(cls, section: Any, plugins: Registry) -> Expect:
        if not isinstance(section, dict):
            raise Invalid("should be a mapping of keys")
        for key in section:
            if key not in plugins.checks:
                raise Invalid(f"unknown key '{key}'. {suggest(key, plugins.checks)}", key)
        stated = {name: value for name, value in section.items() if value is not None}
        if stated:
            stated = _adapter(*map(plugins.checks.get, stated)).validate_python(stated)
        return cls(stated, plugins)

    def __getattr__(self, name: str) -> Any:
        if name in ("stated", "plugins") or name not in self.plugins.checks:
            raise AttributeError(name)
        check = self.plugins.checks[name]
        return self.stated.get(name, check.default) if check.setting is bool else self.setting(name)

    def dump(self, mode: str, *, exclude_unset: bool) -> Any:
        adapter = _adapter(*map(self.plugins.checks.get, self.stated))
        as_json: Any = mode
        return adapter.dump_python(self.stated, mode=as_json, exclude_unset=exclude_unset)

    def setting(self, name: str) -> Any:
        """None if the check is off."""
        check = self.plugins.checks[name]
        value = self.stated.get(name, check.default or (self.thorough and check.unprompted))
        if value is True and name not in self.stated:
            return check.when_true
        return None if value is False else value

    def enabled(self) -> list[Check]:
        return [c for name, c in self.plugins.checks.items() if self.setting(name) is not None]

    @property
    def literals(self) -> list[Any]:
        """The settings that quote the agent's own data, and so may hold its secrets."""
        return [value for name, value in self.stated.items() if self.plugins.checks[name].quotes]

    @property
    def effect_counts(self) -> dict[str, int]:
        """The right number of effects, by service, where the scenario states it."""
        stating = (name for name in self.stated if self.plugins.checks[name].states_effects)
        return {key: n for name in stating for key, n in (self.setting(name) or {}).items()}


class Observe(Spec):
    answer: str | None = Field(
        None,
        description="The path to the answer. Default: the last message, unless it is the user's.",
    )
    errors: str | None = Field(None, description="The path to the agent's error log.")
    breakers: str | dict[str, str] | None = Field(
        None,
        description="The path to a mapping of circuit breakers by service, or a path for each "
        "service. A breaker is `closed`, `open` or `half-open`, bare or under "
        "`state`.",
    )
