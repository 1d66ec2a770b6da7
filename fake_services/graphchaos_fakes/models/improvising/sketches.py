"""Reads the almost-JSON with which a prompt shows its answer's form, as in `{"ok": true/false}`.

No parser takes it: its values are descriptions, with dots, comments and doubled braces among them.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from graphchaos_fakes.models.conversation import Json
from graphchaos_fakes.values.names import words
from graphchaos_fakes.values.options import listed

_KEY = r"""["'](\w[\w -]{0,60})["']\s*:"""
_OPENING = re.compile(rf"""\{{\{{?\s*{_KEY}|\[\s*[{{"]""")
_MEMBER = re.compile(_KEY)
_FILLER = re.compile(r"(?:[\s,.…]|(?://|#).*)*")
_SCALAR = re.compile(r"""(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\([^)\n]*\)|<[^>\n]*>|[^,\n}\]])*""")
_TYPES = {
    "array": ("list", "array"),
    "boolean": ("bool", "boolean", "true", "false"),
    "number": ("float",),
    "integer": ("int", "integer", "number"),
}
_SHOWN = "x-shown"  # The one word that a sketch has for a value.
_MOST_SKETCHES, _DEEPEST = 50, 8


class Sketch(NamedTuple):
    schema: Json
    is_stated: bool  # The prompt holds that very schema.


def sketched_in(text: str) -> Iterator[Sketch]:
    end = 0
    for _ in range(_MOST_SKETCHES):
        if not (opening := _OPENING.search(text, end)):
            return
        reader = _Reader(text, opening.start())
        sketch, end = Sketch(reader.value("", 0), is_stated=False), reader.at
        with suppress(ValueError, RecursionError):
            whole, end = json.JSONDecoder().raw_decode(text, opening.start())
            if isinstance(whole, dict) and "properties" in whole:
                sketch = Sketch(whole, is_stated=True)
        yield sketch


def described(name: str, hint: str) -> Json:
    """A value that is told in words, as in `a list`, `0-10` or `"low" or "high"`."""
    # Quoted words may be an example, so only the first of them can name a type.
    is_quoted = bool(re.fullmatch(r'"[^"]*"', hint))
    said = words(hint)[: 1 if is_quoted else None]
    kind = next((kind for kind, names in _TYPES.items() if set(names) & set(said)), None)
    if kind == "array":
        return {"type": kind}
    if kind == "boolean" or (not is_quoted and words(name)[:1] in (("is",), ("need",))):
        return {"type": "boolean"}
    if options := _options(hint[1:-1] if is_quoted else hint):
        return {"enum": options}
    if re.fullmatch(r"0\.\d+|1\.0", hint):
        return {"type": "number", "minimum": 0, "maximum": 1}
    if kind or (not is_quoted and (re.match(r"\W*\d", hint) or name in ("score", "rating"))):
        return {"type": kind or "integer", "description": hint}
    return {"type": "string"} | ({_SHOWN: hint[1:-1]} if re.fullmatch(r'"[\w-]+"', hint) else {})


def merged(sketches: list[Json]) -> Json:
    """The first, with the choices that the others of its form list, or show as examples."""
    first = sketches[0]
    if keys := first.get("properties", {}).keys():
        alike = [each for each in sketches if each.get("properties", {}).keys() == keys]
        parts = {key: merged([each["properties"][key] for each in alike]) for key in keys}
        return first | {"properties": parts}
    if first.get("items"):
        return first | {"items": merged([each["items"] for each in sketches if each.get("items")])}
    if listing := next((each for each in sketches if "enum" in each), None):
        return listing
    shown = list(dict.fromkeys(each[_SHOWN] for each in sketches if _SHOWN in each))
    return {"enum": shown} if shown[1:] else first


def _options(hint: str) -> list[str]:
    is_only_options = re.fullmatch(r"[\w-]+((, |,? or | ?[|/] ?)[\w-]+)+", hint)
    has_a_choice = is_only_options and re.search(r"[|/]| or ", hint)
    options = listed(f"one of {hint}" if has_a_choice else hint, loosely=True)
    # "string or null" lists types.
    return [] if "null" in options and options[2:] == [] else options


class _Reader:
    def __init__(self, text: str, at: int) -> None:
        self._text, self.at = text, at

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self.at)
        self.at = found.end() if found else self.at
        return found

    def _skip(self, start: str) -> bool:
        self._take(_FILLER)
        is_there = self._text.startswith(start, self.at)
        self.at += len(start) * is_there
        return is_there

    def value(self, name: str, depth: int) -> Json:
        if depth < _DEEPEST and self._skip("{"):
            return self._object(depth)
        if depth < _DEEPEST and self._skip("["):
            return self._array(name, depth)
        hint = self._take(_SCALAR)
        return described(name, hint[0].strip() if hint else "")

    def _object(self, depth: int) -> Json:
        is_doubled = self._skip("{")
        properties: Json = {}
        while not self._skip("}") and (member := self._take(_MEMBER)):
            is_elided = re.match(r"\s*(\.\.\.|…)", self._text[self.at : self.at + 9])
            properties[member[1]] = {} if is_elided else self.value(member[1], depth + 1)
            self._take(_SCALAR)  # Such as the "or null" after a list.
        if is_doubled:
            self._skip("}")
        return {"type": "object", "properties": properties}

    def _array(self, name: str, depth: int) -> Json:
        items: list[Json] = []
        began = -1
        while began < self.at and not self._skip("]"):
            began = self.at
            items.append(self.value(name, depth + 1))
        is_of_lists = bool(items) and items[0] == {"type": "array"}  # As in ["list of tags"].
        return {"type": "array", "items": items[0] if items and not is_of_lists else {}}
