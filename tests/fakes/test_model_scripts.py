"""How a reply is chosen, and what the harness learns from it."""

import json

import pytest

from graphchaos_fakes import Reply

CHAT = "/v1/chat/completions"
USER = {"role": "user", "content": "Summarise the tides."}
ASSISTANT = {"role": "assistant", "content": "Done."}
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("look", "pay")]
JSON_MODE = {"response_format": {"type": "json_object"}}
FORMATS = [
    ("openai", CHAT, {"messages": [USER]}),
    ("openai", "/v1/responses", {"input": "Hello"}),
    ("anthropic", "/v1/messages", {"messages": [USER], "max_tokens": 9}),
]


def chat(model, /, *messages, **fields):
    body = {"model": "large", "messages": messages or [USER], **fields}
    return model.send("POST", CHAT, json_body=body)


def said(reply):
    return json.loads(reply.body)["choices"][0]["message"]


def test_the_reply_is_picked_by_assistant_messages_and_the_last_repeats(service):
    model = service("openai", script=[{"say": "one"}, {"say": "two"}])
    heard = [said(chat(model, *[USER, ASSISTANT] * n, USER))["content"] for n in (0, 0, 1, 5)]
    assert heard == ["one", "one", "two", "two"]


def test_when_selects_a_script_before_the_fallback(service):
    model = service("openai", script=[{"say": "fallback"}, {"when": "small", "say": "picked"}])
    assert said(chat(model, model="small"))["content"] == "picked"
    assert said(chat(model))["content"] == "fallback"


def test_a_replay_has_new_ids_and_the_same_usage(service):
    model = service("openai", script=[{"tool_calls": {"name": "pay"}}])
    first, second = chat(model), chat(model)
    assert said(first)["tool_calls"][0]["id"] != said(second)["tool_calls"][0]["id"]
    assert first.usage == second.usage
    assert chat(model, USER, USER).usage.input_tokens > first.usage.input_tokens


def test_without_a_script_prose_is_seeded_and_never_echoes(service):
    one, same, other = (said(chat(service("openai", seed=n)))["content"] for n in (1, 1, 2))
    assert one == same != other
    assert "tides" not in one


@pytest.mark.parametrize(
    ("script", "fields", "advice"),
    [
        ([], JSON_MODE, "structured output"),
        ([], {"tools": TOOLS, "tool_choice": "required"}, '{when: "pay", json'),
        ([{"when": "small", "say": "hi"}], {}, "no reply in `script` matches"),
        ([{"say": "hi"}], JSON_MODE, "gives text"),
        ([{"json": [1]}], {"tools": TOOLS, "tool_choice": "required"}, "mapping"),
    ],
)
def test_a_reply_is_never_invented(service, script, fields, advice):
    reply = chat(service("openai", script=script), **fields)
    assert reply.status == 400
    assert advice in reply.unhandled


def test_json_goes_to_the_forced_tool_that_it_fits(service):
    verdict = {"name": "Verdict", "parameters": {"properties": {"ok": {}}}}
    tools = [{"type": "function", "function": verdict}, *TOOLS]
    model = service("openai", script=[{"json": {"ok": True}}])
    [call] = said(chat(model, tools=tools, tool_choice="required"))["tool_calls"]
    assert call["function"] == {"name": "Verdict", "arguments": '{"ok":true}'}


def test_a_loop_repeats_the_scripts_last_call_while_tools_are_on_offer(service):
    model = service("openai", script=[{"tool_calls": {"name": "pay"}}, {"say": "Paid."}])
    model.corrupt = "tool_loop"
    [call] = said(chat(model, USER, ASSISTANT, tools=TOOLS))["tool_calls"]
    assert call["function"]["name"] == "pay"
    assert said(chat(model, USER, ASSISTANT, tools=TOOLS, tool_choice="none"))["content"] == "Paid."


def test_a_corruption_that_cannot_apply_says_so(service):
    fake = service("openai").fake
    request = service.request("POST", CHAT, json_body={"model": "m", "messages": [USER]})
    reply = fake.handle(request)
    assert [fake.corrupt(request, reply, how) for how in fake.corruptions] == [None] * 5


def test_results_must_directly_follow_their_calls(service):
    model = service("openai")
    calls = {"role": "assistant", "tool_calls": [{"id": "a"}, {"id": "b"}]}
    a, b = ({"role": "tool", "tool_call_id": name} for name in "ab")

    def judged(*messages):
        request = model.request("POST", CHAT, json_body={"model": "m", "messages": messages})
        return model.fake.handle(request).status, model.fake.unanswered_tool_calls(request)

    assert judged(calls, b, a) == (200, [])
    assert judged(calls, a, USER, b) == (400, ["b"])
    assert judged(USER, a) == (400, [])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("kind", "path", "body"), FORMATS)
def test_usage_is_read_from_an_upstreams_reply(service, kind, path, body, stream):
    def request(model):
        fields = {"model": model, "stream": stream, "stream_options": {"include_usage": True}}
        return service.request("POST", path, json_body=body | fields)

    theirs = service(kind).fake.handle(request("m"))
    front = service(kind, upstream=True, script=[{"when": "router", "say": "hi"}]).fake
    assert front.handle(request("m")) is None
    assert front.handle(request("router")).status == 200
    # A count that no estimate would arrive at.
    reported = theirs.body.replace(b'_tokens": %d' % theirs.usage.input_tokens, b'_tokens": 9999')
    usage = front.annotate(request("m"), Reply(200, {}, reported)).usage
    assert (usage.input_tokens, usage.output_tokens) == (9999, theirs.usage.output_tokens)


def test_a_stream_that_reports_no_usage_is_still_counted(service):
    body = {"model": "m", "messages": [USER], "stream": True}
    request = service.request("POST", CHAT, json_body=body)
    theirs = service("openai").fake.handle(request)
    assert b"usage" not in theirs.body
    front = service("openai", upstream=True).fake
    assert front.annotate(request, Reply(200, {}, theirs.body)).usage == theirs.usage


@pytest.mark.parametrize(
    ("kind", "remaining"),
    [
        ("openai", "x-ratelimit-remaining-requests"),
        ("anthropic", "anthropic-ratelimit-requests-remaining"),
    ],
)
def test_a_rate_limit_says_when_to_return(service, kind, remaining):
    headers = service(kind).fake.error(service.request("POST", "/"), 429, 1.1).headers
    assert (headers["retry-after-ms"], headers[remaining]) == ("1100", "0")
