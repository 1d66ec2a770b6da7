"""From a document to routes."""

from __future__ import annotations

from typing import Any

from graphchaos_fakes.openapi.calls import OperationCall, read_call
from graphchaos_fakes.openapi.document import METHODS, opened, path_items, refuse_other_files
from graphchaos_fakes.openapi.schemas import Schemas
from graphchaos_fakes.openapi.servers import base_paths
from graphchaos_fakes.openapi.shapes import list_place, operations_of
from graphchaos_fakes.operations import Operation
from graphchaos_fakes.replies import READ_METHODS
from graphchaos_fakes.resources.listing import ListingPage, describing
from graphchaos_fakes.settings import Route


class DescribedRoute(Route):
    """A route that no scenario can spell, and that is not to be saved in one."""

    acts: Any = None

    @property
    def operation(self) -> Operation | None:
        return self.acts if isinstance(self.acts, Operation) else None

    @property
    def states_reply(self) -> bool:
        return False  # An upstream knows better than an example.


def routes_from_openapi(document: Any) -> list[Route]:
    """A route for each operation, under each base path. Raises OpenApiError."""
    root = opened(document)
    refuse_other_files(root)
    schemas, usual_bases = Schemas(), base_paths(root) or [""]
    calls = [
        read_call(schemas, base + path.partition("#")[0], item, method)
        for path, item in path_items(root)
        for method in METHODS
        if method in item.mapping()
        for base in base_paths(item.get(method)) or base_paths(item) or usual_bases
    ]
    if not calls:
        raise (root.get("paths") if "paths" in document else root).error(
            "the document has no operations under `paths`"
        )
    operations = operations_of(schemas, calls)
    routes = [_route(call, operations.get(index)) for index, call in enumerate(calls)]
    return sorted(routes, key=_looseness)


def _looseness(route: Route) -> list[int]:
    """/pets/mine goes before /pets/{id}:adopt, and that before /pets/{id}."""
    return [
        ("{" in segment) + (segment.startswith("{") and segment.find("}") == len(segment) - 1)
        for segment in route.path.split("/")
    ]


def _route(call: OperationCall, operation: Operation | None) -> Route:
    fields: dict[str, Any] = {
        "method": call.method,
        "path": call.path,
        "status": call.statuses[0],
        "headers": {},
        "effect": call.writes or (call.method not in READ_METHODS and "unsure"),
        "idempotent": call.method in ("PUT", "DELETE"),
        "idempotency_header": call.idempotency_header if call.writes else None,
        "acts": operation,
    }
    if call.is_json:
        fields["json"] = _as_last_page(call.reply)
    else:
        fields["text"] = call.reply if call.media_type and isinstance(call.reply, str) else ""
        fields["headers"] = {"Content-Type": call.media_type or "text/plain"}
    # Validation would copy each reply, which many routes share.
    return DescribedRoute.model_construct(**fields)


def _as_last_page(reply: Any) -> Any:
    """A client would follow an example's link to the next page for ever."""
    return describing(reply, ListingPage((), total=None)) if list_place(reply) else reply
