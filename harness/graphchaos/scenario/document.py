"""Reads one YAML or JSON file into plain data, remembering the line of each key."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner
from ruamel.yaml.tokens import ScalarToken

from graphchaos.common.errors import UsageError
from graphchaos.formats import limits

Keys = tuple[str | int, ...]
_TOO_DEEP = f"nested deeper than {limits.SCENARIO_DEPTH} levels, or holds itself"
_NUMBERS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_NO_BREAK = "this line has a no-break space, as text from a web page may. Retype its spaces."
_PASTED_SPACE = re.compile(rb"^[ -]*([\w-]+:)?\xc2\xa0", re.MULTILINE)
# Settings that are text, where `1.10` and `007` must not pass through a number.
_TEXT = re.compile(
    r"name|description|env\.[^.]+|command\.(headers\.[^.]+|(run|fails_if)(\.\d+)?)"
    r"|faults(\.\d+)?\.when|expect\.answer\.contains(\.\d+)?"
    r"|services(\.\d+)?\.[^.]+\.(routes|script)(\.\d+)?\.(when|say|text|headers\.[^.]+)"
)


@dataclass(frozen=True)
class Place:
    file: Path
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass
class Document:
    data: dict[str, Any]
    places: dict[Keys, Place] = field(default_factory=dict)
    paths: set[str] = field(default_factory=set)  # The values that have been made absolute.

    def locate(self, keys: Sequence[str | int]) -> tuple[Keys, Place | None]:
        """The deepest place on the way to `keys`. Steps that are not in the file are skipped."""
        found: Keys = ()
        for key in keys:
            if (*found, key) in self.places:
                found = (*found, key)
        return found, self.places.get(found)


class _Constructor(SafeConstructor):
    """Dates stay text, as in YAML 1.2's core schema, so that inputs reach the agent as written."""

    def construct_text(self, node: ScalarNode) -> str:
        # JSON writes an emoji as two escapes, and YAML would leave them as two halves.
        text: str = self.construct_scalar(node)
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


_Constructor.add_constructor("tag:yaml.org,2002:str", _Constructor.construct_text)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_scalar)
_Constructor.add_constructor("tag:yaml.org,2002:value", SafeConstructor.construct_scalar)


class _Scanner(Scanner):
    """Gives up at a limit, since reading the rest would be slow."""

    _scalars = 0

    def fetch_more_tokens(self) -> None:
        line = self.reader.line + 1
        super().fetch_more_tokens()
        self._scalars += any(isinstance(token, ScalarToken) for token in self.tokens[-1:])
        if self.flow_level > limits.SCENARIO_DEPTH:
            raise _OverALimit(f"{line}: {_TOO_DEEP}")
        if self._scalars > limits.SCENARIO_VALUES:
            raise _OverALimit(f"{line}: over {limits.SCENARIO_VALUES:,} values")


class _OverALimit(Exception):
    pass


