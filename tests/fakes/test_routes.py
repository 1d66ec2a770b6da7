import gzip

import httpx
import pytest
from ruamel.yaml import YAML

from graphchaos_fakes import Reply, body_holds

TICKETS = {"method": "POST", "path": "/tickets", "effect": True}
KEYED = TICKETS | {"idempotency_header": "X-Request-Id"}
SAME_AGAIN = {"path": "/t/{id}", "effect": True, "idempotent": True}


@pytest.mark.parametrize(
    ("pattern", "target", "matches"),
    [
        ("/users/{id}", "/users/7?full=1", True),
        ("/users/{id}", "/users/a%2Fb", True),
        ("/users/{id}", "/users/7/orders", False),
        ("/users/*", "/users/7/orders", True),
        ("/a.b", "/axb", False),
        ("/café", "/caf%C3%A9", True),
        ("/find?kind=bug", "/find?page=2&kind=bug", True),
        ("/find?kind=bug", "/find?kind=idea", False),
    ],
)
def test_path_patterns(service, pattern, target, matches):
    reply = service("http", routes=[{"path": pattern}]).send("GET", target)
    assert (reply.status, reply.unhandled is None) == ((200, True) if matches else (404, False))


def test_the_first_matching_route_answers_and_only_success_applies(service):
    crm = service("http", routes=[TICKETS | {"when": "spam", "status": 422}, TICKETS])
    assert crm.send("POST", "/tickets", json_body={"title": "spam"}).status == 422
    assert crm.send("POST", "/tickets", json_body={"title": "bug"}).body == b"{}"
    assert crm.send("GET", "/tickets").status == 404
    assert [effect.data for effect in crm.effects] == [{"title": "bug"}]


def test_stated_replies(service):
    csv = {"text": "a,b", "headers": {"content-type": "text/csv", "Content-Length": 99}}
    routes = [{"path": "/a", **csv}, {"path": "/b", "status": 204}, {"path": "/c", "json": None}]
    crm = service("http", routes=routes)
    assert crm.send("GET", "/a") == Reply(200, {"content-type": "text/csv"}, b"a,b")
    assert crm.send("GET", "/b") == Reply(204)
    assert crm.send("GET", "/c").body == b"null"


def test_an_effect_names_the_concrete_request(service):
    crm = service("http", routes=[{"path": "/orders/{id}", "effect": True, "identity": "tag"}])
    effect = crm.send("PUT", "/orders/7?notify=1", form=[("tag", "a"), ("tag", "b")]).effect
    body = {"tag": ["a", "b"]}
    assert effect.identity == {"route": "PUT /orders/7", "query": {"notify": "1"}, "body": body}
    assert (effect.operation, effect.data, effect.paths) == ("PUT /orders/{id}", body, ("tag",))


def test_uploads_are_compared_by_content(serve):
    crm = serve("http", routes=[TICKETS])
    with httpx.Client(base_url=crm.url) as client:
        for content in (b"\xff1", b"\xff1", b"\xff2"):
            client.post("/tickets", data={"title": "bug"}, files={"log": ("a.bin", content)})
    first, same, other = (effect.identity for effect in crm.effects)
    assert first == same != other
    assert first["body"]["title"] == "bug"


def test_compressed_bodies_are_compared_by_content(service):
    crm = service("http", routes=[TICKETS])
    body = gzip.compress(b'{"title": "bug"}')
    reply = crm.send("POST", "/tickets", body=body, headers={"content-encoding": "gzip"})
    assert reply.effect.data == {"title": "bug"}


def test_a_known_key_is_replayed(service):
    crm = service("http", routes=[KEYED])
    for key in ("a", "a", "b", "", ""):
        crm.send("POST", "/tickets", headers={"x-request-id": key})
    assert [reply.replayed for reply in crm.replies] == [False, True, False, False, False]
    assert len(crm.effects) == 4


@pytest.mark.parametrize(("method", "effect"), [("GET", {}), ("DELETE", {"effect": True})])
def test_the_suggested_route_can_be_pasted(service, method, effect):
    path = "/odd:path,'with'/\"quotes\"#[1]%20"
    routes = YAML(typ="safe").load(service("http").send(method, path).unhandled)
    assert routes == [{"method": method, "path": path, "json": {}, **effect}]
    assert service("http", routes=routes).send(method, path).status == 200


