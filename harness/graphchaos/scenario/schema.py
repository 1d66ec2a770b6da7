"""The JSON Schema of a scenario file, for editors. The loader has the last word."""

from __future__ import annotations

import functools
import operator
from typing import Annotated, Any

from pydantic import Field, GetJsonSchemaHandler, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from graphchaos.formats.values import Many, Spec
from graphchaos.plugin.registry import Registry
from graphchaos.scenario.expect import section_type
from graphchaos.scenario.model import Scenario


def _any_case(word: str) -> str:
    return "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in word)


class _AsPeopleWrite(GenerateJsonSchema):
    """Adds the looser spellings that the loader takes: `Sync`, `"429"`, an empty section."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        return _words(schema["expected"])

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": "^-?[0-9]+$"}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": "^[0-9.]+$"}

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        spelt = "|".join(map(_any_case, ("true", "false", "yes", "no", "on", "off")))
        return {"type": ["boolean", "string"], "pattern": f"^({spelt})$"}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        mapping = super().dict_schema(schema)
        mapping.pop("propertyNames", None)
        return mapping


def _words(words: list[str]) -> JsonSchemaValue:
    # An editor completes from the enum.
    sig = "([sS][iI][gG])?" if "KILL" in words else ""
    loose = {"type": "string", "pattern": f"^{sig}({'|'.join(map(_any_case, words))})$"}
    return {"anyOf": [{"enum": list(words)}, loose]}


def _loosen(model: JsonSchemaValue) -> None:
    for option in model.get("anyOf", ()):
        _loosen(option)
    for name, key in model.get("properties", {}).items():
        notes = {note: key.pop(note) for note in ("description", "default") if note in key}
        if "enum" in key:
            key = _words(key["enum"])
        if key and name not in model.get("required", ()):
            options = key["anyOf"] if key.keys() == {"anyOf"} else [key]
            key = {"anyOf": [*(o for o in options if o != {"type": "null"}), {"type": "null"}]}
        model["properties"][name] = notes | key


class _OrKinds:
    @staticmethod
    def __get_pydantic_json_schema__(core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        named = handler(core)
        named["additionalProperties"] = {"anyOf": [named["additionalProperties"], {"type": "null"}]}
        item = {"anyOf": [{"type": "string"}, named]}
        return {"anyOf": [*item["anyOf"], {"type": "array", "items": item}]}


def _any_service(plugins: Registry) -> Any:
    """One set of keys for all kinds, since a file that extends another need not name the kind."""
    about: Any = {"enum": list(plugins.services)}
    kind = Field("", description="What it speaks. Default: its name.", json_schema_extra=about)
    keys: dict[str, Any] = {"kind": (str, kind)}
    for service in plugins.services.values():
        for name, field in service.model_fields.items():
            if name != "kind":
                types = (keys[name][0],) if name in keys else ()
                either = functools.reduce(operator.or_, types, field.rebuild_annotation())
                keys[name] = either, Field(None, alias=field.alias, description=field.description)
    return create_model("Service", __base__=Spec, **keys)


def _with_plugins(plugins: Registry) -> type[Scenario]:
    many: Any = Many
    named: Any = dict
    sections = {
        "faults": many[functools.reduce(operator.or_, plugins.faults.values())],
        "services": Annotated[named[str, _any_service(plugins)], _OrKinds],
        "expect": section_type(plugins.checks.values()),
    }
    keys: dict[str, Any] = {
        name: (kind, Field(None, description=Scenario.model_fields[name].description))
        for name, kind in sections.items()
    }
    return create_model("Scenario", __base__=Scenario, **keys)


def json_schema(plugins: Registry) -> dict[str, Any]:
    schema = _with_plugins(plugins).model_json_schema(schema_generator=_AsPeopleWrite)
    # A file that extends another may state only a part of its command.
    del schema["$defs"]["Command"]["required"]
    for model in (schema, *schema["$defs"].values()):
        _loosen(model)
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        **schema,
        "title": "graphchaos scenario",
        "description": "An agent, its services, the faults and what must hold.",
        "patternProperties": {"^(x-|\\$schema$)": {}},
    }
