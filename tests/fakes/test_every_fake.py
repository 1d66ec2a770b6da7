"""What all kinds promise."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphchaos_fakes import Reply
from support import FAKES

CALL = {"id": "c", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
SCHEMA = {"properties": {"n": {"type": "integer", "enum": [1]}}, "required": ["n"]}
WIKI = {"action": "query", "format": "json", "list": "search", "srsearch": "a", "srlimit": "2"}
FORMS = [
    ("payments", "/v1/charges", {"amount": "1", "currency": "usd", "expand[0]": "customer"}),
    ("payments", "/v1/refunds", {"amount": "1", "charge": "ch_1", "metadata[a]": "b"}),
    ("wikipedia", "/w/api.php", WIKI | {"titles": "a", "pageids": "1", "prop": "extracts"}),
    ("arxiv", "/api/query", {"search_query": "a", "id_list": "", "start": "0"}),
    ("news", "/v2/everything", {"q": "a", "page": "1", "pageSize": "2"}),
]
BODIES = [
    (
        "mail",
        "/v3/mail/send",
        {
            "from": {"email": "a@b"},
            "personalizations": [{"to": [{"email": "a@b"}]}],
            "subject": "s",
            "content": [{"value": "v"}],
        },
    ),
    (
        "openai",
        "/v1/chat/completions",
        {
            "model": "m",
            "stream": True,
            "messages": [
                {"role": "assistant", "tool_calls": [CALL]},
                {"role": "tool", "tool_call_id": "c"},
            ],
            "tools": [{"function": {"name": "pay", "parameters": SCHEMA}}],
            "tool_choice": "auto",
        },
    ),
    (
        "openai",
        "/v1/responses",
        {
            "model": "m",
            "input": [
                {"type": "function_call", "call_id": "c"},
                {"type": "function_call_output", "call_id": "c"},
            ],
            "tools": [{"type": "function", "name": "pay", "parameters": SCHEMA}],
            "text": {"format": {"type": "text"}},
        },
    ),
    (
        "anthropic",
        "/v1/messages",
        {
            "model": "m",
            "max_tokens": 1,
            "messages": [
                {"role": "assistant", "content": [{"type": "tool_use", "id": "c"}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}]},
            ],
            "tools": [{"name": "pay", "input_schema": SCHEMA}],
        },
    ),
    (
        "gemini",
        "/v1beta/models/m:generateContent",
        {
            "contents": [
                {"role": "user", "parts": [{"text": "Pay"}]},
                {"role": "model", "parts": [{"functionCall": {"name": "pay", "args": {}}}]},
                {"parts": [{"functionResponse": {"name": "pay", "response": {"output": "ok"}}}]},
                {"role": "user", "parts": [{"text": "Thanks"}]},
            ],
            "tools": [{"functionDeclarations": [{"name": "pay", "parameters": SCHEMA}]}],
            "toolConfig": {"functionCallingConfig": {"allowedFunctionNames": ["pay"]}},
        },
    ),
]
READS = [
    ("azure", "/openai/deployments/d/embeddings", {"input": ["a", [1]], "dimensions": 2}),
    ("gemini", "/v1beta/models/m:embedContent", {"content": {"parts": [{"text": "a"}]}}),
    ("gemini", "/v1beta/models/m:countTokens", {"contents": [{"parts": [{"text": "a"}]}]}),
    ("tavily", "/search", {"query": "a", "max_results": 1, "include_images": True}),
    ("tavily", "/extract", {"urls": ["https://a.example"]}),
]


def mutations(data):
    """`data` with each of its values, in turn, replaced by something of another shape."""
    yield from (None, 7, "\ud800", [], [[]], {"a": {}}, [{}])
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            for wrong in mutations(data[key]):
                changed = copy.copy(data)
                changed[key] = wrong
                yield changed


@pytest.mark.parametrize("kind", FAKES)
def test_any_status_can_be_said_with_retry_after(service, kind):
    fake, request = service(kind).fake, service.request("GET", "/")
    for code in range(400, 600):
        reply = fake.error(request, code)
        assert (reply.status, reply.effect, reply.unhandled) == (code, None, None)
        assert reply.body and "Retry-After" not in reply.headers
    written = [fake.error(request, 503, s).headers["Retry-After"] for s in (0, 10.0, 0.25, 2.1)]
    assert written == ["0", "10", "1", "3"]


@pytest.mark.parametrize("kind", FAKES)
def test_an_unknown_path_is_a_gap(service, kind):
    reply = service(kind).send("GET", "/v9/unheard-of")
    assert reply.status == 404
    assert "/v9/unheard-of" in reply.unhandled


@pytest.mark.parametrize("improvise", [None, 1])
@pytest.mark.parametrize(("kind", "path", "body"), BODIES + READS)
def test_misshapen_json_is_answered(service, kind, path, body, improvise):
    fake = service(kind, improvise=improvise).fake
    assert fake.handle(service.request("POST", path, json_body=body)).status < 300
    assert fake.handle(service.request("POST", path, body=b"\xff{")).status == 400
    for wrong in mutations(body):
        request = service.request("POST", path, json_body=wrong)
        reply = fake.handle(request)
        assert reply.status in (200, 202, 400)
        for how in fake.corruptions:
            assert (fake.corrupt(request, reply, how) or reply).status == reply.status


@pytest.mark.parametrize(("kind", "path", "body"), BODIES[1:])
def test_a_misshapen_upstream_reply_is_passed_on(service, kind, path, body):
    fake = service(kind).fake
    request = service.request("POST", path, json_body=body | {"stream": False})
    good = fake.corrupt(request, fake.handle(request), "tool_loop")
    for wrong in mutations(json.loads(good.body)):
        reply = Reply(200, {}, json.dumps(wrong).encode())
        assert fake.annotate(request, reply).body == reply.body


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(FORMS), st.data(), st.sampled_from(["", "[]", "[a][b]"]), st.text())
def test_odd_parameters_are_answered(service, example, data, nesting, value):
    kind, path, form = example
    form = form | {data.draw(st.sampled_from(sorted(form))) + nesting: value}
    if kind == "news":
        query = service.request("GET", path, form=form).body.decode()
        reply = service(kind).send("GET", f"{path}?{query}")
    else:
        reply = service(kind).send("POST", path, form=form)
    assert reply.status in (200, 400, 404)
