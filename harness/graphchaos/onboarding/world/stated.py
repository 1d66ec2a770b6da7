"""`chaos.yaml` is a partial scenario. What it states is taken, and only the rest is worked out."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from graphchaos.scenario.extends import MERGED_SECTIONS, services_by_name

_INPUTS = {"input", "inputs"}


def beside(keys: dict[str, Any], stated: dict[str, Any], file: Path) -> dict[str, Any]:
    """The worked-out keys as a scenario that extends the file, and overrides nothing in it."""
    if stated.keys() <= {"assume"}:  # Every scenario gets those anyway.
        return keys
    taken = {*stated, *(_INPUTS if stated.keys() & _INPUTS else ())}
    kept: dict[str, Any] = {"extends": file}
    for key, value in keys.items():
        if key == "services":
            theirs = services_by_name(stated.get(key) or {})
            kept[key] = {n: _service(each, theirs.get(n, {})) for n, each in value.items()}
        elif key not in taken:
            kept[key] = value
        elif key in MERGED_SECTIONS and (rest := _without(value, stated[key] or {})):
            kept[key] = rest
    return kept


def _without(guessed: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    rest = {key: value for key, value in guessed.items() if key not in stated}
    if "configurable" in guessed.keys() & stated.keys():
        rest["configurable"] = _without(guessed["configurable"], stated["configurable"])
    return rest


def _service(guessed: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    """The first route that matches answers, so the stated ones go first."""
    rest = _without(guessed, stated)
    if stated.get("routes") and "routes" in guessed:
        routes = stated["routes"]
        rest["routes"] = [*(routes if isinstance(routes, list) else [routes]), *guessed["routes"]]
    return {
        key: value for key, value in rest.items() if key != "improvise" or "upstream" not in stated
    }
