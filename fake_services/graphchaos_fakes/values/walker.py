"""Walking a JSON Schema. A schema that is malformed or cannot be met gets the nearest value."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, count
from typing import Any
from urllib.parse import unquote

from graphchaos_fakes.values import scalars
from graphchaos_fakes.values.draw import Draw, asks_for_more
from graphchaos_fakes.values.known import KnownValues
from graphchaos_fakes.values.options import listed

Schema = dict[str, Any]

# Schemas refer to each other in circles, so these limits are what makes a value end.
_DEEPEST_OPTIONAL, _DEEPEST, _MOST_VALUES, _MOST_ITEMS = 5, 24, 2000, 200
_NULL_EVERY = 4


def value_for(schema: Any, *, seed: int, variant: int, name: str = "") -> Any:
    """Variants 0, 1, 2 and so on take each enum value in turn, and false before true."""
    return improvise(schema, Draw(seed, variant), name=name)


def improvise(schema: Any, draw: Draw, known: KnownValues | None = None, name: str = "") -> Any:
    return _Walk(schema, draw, known or KnownValues()).value(schema, name, name, 0)


def is_valid(schema: Schema, value: Any) -> bool:
    return _Walk(schema, Draw(0), KnownValues())._is_valid(schema, value)


class _Walk:
    def __init__(self, root: Any, draw: Draw, known: KnownValues) -> None:
        self._root, self._draw, self._known = root, draw, known
        self._steps = 0
        self._places = count()

    def value(self, schema: Any, name: str, path: str, depth: int, nth: int = 0) -> Any:
        """`nth` is its place in a list."""
        self._steps += 1
        if depth > _DEEPEST or self._steps > _MOST_VALUES:
            return None
        schema = self._flat(schema)
        if "const" in schema:
            return schema["const"]
        if branches := _branches(schema):
            return self._one_branch(schema, branches, name, path, depth, nth)
        if options := self._options(schema, name):
            return options[(self._choose(path, options) + nth) % len(options)]
        kind = _kind(schema)
        if kind == "object":
            return self._object(schema, path, depth)
        if kind == "array":
            return self._array(schema, name, path, depth)
        if kind == "null":
            return None
        made: Iterable[Any]
        if kind in ("integer", "number"):
            made = [scalars.number(schema, name, path, self._draw, kind == "integer")]
        else:
            made = scalars.texts(schema, name, path, self._draw)
        given = [*self._recalled(schema, name), *_list(schema.get("examples"))]
        if schema.get("default") not in (None, ""):
            given.append(schema["default"])
        return self._first_valid(schema, chain(given[nth:], made))

    def _choose(self, path: str, labels: list[Any]) -> int:
        return self._draw.choose(path, labels, place=next(self._places)) if labels[1:] else 0

    def _options(self, schema: Schema, name: str) -> list[Any]:
        if stated := _list(schema.get("enum")):
            return stated
        if _kind(schema) == "boolean":
            return [False, True]
        if _kind(schema) != "string":
            return []
        described = self._known.demanded(name) or listed(str(schema.get("description", "")))
        return [option for option in described if self._is_valid(schema, option)]

    def _recalled(self, schema: Schema, name: str) -> Iterator[Any]:
        kind = _kind(schema)
        for value in self._known.values(name):
            if kind == "string":
                yield str(value)
            elif kind in ("integer", "number"):
                with suppress(ValueError):
                    yield json.loads(str(value))

    def _one_branch(
        self, schema: Schema, branches: list[Any], name: str, path: str, depth: int, nth: int
    ) -> Any:
        rest = {key: each for key, each in schema.items() if key not in ("anyOf", "oneOf")}
        flats = [self._flat(branch) for branch in branches]
        real = [flat for flat in flats if _kind(flat) != "null"]
        if len(real) < len(flats):
            if not real or depth >= _DEEPEST_OPTIONAL:
                return None
            if options := self._options(_merged(real[0], rest), name) if len(real) == 1 else []:
                return [*options, None][self._choose(path, [*options, None])]
            if self._draw.variant % _NULL_EVERY == _NULL_EVERY - 1:
                return None
        if any(_kind(flat) == "number" for flat in real):
            # That is how a decimal is described, and its text must be a number too.
            real = [flat for flat in real if _kind(flat) != "string" or "enum" in flat]
        if depth >= _DEEPEST_OPTIONAL:
            real.sort(key=lambda flat: len(str(flat)))
            first = 0
        else:
            first = self._choose(f"{path}|", [flat.get("title", "") for flat in real]) + nth
        turned = (real[(first + step) % len(real)] for step in range(len(real)))
        made = (self.value(_merged(flat, rest), name, path, depth + 1, nth) for flat in turned)
        return self._first_valid(schema, made)

    def _object(self, schema: Schema, path: str, depth: int) -> Schema:
        properties = _mapping(schema.get("properties"))
        required = [name for name in _list(schema.get("required")) if isinstance(name, str)]
        others = _mapping(schema.get("additionalProperties"))
        names = [n for n in properties if n in required or self._is_wanted(properties[n], n, depth)]
        names += [name for name in required if name not in properties]
        least = int(scalars.bound(schema, "minProperties") or 0)
        if others and not properties and depth < _DEEPEST_OPTIONAL:
            least = max(least, 1)
        spare = chain(
            (name for name in properties if name not in names),
            _list(self._flat(schema.get("propertyNames")).get("enum")),
            (f"item{number}" for number in range(1, _MOST_ITEMS)),
        )
        names += [str(name) for name, _ in zip(spare, range(least - len(names)), strict=False)]
        return {
            name: self.value(properties.get(name, others), name, f"{path}.{name}", depth + 1)
            for name in names
        }

    def _is_wanted(self, schema: Any, name: str, depth: int) -> bool:
        if depth >= _DEEPEST_OPTIONAL:
            return False
        is_known = self._known.values(name, surely=True) or self._known.demanded(name)
        if is_known or not self._draw.sparing:
            return True
        flat = self._flat(schema)
        return any(self._options(self._flat(each), name) for each in _branches(flat) or [flat])

    def _array(self, schema: Schema, name: str, path: str, depth: int) -> list[Any]:
        fixed = _list(schema.get("prefixItems")) or _list(schema.get("items"))
        is_over = depth >= _DEEPEST_OPTIONAL or (self._draw.is_ending and asks_for_more(name))
        length = len(fixed) or (0 if is_over else 2 if depth < 2 else 1)
        least = min(int(scalars.bound(schema, "minItems") or 0), _MOST_ITEMS)
        most = scalars.bound(schema, "maxItems")
        length = max(least, length if most is None else min(length, int(most)))
        items: list[Any] = []
        for nth in range(length * 8 if schema.get("uniqueItems") else length):
            inner = fixed[nth] if nth < len(fixed) else schema.get("items")
            item = self.value(inner, name, f"{path}[{nth}]" if nth else path, depth + 1, nth)
            if not (schema.get("uniqueItems") and item in items):
                items.append(item)
            if len(items) == length:
                break
        return items

    def _flat(self, schema: Any, depth: int = 0) -> Schema:
        """With its $ref and its allOf folded in."""
        flat = dict(_mapping(schema))
        parts = _list(flat.pop("allOf", None))
        if isinstance(reference := flat.pop("$ref", None), str):
            parts = [{"title": reference.rpartition("/")[2]}, self._target(reference), *parts]
        for part in parts if depth < _DEEPEST_OPTIONAL else ():
            flat = _merged(self._flat(part, depth + 1), flat)
        return flat

    def _target(self, reference: str) -> Any:
        found = self._root if reference.startswith("#") else None
        for step in unquote(reference).split("/")[1:]:
            holder = dict(enumerate(found)) if isinstance(found, list) else _mapping(found)
            key = step.replace("~1", "/").replace("~0", "~")
            found = next((inner for at, inner in holder.items() if str(at) == key), None)
        return found

    def _first_valid(self, schema: Schema, candidates: Iterable[Any]) -> Any:
        candidate = None
        for candidate in candidates:
            if self._is_valid(schema, candidate):
                break
        return candidate

    def _is_valid(self, schema: Schema, value: Any) -> bool:
        try:
            return bool(self._validator.evolve(schema=schema).is_valid(value))
        except Exception:  # The schema is malformed, so it cannot object.
            return True

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator as Validator  # Slow to import.
        from referencing import Registry

        # With a registry of its own it never fetches a remote $ref.
        checker = Validator.FORMAT_CHECKER
        return Validator(_mapping(self._root), registry=Registry(), format_checker=checker)


def _branches(schema: Schema) -> list[Any]:
    if kinds := _list(schema.get("type")):
        return [{"type": str(kind)} for kind in kinds if "enum" not in schema]
    return _list(schema.get("anyOf")) or _list(schema.get("oneOf"))


def _kind(schema: Schema) -> str:
    if isinstance(stated := schema.get("type"), str):
        return stated
    if schema.keys() & {"properties", "required", "additionalProperties"}:
        return "object"
    if schema.keys() & {"items", "prefixItems"}:
        return "array"
    return "number" if schema.keys() & {"minimum", "maximum"} else "string"


def _merged(inner: Schema, outer: Schema) -> Schema:
    merged = inner | outer
    if "type" in inner:
        merged["type"] = inner["type"]
    if "properties" in merged:
        merged["properties"] = _mapping(inner.get("properties")) | _mapping(outer.get("properties"))
    if "required" in merged:
        merged["required"] = _list(inner.get("required")) + _list(outer.get("required"))
    return merged


def _mapping(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
