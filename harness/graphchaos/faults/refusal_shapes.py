"""The no that goes with a yes. A refusal that the agent could not read would be a false alarm."""

from __future__ import annotations

import ast
import json
import tokenize
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from graphchaos.common import hints


def refusal_of(answer: Any, question: Any, lines: list[str | None], files: set[str]) -> Any:
    """`lines` are where the answer is read. Returns None if the answer is no plain yes."""
    offered = set(hints.words(json.dumps(question)))
    readers = [function for line in filter(None, lines) for function in _functions_at(line)]
    near = _compared(readers)
    far = set() if near or _tests_truth(readers) else _compared(_trees(files))

    def refused(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: refused(item, str(name)) for name, item in value.items()}
        if isinstance(value, list):
            return [refused(item, key) for item in value]
        if value is True:
            return not (key in ("", "resume", "answer", "decision") or hints.asks_for_approval(key))
        if not isinstance(value, str) or (usual := hints.REFUSALS.get(value.lower())) is None:
            return value
        known = (no for words in (near, offered, far) for no in (usual, *hints.NOES) if no in words)
        if word := next(known, None):
            return word.upper() if value.isupper() else word
        # Nothing shows that the agent reads words, and any word would count as true.
        return usual if key or value.lower() in near | offered | far else False

    refusal = refused(answer, "")
    return None if json.dumps(refusal) == json.dumps(answer) else refusal


def _trees(files: Iterable[str]) -> Iterator[ast.AST]:
    for file in sorted(files):
        with suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as opened:
            yield ast.parse(opened.read())


def _functions_at(source: str) -> list[ast.AST]:
    file, _, line = source.rpartition(":")
    nodes = (node for tree in _trees([file]) for node in ast.walk(tree))
    functions = (n for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef))
    return [each for each in functions if each.lineno <= int(line) <= (each.end_lineno or 0)]


def _compared(trees: Iterable[ast.AST]) -> set[str]:
    """The words for yes and no that the code compares something with."""
    nodes = (node for tree in trees for node in ast.walk(tree))
    tests = (node for node in nodes if isinstance(node, ast.Compare | ast.MatchValue))
    texts = (n.value for test in tests for n in ast.walk(test) if isinstance(n, ast.Constant))
    said = {text.lower() for text in texts if isinstance(text, str)}
    return said & {*hints.REFUSALS, *hints.NOES}


def _tests_truth(functions: list[ast.AST]) -> bool:
    """Whether a condition is the result of `interrupt()`, or the name that it was given."""
    nodes = [node for function in functions for node in ast.walk(function)]
    calls = [n for n in nodes if isinstance(n, ast.Call) and "interrupt" in ast.unparse(n.func)]
    named = (n.targets[0] for n in nodes if isinstance(n, ast.Assign) and n.value in calls)
    results = {ast.unparse(each) for each in (*calls, *named)}
    tests = (node.test for node in nodes if isinstance(node, ast.If | ast.IfExp))
    return any(ast.unparse(test).removeprefix("not ") in results for test in tests)
