"""What the source says of the parts of an agent that ran, and of those that did not."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphchaos_fakes.values import value_for

Line = tuple[str, int]  # A file, relative to the root.

# The last name of a call that is likely to change something outside the process. A WebSocket's
# messages to the app's own client are left out.
_ACTS = re.compile(
    r"post|put|patch|delete|send(?!_json|_text|_bytes)\w*|publish|commit|executemany|write_text|write_bytes|unlink"
    r"|rmtree|system|Popen|check_call|check_output|create|insert_\w+|upsert|writerows?"
)
_EXPORTS = re.compile("to_(csv|excel|parquet|sql)")  # These write only if they are told where.
_SEARCHES = ("re.search", "re.match", "re.findall", "re.finditer")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@functools.cache
def _functions(file: Path) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    try:
        module = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return []
    return [node for node in ast.walk(module) if isinstance(node, _FUNCTIONS)]


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Without inner functions, and without what runs only after an error."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (*_FUNCTIONS, ast.Lambda, ast.ClassDef, ast.ExceptHandler)):
            yield child
            yield from _own_nodes(child)


class _Function(NamedTuple):
    statements: frozenset[Line]
    acts: dict[Line, str]
    keywords: list[str]


@functools.cache
def _studied(root: Path, file: str) -> list[_Function]:
    """The search asks about the same functions for each value that it might try."""
    found = []
    for function in _functions(root / file):
        body = [node for part in function.body for node in (part, *_own_nodes(part))]
        calls = (node for node in body if isinstance(node, ast.Call))
        found.append(
            _Function(
                frozenset((file, node.lineno) for node in body if isinstance(node, ast.stmt)),
                {(file, call.lineno): ast.unparse(call.func) for call in calls if _is_an_act(call)},
                [*_texts(_sought(body)), *_matches(_texts(_patterns(body)))],
            )
        )
    return found


def _is_an_act(call: ast.Call) -> bool:
    name = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    return bool(_ACTS.fullmatch(name) or (call.args and _EXPORTS.fullmatch(name)))


def _entered(root: Path, lines: set[Line]) -> Iterator[_Function]:
    for file in sorted({file for file, _ in lines}):
        yield from (each for each in _studied(root, file) if not each.statements.isdisjoint(lines))


def acts(root: Path, lines: set[Line]) -> dict[Line, str]:
    """The calls that look like side effects, in each function that was entered."""
    return {line: call for each in _entered(root, lines) for line, call in each.acts.items()}


def success_status(source: str | None) -> int | None:
    """The status that the function at `file:line` insists on, if that is not 200."""
    file, _, line = (source or "").rpartition(":")
    for function in _functions(Path(file))[::-1] if line.isdecimal() else ():
        if function.lineno <= int(line) <= (function.end_lineno or 0):
            tests = (ast.unparse(n) for n in _own_nodes(function) if isinstance(n, ast.Compare))
            about = " ".join(test for test in tests if re.search(r"\.status(_code)?\b", test))
            status = min(map(int, re.findall(r"\b20[0-4]\b", about)), default=200)
            return status if status != 200 else None
    return None


def keywords(root: Path, lines: set[Line]) -> list[str]:
    """The texts that those functions look for in other text, and one for each pattern."""
    return list(dict.fromkeys(word for each in _entered(root, lines) for word in each.keywords))


def _sought(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In):
            yield node.left
        elif isinstance(node, ast.comprehension):
            yield from getattr(node.iter, "elts", [])[:1]
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "startswith":
            yield from node.args[:1]


def _patterns(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func) in _SEARCHES:
            yield from node.args[:1]


def _matches(patterns: Iterable[str]) -> Iterator[str]:
    for pattern in patterns:
        text = value_for({"type": "string", "pattern": pattern}, seed=0, variant=0, name="")
        with suppress(re.error):
            if text.strip() and text.isprintable() and re.search(pattern, text):
                yield text


def _texts(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
