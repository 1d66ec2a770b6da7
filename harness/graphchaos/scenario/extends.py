"""`extends`: lays a scenario over the one that it names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from graphchaos.formats import limits
from graphchaos.formats.paths import MISSING
from graphchaos.formats.values import Invalid
from graphchaos.scenario import project
from graphchaos.scenario.document import Document, Keys, read_document
from graphchaos.scenario.problems import reported, usage_error

MERGED_SECTIONS = {"env", "expect", "observe", "answers", "config", "command", "assume", "headers"}
_NOT_INHERITED = {"name", "description"}
_RIVALS = ({"input", "inputs"}, {"graph", "entry", "command"})
_REFERENCE = re.compile(r"\$\{extends:(.+)\}", re.DOTALL)


def inherit(child: Document, folder: Path, depth: int = 0) -> Document:
    name = child.data.pop("extends", None)
    if name is None:
        return _with_values(child, None)
    with reported(child, "extends"):
        if not isinstance(name, str):
            raise Invalid("should be the path of one file")
        if depth >= limits.EXTENDS_DEPTH:
            raise Invalid(f"the files extend each other in a circle, or over {depth} deep")
        file = project.locate(name, folder)
        if not file.is_file():
            raise Invalid(f"{file} does not exist")
    parent = inherit(read_document(file), file.parent, depth + 1)
    child = _with_values(child, parent)
    # A section left empty is one left out, so it must not wipe out the parent's checks.
    stated = {key: value for key, value in child.data.items() if value is not None}
    dropped = _NOT_INHERITED.union(
        *(pair - stated.keys() for pair in _RIVALS if pair & set(stated))
    )
    data = {key: value for key, value in parent.data.items() if key not in dropped}
    for key, value in stated.items():
        old = data.get(key)
        if key == "services" and old and value:
            value = services_by_name(old, value)
        elif key in MERGED_SECTIONS:
            value = _merge(old, value)
        data[key] = value
    own = {keys: place for keys, place in child.places.items() if not keys or keys[0] in stated}
    return Document(data, parent.places | own)


def reference_to(path: str) -> str:
    """Stands for the value at a dotted path in the file that is extended."""
    return f"${{extends:{path}}}"


def value_at(document: Document, path: str) -> Any:
    """Or MISSING. The path is as if services were a mapping, and each lone item a list of one."""
    services = services_by_name(document.data.get("services") or {})
    return _follow(document.data | {"services": services}, path.split("."))


def _follow(data: Any, steps: Sequence[str]) -> Any:
    if not steps:
        return data
    members = dict(enumerate(data)) if isinstance(data, list) else data
    members = {str(k): v for k, v in members.items()} if isinstance(members, dict) else {}
    for length in range(1, len(steps) + 1):  # A key may hold dots itself.
        key = ".".join(steps[:length])
        if key in members and (found := _follow(members[key], steps[length:])) is not MISSING:
            return found
    is_lone_item = steps[0] == "0" and not isinstance(data, list) and "0" not in members
    return _follow(data, steps[1:]) if is_lone_item else MISSING


def _with_values(child: Document, parent: Document | None) -> Document:
    problems: list[Invalid] = []

    def fill(value: Any, at: Keys) -> Any:
        if type(value) is dict:
            return {key: fill(item, (*at, key)) for key, item in value.items()}
        if type(value) is list:
            return [fill(item, (*at, index)) for index, item in enumerate(value)]
        if not (isinstance(value, str) and (reference := _REFERENCE.fullmatch(value))):
            return value
        path = reference[1]
        found = MISSING
        if parent and path.count(".") <= limits.SCENARIO_DEPTH:
            found = value_at(parent, path)
        if found is MISSING:
            lack = "the extended file has no such value" if parent else "it extends no file"
            advice = f"Write here what the first scenario had at {path}"
            problems.append(Invalid(f"this value was left out, and {lack}. {advice}", *at))
        return found

    filled = Document(fill(child.data, ()), child.places)
    if problems:
        raise usage_error(child, problems)
    return filled


def _merge(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    merged = old | new
    if "configurable" in new:
        merged["configurable"] = _merge(old.get("configurable"), new["configurable"])
    return merged


def services_by_name(*sections: Any) -> dict[Any, Any]:
    merged: dict[Any, Any] = {}
    for section in sections:
        for item in section if isinstance(section, list) else [section]:
            for name, new in (item if isinstance(item, dict) else {str(item): None}).items():
                merged[name] = _merge(merged.get(name), {} if new is None else new)
    return merged