def read_document(path: Path, *, may_be_empty: bool = False) -> Document:
    try:
        with path.open("rb") as file:
            raw = file.read(limits.SCENARIO_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    if len(raw) > limits.SCENARIO_BYTES:
        raise UsageError(f"{path}:1: larger than the limit of {limits.SCENARIO_BYTES:,} bytes")
    yaml = plain_yaml()
    yaml.Scanner = _Scanner
    with explaining_yaml(path, raw):
        root = yaml.compose(raw)
        if root is None and may_be_empty:
            return Document({})
        if not isinstance(root, MappingNode):
            raise UsageError(f"{path}:1: a scenario is a mapping, such as 'graph: agent.py:graph'")
        places = _Survey(path).of(root)
        return Document(yaml.constructor.construct_document(root), places)


def plain_yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    return yaml


@contextmanager
def explaining_yaml(path: Path, raw: bytes) -> Iterator[None]:
    """Turns whatever goes wrong in reading `raw` into a UsageError with its line."""
    try:
        yield
    except _OverALimit as error:
        raise UsageError(f"{path}:{error}") from None
    except MarkedYAMLError as error:
        raise UsageError(_explain(path, error, raw)) from None
    except ReaderError as error:
        line = raw.count(b"\n", 0, error.position) + 1
        raise UsageError(f"{path}:{line}: {error.reason}. Save the file as UTF-8.") from None
    except RecursionError:
        raise UsageError(f"{path}:1: nested deeper than {limits.SCENARIO_DEPTH} levels") from None
    except (ValueError, TypeError, KeyError, AssertionError) as error:
        # ruamel lets these out for a bad tagged value or version directive.
        raise UsageError(f"{path}:1: not valid YAML: {error}") from None


def _explain(path: Path, error: MarkedYAMLError, raw: bytes) -> str:
    mark = error.problem_mark or error.context_mark
    cause = str(error.problem or error.context)
    line = mark.line + 1 if mark else 1
    if pasted := _PASTED_SPACE.search(raw):
        line, cause = raw.count(b"\n", 0, pasted.end()) + 1, _NO_BREAK
    elif "'`'" in cause:
        cause = "take out the ``` fence, or put quotes around a value that starts with `"
    elif "'\\t'" in cause:
        cause = "YAML is indented with spaces, and this line has a tab"
    elif "flow" in str(error.context) and "'{'" in cause:
        cause = "inside {…} or […], put quotes around a value that holds ${…}"
    elif error.context and error.context_mark and error.problem:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    return f"{path}:{line}: not valid YAML: {cause}"


class _Survey:
    """Walks the nodes before any alias is expanded, so that the limits hold under a memory cap."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._places: dict[Keys, Place] = {(): Place(path, 1)}
        self._weights: dict[int, tuple[int, int]] = {}

    def of(self, root: Node) -> dict[Keys, Place]:
        self._weigh(root, 0)
        self._visit(root, (), 0)
        # A service is known by its name, even where the file lists it by position.
        for keys, place in list(self._places.items()):
            if keys[:1] == ("services",) and keys[2:] and isinstance(keys[1], int):
                self._places["services", *keys[2:]] = place
        return self._places

    def _place(self, node: Node) -> Place:
        return Place(self._path, node.start_mark.line + 1)

    def _weigh(self, node: Node, depth: int) -> tuple[int, int]:
        """The values and characters that a node expands to. An alias is weighed only once."""
        if isinstance(node, ScalarNode):
            return 1, len(node.value)
        if depth > limits.SCENARIO_DEPTH:
            raise UsageError(f"{self._place(node)}: {_TOO_DEEP}")
        if id(node) not in self._weights:
            is_mapping = isinstance(node, MappingNode)
            parts = itertools.chain.from_iterable(node.value) if is_mapping else node.value
            weights = [self._weigh(part, depth + 1) for part in parts]
            values, characters = 1 + sum(w[0] for w in weights), sum(w[1] for w in weights)
            if values > limits.SCENARIO_VALUES or characters > limits.SCENARIO_EXPANDED_CHARS:
                most = f"{limits.SCENARIO_VALUES:,} values or "
                most += f"{limits.SCENARIO_EXPANDED_CHARS:,} characters"
                raise UsageError(f"{self._place(node)}: aliases expand to more than {most}")
            self._weights[id(node)] = values, characters
        return self._weights[id(node)]

    def _visit(self, node: Node, keys: Keys, depth: int) -> None:
        if depth > limits.SCENARIO_DEPTH:
            raise UsageError(f"{self._place(node)}: {_TOO_DEEP}")
        if isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                self._places[*keys, index] = self._place(item)
                if keys == ("services",) and isinstance(item, ScalarNode):
                    self._places[*keys, item.value] = self._place(item)
                self._visit(item, (*keys, index), depth + 1)
        elif isinstance(node, MappingNode):
            self._visit_mapping(node, keys, depth)
        elif node.tag in _NUMBERS and _TEXT.fullmatch(".".join(map(str, keys))):
            node.tag = "tag:yaml.org,2002:str"

    def _visit_mapping(self, node: MappingNode, keys: Keys, depth: int) -> None:
        stated: dict[str, Place] = {}
        for key, value in node.value:
            place = self._place(key)
            if not isinstance(key, ScalarNode):
                raise UsageError(f"{place}: a key must be plain text. Is a quote missing?")
            if key.value.startswith("\xa0") and not key.style:
                raise UsageError(f"{place}: {_NO_BREAK}")  # It would seem to be indented.
            if key.value in stated:
                first = stated[key.value].line
                raise UsageError(f"{place}: duplicate key '{key.value}', first on line {first}")
            stated[key.value] = place
            self._visit(value, keys if key.value == "<<" else (*keys, key.value), depth + 1)
        self._places |= {(*keys, name): place for name, place in stated.items()}
