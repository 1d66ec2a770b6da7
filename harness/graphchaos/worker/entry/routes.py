"""The routes of a Starlette or FastAPI app. Any other ASGI app has none that we can see."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

_DEEPEST_WRAPPER = 20


class AppRoute(NamedTuple):
    method: str
    path: str  # With its parameters, as in `/claims/{claim_id}`.
    endpoint: Any


def is_app(target: Any) -> bool:
    try:
        parameters = list(inspect.signature(target).parameters)
    except (TypeError, ValueError):
        return False
    return parameters[:1] == ["scope"] and len(parameters) == 3


def innermost(app: Any) -> Any:
    """The app that has the routes, inside any middleware that was put around it."""
    for _ in range(_DEEPEST_WRAPPER):
        if hasattr(app, "routes") or not hasattr(app, "app"):
            break
        app = app.app
    return app


def routes_of(app: Any, prefix: str = "") -> Iterator[AppRoute]:
    listed = getattr(innermost(app), "routes", ())
    # Newer versions of FastAPI keep an included router whole, and have this to flatten it.
    flatten = getattr(sys.modules.get("fastapi.routing"), "iter_route_contexts", iter)
    for route in flatten(listed):
        path, endpoint = (
            prefix + (getattr(route, "path", "") or ""),
            getattr(route, "endpoint", None),
        )
        if endpoint is None:  # Another app is mounted there.
            yield from routes_of(getattr(route, "app", None), path)
        for method in sorted(getattr(route, "methods", None) or ()):
            yield AppRoute(method, path, endpoint)


def endpoint_for(app: Any, method: str, path: str) -> Any:
    for route in routes_of(app):
        if route.method == method:
            pattern = sys.modules["starlette.routing"].compile_path(route.path)[0]
            if pattern.match(path):
                return route.endpoint
    return None
