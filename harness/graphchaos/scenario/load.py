"""From a file or a dict to a checked `Scenario`, or to an error that names the file and line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from graphchaos import limits
from graphchaos.errors import UsageError
from graphchaos.scenario import project
from graphchaos.scenario.consistency import contradictions
from graphchaos.scenario.document import Document, Keys, read_document
from graphchaos.scenario.model import Scenario
from graphchaos.values import Invalid, suggest

_MERGED_SECTIONS = {"env", "expect", "observe", "answers", "config", "command"}
_MOST_PROBLEMS = 10


def find_scenarios(paths: Iterable[str | os.PathLike[str]]) -> list[Scenario]:
    """Loads files, and each folder's own files apart from those that start with `_` or `.`."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        found = sorted(filter(_is_scenario, path.iterdir())) if path.is_dir() else [path]
        if not found:
            raise UsageError(f"{path}: this folder has no scenario files")
        files |= {file.resolve(): file for file in found}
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
    if file.suffix.lower() == ".json":
        # Baselines and langgraph.json live beside scenarios.
        return not {"graphs", "format"} & read_document(file).data.keys()
    return file.suffix.lower() in (".yaml", ".yml")


def load_scenario(path: str | os.PathLike[str]) -> Scenario:
    """Reads and checks a scenario file. Raises `UsageError` if it is wrong."""
    file = Path(path)
    document = _inherit(read_document(file), file.parent, 0)
    scenario = _validate(document, file.parent, file.stem)
    scenario._file = file
    return scenario


def build_scenario(keys: Mapping[str, Any], folder: str | os.PathLike[str] = ".") -> Scenario:
    """Checks a scenario given as a dict. Its paths are relative to `folder`."""
    return _validate(_inherit(Document(dict(keys)), Path(folder), 0), Path(folder), "scenario")


def _inherit(child: Document, folder: Path, depth: int) -> Document:
    """Lays `child` over the file that it extends."""
    with _reported(child, "extends"):
        name = child.data.pop("extends", None)
        if name is None:
            return child
        if depth >= limits.EXTENDS_DEPTH:
            raise Invalid(f"the files extend each other in a circle, or over {depth} deep")
        file = folder / str(name)
        if not file.is_file():
            raise Invalid(f"{file} does not exist")
    parent = _inherit(read_document(file), file.parent, depth + 1)
    dropped = {"name", "description"}
    for rivals in ({"input", "inputs"}, {"graph", "command"}):
        if rivals & child.data.keys():
            dropped |= rivals - child.data.keys()
    data = {key: value for key, value in parent.data.items() if key not in dropped}
    for key, value in child.data.items():
        old = data.get(key)
        if key == "services" and old and value:
            value = _merge_services(old, value)
        elif key in _MERGED_SECTIONS and isinstance(old, dict) and isinstance(value, dict):
            value = old | value
        data[key] = value
    return Document(data, parent.places | child.places)


def _merge_services(*sections: Any) -> dict[Any, Any]:
    merged: dict[Any, Any] = {}
    for section in sections:
        for item in section if isinstance(section, list) else [section]:
            for name, new in (item if isinstance(item, dict) else {str(item): None}).items():
                old = merged.get(name)
                both = isinstance(old, dict) and isinstance(new, dict | None)
                merged[name] = old | (new or {}) if both else new  # type: ignore[operator]
    return merged


def _validate(document: Document, folder: Path, name: str) -> Scenario:
    try:
        scenario = Scenario.model_validate(
            document.data | {"name": document.data.get("name") or name}
        )
    except ValidationError as error:
        raise _usage_error(document, map(_from_pydantic, error.errors())) from None
    problems = list(contradictions(scenario))
    if problems:
        raise _usage_error(document, problems)
    return _anchor_paths(scenario, document, folder)


def _anchor_paths(scenario: Scenario, document: Document, folder: Path) -> Scenario:
    """Makes each path absolute, from the folder of the file that states it."""

    def home(*keys: str) -> Path:
        place = document.places.get(keys)
        return (place.file.parent if place else folder).resolve()

    update: dict[str, Any] = {}
    if scenario.graph:
        with _reported(document, "graph"):
            update["graph"] = project.anchor(scenario.graph, home("graph"))
            project.resolve_graph(update["graph"])
    with _reported(document, "root"):
        root = project.default_root(update.get("graph"), home("graph" if update else "command"))
        root = (home("root") / scenario.root).resolve() if scenario.root else root
        if not root.is_dir():
            raise Invalid(f"{root} is not a folder")
        project.import_path(root)
        update["root"] = str(root)
    if scenario.expect.custom:
        with _reported(document, "expect", "custom"):
            custom = [
                project.anchor(ref, home("expect", "custom")) for ref in scenario.expect.custom
            ]
            if not all(project.split_reference(ref)[0].endswith(".py") for ref in custom):
                raise Invalid("a custom check is file.py:function")
        update["expect"] = scenario.expect.model_copy(update={"custom": custom})
    update["services"] = dict(scenario.services)
    for name, service in scenario.services.items():
        if service.target:
            with _reported(document, "services", name, "target"):
                target = project.anchor(service.target, home("services", name, "target"))
            update["services"][name] = service.model_copy(update={"target": target})
    return scenario.model_copy(update=update)


@contextmanager
def _reported(document: Document, *at: str) -> Iterator[None]:
    try:
        yield
    except Invalid as problem:
        raise _usage_error(document, [Invalid(str(problem), *at)]) from None


def _from_pydantic(error: ErrorDetails) -> Invalid:
    kind, at, context = error["type"], error["loc"], error.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, ValueError):
        return Invalid(str(cause), *at, *getattr(cause, "at", ()))
    if kind in ("literal_error", "union_tag_invalid"):
        word = context.get("tag", error["input"])
        choices = re.findall(r"'([^']*)'", context.get("expected") or context["expected_tags"])
        return Invalid(f"'{word}' is not valid here. {suggest(word, choices)}", *at, "type")
    if kind in ("missing", "union_tag_not_found"):
        return Invalid(f"'{at[-1] if kind == 'missing' else 'type'}' is missing", *at)
    if kind == "extra_forbidden":
        return Invalid(f"unknown key '{at[-1]}'", *at)
    mapping = kind in ("model_type", "dict_type", "model_attributes_type")
    message = "should be a mapping of keys" if mapping else error["msg"].removeprefix("Input ")
    return Invalid(f"{message}, not {error['input']!r:.60}", *at)


def _usage_error(document: Document, problems: Iterable[Invalid]) -> UsageError:
    lines: dict[str, None] = {}
    for problem in problems:
        keys, place = document.locate(_in_file(document, problem.at))
        path = ".".join(map(str, keys if place else problem.at))
        lines[": ".join(filter(None, (str(place or "scenario"), path, str(problem).strip())))] = (
            None
        )
    return UsageError("\n".join(list(lines)[:_MOST_PROBLEMS]))


def _in_file(document: Document, at: Keys) -> Keys:
    """A service is known by its name even where the file lists it by position."""
    listed = document.data.get("services")
    if at[:1] == ("services",) and len(at) > 1 and isinstance(listed, list):
        for index, item in enumerate(listed):
            if item == at[1] or (isinstance(item, dict) and at[1] in item):
                return ("services", index, *at[1:])
    return at
