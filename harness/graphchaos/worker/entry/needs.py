"""Reports what an entry takes: an app's operations, and a script's arguments."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

import pydantic

from graphchaos.formats.protocol import HttpRequest, marked_root
from graphchaos.worker.base import patches
from graphchaos.worker.entry import routes
from graphchaos.worker.probes.host import Host
from graphchaos.worker.probes.tracked import Tracker

_DEEPEST_SCHEMA = 5  # In references.


def watch_app(host: Host, tracker: Tracker, app: Any) -> None:
    document: dict[str, Any] = {}
    with suppress(Exception):  # Starlette has no schema, and FastAPI cannot always make one.
        document = routes.innermost(app).openapi()
    schemes = document.get("components", {}).get("securitySchemes", {})
    for method, path, endpoint in routes.routes_of(app):
        path = sys.modules["starlette.routing"].compile_path(path)[1]
        stated = document.get("paths", {}).get(path, {}).get(method.lower(), {})
        wanted = {key: stated.get(key) for key in ("parameters", "requestBody")}
        security = [schemes.get(name, {}) for each in stated.get("security", ()) for name in each]
        name = getattr(endpoint, "__name__", "")
        tracker.tell("operation", method, path, name, _inlined(wanted, document), security)
    tracker.tell("app")
    _track_bodies(host, tracker)


def _inlined(schema: Any, document: dict[str, Any], depth: int = 0) -> Any:
    """Each field's schema is used alone, so it must not refer to the document."""
    if isinstance(schema, list):
        return [_inlined(item, document, depth) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(reference := schema.get("$ref"), str):
        named = document.get("components", {}).get("schemas", {}).get(reference.split("/")[-1], {})
        return _inlined(named, document, depth + 1) if depth < _DEEPEST_SCHEMA else {}
    return {key: _inlined(value, document, depth) for key, value in schema.items()}


def _track_bodies(host: Host, tracker: Tracker) -> None:
    """FastAPI copies a body into a model, whose fields would not report how they are used."""
    root: int | None = None

    def on_input(request: HttpRequest) -> HttpRequest:
        nonlocal root
        root = marked_root(request.body.decode(errors="replace"))
        return request

    def tracking(real: Any) -> Any:
        def run_endpoint_function(*, values: dict[str, Any], **more: Any) -> Any:
            models = [each for each in values.values() if isinstance(each, pydantic.BaseModel)]
            for model in models[:1] if root is not None else ():
                fields, given = type(model).model_fields, vars(model)
                for name in model.model_fields_set & fields.keys():
                    given[name] = tracker.track(given[name], (root, fields[name].alias or name))
            return real(values=values, **more)

        return run_endpoint_function

    host.on_input = on_input
    name = "fastapi.routing:run_endpoint_function"
    host.worker.when_imported("fastapi", lambda: patches.wrap(name, tracking))


def watch_script(tracker: Tracker) -> None:
    def parse_known_args(parser: Any, *args: Any, **kwargs: Any) -> Any:
        needed = [
            (each.option_strings[-1:], each.dest, getattr(each.type, "__name__", ""), choices)
            for each in parser._actions
            if each.required or isinstance(each.choices, dict)  # The latter has subcommands.
            for choices in [list(map(str, each.choices or ()))]
        ]
        tracker.tell("arguments", parser.prog, needed)
        return real(parser, *args, **kwargs)

    real = patches.patch("argparse:ArgumentParser.parse_known_args", parse_known_args)
