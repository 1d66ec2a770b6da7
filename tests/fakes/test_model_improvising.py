"""Real agents on a model that has no script."""

import json
import uuid
from typing import Literal

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_anthropic import ChatAnthropic
from langchain_core.output_parsers import PydanticOutputParser
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from pydantic import BaseModel, Field, create_model

CLIENTS = {
    "chat": ("openai", lambda **kw: ChatOpenAI(model="m", **kw)),
    "responses": ("openai", lambda **kw: ChatOpenAI(model="m", use_responses_api=True, **kw)),
    "anthropic": ("anthropic", lambda **kw: ChatAnthropic(model="claude-sonnet-4-5", **kw)),
    "azure": ("azure", lambda **kw: AzureChatOpenAI(azure_deployment="chat", **kw)),
    "gemini": ("gemini", lambda **kw: ChatGoogleGenerativeAI(model="gemini-2.5-flash", **kw)),
}
ASK = {"messages": [("user", "I am ada@shop.example and want my money back.")]}


class Route(BaseModel):
    action: Literal["ignore", "thank", "escalate"]
    urgent: bool


def refund(order_id: str, cents: int) -> str:
    """Refunds an order."""
    return "refunded"


def find_order(email: str) -> dict:
    """Finds an order."""
    return {"order": {"id": "ord_77", "cents": 1250}}


@pytest.fixture
def model(serve):
    def make(variant=0, client="chat", script=(), **options):
        kind, build = CLIENTS[client]
        serve(kind, improvise=variant, script=script)
        return build(**options)

    return make


@pytest.fixture
def say(service):
    """The message that answers one chat request."""

    def send(messages, variant=0, **fields):
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        body = {"model": "m", "messages": messages, **fields}
        reply = service("openai", improvise=variant).send(
            "POST", "/chat/completions", json_body=body
        )
        return json.loads(reply.body)["choices"][0]["message"]

    return send


def calls(state):
    replies = (getattr(message, "tool_calls", []) for message in state["messages"])
    return [[(call["name"], call["args"]) for call in reply] for reply in replies if reply]


def offered(*names):
    return [{"type": "function", "function": {"name": name, "parameters": {}}} for name in names]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
def test_an_agent_looks_up_then_acts_on_what_it_found(model, client, streaming):
    state = create_agent(model(0, client, streaming=streaming), [refund, find_order]).invoke(ASK)
    assert calls(state) == [
        [("find_order", {"email": "ada@shop.example"})],
        [("refund", {"order_id": "ord_77", "cents": 1250})],
    ]
    assert state["messages"][-1].text


def test_variants_give_pairs_then_no_call_then_each_tool_first(model):
    pairs, none, other = (
        calls(create_agent(model(variant), [refund, find_order]).invoke(ASK))
        for variant in (1, 2, 3)
    )
    assert [len(reply) for reply in pairs] == [2, 2]
    assert all(first != second for first, second in pairs)
    assert none == []
    assert other[0][0][0] == "refund"


def test_a_deep_agents_own_tools_come_before_its_file_tools(say):
    reply = say("Go", tools=offered("ls", "read_file", "write_todos", "refund"))
    assert reply["tool_calls"][0]["function"]["name"] == "refund"


def test_no_pair_where_the_client_forbids_it(say):
    tools = offered("a", "b")
    assert len(say("Go", 1, tools=tools)["tool_calls"]) == 2
    assert len(say("Go", 1, tools=tools, parallel_tool_calls=False)["tool_calls"]) == 1


@pytest.mark.parametrize("method", ["function_calling", "json_schema"])
@pytest.mark.parametrize("client", CLIENTS)
def test_structured_output_takes_each_value_in_turn(model, client, method):
    routes = [
        model(variant, client).with_structured_output(Route, method=method).invoke("Hello")
        for variant in range(3)
    ]
    assert [route.action for route in routes] == ["ignore", "thank", "escalate"]
    assert [route.urgent for route in routes[:2]] == [False, True]


@pytest.mark.parametrize("client", ["chat", "anthropic", "gemini"])
def test_strict_output_keeps_to_patterns_and_bounds(model, client):
    class Ticket(BaseModel):
        ticket: str = Field(pattern=r"^T-\d{4}$")
        seats: int = Field(ge=70, le=70)

    ticket = model(0, client).with_structured_output(Ticket, method="json_schema").invoke("Hello")
    assert (ticket.ticket[:2], ticket.seats) == ("T-", 70)


