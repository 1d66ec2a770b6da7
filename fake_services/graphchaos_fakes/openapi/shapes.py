"""Telling which of a document's paths make a collection, and what shape its replies have."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from graphchaos_fakes.openapi.calls import OperationCall, words
from graphchaos_fakes.openapi.schemas import Schema, Schemas
from graphchaos_fakes.operations import Collection, IdKind, Operation, Verb
from graphchaos_fakes.resources.listing import plain

_PARAMETER = re.compile(r"\{([^{}/]+)\}")
_ITEM_VERBS: dict[str, Verb] = {
    "GET": "get",
    "HEAD": "get",
    "PUT": "replace",
    "PATCH": "patch",
    "DELETE": "delete",
}
_ID_FIELDS = ("id", "uuid", "sid", "gid", "key")
_HOLDERS = ("data", "item", "items", "result", "results", "record", "records", "value", "content")
_NOT_ITEMS = ("errors", "warnings", "messages", "links", "included")
_SEARCHES = {"search", "query", "find", "lookup", "list"}
_PLURAL_ENDINGS = ("", "s", "es", "y", "ys", "ies")


def operations_of(schemas: Schemas, calls: Sequence[OperationCall]) -> dict[int, Operation]:
    """For the calls that act on a collection, by their position."""
    at: dict[str, list[int]] = {}
    below: dict[str, list[int]] = {}
    for index, call in enumerate(calls):
        outline = _PARAMETER.sub("{}", call.path.rstrip("/"))
        at.setdefault(outline, []).append(index)
        below.setdefault(outline.rpartition("/")[0], []).append(index)
    found: dict[int, Operation] = {}
    for outline, indexes in at.items():
        create = next((calls[index] for index in indexes if _creates(calls[index])), None)
        if create is None:  # Nothing could ever be in it, so its examples serve better.
            continue
        verbs = {index: _verb_on_collection(calls[index], create) for index in indexes}
        verbs |= {index: _verb_below(calls[index]) for index in below.get(outline, ())}
        members = {index: verb for index, verb in verbs.items() if verb}
        if set(members.values()) != {"create"}:
            described = [(calls[index], verb) for index, verb in members.items()]
            found.update(zip(members, _Shapes(schemas, create, described), strict=True))
    return found


def list_place(reply: Any, name: str = "", depth: int = 2) -> tuple[str, ...] | None:
    """The keys that lead to the list in a reply."""
    if isinstance(reply, list):
        return ()
    if not isinstance(reply, dict) or not depth or "id" in reply:
        return None
    for key in sorted(reply, key=lambda key: (plain(key) != plain(name), key not in _HOLDERS)):
        is_candidate = key == name or key not in _NOT_ITEMS
        if is_candidate and (place := list_place(reply[key], name, depth - 1)) is not None:
            return (key, *place)
    return None


def _name(call: OperationCall) -> str:
    return call.path.rstrip("/").rpartition("/")[2]


def _takes_an_item(call: OperationCall) -> bool:
    return call.request_schema.type in (None, "object")


def _creates(call: OperationCall) -> bool:
    is_plain = re.fullmatch(r"(/[^/*?]+)*/[^/*?{}]+/?", call.path)
    shows_item = call.media_type is None or (call.is_json and isinstance(call.reply, dict))
    return bool(
        call.method == "POST" and call.writes and is_plain and shows_item and _takes_an_item(call)
    )


def _lists(call: OperationCall, name: str) -> bool:
    found = call.reply
    for key in list_place(found, name) or ():
        found = found[key]
    is_untyped = found == {} and not call.reply_schema.properties
    has_list = is_untyped or (isinstance(found, list) and all(isinstance(i, dict) for i in found))
    return call.method in ("GET", "POST") and not call.writes and call.is_json and has_list


def _verb_on_collection(call: OperationCall, create: OperationCall) -> Verb | None:
    if call is create:
        return "create"
    if call.method == "PUT" and "id" in call.request_schema.properties:
        return "replace"
    return "list" if _lists(call, _name(call)) else None


def _verb_below(call: OperationCall) -> Verb | None:
    if not _PARAMETER.fullmatch(_name(call)):
        searches = _SEARCHES.intersection(words(_name(call))[:1])
        return "list" if searches and _lists(call, call.path.rstrip("/").split("/")[-2]) else None
    if not _takes_an_item(call) or (call.media_type and not call.is_json):
        return None
    if call.method == "POST":  # It might as well add to something, each time it is sent.
        return "patch" if {"update", "updates", "edit", "modify"} & {*call.names} else None
    return _ITEM_VERBS.get(call.method)


class _Shapes:
    """The operations of one collection."""

    def __init__(
        self, schemas: Schemas, create: OperationCall, calls: list[tuple[OperationCall, Verb]]
    ) -> None:
        self._schemas, self._calls, self._name = schemas, calls, _name(create)
        by_id = [(call, m[1]) for call, _ in calls if (m := _PARAMETER.fullmatch(_name(call)))]
        self._parameter = by_id[0][1] if by_id else "id"
        shown = next((call for call, verb in calls if verb == "get" and call.is_json), create)
        item, schema = self._inside(shown, self._item_place(shown.reply) or ())
        self._sent = create.request_schema
        wrapper = next(iter(self._sent.properties)) if len(self._sent.properties) == 1 else None
        if wrapper and self._holds_item(wrapper):
            self._sent = schemas.read(self._sent.properties[wrapper])
        else:
            wrapper = None
        sent = schemas.fields(self._sent)
        self._writable = {name for name in sent if not sent[name].value("readOnly")}
        item = item if isinstance(item, dict) else {}
        id_field = self._id_field([*item, *schema.properties, *self._sent.properties])
        id_schema = schemas.read(schema.properties.get(id_field))
        if id_schema.type is None and by_id:
            id_schema = by_id[0][0].parameters.get(self._parameter, id_schema)
        defaults = {
            name: default.data()
            for owner in (schema, self._sent)
            for name, field in schemas.fields(owner).items()
            if (default := field.keywords.get("default")) and default.value is not None
        }
        kind = _id_kind(id_schema, item.get(id_field))
        self._collection = Collection(create.path.rstrip("/"), id_field, kind, defaults, wrapper)

    def __iter__(self) -> Iterator[Operation]:
        return (self._operation(call, verb) for call, verb in self._calls)

    def _operation(self, call: OperationCall, verb: Verb) -> Operation:
        if verb == "list":
            at: tuple[str, ...] | None = list_place(call.reply, self._name) or ()
            items, schema = self._inside(call, at or ())
            item = items[0] if items else {}
            schema = self._schemas.read(schema.keywords.get("items"))
        else:
            at = self._item_place(call.reply)
            item, schema = self._inside(call, at or ())
        filler = self._filler(item, schema)
        names = {"id", plain(self._parameter), plain(self._name).removesuffix("s") + "id"}
        return Operation(
            self._collection,
            verb,
            status=call.statuses[0],
            created_status=201 if 201 in call.statuses else call.statuses[0],
            has_body=call.media_type is not None,
            envelope=call.reply if at != () else None,
            at=at,
            filler=filler,
            id_names=tuple(name for name in filler if plain(name) in names),
        )

    def _holds_item(self, key: str) -> bool:
        singular = plain(key).removesuffix("y")
        return key in _HOLDERS or plain(self._name) in (singular + e for e in _PLURAL_ENDINGS)

    def _item_place(self, reply: Any) -> tuple[str, ...] | None:
        if not isinstance(reply, dict):
            return None
        inner = (k for k, v in reply.items() if isinstance(v, dict) and self._holds_item(k))
        key = None if "id" in reply else next(inner, None)
        return () if key is None else (key, *(self._item_place(reply[key]) or ()))

    def _inside(self, call: OperationCall, at: tuple[str, ...]) -> tuple[Any, Schema]:
        value, schema = call.reply, call.reply_schema
        for key in at:
            value, schema = value[key], self._schemas.read(schema.properties.get(key))
        return value, schema

    def _id_field(self, fields: list[str]) -> str:
        """For {issue_number}: that field, else `number`, else the usual names."""
        by_spelling = {plain(name): name for name in reversed(fields)}
        singular = plain(self._name).removesuffix("s")
        wanted = (
            plain(self._parameter),
            *words(self._parameter)[-1:],
            *_ID_FIELDS,
            f"{singular}id",
        )
        return next((by_spelling[name] for name in wanted if name in by_spelling), "id")

    def _filler(self, item: Any, schema: Schema) -> dict[str, Any]:
        """As empty as the schema allows, so that a new item does not look worked on."""
        filler: dict[str, Any] = {}
        fields = self._schemas.fields(schema)
        for name, value in item.items() if isinstance(item, dict) else ():
            if name in fields and fields[name].nullable:
                filler[name] = None
            elif isinstance(value, list):
                filler[name] = []
            elif name == "id" or name in schema.required or name not in self._writable:
                filler[name] = value
        return filler


def _id_kind(schema: Schema, example: Any) -> IdKind:
    if schema.type in ("integer", "number") or (schema.type is None and isinstance(example, int)):
        return "integer"
    return "uuid" if schema.value("format") in ("uuid", "uuid4") else "text"
