"""Finds the apps and scripts that run a project's graphs, by reading its source.

Reading only chooses what to try. It takes a run to show that an entry reaches a graph.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from graphchaos.onboarding.source import FUNCTIONS, MAKERS, Source, last_name

_APPS = ("FastAPI", "Starlette")
_RUNS = re.compile(r"a?(invoke|stream|batch)(_events|_log)?")
# These have the same methods as a graph.
_NO_GRAPH = re.compile(r"(?i).*(llm|model|chain|prompt|retriever|tool|client|parser|request).*")
_USUAL_NAMES = ("main", "__main__", "app", "server", "api", "cli", "run")


class Entries:
    def __init__(self, source: Source) -> None:
        self._modules = source.modules

    def apps(self) -> list[tuple[Path, str]]:
        """Each app's file and name, the likeliest first. It need not lead to a graph."""
        functions = (f for file in self._modules for f in _own_functions(self._modules[file]))
        makers = {*_APPS, *(function.name for function in functions if _makes_an_app(function))}
        found = [(file, _app_in(self._modules[file], makers)) for file in self._ranked]
        # A factory's own file comes after the one that calls it.
        return sorted(((f, name) for f, name in found if name), key=lambda e: e[1].endswith("()"))

    def scripts(self) -> list[Path]:
        """Those whose top level leads to a call that could run a graph, the likeliest first."""
        tops = ((file, _top_level(self._modules[file])) for file in self._ranked)
        return [file for file, top in tops if self._leads_to_a_run(top, self.functions_that_run)]

    def imports_a_graph(self, file: Path) -> bool:
        found = [file]
        for each in found:
            found += [other for other in self._imported(each) if other not in found]
        nodes = (node for each in found for node in ast.walk(self._modules[each]))
        calls = (last_name(node) for node in nodes if isinstance(node, ast.Call))
        # A registry may import its graphs by their names.
        return not {*MAKERS, "entrypoint", "import_module"}.isdisjoint(calls)

    @cached_property
    def _ranked(self) -> list[Path]:
        return sorted(self._modules, key=lambda f: (f.stem not in _USUAL_NAMES, len(f.parts)))

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """Each file under every dotted name that it could be imported by."""
        files = defaultdict(list)
        for file in self._modules:
            parts = (file.parent if file.stem == "__init__" else file.with_suffix("")).parts
            for start in range(len(parts)):
                files[".".join(parts[start:])].append(file)
        return files

    def _imported(self, file: Path) -> set[Path]:
        names: list[str] = []
        for node in ast.walk(self._modules[file]):
            if isinstance(node, ast.Import):
                names += (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                package = file.parents[node.level - 1].parts if node.level else ()
                base = ".".join(filter(None, (*package, node.module)))
                names += (base, *(f"{base}.{alias.name}" for alias in node.names))
        return {other for name in names for other in self._by_name.get(name, ())}

    @cached_property
    def functions_that_run(self) -> frozenset[str]:
        """The names of the functions, methods and classes that may lead to a graph's run."""
        bodies: dict[str, list[ast.AST]] = defaultdict(list)
        for module in self._modules.values():
            for node in ast.walk(module):
                if isinstance(node, FUNCTIONS) and not node.name.startswith("__"):
                    bodies[node.name] += node.body
        uses = {name: set(_used_names(body)) for name, body in bodies.items()}
        found = {name for name, body in bodies.items() if self._leads_to_a_run(body, ())}
        while more := {name for name, used in uses.items() if used & found} - found:
            found |= more
        return frozenset(found)

    def _leads_to_a_run(self, nodes: list[ast.AST], known: Iterable[str]) -> bool:
        methods = (each for node in nodes for each in ast.walk(node))
        return not set(known).isdisjoint(_used_names(nodes)) or any(
            _RUNS.fullmatch(each.attr) and not _NO_GRAPH.fullmatch(last_name(each.value))
            for each in methods
            if isinstance(each, ast.Attribute)
        )


def _used_names(nodes: list[ast.AST]) -> Iterator[str]:
    """What is called, or handed to a call. To add a node to a graph is not to run it."""
    for call in (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Call)):
        name = last_name(call.func)
        if not _RUNS.fullmatch(name):
            yield name
        if not name.startswith(("add_node", "add_conditional", "add_sequence", "create_agent")):
            given = (*call.args, *(keyword.value for keyword in call.keywords))
            yield from (last_name(e) for e in given if isinstance(e, ast.Name | ast.Attribute))


def _top_level(module: ast.Module) -> list[ast.AST]:
    return [each for each in module.body if not isinstance(each, (*FUNCTIONS, ast.ClassDef))]


def _own_functions(module: ast.Module) -> list[ast.FunctionDef]:
    return [each for each in module.body if isinstance(each, ast.FunctionDef)]


def _makes_an_app(function: ast.FunctionDef) -> bool:
    calls = (each for each in ast.walk(function) if isinstance(each, ast.Call))
    return any(last_name(call) in _APPS for call in calls)


def _app_in(module: ast.Module, makers: set[str]) -> str | None:
    names = [
        last_name(each.targets[0] if isinstance(each, ast.Assign) else each.target)
        for each in module.body
        if isinstance(each, ast.Assign | ast.AnnAssign) and isinstance(each.value, ast.Call)
        if last_name(each.value) in makers
    ]
    factories = [
        f"{each.name}()"
        for each in _own_functions(module)
        if _makes_an_app(each) and len(each.args.args) == len(each.args.defaults)
        if any(isinstance(node, ast.Return) for node in each.body)
    ]
    return "app" if "app" in names else next(iter([*names, *factories]), None)