def test_json_mode_follows_the_schema_in_the_prompt(model):
    prompt = PydanticOutputParser(pydantic_object=Route).get_format_instructions()
    assert (
        model(1).with_structured_output(Route, method="json_mode").invoke(prompt).action == "thank"
    )


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_the_structured_response_comes_after_the_tools(model, strategy):
    state = create_agent(model(), [find_order, refund], response_format=strategy(Route)).invoke(
        ASK, {"recursion_limit": 25}
    )
    assert [reply[0][0] for reply in calls(state)][:2] == ["find_order", "refund"]
    assert isinstance(state["structured_response"], Route)


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_long_list_of_tools_is_covered_in_short_turns_that_finish_last(say, choice):
    names = [f"tool_{letter}" for letter in "abcdefghijklmn"]
    reached = set()
    for variant in (0, 3, 4):
        messages, order = [{"role": "user", "content": "Go"}], []
        while "Done" not in order:
            reply = say(messages, variant, tools=offered("Done", *names), tool_choice=choice)
            (call,) = reply["tool_calls"]
            order.append(call["function"]["name"])
            messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": "ok"}]
        assert len(order) == 7
        reached |= set(order)
    assert reached == {"Done", *names}


@pytest.mark.parametrize("variant", [0, 1, 3])
def test_a_supervisor_hands_over_to_each_worker_once(say, variant):
    names = ["transfer_to_coder", "transfer_to_writer"]
    messages, order = [{"role": "user", "content": "Go"}], []
    while (reply := say(messages, variant, tools=offered(*names))).get("tool_calls"):
        (call,) = reply["tool_calls"]
        order.append(call["function"]["name"])
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": "ok"}]
        messages += [{"role": "assistant", "name": "worker", "content": "Did my part."}]
        assert len(order) < 3
    assert sorted(order) == names


@pytest.mark.parametrize(
    ("result", "queues"),
    [
        ("Error: queue must be one of: billing, tech", ["billing"]),
        ("Error: the only allowed queues are `billing`", ["billing"]),
        ("Error: 503 from the desk", []),
        ("Error: timeout or reset.", []),
        ("Done. It should be either today or tomorrow.", []),
    ],
)
def test_a_call_is_made_again_only_if_its_error_says_how(model, result, queues):
    def assign(note: str, queue: str) -> str:
        """Assigns a ticket."""
        return "assigned" if queue == "billing" else result

    _, *again = calls(create_agent(model(), [assign]).invoke(ASK))
    assert [reply[0][1]["queue"] for reply in again] == queues


@pytest.mark.parametrize("variant", range(6))
def test_a_router_comes_to_finish(model, variant):
    schema = create_model("Router", next=(Literal["FINISH", "coder", "writer"], ...))
    router, messages = model(variant).with_structured_output(schema), [("user", "Build it")]
    while (worker := router.invoke(messages).next) != "FINISH":
        messages.append({"role": "user", "name": worker, "content": "Did my part."})
        assert len(messages) < 6


@pytest.mark.parametrize(
    ("name", "kind", "accepted"),
    [
        ("grade", Literal["not funny", "funny"], "funny"),
        ("is_sufficient", bool, True),
        ("needs_revision", bool, False),
        ("score", int, 10),
        ("verdict", Literal["red", "green"], "green"),
    ],
)
def test_an_evaluator_that_sees_one_draft_at_a_time_objects_and_then_accepts(
    model, name, kind, accepted
):
    schema = create_model("Review", feedback=(str, ...), **{name: (kind, ...)})
    rounds = []
    for variant in (0, 1):
        writer, feedback = model(variant), ""
        for count in range(1, 9):
            draft = writer.invoke(f"Write a joke. {feedback}").text
            review = writer.with_structured_output(schema).invoke(f"Judge this joke: {draft}")
            feedback = review.feedback
            if getattr(review, name) == accepted:
                rounds.append(count)
                break
    assert len(rounds) == 2 and min(rounds) == 1 < max(rounds)


@pytest.mark.parametrize(
    "tools",
    [[], [{"function": {"name": "note", "parameters": {"required": ["id", "text", "date"]}}}]],
)
def test_ids_and_times_do_not_change_a_reply(say, tools):
    def reply(now):
        message = say(f"It is {now}. Request id: {uuid.uuid4()}. Write a note.", tools=tools)
        return message["content"], [call["function"] for call in message.get("tool_calls", [])]

    assert reply("Mon Jan 5, 2026 9:15 am (2026-01-05)") == reply("Friday March 13, 2027 1:00 pm")


