"""Tells values that vary by themselves (ids, times) from values that a fault changed.

What differs between runs with no faults varies. It keeps its shape, and an id keeps its ties to
the other places that hold it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphchaos.formats.paths import MISSING, leaves
from graphchaos.judging.shapes import UUID, Bindings, Fixed, Shape, Text, Variable, shape_of
from graphchaos.judging.times import TimeSpan

Flat = dict[str, Any]

_ID = re.compile(rf"{UUID}|(?<![\w-])(?=[a-zA-Z_-]*\d)[\w-]{{12,}}")


class Sample(NamedTuple):
    leaves: Flat
    span: TimeSpan


def sample(data: Any, span: TimeSpan) -> Sample:
    return Sample(leaves(None if data is MISSING else data), span)


def without_ids(text: str) -> str:
    """By their looks alone, for where no baseline shows what varies."""
    return _ID.sub("…", text)


@dataclass
class Ids:
    """What each variable stands for in one trial."""

    _values: dict[Variable, str] = field(default_factory=dict)
    _owners: dict[str, Variable] = field(default_factory=dict)

    def allow(self, variable: Variable, value: str) -> bool:
        """Two that were equal are still equal, and two that differed still differ."""
        return self._values.get(variable, value) == value and (
            not variable.is_unique or self._owners.get(value, variable) == variable
        )

    def bind(self, bindings: Bindings) -> None:
        for variable, value in bindings:
            if variable.is_linked:
                self._values[variable] = value
            if variable.is_unique:
                self._owners[value] = variable


class TextTemplate:
    """What some data was like in each run with no faults."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples
        self.shapes: dict[str, Shape] = {}
        self._free: set[str] = set()  # Paths below which the keys themselves vary.
        flats, spans = zip(*samples, strict=True)
        for path in dict.fromkeys(path for flat in flats for path in flat):
            if lacking := [flat for flat in flats if path not in flat]:
                self._free.add(_shared_parent(path, lacking[0]))
            else:
                self.shapes[path] = shape_of([flat[path] for flat in flats], spans)
        self._filled = {path for path in self._free if all(_holds(f, path) for f in flats)}

    @property
    def looseness(self) -> int:
        return sum(not isinstance(s, Fixed) for s in self.shapes.values()) + 2 * len(self._free)

    @property
    def is_all_loose(self) -> bool:
        """Nothing in it is fixed, not even a word."""
        return not any(
            isinstance(shape, Fixed) or (isinstance(shape, Text) and not shape.is_one_variable)
            for shape in self.shapes.values()
        )

    @property
    def variables(self) -> set[Variable]:
        texts = (shape for shape in self.shapes.values() if isinstance(shape, Text))
        return {part for text in texts for _, part in text.parts if isinstance(part, Variable)}

    def fits(self, data: Sample, ids: Ids | None = None) -> bool:
        """Without `ids`, any id of the right shape will do."""
        return next(self.differences(data, ids), None) is None

    def varying_in(self, *samples: Sample) -> set[str]:
        """The paths at which they all fit, so that what tells them apart there is only noise."""
        return {
            path
            for path, shape in self.shapes.items()
            if all(shape.match(s.leaves.get(path, MISSING), s.span) is not None for s in samples)
        }

    def bind(self, data: Sample, ids: Ids) -> None:
        for path, shape in self.shapes.items():
            ids.bind(shape.match(data.leaves[path], data.span) or [])

    def differences(self, data: Sample, ids: Ids | None = None) -> Iterator[str]:
        """The paths at which `data` does not fit."""
        own = Ids()
        for path, value in data.leaves.items():
            if path not in self.shapes:
                if not any(_is_below(path, free) for free in self._free):
                    yield path
                continue
            bindings = self.shapes[path].match(value, data.span)
            if bindings is None or (
                ids and not all(ids.allow(*each) and own.allow(*each) for each in bindings)
            ):
                yield path
            else:
                own.bind(bindings)
        yield from (path for path in self.shapes if path not in data.leaves)
        yield from (path for path in sorted(self._filled) if not _holds(data.leaves, path))


def _is_below(path: str, parent: str) -> bool:
    return parent in (".", path) or path.startswith(f"{parent}.")


def _holds(flat: Flat, parent: str) -> bool:
    return any(_is_below(p, parent) and v not in (None, "", [], {}) for p, v in flat.items())


def _shared_parent(path: str, other: Flat) -> str:
    if any(_is_below(key, path) for key in other):
        return path
    while "." in path.strip("."):
        path = path.rpartition(".")[0]
        if any(_is_below(key, path) for key in other):
            return path
    return "."
