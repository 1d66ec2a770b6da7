"""`extends`: lays a scenario over the one that it names."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from graphchaos import limits
from graphchaos.scenario import project
from graphchaos.scenario.document import Document, read_document
from graphchaos.scenario.problems import reported
from graphchaos.values import Invalid

_MERGED_SECTIONS = {"env", "expect", "observe", "answers", "config", "command"}
_NOT_INHERITED = {"name", "description"}
_RIVALS = ({"input", "inputs"}, {"graph", "command"})


def inherit(child: Document, folder: Path, depth: int = 0) -> Document:
    with reported(child, "extends"):
        name = child.data.pop("extends", None)
        if name is None:
            return child
        if not isinstance(name, str):
            raise Invalid("should be the path of one file")
        if depth >= limits.EXTENDS_DEPTH:
            raise Invalid(f"the files extend each other in a circle, or over {depth} deep")
        file = project.locate(name, folder)
        if not file.is_file():
            raise Invalid(f"{file} does not exist")
    parent = inherit(read_document(file), file.parent, depth + 1)
    # A section left empty is one left out, so it must not wipe out the parent's checks.
    stated = {key: value for key, value in child.data.items() if value is not None}
    dropped = _NOT_INHERITED.union(
        *(pair - stated.keys() for pair in _RIVALS if pair & set(stated))
    )
    data = {key: value for key, value in parent.data.items() if key not in dropped}
    for key, value in stated.items():
        old = data.get(key)
        if key == "services" and old and value:
            value = _merge_services(old, value)
        elif key in _MERGED_SECTIONS:
            value = _merge(old, value)
        data[key] = value
    own = {keys: place for keys, place in child.places.items() if not keys or keys[0] in stated}
    return Document(data, parent.places | own)


def _merge(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    merged = old | new
    if "configurable" in new:
        merged["configurable"] = _merge(old.get("configurable"), new["configurable"])
    return merged


def _merge_services(*sections: Any) -> dict[Any, Any]:
    merged: dict[Any, Any] = {}
    for section in sections:
        for item in section if isinstance(section, list) else [section]:
            for name, new in (item if isinstance(item, dict) else {str(item): None}).items():
                merged[name] = _merge(merged.get(name), {} if new is None else new)
    return merged