def test_with_an_upstream_a_bare_route_only_marks_the_effect(service):
    crm = service("http", routes=[KEYED, {"path": "/ping", "text": "pong"}], upstream=True)
    assert crm.send("GET", "/ping").body == b"pong"
    assert crm.send("GET", "/other") is None
    request = crm.request("POST", "/tickets", headers={"x-request-id": "a"})
    assert crm.fake.handle(request) is None
    assert crm.fake.idempotency_key(request) == "a"
    failed, applied, again = (crm.fake.annotate(request, Reply(code)) for code in (500, 201, 201))
    assert failed == Reply(500)
    assert applied.effect and not applied.replayed
    assert again == Reply(201, replayed=True)


@pytest.mark.parametrize(
    ("sent", "text", "holds"),
    [
        ({"json_body": {"q": "un café"}}, "café", True),
        ({"json_body": {"q": 'say "hi"\nnow'}}, 'say "hi"\nnow', True),
        ({"json_body": {"arguments": '{"q": "caf\\u00e9"}'}}, "café", True),
        ({"json_body": {"model": "small"}}, '"model":"small"', True),
        ({"form": {"q": "un café"}}, "un café", True),
        ({"json_body": {"q": "tea"}}, "café", False),
        ({"body": b'{"q": "gr\\u0065en tea"}'}, "green tea", True),
        ({"body": b'{"q": "green\\/black"}'}, "green/black", True),
        ({"json_body": {"q": "tea, green"}}, "green tea", False),
    ],
)
def test_when_sees_through_escaping(service, sent, text, holds):
    assert body_holds(service.request("POST", "/", **sent), text) is holds


def through(crm, method, target, body=None, headers=None):
    """Sends a request as a gate does, and gives its key and its reply."""
    request = crm.request(method, target, json_body=body, headers=headers)
    key = crm.fake.idempotency_key(request)
    reply = crm.fake.handle(request) or crm.fake.annotate(request, Reply(200))
    assert crm.fake.idempotency_key(request) == key
    assert reply.replayed != bool(reply.effect)
    return key, reply


@pytest.mark.parametrize("upstream", [False, True])
def test_an_idempotent_request_is_a_replay_until_another_overtakes_it(service, upstream):
    crm = service("http", routes=[SAME_AGAIN], upstream=upstream)
    a, a_reordered, b = {"x": 1, "y": 2}, {"y": 2, "x": 1}, {"x": 2}
    sent = [(7, a), (8, a), (7, a_reordered), (7, b), (7, a), (7, a)]
    keys, replies = zip(*(through(crm, "PUT", f"/t/{n}", body) for n, body in sent), strict=True)
    assert [reply.replayed for reply in replies] == [False, False, True, False, False, True]
    assert [keys.index(key) for key in keys] == [0, 1, 0, 3, 4, 4]


def test_any_write_on_the_path_overtakes_but_a_delete_does_not_undo_a_delete(service):
    crm = service("http", routes=[{"method": "PATCH", "path": "*", "effect": True}, SAME_AGAIN])
    sent = ["PUT", "PATCH", "PUT", "DELETE ?a", "DELETE ?b", "DELETE ?a", "PUT", "DELETE ?a"]
    steps = (each.partition(" ") for each in sent)
    replies = [through(crm, method, f"/t/7{query}")[1] for method, _, query in steps]
    assert [index for index, reply in enumerate(replies) if reply.replayed] == [5]


def test_an_idempotent_route_honours_its_header_too(service):
    crm = service("http", routes=[SAME_AGAIN | {"idempotency_header": "K"}])
    sent = [("a", "1"), ("a", "2"), ("b", "3"), ("a", "2")]
    keys = [through(crm, "PUT", "/t/7", body, {"k": key})[0] for body, key in sent]
    assert [keys.index(key) for key in keys] == [0, 0, 2, 0]


def test_the_end_of_a_stream_does_not_apply_its_request_again(service):
    crm = service("http", routes=[SAME_AGAIN], upstream=True)
    slow = crm.request("PUT", "/t/7", json_body="a")
    crm.fake.annotate(slow, Reply(200))
    through(crm, "PUT", "/t/7", "b")
    crm.fake.annotate(slow, Reply(200))
    assert through(crm, "PUT", "/t/7", "a")[1].effect
