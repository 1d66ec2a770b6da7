"""The JSON Schema of a scenario file, for editors. The loader has the last word."""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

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

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}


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


def json_schema() -> dict[str, Any]:
    schema = Scenario.model_json_schema(schema_generator=_AsPeopleWrite)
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
