import copy
import datetime
import json
import pickle
import uuid
from pathlib import Path

import jsonschema
import pytest
from fastapi import FastAPI, Header
from pydantic import BaseModel
from ruamel.yaml import YAML

from graphchaos_fakes import Reply
from graphchaos_fakes.openapi import OpenApiError, hosts_from_openapi, routes_from_openapi

SHOP = YAML(typ="safe").load(Path(__file__).with_name("pet_shop.yaml"))


@pytest.fixture
def described(service):
    def make(document=SHOP, own=(), **setup):
        routes = pickle.loads(pickle.dumps(routes_from_openapi(document)))
        return service("http", routes=[*own, *routes], **setup)

    return make


def read(reply):
    return json.loads(reply.body)


def replying(schema):
    return {"responses": {"200": {"content": {"application/json": {"schema": schema}}}}}


def document(paths, **schemas):
    return {"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def test_a_pair_of_paths_remembers_in_the_documented_shape(described):
    shop = described()
    nothing = {"pets": [], "meta": {"total": 0, "next_cursor": None}}
    assert read(shop.send("GET", "/v1/pets?name=Rex")) == nothing
    key = {"idempotency-key": "k"}
    made, again = (shop.send("POST", "/v1/pets", form={"name": "Rex"}, headers=key) for _ in "12")
    pet = read(made)
    assert (made.status, made.changed, again.replayed, type(pet["id"])) == (201, True, True, int)
    filled = {"status": "available", "born": "2025-01-01", "mother": None, "young": []}
    assert pet == {"id": pet["id"], "name": "Rex", **filled}
    assert read(shop.send("GET", "/v1/pets?status=available"))["pets"] == [pet]
    assert read(shop.send("GET", "/v1/pets?status=sold")) == nothing
    found = [shop.send("POST", "/v1/pets/search", json_body={"name": n}) for n in ("Rex", "Tom")]
    assert [read(reply)["meta"]["total"] for reply in found] == [1, 0]
    [(_, effect)] = shop.fake.end_state()
    assert (effect.operation, effect.identity) == ("create in /v1/pets", {"name": "Rex"})
    assert [shop.send("DELETE", f"/v1/pets/{pet['id']}").status for _ in "12"] == [204, 404]
    assert shop.send("PATCH", "/v1/pets/1").unhandled
    # Only its name says that the search changes nothing.
    assert {(e.operation, e.guess) for e in shop.effects} == {("POST /v1/pets/search", "unsure")}


def test_other_paths_answer_from_their_examples(described):
    shop = described()
    assert read(shop.send("GET", "/v1/pets/stats")) == {"since": "2025-01-31"}
    assert read(shop.send("GET", "/v1/breeds")) == {
        "data": ["pug"],
        "has_more": False,
        "next": None,
    }
    assert shop.send("GET", "/sign") == Reply(200, {"Content-Type": "text/csv"}, b"open,9")
    for _ in range(2):
        assert shop.send("POST", "/v1/pets/1/feed").status == 202
        assert shop.send("PUT", "/sign", body=b"closed").status == 204
    feed = "POST /v1/pets/{petId}/feed"
    assert [effect.operation for effect in shop.effects] == [feed, "PUT /sign", feed]


def test_own_routes_go_first_and_an_own_resource_keeps_the_documented_shape(described):
    pets = {"resource": "/v1/pets", "json": [{"name": "Tom"}], "identity": "name"}
    shop = described(own=[{"path": "/v1/breeds", "status": 403}, pets])
    assert shop.send("GET", "/v1/breeds").status == 403
    assert [pet["id"] for pet in read(shop.send("GET", "/v1/pets"))["pets"]] == [1]
    assert shop.send("GET", "/v1/pets/stats").status == 200
    for _ in range(2):
        shop.send("POST", "/v1/pets", json_body={"name": "Rex"}, headers={"idempotency-key": "k"})
    assert [effect.paths for _, effect in shop.fake.end_state()] == [("name",)]


def test_with_an_upstream_the_document_only_marks_effects(described):
    shop = described(upstream=True)
    sent = [("GET", "/v1/pets"), ("POST", "/v1/pets"), ("PUT", "/v1/pets/1"), ("PUT", "/v1/pets/1")]
    requests = [shop.request(*each) for each in sent]
    assert [shop.fake.handle(request) for request in requests] == [None] * 4
    assert [bool(shop.fake.annotate(r, Reply(200)).effect) for r in requests] == [0, 1, 1, 0]


def test_hosts():
    assert hosts_from_openapi(SHOP) == ["eu.pets.example", "us.pets.example", "shop.example:8080"]
    urls = ["/api", "https://u:p@A.example", "b.example/v2", "https://{tenant}.c.example"]
    servers = {"openapi": 3.1, "servers": [{"url": url} for url in urls]}
    assert hosts_from_openapi(servers) == ["a.example", "b.example", "*.c.example"]


def test_replies_fit_the_models_of_a_fastapi_app(described):
    class Draft(BaseModel):
        title: str
        assignee: str | None = None

    class Ticket(Draft):
        ticket_id: uuid.UUID
        opened: datetime.datetime
        children: list["Ticket"]

    class Tickets(BaseModel):
        items: list[Ticket]
        has_more: bool

    def list_tickets(project: int, limit: int = 10) -> Tickets: ...
    def open_ticket(project: int, draft: Draft, idempotency_key: str = Header("")) -> Ticket: ...
    def edit_ticket(project: int, ticket_id: uuid.UUID, draft: Draft) -> Ticket: ...
    def oldest() -> Ticket: ...
    def untyped(): ...

    app = FastAPI()
    app.get("/projects/{project}/tickets/")(list_tickets)
    app.post("/projects/{project}/tickets/")(open_ticket)
    app.patch("/projects/{project}/tickets/{ticket_id}")(edit_ticket)
    app.get("/oldest")(oldest)
    app.get("/notes")(untyped)
    app.post("/notes")(untyped)
    api, url = described(app.openapi()), "/projects/3/tickets/"
    made = [api.send("POST", url, form={"title": t}, headers={"idempotency-key": t}) for t in "aab"]
    first = Ticket.model_validate_json(made[0].body)
    assert (made[0].status, first.assignee, first.children) == (200, None, [])
    api.send("PATCH", f"{url}{first.ticket_id}", json_body={"assignee": "Ada"})
    page = Tickets.model_validate_json(api.send("GET", f"{url}?limit=1").body)
    assert (page.items, page.has_more) == ([first.model_copy(update={"assignee": "Ada"})], True)
    assert len(list(api.fake.end_state())) == 2
    assert Ticket.model_validate_json(api.send("GET", "/oldest").body).title
    note = read(api.send("POST", "/notes", json_body={"text": "hi"}))
    assert read(api.send("GET", "/notes")) == [note]


def test_an_item_in_an_envelope_is_addressed_by_the_field_that_the_path_names(described):
    fields = {"id": {"type": "string"}, "number": {"type": "integer"}}
    wrapped = replying({"properties": {"issue": {"properties": fields}}})
    post = wrapped | {"requestBody": wrapped["responses"]["200"]}
    api = described(
        document({"/issues": {"post": post}, "/issues/{issue_number}": {"get": wrapped}})
    )
    made, other = (
        read(api.send("POST", "/issues", json_body={"issue": {"title": "a"}})) for _ in "12"
    )
    assert made["issue"]["title"] == "a"
    assert made["issue"]["id"] == str(made["issue"]["number"]) != other["issue"]["id"]
    assert read(api.send("GET", f"/issues/{made['issue']['number']}")) == made


@pytest.mark.parametrize(
    ("path", "operation", "writes"),
    [
        ("/orders/search", {}, False),
        ("/db/{id}:query", {}, False),
        ("/people", {"operationId": "findPeople"}, False),
        ("/users.list", {"summary": "List users"}, False),
        ("/search", {"operationId": "createSearch"}, True),
        ("/query", {"responses": {"201": {}}}, True),
        ("/saved-search", {}, True),
        ("/users", {"operationId": "findOrCreateUser"}, True),
        ("/offers", {"summary": "List an item for sale"}, True),
        ("/graphql", {}, True),
    ],
)
def test_a_post_writes_unless_it_plainly_searches(path, operation, writes):
    [route] = routes_from_openapi(document({path: {"post": operation}}))
    assert route.effect == (writes or "unsure")


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "integer", "exclusiveMinimum": 5},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": ["null", "string"], "minLength": 9},
        {"type": "array", "minItems": 2, "items": {"const": "a"}},
        {"anyOf": [{"type": "null"}, {"type": "string", "maxLength": 2}]},
        {**ref("Tree"), "required": ["size"], "properties": {"size": {"type": "boolean"}}},
    ],
)
def test_a_made_reply_fits_its_schema(schema):
    kids = {"kids": {"type": "array", "items": ref("Tree")}, "parent": ref("Tree")}
    whole = document(
        {"/a": {"get": replying(schema)}}, Tree={"required": ["kids"], "properties": kids}
    )
    [route] = routes_from_openapi(whole)
    assert route.json_body is not None
    jsonschema.validate(route.json_body, schema | {"components": whole["components"]})


