"""The graphs or the entry that a command means, when it is given no scenario."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graphchaos.common.errors import UsageError
from graphchaos.formats.values import Invalid
from graphchaos.onboarding.entries import Entries
from graphchaos.onboarding.source import Source
from graphchaos.onboarding.world import dotenv
from graphchaos.onboarding.world.target import Target
from graphchaos.processes import interpreter
from graphchaos.scenario import project
from graphchaos.scenario.consistency import GRAPH_ONLY
from graphchaos.scenario.entry import EntryKind
from graphchaos.scenario.load import read_project_file
from graphchaos_reports.words import short_path

_PLAIN_NAMES = ("graph", "builder", "app", "agent", "workflow")
_MOST_NAMED = 4


def names_a_graph(argument: str) -> bool:
    """Or an entry, as opposed to a scenario file or a folder of them."""
    if argument.endswith(".py") or Path(argument).name == project.MANIFEST:
        return True
    return bool(re.search(r"\w:[\w .()-]+$", argument)) and not Path(argument).exists()


def find_targets(arguments: Iterable[str], python: str | None = None) -> list[Target]:
    """Each argument is a project's folder, a file, or what the key `graph` or `entry` takes."""
    finder = _Finder(python)
    try:
        return [target for argument in arguments for target in finder.find(argument)]
    except Invalid as problem:
        raise UsageError(str(problem)) from None