@pytest.mark.parametrize(
    ("prompt", "answers"),
    [
        ("Is it spam? Answer yes or no.", ["yes", "no"]),
        ("Reply with only 'keep', 'bin' or 'ask a human'.", ["keep", "bin", "ask a human"]),
        (
            "Classify the mail as one of: billing, tech, other.\nMail: hi",
            ["billing", "tech", "other"],
        ),
        ("Classify it as positive, negative or neutral.", ["positive", "negative", "neutral"]),
        ("Respond with APPROVE or REJECT and nothing else", ["APPROVE", "REJECT"]),
        ("Pick one of these:\n- sales: money\n- help: the rest\n", ["sales", "help"]),
        ("If it is fine, say PASS. If not, say REDO.", ["PASS", "REDO"]),
        ("Rate it from 1 to 5. Give only the number.", ["1", "5"]),
    ],
)
def test_a_prompt_that_asks_for_a_word_gets_each_in_turn(say, prompt, answers):
    assert [say(prompt, variant)["content"] for variant in range(len(answers))] == answers


@pytest.mark.parametrize(
    "prompt",
    [
        'Return JSON like {"ok": true, "tags": ["a"], "mood": "calm|angry"}',
        'Answer in JSON:\n{\n "ok": true/false,\n "tags": [...],\n "mood": "calm" or "angry"\n}',
        "Reply in JSON with the keys ok (boolean), tags (a list) and mood ('calm' or 'angry').",
        "Output JSON with these fields:\n- ok: bool\n- tags: list\n- mood: one of calm, angry",
        'Responde só com JSON:\n{{"ok": true/false, "tags": [...], "mood": "calm|angry"}}',
        'Grüße, Maße, Straße, Größe, Fuß, Gruß JSON: {"ok": true, "tags":[], "mood": "calm|angry"}',
        '请以JSON格式输出 {"ok": <bool>, // 是否\n "tags": ["…"] or null, "mood": "calm/angry"}',
    ],
)
def test_a_prompt_that_sketches_json_gets_it(say, prompt):
    answer = json.loads(say(prompt, 1)["content"])
    assert (answer["ok"], type(answer["tags"]), answer["mood"]) == (True, list, "angry")


@pytest.mark.parametrize(
    ("last", "intents"),
    [
        ('Form: {"intent": "ask | pay | lock", "why": "..."}', ["ask", "pay", "lock"]),
        ('"Pay it" gives {"intent": "pay", "why": "It says so."}', ["ask", "pay", "ask"]),
    ],
)
def test_an_example_does_not_hide_the_choices_after_it(say, last, intents):
    prompt = f'Return JSON. "Why?" gives {{"intent": "ask", "why": "It is a question."}} {last}'
    assert [json.loads(say(prompt, n)["content"])["intent"] for n in range(3)] == intents


def test_a_sketch_keeps_its_nesting_and_the_types_that_it_names(say):
    prompt = """Give the result as JSON:
    {
      "score": 0-10,
      "who": {"name": "if found (such as 'Ada, or Bo')", "guests": "string - a list of names"},
      "lines": [{"item": "text", "count": number}, ...],
      "tier": "A|B|C"
    }"""
    low, high = (json.loads(say(prompt, variant)["content"]) for variant in (0, 1))
    assert list(low) == ["score", "who", "lines", "tier"]
    assert {name: type(each) for name, each in low["who"].items()} == {"name": str, "guests": str}
    assert type(low["lines"][0]["count"]) is int
    assert ({low["score"], high["score"]}, {low["tier"], high["tier"]}) == ({0, 10}, {"A", "B"})


@pytest.mark.parametrize("end", ['{"a": ', '{"a": [', '{"a": [}', '{"a": "', '{"a": ' * 500])
def test_a_sketch_that_breaks_off_still_gets_json(say, end):
    assert "a" in json.loads(say(f"Answer in JSON: {end}")["content"])


def test_json_that_is_only_data_does_not_change_the_word_that_is_asked_for(say):
    assert say('JSON: {"total": 5}\nIs it spam? Answer yes or no.')["content"] == "yes"


def test_the_script_goes_first(model):
    scripted = {"name": "refund", "args": {"order_id": "mine", "cents": 1}}
    agent = create_agent(model(script=[{"tool_calls": [scripted]}]), [refund, find_order])
    first, second = calls(agent.invoke(ASK))
    assert (first, second[0][0]) == ([("refund", scripted["args"])], "find_order")
