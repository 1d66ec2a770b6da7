"""The items of a service's collections, and how they differ from those at the start."""

from __future__ import annotations

import itertools
import json
import secrets
import uuid
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import parse_qsl, quote, unquote

from graphchaos_fakes.base import Effect, Reply, Request
from graphchaos_fakes.bodies import grouped, parsed_body, whole_number
from graphchaos_fakes.operations import Collection, Operation
from graphchaos_fakes.replies import json_reply, reason, route_to_paste
from graphchaos_fakes.resources import listing

if TYPE_CHECKING:
    from graphchaos_fakes.settings import Route

_Place = tuple[str, ...]  # The segments of a path.

# Nine digits fit a 32-bit integer, and look like neither a date nor a time.
_LOWEST_ID, _ID_SPREAD, _LONGEST_ID_STEP = 100_000_000, 700_000_000, 1000
_DEEPEST_ITEM = 100


@dataclass(frozen=True)
class _Item:
    id: Any
    fields: Mapping[str, Any] | None  # Without the id. None once it is deleted.
    request: Request | None = None  # The last that changed it.
    is_assigned: bool = False  # Its id is ours, and says nothing of what the agent did.

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class _Shelf:
    """One collection, under one parent."""

    def __init__(self, place: _Place, collection: Collection, route: Route) -> None:
        self.place, self.collection, self._identity = place, collection, route.identity
        self.first = _first_items(collection, route.json_body if route.resource else None)
        self.items = dict(self.first)

    def find(self, item_id: Any) -> _Item | None:
        item = self.items.get(str(item_id))
        return item if item and item.fields is not None else None

    def put(self, item: _Item) -> bool:
        """Whether that changed anything."""
        before = self.find(item.id)
        if before and _same(before.fields, item.fields):
            return False
        self.items[str(item.id)] = item
        return True

    def whole(self, item: _Item) -> dict[str, Any]:
        return {self.collection.id_field: item.id, **(item.fields or {})}

    def url(self, *tail: Any) -> str:
        return "/".join(quote(str(p), safe="@:", errors="replace") for p in (*self.place, *tail))

    def changes(self) -> Iterator[tuple[Request | None, Effect]]:
        for key, item in self.items.items():
            before = self.first.get(key)
            if _same(before.fields if before else None, item.fields):
                continue
            if before and item.fields is None:
                yield item.request, self._effect("delete from", before)
            else:
                yield item.request, self._effect("update in" if before else "create in", item)

    def _effect(self, verb: str, item: _Item) -> Effect:
        identity = dict(item.fields or {})
        if "route" in identity:  # The name is taken by where it happened.
            identity["item.route"] = identity.pop("route")
        if not item.is_assigned:
            identity["route"] = self.url(item.id)
        elif "{" in self.collection.path:
            identity["route"] = self.url()
        return Effect(f"{verb} {self.collection.path}", identity, self.whole(item), self._identity)


class ResourceStore:
    def __init__(self) -> None:
        self._shelves: dict[_Place, _Shelf] = {}
        self._last_id = _LOWEST_ID + secrets.randbelow(_ID_SPREAD)

    def changes(self) -> list[tuple[Request | None, Effect]]:
        return [change for shelf in self._shelves.values() for change in shelf.changes()]

    def serve(self, route: Route, operation: Operation, request: Request) -> Reply:
        collection = operation.collection
        segments = tuple(map(unquote, request.path.rstrip("/").split("/")))
        depth = collection.path.count("/") + 1
        place, item_id = segments[:depth], "/".join(segments[depth:]) or None
        if place not in self._shelves:
            self._shelves[place] = _Shelf(place, collection, route)
        shelf = self._shelves[place]
        if operation.verb == "list":
            return _list(shelf, operation, request)
        item = shelf.find(item_id) if item_id else None
        if item is None and operation.verb in ("get", "patch", "delete"):
            return _refusal(404)
        if item and operation.verb == "get":
            return _show(shelf, operation, item)
        if item and operation.verb == "delete":
            shelf.put(replace(item, fields=None, request=request))
            for below in [p for p in self._shelves if p[: depth + 1] == (*place, item_id)]:
                del self._shelves[below]
            return replace(_show(shelf, operation, item), changed=True)
        return self._write(shelf, operation, request, item_id)

    def _write(
        self, shelf: _Shelf, operation: Operation, request: Request, path_id: str | None
    ) -> Reply:
        collection = shelf.collection
        fields = _sent_fields(collection, request)
        if fields is None:  # The real service may well take it, as a batch or a JSON Patch.
            return replace(_refusal(400), unhandled=route_to_paste(request))
        # Generated clients send a null or 0 for an id that they leave to the service.
        item_id = fields.pop(collection.id_field, None) or None
        if path_id is not None and str(item_id) != path_id:
            item_id = _typed(collection, path_id)
        before = None if item_id is None else shelf.find(item_id)
        if before and operation.verb == "create":
            return _refusal(409)
        if before:
            kept = before.fields if operation.verb == "patch" else None
            item = replace(before, fields=_merged(kept, fields), request=request)
            return replace(_show(shelf, operation, item), changed=shelf.put(item))
        is_assigned = item_id is None
        item = _Item(self._new_id(shelf) if is_assigned else item_id, fields, request, is_assigned)
        reply = _show(shelf, replace(operation, status=operation.created_status), item)
        headers = {**reply.headers, "Location": shelf.url(item.id)}
        return replace(reply, headers=headers, changed=shelf.put(item))

    def _new_id(self, shelf: _Shelf) -> Any:
        """Rising, as clients expect, but never the same in two runs, so none is relied on."""
        if shelf.collection.id_kind == "uuid":
            return str(uuid.uuid4())
        while True:
            self._last_id += 1 + secrets.randbelow(_LONGEST_ID_STEP)
            if str(self._last_id) not in shelf.items:
                return _typed(shelf.collection, str(self._last_id))


