"""Looks a request up in `catalogue.yaml`."""

from __future__ import annotations

import functools
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from graphchaos.history.events import Request


@functools.cache
def _read() -> Any:
    return YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))


def facts_about(host: str, request: Request) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the known settings of the request's route, and what its reply must hold."""
    for api in _read()["apis"]:
        is_its_sdk = api.get("user_agent", "\0") in request.headers.get("user-agent", "")
        if is_its_sdk or any(fnmatchcase(host.partition(":")[0], each) for each in api["hosts"]):
            route = dict(next((each for each in api["routes"] if _fits(each, request)), {}))
            reply = api.get("reply", {}) | route.pop("json", {})
            return {key: route[key] for key in route if key not in ("method", "path")}, reply
    return {}, {}


def _fits(route: dict[str, Any], request: Request) -> bool:
    has_its_method = route.get("method", request.method) == request.method
    return has_its_method and fnmatchcase(request.path, route["path"])


def credentials() -> dict[str, Any]:
    """What a credentials file holds, by the name of the function that reads it."""
    return {reader: each["json"] for reader, each in _read()["credentials"].items()}


def upkeep_pattern(subject: str) -> str | None:
    """The catalogue's pattern for a write that is only a library's bookkeeping."""
    patterns = (pattern for each in _read()["upkeep"] for pattern in each["subjects"])
    return next((pattern for pattern in patterns if fnmatchcase(subject, pattern)), None)