def test_schemas_that_all_need_each_other_give_a_small_reply():
    names = [f"S{n}" for n in range(30)]
    schemas = {n: {"required": names, "properties": {m: ref(m) for m in names}} for n in names}
    [route] = routes_from_openapi(document({"/a": {"get": replying(ref("S0"))}}, **schemas))
    assert list(route.json_body) == names
    assert len(json.dumps(route.json_body)) < 100_000


SCHEMA_AT = ("paths", "/a", "get", "responses", "200", "content", "application/json", "schema")


@pytest.mark.parametrize(
    ("wrong", "at", "cause"),
    [
        ([], (), "is a mapping"),
        ({"swagger": "2.0"}, ("swagger",), "Swagger 2"),
        ({"openapi": "4.0.0"}, ("openapi",), "3.0 or 3.1"),
        (document({}), ("paths",), "no operations"),
        (document({"a": {}}), ("paths", "a"), "start with /"),
        (document({"/a": {"get": "x"}}), SCHEMA_AT[:3], "expected a mapping"),
        (document({"/a": {"get": replying(ref("No"))}}), (*SCHEMA_AT, "$ref"), "names nothing"),
        (document({"/a": {"get": replying(ref("A"))}}, A=ref("A")), (*SCHEMA_AT, "$ref"), "itself"),
        (
            document({}, A={"$ref": "a.yaml"}),
            ("components", "schemas", "A", "$ref"),
            "another file",
        ),
    ],
)
def test_a_fault_is_named_at_its_place(wrong, at, cause):
    with pytest.raises(OpenApiError, match=cause) as raised:
        routes_from_openapi(wrong)
    assert raised.value.at == at


def damaged(data):
    yield from (None, "x", [[]])
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            for wrong in damaged(data[key]):
                changed = copy.copy(data)
                changed[key] = wrong
                yield changed


def test_damage_anywhere_is_served_or_refused_at_a_place_that_exists(service):
    for wrong in damaged(SHOP):
        try:
            hosts_from_openapi(wrong)
            shop = service("http", routes=routes_from_openapi(wrong))
        except OpenApiError as error:
            for key in error.at:
                wrong = wrong[key]
        else:
            assert all(shop.send(method, "/v1/pets").status < 500 for method in ("POST", "GET"))
