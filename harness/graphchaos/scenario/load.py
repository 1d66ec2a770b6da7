"""From a file or a dict to a checked `Scenario`, or to an error that names the file and line."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from graphchaos.common.errors import UsageError
from graphchaos.formats.values import Invalid
from graphchaos.plugin.registry import Registry, registry
from graphchaos.plugin.services import Service
from graphchaos.scenario import portable, project
from graphchaos.scenario.consistency import contradictions
from graphchaos.scenario.document import Document, read_document
from graphchaos.scenario.extends import inherit
from graphchaos.scenario.model import Scenario
from graphchaos.scenario.problems import from_pydantic, reported, usage_error

# langgraph.json, saved runs and our schema may live beside scenarios.
_KEYS_OF_OTHER_JSON = {"graphs", "format", "$defs"}


def find_scenarios(paths: Iterable[str | os.PathLike[str]]) -> list[Scenario]:
    """Loads files, and each folder's own files apart from those that start with `_` or `.`."""
    files: dict[str, Path] = {}
    for path in map(Path, paths):
        try:
            found = sorted(filter(_is_scenario, path.iterdir())) if path.is_dir() else [path]
        except OSError as error:
            raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
        if not found:
            raise UsageError(f"{path}: this folder has no scenario files")
        files |= {os.path.realpath(file): file for file in found}
    scenarios, problems = [], []
    for file in files.values():
        try:
            scenarios.append(load_scenario(file))
        except UsageError as error:
            problems.append(str(error))
    if problems:
        raise UsageError("\n".join(dict.fromkeys(problems)))
    return scenarios


def _is_scenario(file: Path) -> bool:
    if file.name.startswith(("_", ".")) or not file.is_file():
        return False
    if file.name == project.PROJECT_FILE:
        return bool({"graph", "entry", "command"} & read_project_file(file.parent)[0].keys())
    if file.suffix.lower() == ".json":
        try:
            data = json.loads(file.read_bytes())
        except (OSError, ValueError, RecursionError):
            return True  # It may be a broken scenario, and loading it will say how.
        return isinstance(data, dict) and not _KEYS_OF_OTHER_JSON & data.keys()
    return file.suffix.lower() in (".yaml", ".yml")


def load_scenario(path: str | os.PathLike[str]) -> Scenario:
    """Reads and checks a scenario file. Raises `UsageError` if it is wrong."""
    file = Path(path)
    document = inherit(read_document(file), file.parent)
    scenario = _complete(document, file.stem, file.parent)
    scenario._file = file
    return scenario


def load_services(file: Path) -> Scenario:
    """For `serve`, which runs no agent: the file need not name one, and none is looked for."""
    document = inherit(read_document(file), file.parent)
    scenario = _validate(document, file.stem, file.parent, needs_agent=False)
    served = {name: service for name, service in scenario.services.items() if service.has_url}
    services = scenario.services | _anchor_services(served, document, file.parent)
    scenario = scenario.model_copy(update={"services": services})
    scenario._file = file
    return scenario


def build_scenario(keys: Mapping[str, Any], folder: str | os.PathLike[str] = ".") -> Scenario:
    """Checks a scenario given as a dict. Its paths are relative to `folder`."""
    return _complete(inherit(Document(dict(keys)), Path(folder)), "scenario", Path(folder))


def read_project_file(root: Path) -> tuple[dict[str, Any], Scenario]:
    """The root's `chaos.yaml`, as it is written and as it is checked. It need not exist."""
    file = root / project.PROJECT_FILE
    document = (
        inherit(read_document(file, may_be_empty=True), root) if file.is_file() else Document({})
    )
    return document.data, _parse(document, file.stem, root)


def _complete(document: Document, name: str, folder: Path) -> Scenario:
    scenario = _anchor_paths(_validate(document, name, folder), document, folder)
    answers = read_project_file(Path(str(scenario.root)))[1].assume
    return (
        scenario.model_copy(update={"assume": answers | scenario.assume}) if answers else scenario
    )


def _parse(document: Document, name: str, folder: Path) -> Scenario:
    # `x-` keys are a home for anchors, and `$schema` is for editors.
    keys = {k: v for k, v in document.data.items() if not str(k).startswith(("x-", "$schema"))}
    plugins = _plugins(document, folder)
    keys |= {"name": keys.get("name") or name, "plugins": list(plugins.paths) or None}
    try:
        return Scenario.model_validate(keys, context=plugins)
    except ValidationError as error:
        raise usage_error(document, map(from_pydantic, error.errors())) from None


