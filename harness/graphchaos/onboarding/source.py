"""Finds a project's graphs by reading its source. Nothing is imported."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from graphchaos.formats import limits

_NOT_THE_AGENT = re.compile(
    r"\..*|__pycache__|node_modules|site-packages|build|dist|tests?|test_.*\.py|conftest\.py"
)
_MOST_FILES = 5000
_BUILDERS = {"StateGraph", "MessageGraph"}
_PREBUILT = {"create_agent", "create_react_agent", "create_deep_agent"}
MAKERS = {*_BUILDERS, *_PREBUILT, "create_supervisor", "create_swarm"}
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def last_name(node: ast.AST | None) -> str:
    """The last name in `a.b`, `a.b(…)` or `a.b[…]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _graphs_in(module: ast.Module) -> list[str]:
    """In the order of the file, so the last is usually the one that holds the others."""
    graphs: list[str] = []
    factories: list[str] = []
    makes: set[str] = set()
    for statement in module.body:
        if isinstance(statement, FUNCTIONS):
            arguments = statement.args.args[: -len(statement.args.defaults) or None]
            if "entrypoint" in map(last_name, statement.decorator_list):
                graphs.append(statement.name)
            elif _returns_a_graph(statement, graphs):
                makes.add(statement.name)
                if {argument.arg for argument in arguments} <= {"config", "checkpointer"}:
                    factories.append(statement.name)
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if isinstance(target, ast.Name) and _is_graph(statement.value, {*graphs, *makes}):
                graphs.append(target.id)
    return graphs or factories or _graphs_in_classes(module, makes)


def _graphs_in_classes(module: ast.Module, makes: set[str]) -> list[str]:
    """Of an object that the file makes, or else of a class that needs no arguments."""
    found = []
    assignments = [each for each in module.body if isinstance(each, ast.Assign)]
    for kind in (each for each in module.body if isinstance(each, ast.ClassDef)):
        methods = {each.name: each for each in kind.body if isinstance(each, FUNCTIONS)}
        builders = [name for name, method in methods.items() if _returns_a_graph(method, [])]
        known, kept = {*makes, *builders}, []
        for node in ast.walk(methods["__init__"]) if "__init__" in methods else ():
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                if _is_graph(node.value, known):
                    known.add(last_name(target))
                    kept += [target.attr] if isinstance(target, ast.Attribute) else []
        names = kept or [name for name in builders if _takes_only_self(methods[name])]
        made = [last_name(e.targets[0]) for e in assignments if last_name(e.value) == kind.name]
        can_be_made = "__init__" not in methods or _takes_only_self(methods["__init__"])
        if names and (made or can_be_made):
            found.append(f"{made[-1] if made else f'{kind.name}()'}.{names[-1]}")
    return found


def _takes_only_self(method: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return len(method.args.args) - len(method.args.defaults) <= 1


def _is_graph(value: ast.expr, known: set[str]) -> bool:
    while isinstance(value, ast.Call) and last_name(value) not in MAKERS | known:
        chained = re.fullmatch(r"compile|with_config|(add|set)_\w+", last_name(value))
        if not (chained and isinstance(value.func, ast.Attribute)):
            return False
        value = value.func.value
    return last_name(value) in known or (isinstance(value, ast.Call) and last_name(value) in MAKERS)


def _returns_a_graph(function: ast.AST, graphs: list[str]) -> bool:
    known = set(graphs)
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and _is_graph(node.value, known):
            known.add(last_name(node.targets[0]))
    ends = (node for node in ast.walk(function) if isinstance(node, ast.Return | ast.Yield))
    return any(end.value and _is_graph(end.value, known) for end in ends)


class Source:
    def __init__(self, root: Path) -> None:
        self._root = root

    def files(self, suffix: str) -> Iterator[Path]:
        if self._root.is_file():
            yield self._root
        for folder, folders, files in os.walk(self._root):
            is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
            folders[:] = [] if is_environment else sorted(filter(_may_hold_the_agent, folders))
            for name in [] if is_environment else sorted(filter(_may_hold_the_agent, files)):
                if name.endswith(suffix):
                    yield Path(folder, name)

    @cached_property
    def modules(self) -> dict[Path, ast.Module]:
        modules = {}
        for _, file in zip(range(_MOST_FILES), self.files(".py"), strict=False):
            try:
                if file.is_file() and file.stat().st_size <= limits.SCENARIO_BYTES:
                    with warnings.catch_warnings(action="ignore"):
                        modules[file] = ast.parse(file.read_bytes())
            except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
                continue
        return modules

    def texts_given_to(self, function: str) -> Iterator[str]:
        """The first argument of each call, where that is a text or a constant's name."""
        for module in self.modules.values():
            assigned = (each for each in ast.walk(module) if isinstance(each, ast.Assign))
            calls = (each for each in ast.walk(module) if isinstance(each, ast.Call))
            for call in (each for each in calls if last_name(each) == function and each.args):
                values = {last_name(each.targets[0]): each.value for each in assigned}
                value = values.get(last_name(call.args[0]) or "?", call.args[0])
                if isinstance(value, ast.Constant) and isinstance(value.value, str):
                    yield value.value

    def graphs(self) -> list[tuple[Path, str]]:
        """Each file's main graph."""
        found = ((file, _graphs_in(module)) for file, module in self.modules.items())
        return [(file, names[-1]) for file, names in found if names]


def _may_hold_the_agent(name: str) -> bool:
    return not _NOT_THE_AGENT.fullmatch(name)
