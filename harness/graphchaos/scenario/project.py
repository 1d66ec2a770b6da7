"""Finds the files that a scenario refers to, without importing any of them."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from graphchaos.formats.values import Invalid, suggest
from graphchaos.history.secret_names import is_secret_setting
from graphchaos.scenario import portable

MANIFEST = "langgraph.json"
PROJECT_FILE = "chaos.yaml"
ROOT_MARKS = (MANIFEST, "pyproject.toml", PROJECT_FILE)
_MANIFEST_SHAPES = (
    ("graphs", dict, "an object"),
    ("dependencies", list, "a list"),
    ("store", dict, "an object"),
)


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


def anchor_entry(entry: str, folder: Path) -> str:
    if entry.strip().endswith(".py"):
        return str(existing(entry.strip(), folder))
    if split_reference(entry)[0].endswith(".json"):
        raise Invalid(f"{MANIFEST} lists graphs. Name one with 'graph'.")
    return anchor(entry, folder)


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
    for key, kind, shape in _MANIFEST_SHAPES:
        if not isinstance(manifest.get(key) or kind(), kind):
            raise Invalid(f"{file}: '{key}' should be {shape}")
    return manifest


def resolve_graph(reference: str) -> str:
    """Follows a langgraph.json reference to the file or module that it names.

    A script gets an empty name, so that every reference has the form `where:name`.
    """
    if reference.endswith(".py"):
        return f"{reference}:"
    where, name = split_reference(reference)
    if not where.endswith(".json"):
        return reference
    graphs = read_manifest(Path(where)).get("graphs") or {}
    if name not in graphs:
        raise Invalid(f"{where} has no graph '{name}'. {suggest(name, graphs)}")
    return anchor(listed_path(graphs[name]), Path(where).parent)


def listed_path(listed: Any) -> str:
    """langgraph.json gives a graph as its path, or as an object that has one."""
    return str(listed.get("path") if isinstance(listed, dict) else listed)


def manifest_variables(file: Path) -> dict[str, str]:
    """Those that its `env` states in place. A real key is left out, as it is from `.env`."""
    stated = read_manifest(file).get("env") if file.is_file() else None
    pairs = stated.items() if isinstance(stated, dict) else ()
    return {name: str(value) for name, value in pairs if not is_secret_setting(name)}


def store_index(file: Path) -> dict[str, Any] | None:
    """The manifest's `store.index`, with the file of its `embed` made absolute."""
    index = (read_manifest(file).get("store") or {}).get("index")
    if not isinstance(index, dict):
        return None
    embed = str(index.get("embed"))
    return index | ({"embed": anchor(embed, file.parent)} if ".py:" in embed else {})


def default_root(target: str | None, scenario_folder: Path) -> Path:
    where = target if target and target.endswith(".py") else (target or "").rpartition(":")[0]
    start = Path(where).parent if is_file(where) else scenario_folder
    for folder in (start, *start.parents):
        if any((folder / mark).is_file() for mark in ROOT_MARKS):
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