def _first_items(collection: Collection, given: Sequence[Any] | None) -> dict[str, _Item]:
    taken = {str(item.get(collection.id_field)) for item in given or ()}
    free = (number for number in map(str, itertools.count(1)) if number not in taken)
    items = {}
    for fields in map(dict, given or ()):
        if (item_id := fields.pop(collection.id_field, None)) is None:
            item_id = _typed(collection, next(free))
        items[str(item_id)] = _Item(item_id, fields)
    return items


def _typed(collection: Collection, item_id: str) -> Any:
    number = whole_number(item_id)
    is_number = number is not None and str(number) == item_id
    return number if collection.id_kind == "integer" and is_number else item_id


def _sent_fields(collection: Collection, request: Request) -> dict[str, Any] | None:
    body = parsed_body(request)
    if body is None:
        return grouped(parse_qsl(request.query, keep_blank_values=True))
    if not isinstance(body, dict) or _is_too_deep(body):
        return None
    inner = body.get(collection.wrapper) if len(body) == 1 else None
    return inner if isinstance(inner, dict) else body


def _is_too_deep(body: Any) -> bool:
    level = [body]
    for _ in range(_DEEPEST_ITEM):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [v for values in inner for v in values if isinstance(v, dict | list)]
    return bool(level)


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {name: _merged(old.get(name), value) for name, value in new.items()}


def _same(one: Any, other: Any) -> bool:
    """As JSON, where true is not 1."""
    return one is other or json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _list(shelf: _Shelf, operation: Operation, request: Request) -> Reply:
    first: list[listing.Fields] = []
    made: list[listing.Fields] = []
    for key, item in shelf.items.items():
        if item.fields is not None:
            fields = {**shelf.collection.defaults, **shelf.whole(item)}
            (first if key in shelf.first else made).append(fields)
    params = parse_qsl(request.query)
    if request.body:
        params += _as_params(_sent_fields(shelf.collection, request) or {})
    found, controls = listing.select(first, made, params)
    if listing.links_to_next(operation.envelope):  # We hand out no link, so one page has it all.
        controls = listing.without_size(controls)
    page = listing.paged(found, controls, shelf.collection.id_field)
    items = [_filled(operation, item) for item in page.items]
    return _reply(operation, listing.describing(operation.envelope, page), items)


def _as_params(body: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """A search's body, such as {"filter": {"ref": "A-17"}, "limit": 5}."""
    for name, value in body.items():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                yield from _as_params(each)
            elif each is not None:
                yield name, str(each)


def _show(shelf: _Shelf, operation: Operation, item: _Item) -> Reply:
    return _reply(operation, operation.envelope, _filled(operation, shelf.whole(item)))


def _filled(operation: Operation, fields: listing.Fields) -> dict[str, Any]:
    """Another id, such as `id` beside `number`, must also tell items apart."""
    collection, filler = operation.collection, operation.filler
    key = str(fields[collection.id_field])
    number = whole_number(key) or zlib.crc32(key.encode(errors="replace")) // 2
    ids = {name: number if isinstance(filler[name], int) else key for name in operation.id_names}
    return {**filler, **collection.defaults, **ids, **fields}


def _reply(operation: Operation, envelope: Any, content: Any) -> Reply:
    if operation.status == 204 or not operation.has_body:
        return Reply(operation.status)
    body = envelope if operation.at is None else _placed(envelope, operation.at, content)
    return json_reply(body, operation.status)


def _placed(envelope: Any, at: tuple[str, ...], content: Any) -> Any:
    return envelope | {at[0]: _placed(envelope[at[0]], at[1:], content)} if at else content


def _refusal(code: int) -> Reply:
    return json_reply({"error": reason(code)}, code)
