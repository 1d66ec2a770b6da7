"""What the source says of the parts of an agent that ran, and of those that did not."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

Line = tuple[str, int]  # A file, relative to the root.

# The last name of a call that is likely to change something outside the process. A WebSocket's
# messages to the app's own client are left out.
_ACTS = re.compile(
    r"post|put|patch|delete|send(?!_json|_text|_bytes)\w*|publish|commit|executemany|write_text|write_bytes|unlink"
    r"|rmtree|system|Popen|check_call|check_output|create|insert_\w+"
)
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


def _entered(root: Path, lines: set[Line]) -> Iterator[tuple[str, ast.AST]]:
    for file in sorted({file for file, _ in lines}):
        for function in _functions(root / file):
            body = [node for part in function.body for node in (part, *_own_nodes(part))]
            starts = (node.lineno for node in body if isinstance(node, ast.stmt))
            if any((file, line) in lines for line in starts):
                yield from ((file, node) for node in body)


def acts(root: Path, lines: set[Line]) -> dict[Line, str]:
    """The calls that look like side effects, in each function that was entered."""
    return {
        (file, node.lineno): ast.unparse(node.func)
        for file, node in _entered(root, lines)
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and _ACTS.fullmatch(node.func.attr)
    }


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
    """The texts that those functions look for in other text."""
    found: list[ast.AST] = []
    for _, node in _entered(root, lines):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In):
            found.append(node.left)
        elif isinstance(node, ast.comprehension):
            found += getattr(node.iter, "elts", [])[:1]
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "startswith":
            found += node.args[:1]
    return list(dict.fromkeys(_texts(found)))


def _texts(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
