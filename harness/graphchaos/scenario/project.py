"""Finds the files that a scenario refers to, without importing any of them."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from graphchaos.formats.values import Invalid, suggest
from graphchaos.scenario import portable

MANIFEST = "langgraph.json"
PROJECT_FILE = "chaos.yaml"


def split_reference(reference: str) -> tuple[str, str]:
    """`agents/checkout.py:builder` → the file or module, and the name in it."""
    where, _, name = (part.strip() for part in reference.rpartition(":"))
    if not where or not name:
        raise Invalid(f"'{reference}' should be file.py:name, {MANIFEST}:name or module:name")
    return where, name


def is_file(where: str) -> bool:
    return where.endswith((".py", ".json"))


def locate(path: str, folder: Path) -> Path:
    """A path as a scenario states it, perhaps one written on Windows."""
    path = path.replace("\\", "/")
    if path.partition("/")[0] == portable.PROJECT:
        return portable.find(path, folder)
    return (folder / Path(path).expanduser()).resolve()


def anchor(reference: str, folder: Path) -> str:
    """The reference with its file, if it has one, made absolute."""
    where, name = split_reference(reference)
    if not is_file(where):
        if not re.fullmatch(r"\w+(\.\w+)*", where):
            raise Invalid(f"'{where}' is neither a .py file, a {MANIFEST} nor a module")
        return f"{where}:{name}"
    return f"{existing(where, folder)}:{name}"


def existing(path: str, folder: Path) -> Path:
    file = locate(path, folder)
    if not file.is_file():
        beside = [other.name for other in file.parent.glob(f"*{file.suffix}")]
        raise Invalid(f"{file} does not exist. {suggest(file.name, beside) if beside else ''}")
    return file


def read_manifest(file: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(file.read_bytes())
    except (ValueError, OSError) as error:
        raise Invalid(f"{file} cannot be read as JSON: {error}") from None
    if not isinstance(manifest, dict):
        raise Invalid(f"{file} should hold a JSON object")
    for key, kind, shape in (("graphs", dict, "an object"), ("dependencies", list, "a list")):
        if not isinstance(manifest.get(key) or kind(), kind):
            raise Invalid(f"{file}: '{key}' should be {shape}")
    return manifest


def resolve_graph(reference: str) -> str:
    """Follows a langgraph.json reference to the file or module that it names."""
    where, name = split_reference(reference)
    if not where.endswith(".json"):
        return reference
    graphs = read_manifest(Path(where)).get("graphs") or {}
    if name not in graphs:
        raise Invalid(f"{where} has no graph '{name}'. {suggest(name, graphs)}")
    entry = graphs[name]
    return anchor(str(entry.get("path") if isinstance(entry, dict) else entry), Path(where).parent)


def default_root(graph: str | None, scenario_folder: Path) -> Path:
    where = split_reference(graph)[0] if graph else ""
    start = Path(where).parent if is_file(where) else scenario_folder
    for folder in (start, *start.parents):
        if any((folder / mark).is_file() for mark in (MANIFEST, "pyproject.toml", PROJECT_FILE)):
            return folder
    return start


def import_path(root: Path) -> list[str]:
    """The root, langgraph.json's local dependencies, and the `src` of each."""
    folders = [root]
    if (root / MANIFEST).is_file():
        listed = read_manifest(root / MANIFEST).get("dependencies") or []
        folders += [(root / str(entry)).resolve() for entry in listed if str(entry)[:1] in "./"]
    both = (path for folder in folders for path in (folder, folder / "src"))
    return list(dict.fromkeys(str(path) for path in both if path.is_dir()))
