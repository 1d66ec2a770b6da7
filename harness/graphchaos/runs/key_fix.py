"""The code that would send an idempotency key from a line, made of the names that it has there."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from graphchaos.common import hints

_SENDS = ("post", "patch", "request")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def key_at(function: _Function, statement: ast.stmt) -> str:
    """Empty if the function has no id that is sure to be the same when it runs again."""
    steady = _steady_names(function)
    ids = (value for scope in (statement, function) for value in _ids(scope))
    found = next((v for v in ids if _root(v) in steady and _root(v) not in ("self", "os")), None)
    if found is None:
        return ""
    key = f'f"{function.name.strip("_")}-{{{ast.unparse(found)}}}"'
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    sent = next((call for call in calls if getattr(call.func, "attr", "") in _SENDS), None)
    if sent is None:
        return f"Send {key} as its idempotency key."
    if any(keyword.arg == "headers" for keyword in sent.keywords):
        return f'Add "Idempotency-Key": {key} to its headers.'
    return f'headers={{"Idempotency-Key": {key}}}'


def _ids(scope: ast.AST) -> Iterator[ast.expr]:
    """Values that are called an id come first, and then those that are sent under such a name."""
    values = [n for n in ast.walk(scope) if isinstance(n, ast.Name | ast.Attribute | ast.Subscript)]
    read = [value for value in values if isinstance(value.ctx, ast.Load)]
    yield from (value for value in read if _is_a_works_id(_name(value), may_be_a_record=True))
    for node in ast.walk(scope):
        for key, value in (
            zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
        ):
            if isinstance(key, ast.Constant) and _is_a_works_id(str(key.value)) and value in read:
                yield value


def _is_a_works_id(name: str, *, may_be_a_record: bool = False) -> bool:
    """A user's or a thread's id is the same for all their work, so a key from it is too broad."""
    is_broad = hints.names_a_person(name) or hints.names_a_conversation(name)
    return hints.names_a_piece_of_work(name, bare=not may_be_a_record) and not is_broad


def _name(value: ast.expr) -> str:
    if isinstance(value, ast.Subscript):
        key = value.slice.value if isinstance(value.slice, ast.Constant) else ""
        return key if isinstance(key, str) and key.isidentifier() else ""
    return str(getattr(value, "attr", None) or getattr(value, "id", ""))


def _root(value: ast.expr) -> str | None:
    while isinstance(value, ast.Attribute | ast.Subscript):
        value = value.value
    return value.id if isinstance(value, ast.Name) else None


def _steady_names(function: _Function) -> set[str]:
    """Its parameters, and what is merely taken out of them."""
    names = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            is_a_get = isinstance(node.value, ast.Call) and _name(node.value.func) == "get"
            source = (
                node.value.func if isinstance(node.value, ast.Call) and is_a_get else node.value
            )
            (names.add if _root(source) in names else names.discard)(target.id)
    return names