class _Finder:
    def __init__(self, python: str | None) -> None:
        self._python = python
        self._names: set[str] = set()
        self._folder = Path.cwd()  # The one that is being searched.

    def find(self, argument: str) -> list[Target]:
        path = Path(argument).resolve()
        self._folder = path if path.is_dir() else Path.cwd()
        if not path.exists():
            if ":" not in argument:
                raise Invalid(f"{path} does not exist")
            return [self._named(project.anchor(argument, Path.cwd()))]
        keys, stated = read_project_file(self._folder)
        if path.is_dir() and stated.command:
            raise Invalid(f"{project.PROJECT_FILE} has a command, so name it: chaos run chaos.yaml")
        if path.is_dir() and stated.graph:
            return [self._target(project.anchor(stated.graph, path))]
        if path.is_dir() and stated.entry:
            return [self._named(project.anchor_entry(stated.entry, path), stated.entry_kind)]
        manifest = path if path.name == project.MANIFEST else path / project.MANIFEST
        if manifest.is_file() and (listed := project.read_manifest(manifest).get("graphs")):
            return self._listed(manifest, listed)
        # These keys would have no meaning for an entry.
        wants_a_graph = not path.is_dir() or not keys.keys().isdisjoint(GRAPH_ONLY)
        if found := self._in_the_source(path, prefer_graphs=wants_a_graph):
            return found
        places = f"{manifest} and the .py files under {path}" if path.is_dir() else str(path)
        raise Invalid(
            f"no graph was found in {places}. Run this in your project's folder, or name the "
            "graph, as in `chaos explore agent.py:graph`. `chaos init --examples` copies some."
        )

    def _named(self, reference: str, kind: EntryKind | None = None) -> Target:
        where, _, name = project.resolve_graph(reference).rpartition(":")
        if where.endswith(".py") and (Path(where), name) in Entries(Source(Path(where))).apps():
            kind = "app"
        target = self._target(reference, kind)
        likely = Entries(Source(target.root)).functions_that_run if kind else frozenset()
        return dataclasses.replace(target, likely=likely)

    def _listed(self, manifest: Path, graphs: dict[str, Any]) -> list[Target]:
        files = {
            name: project.listed_path(each).rpartition(":")[0] for name, each in graphs.items()
        }
        foreign = [name for name, file in files.items() if re.search(r"\.[cm]?[jt]sx?$", file)]
        note = f"Left out, since graphchaos runs only Python: {', '.join(foreign)}."
        if len(foreign) == len(graphs):
            raise Invalid(f"{manifest} has no graph to test. {note}")
        first, *rest = (self._target(f"{manifest}:{n}") for n in graphs if n not in foreign)
        return [dataclasses.replace(first, notes=(note,) if foreign else ()), *rest]

    def _in_the_source(self, path: Path, *, prefer_graphs: bool) -> list[Target]:
        source = Source(path)
        graphs = [f"{file}:{name}" for file, name in source.graphs()]
        if graphs and prefer_graphs:
            return list(map(self._found, graphs))
        entries = Entries(source if path.is_dir() else Source(self._folder))
        found: list[tuple[Path, str, EntryKind]] = [
            *((file, f"{file}:{name}", "app") for file, name in entries.apps()),
            *((file, str(file), "script") for file in entries.scripts()),
        ]
        found = [e for e in found if e[0].is_relative_to(path) and entries.imports_a_graph(e[0])]
        if not found:
            return list(map(self._found, graphs))
        (file, reference, kind), *others = found
        target = self._target(reference, kind)
        named = [*(each[1] for each in others if each[0] != file), *graphs][:_MOST_NAMED]
        also = ", ".join(map(short_path, named))
        return [
            dataclasses.replace(
                target,
                likely=entries.functions_that_run,
                graphs=tuple(map(self._found, graphs)),
                notes=(f"Also found, and tested if you name them: {also}.",) if named else (),
            )
        ]

    def _found(self, reference: str) -> Target:
        return self._target(reference, is_found=True)

    def _target(
        self, reference: str, kind: EntryKind | None = None, *, is_found: bool = False
    ) -> Target:
        project.resolve_graph(reference)
        where, attribute = (
            (reference, "") if kind == "script" else project.split_reference(reference)
        )
        is_plain = where.endswith(".py") and (
            kind in ("app", "script") or attribute in _PLAIN_NAMES or "." in attribute
        )
        title = _title(Path(where)) if is_plain or is_found else attribute
        name = re.sub(r"[^\w-]+", "_", title).strip("_")[:80].lower() or "agent"
        while name in self._names:
            name += "_2"
        self._names.add(name)
        root = _root(reference, self._folder)
        manifest = root / project.MANIFEST
        stated = project.read_manifest(manifest).get("env") if manifest.is_file() else None
        files = [root / stated] if isinstance(stated, str) else []
        env = dotenv.stand_ins([*files, *dotenv.files_for(root)])
        env |= project.manifest_variables(manifest)
        keys = read_project_file(root)[0]
        if ("graph" if kind else "entry") in keys:  # The rest of it is for that one.
            keys = {key: keys[key] for key in keys.keys() & {"assume"}}
        place = Path(where) if project.is_file(where) else where
        python = _environment(root, self._python)
        return Target(name, place, attribute, root, env, python, keys, kind)


def _title(file: Path) -> str:
    return file.parent.name if file.stem in ("graph", "main", "__init__", "__main__") else file.stem


def _root(reference: str, searched: Path) -> Path:
    """Many projects have no pyproject.toml, and are run from the folder of their requirements."""
    root = project.default_root(reference, Path.cwd())
    if any((root / mark).is_file() for mark in project.ROOT_MARKS):
        return root
    folders = (each for each in (root, *root.parents) if each.is_relative_to(searched))
    marks = ("requirements.txt", "setup.py", ".env.example", ".git")
    return next((each for each in folders if any((each / m).exists() for m in marks)), root)


def _environment(root: Path, given: str | None) -> Path | None:
    """By default the nearest `.venv`, from the root up to the current folder."""
    folders = [root, *(each for each in root.parents if each.is_relative_to(Path.cwd()))]
    path = given or next((str(f / ".venv") for f in folders if (f / ".venv").is_dir()), None)
    stated = "--python" if given else "the project's environment"
    return Path(path) if path and not interpreter.examine(path, stated).is_ours else None