def _validate(document: Document, name: str, folder: Path, *, needs_agent: bool = True) -> Scenario:
    scenario = _parse(document, name, folder)
    problems = contradictions(scenario, needs_agent=needs_agent)
    if first := next(problems, None):
        raise usage_error(document, itertools.chain([first], problems))
    return scenario


def _home(document: Document, folder: Path, *keys: str | int) -> Path:
    """The folder of the file that states a key."""
    place = document.places.get(keys)
    return (place.file.parent if place else folder).resolve()


class _Anchor:
    def __init__(self, document: Document, folder: Path, *section: str | int) -> None:
        self._document, self._folder, self._section = document, folder, section

    def reference(self, key: str, text: str) -> str:
        return self._resolve(project.anchor, key, text)

    def file(self, key: str, text: str) -> str:
        return self._resolve(project.existing, key, text)

    def _resolve(self, find: Callable[[str, Path], object], key: str, text: str) -> str:
        with reported(self._document, *self._section, key):
            found = str(find(text, _home(self._document, self._folder, *self._section, key)))
        self._document.paths.add(found)
        return found


def _plugins(document: Document, folder: Path) -> Registry:
    """They come first, since the other keys are checked against them."""
    registry()  # An installed one that is broken is no fault of this file's.
    stated = document.data.get("plugins") or []
    paths = []
    with reported(document, "plugins"):
        for name in stated if isinstance(stated, list | tuple) else [stated]:
            if not str(name).endswith(".py"):
                raise Invalid(f"'{name}' is not a .py file. An installed plug-in needs no line.")
            paths.append(str(project.existing(str(name), _home(document, folder, "plugins"))))
        try:
            return registry(tuple(dict.fromkeys(paths)))
        except UsageError as error:
            raise Invalid(str(error)) from None


def _anchor_paths(scenario: Scenario, document: Document, folder: Path) -> Scenario:
    """Makes each path absolute, from the folder of the file that states it."""
    home = functools.partial(_home, document, folder)

    update: dict[str, Any] = {}
    if scenario.graph:
        with reported(document, "graph"):
            update["graph"] = project.anchor(scenario.graph, home("graph"))
            project.resolve_graph(update["graph"])
            if manifest := scenario.model_copy(update=update).manifest:
                project.store_index(manifest)
    if scenario.entry:
        with reported(document, "entry"):
            update["entry"] = project.anchor_entry(scenario.entry, home("entry"))
    target = update.get("graph") or update.get("entry")
    with reported(document, "root"):
        root = project.default_root(target, home(next(iter(update), "command")))
        root = project.locate(scenario.root, home("root")) if scenario.root else root
        if not root.is_dir():
            raise Invalid(f"{root} is not a folder")
        project.import_path(root)
        update["root"] = str(root)
    if scenario.python:
        update["python"] = portable.interpreter(scenario.python, home("python"))
    stated = dict(scenario.expect.stated)
    for name, setting in stated.items():
        if setting is not None:
            with reported(document, "expect", name):
                in_its_file = functools.partial(_Anchor(document, folder, "expect").reference, name)
                stated[name] = scenario.registry.checks[name].anchored(setting, in_its_file)
    update["expect"] = dataclasses.replace(scenario.expect, stated=stated)
    update["services"] = _anchor_services(scenario.services, document, folder)
    is_listed = isinstance(document.data.get("faults"), list | tuple)  # Else one stands alone.
    for index, fault in enumerate(scenario.faults):
        anchor = _Anchor(document, folder, "faults", *([index] if is_listed else []))
        update.setdefault("faults", []).append(fault.anchored(anchor))
    anchored = scenario.model_copy(update=update)
    paths = {*document.paths, *scenario.plugins, update["root"], target or ""}
    anchored._paths = frozenset(filter(os.path.isabs, paths))
    return anchored


def _anchor_services(
    services: Mapping[str, Service], document: Document, folder: Path
) -> dict[str, Service]:
    anchored = {}
    for name, service in services.items():
        with reported(document, "services", name):
            anchored[name] = service.anchored(_Anchor(document, folder, "services", name))
    return anchored
