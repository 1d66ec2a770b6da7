"""Guessed data, which takes its shape from how the agent uses it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from graphchaos.common.hints import words
from graphchaos_fakes.values import value_for

Place = tuple[Any, ...]  # A root, then keys, with 0 for any item of a list.
Picks = Mapping[Place, Any]  # Values that differ from the first guess.

MESSAGE = "Hello. Please take care of order A-17 for ada@example.com."
_GOES_AHEAD = re.compile(
    r"(?i)y|yes|ok(ay)?|true|success(ful)?|succeeded|done|complete(d)?|finished|ready|paid|active"
    r"|approved?|accept(ed)?|confirm(ed)?|continue|proceed"
)
_FLAGS = {"is", "has", "can", "ok", "success", "approve", "approved", "confirm", "confirmed"}
_KINDS = {"int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}
_MOST_OPTIONS = 8
_DEEPEST = 8


def chat(text: str = MESSAGE) -> list[dict[str, str]]:
    return [{"role": "user", "content": text}]


@dataclass
class Guess:
    kind: str = ""  # As in JSON Schema. Empty while nothing says.
    parts: dict[str | int, Guess] = field(default_factory=dict)
    optional: dict[str, Guess] = field(default_factory=dict)  # Parts that only a pick adds.
    options: list[Any] = field(default_factory=list)  # What it was compared with.
    schema: Any = None
    stated: list[Any] = field(default_factory=list)  # Whole values that are known to fit.
    is_tested: bool = False  # For its truth, so an empty value leads somewhere else.

    @classmethod
    def like(cls, value: Any) -> Guess:
        """One that starts as this value, and can still grow."""
        if isinstance(value, dict):
            return cls("object", {key: cls.like(each) for key, each in value.items()})
        if isinstance(value, list) and len(value) == 1:
            return cls("array", {0: cls.like(value[0])})
        return cls(stated=[value])

    def at(self, keys: Place) -> Guess:
        guess = self
        for key in keys[:_DEEPEST]:
            guess.kind = "array" if key == 0 else "object"
            # To use an optional part that a pick has added does not make it a needed one.
            guess = guess.optional.get(key) or guess.parts.setdefault(key, Guess())
        return guess

    def learn(self, how: str, detail: Any) -> None:
        match how:
            case "has":
                self.at((detail,))
            case "may have":
                part = self.at((detail[0],))
                sample = detail[1]
                kind = _KINDS.get(sample if isinstance(sample, str) else type(sample).__name__)
                part.kind = part.kind or kind or ""
            case "list" if not self._keys:
                self.at((0,))
            case "mapping":
                self.kind = "object"
            case "number":
                self.kind = "integer"
            case "truth":
                self.is_tested = True
            case "bound":
                self.kind = "integer"
                self._offer(*(int(detail) + step for step in (1, 0, -1) if detail + step >= 0))
            case "equals":
                self._offer(detail)
            case "is" if detail not in self.stated:
                self.stated.append(detail)
            case "schema":
                self.schema = self.schema or detail

    def _offer(self, *values: Any) -> None:
        for value in values:
            if value not in self.options and len(self.options) < _MOST_OPTIONS:
                self.options.append(value)

    @property
    def decides(self) -> bool:
        """Whether the agent goes one way or another by some part of it."""
        own = self.is_tested or bool(self.options)
        return own or any(part.decides for part in self.parts.values())

    @property
    def _keys(self) -> list[str]:
        return [key for key in self.parts if isinstance(key, str)]

    def value(self, place: Place, picks: Picks, seed: int, fitting: Any = None) -> Any:
        """`fitting` is what an outer part's schema has here. Use only adds to that."""
        if place in picks:
            return picks[place]
        if self.stated:
            return self.stated[0]
        fitting = self._from_schema(place, seed, 0) if self.schema else fitting
        if self.kind == "object" or isinstance(fitting, dict):
            made = fitting if isinstance(fitting, dict) else {}
            own = {
                k: self.parts[k].value((*place, k), picks, seed, made.get(k)) for k in self._keys
            }
            return made | own | {k: picks[*place, k] for k in self.optional if (*place, k) in picks}
        if self.is_tested and not self.kind and re.search("[^siu]s$", _name(place)):
            self.kind = "array"
        if self.kind == "array" and (fitting is None or self.parts):
            first = fitting[0] if fitting and isinstance(fitting, list) else None
            item = self.parts.get(0, Guess())
            if "enum" in (items := _of_items(self.schema)):  # So that each of them is tried.
                item.schema = item.schema or items
            return [item.value((*place, 0), picks, seed, first)]
        return self._values(place, seed)[0] if self.schema or fitting is None else fitting

    def _from_schema(self, place: Place, seed: int, variant: int) -> Any:
        return value_for(self.schema, seed=seed, variant=variant, name=_name(place))

    def _values(self, place: Place, seed: int) -> list[Any]:
        """For one with no parts: every value worth trying, the likeliest to go ahead first."""
        name = _name(place)
        is_flag = bool(_FLAGS.intersection(words(name)))
        if self.schema:
            has_few = re.search("'(enum|boolean)'", repr(self.schema))
            made = [self._from_schema(place, seed, n) for n in range(4 if has_few else 1)]
            made.sort(key=lambda each: not (is_flag and each is True))
        elif self.kind == "boolean" or (is_flag and not self.kind):
            made = [True, False]
        elif len(place) == 1 and not self.kind:  # An answer.
            made = ["yes"]
        else:
            # Two lists with the same ids would say that all the work has been done already.
            own = seed + place[0] if 0 in place and isinstance(place[0], int) else seed
            made = [value_for({"type": self.kind or "string"}, seed=own, variant=0, name=name)]
        ahead = [each for each in self.options if _GOES_AHEAD.fullmatch(str(each))]
        values = [*ahead, *made, *self.options]
        return list({repr(value): value for value in values}.values())

    def alternatives(self, place: Place, seed: int) -> Iterator[tuple[Place, Any]]:
        if self.stated:
            others = (each for each in self.options if each not in self.stated)
            yield from ((place, value) for value in (*self.stated[1:], *others))
            return
        if self.kind not in ("object", "array"):
            yield from ((place, value) for value in self._values(place, seed)[1:])
        if self.is_tested and not isinstance(self.value(place, {}, seed), bool):
            empty: dict[str, Any] = {"object": {}, "array": [], "integer": 0}
            yield place, empty.get(self.kind, False if len(place) == 1 else "")
        for key, part in self.parts.items():
            yield from part.alternatives((*place, key), seed)


def _name(place: Place) -> str:
    """`order.id` is an order_id."""
    names = [key for key in place[1:] if isinstance(key, str)]
    return "_".join(names[-2:] if names[-1:] == ["id"] else names[-1:])


def _of_items(schema: Any) -> dict[str, Any]:
    items = schema.get("items") if isinstance(schema, dict) else None
    return items if isinstance(items, dict) else {}
