"""Working out the scenarios of a graph that has none."""

import textwrap

import pytest

from graphchaos.onboarding.targets import find_targets
from graphchaos.onboarding.unscripted import files_of, problems_of
from graphchaos.onboarding.world.guesses import Guess
from graphchaos.onboarding.world.search import work_out
from support import checks

TOP = """
import os, sqlite3, httpx, requests
from typing import Literal, TypedDict
from pydantic import BaseModel
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import interrupt

def chain(state, *nodes, **settings):
    return StateGraph(state, **settings).add_sequence(nodes).add_edge(START, nodes[0].__name__)

class Order(TypedDict):
    order: str
    result: str
"""


@pytest.fixture
def world(lab):
    def work(source, name="graph"):
        file = lab.write("agent.py", TOP + textwrap.dedent(source))
        [target] = find_targets([f"{file}:{name}"])
        return lab.runner.run(work_out(lab.shared, target, seed=0, confine=True))

    return work


def routes(keys):
    every = (r for each in keys["services"].values() for r in each.get("routes", ()))
    return {f"{r.get('method', 'resource')} {r.get('path') or r['resource']}": r for r in every}


def killed_at(lab, world, point, number=0):
    text = list(files_of(world, lab.root))[number][2]
    return lab.one(f"{text}faults: {{type: kill, at: '{point}'}}")


def test_a_reply_takes_the_shape_that_the_agent_reads(world):
    found = world("""
        class Parcel(BaseModel):
            weight: float
            state: Literal["held", "gone"]
        def work(state):
            body = requests.get(f"https://shop.localhost/orders/{state['order']}").json()
            if body.get("error") or body["status"] != "paid":
                raise RuntimeError("not paid")
            total = sum(line["price"] * 2 for line in body["data"]["lines"])
            first = httpx.get("https://shop.localhost/depots").json()[0]["city"].upper()
            parcel = Parcel(**httpx.get("https://shop.localhost/parcel").json())
            return {"result": f"{total:.2f} {first} {parcel.state}"}
        graph = chain(Order, work)
    """)
    [keys] = found.scenarios
    assert list(keys["input"]) == ["order"]
    replies = {name: route["json"] for name, route in routes(keys).items()}
    order = replies["GET /orders/{id}"]
    assert (order.keys(), order["status"]) == ({"status", "data"}, "paid")
    assert type(order["data"]["lines"][0]["price"]) is int
    assert type(replies["GET /depots"][0]["city"]) is str
    assert replies["GET /parcel"].keys() == {"weight", "state"}


def test_values_are_varied_until_each_branch_is_reached(world):
    found = world("""
        class Claim(TypedDict):
            claim: dict
            kind: Literal["note", "money"]
        def ask(state):
            if interrupt({"question": "Pay?"})["verdict"].lower() in {"refuse", "deny"}:
                httpx.post("https://desk.localhost/refusals")
        def small(state): ...
        def large(state): ...
        def route(state):
            if state["kind"] == "note":
                return END
            return "large" if state["claim"]["cents"] > 90_000 else "small"
        graph = chain(Claim, ask).add_node(small).add_node(large)
        graph.add_conditional_edges("ask", route, ["small", "large", END])
    """)
    cents = [keys["input"]["claim"]["cents"] for keys in found.scenarios]
    assert min(cents) <= 90_000 < max(cents)
    assert {keys["answers"]["ask"]["verdict"] for keys in found.scenarios} & {"refuse", "deny"}
    assert found.gaps == []
    assert len(found.scenarios) <= 3  # One for each branch.


def test_variables_context_and_config_are_supplied(world):
    [keys] = world("""
        from dataclasses import dataclass
        TOKEN, URL = os.environ["DESK_TOKEN"], os.getenv("DESK_API_URL")
        DEBUG, REGION = os.getenv("DEBUG"), os.getenv("HOME_URL", "https://home.localhost")
        @dataclass
        class Context:
            tenant: str
            retries: int = 3
        class Question(TypedDict):
            question: str
        async def work(state, config, runtime):
            user = config["configurable"]["user_id"]
            async with httpx.AsyncClient() as client:
                await client.post(f"{URL}/search", json=[user, runtime.context.tenant])
        graph = chain(Order, work, context_schema=Context, input_schema=Question)
    """).scenarios
    assert keys["env"] == {"DESK_TOKEN": "placeholder", "DESK_API_URL": "https://desk.localhost"}
    assert (list(keys["input"]), list(keys["context"])) == (["question"], ["tenant"])
    assert list(keys["config"]["configurable"]) == ["user_id"]
    assert routes(keys)["POST /search"]["effect"] == "unsure"


def test_an_entrypoint_gets_its_input_and_its_duplicate_is_called_a_guess(lab, world):
    found = world("""
        from langgraph.func import entrypoint, task
        @task
        def refund(order):
            reply = httpx.post("https://shop.localhost/refunds", json=order)
            assert reply.status_code == 201
            return reply.json()["id"]
        @entrypoint()
        def graph(request: dict):
            return refund(request["order"]["id"]).result()
    """)
    [finding] = killed_at(lab, found, "shop:applied").trial.findings
    assert finding.check == "no_duplicate_effects"
    assert finding.guessed.startswith("POST ") and finding.guessed.endswith("/refunds")


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        ("post(f'{URL}/messages/send')", "fail"),
        ("post(f'{URL}/orders', headers={'Idempotency-Key': state['order']})", "inconclusive"),
        ("post(f'{URL}/orders', headers={'Idempotency-Key': os.urandom(8).hex()})", "fail"),
        ("put(f'{URL}/orders/7', json={'state': 'open'})", "pass"),
        ("post(f'{URL}/graphql', json={'query': '{ me }'})", "pass"),
        ("post(f'{URL}/graphql', json={'query': 'mutation { go }'})", "fail"),
        ("post(f'{URL}/frobnicate')", "inconclusive"),
        ("get(f'{URL}/sendMessage')", "inconclusive"),
    ],
)
def test_what_a_repeat_counts_as(lab, world, call, verdict):
    found = world(f"""
        URL = "http://shop.localhost"
        def work(state):
            requests.{call}
        graph = chain(Order, work)
    """)
    assert killed_at(lab, found, "shop:applied").trial.verdict == verdict


@pytest.mark.parametrize(
    ("path", "read", "verdict"),
    [
        ("", "", "pass"),
        ("", "['items']", "inconclusive"),
        ("/summary", "['state'] == 'filed'", "inconclusive"),
    ],
)
def test_an_agent_that_looks_before_it_creates_is_not_blamed(lab, world, path, read, verdict):
    found = world(f"""
        def work(state):
            url, ticket = "http://desk.localhost/tickets", {{"order": state["order"]}}
            if not requests.get(url + "{path}", params=ticket).json(){read}:
                requests.post(url, json=ticket)
        graph = chain(Order, work)
    """)
    assert killed_at(lab, found, "desk:effect").trial.verdict == verdict


def test_what_no_run_got_to_is_named(world):
    found = world("""
        from langchain_core.tools import tool
        @tool
        def close(account: str):
            "Closes an account."
            raise LookupError("no such account")
        def work(state):
            try:
                close.invoke({"account": "a"})
            except LookupError:
                requests.post("http://desk.localhost/alerts")
            if len(state["order"]) == 7919:
                requests.post("http://desk.localhost/pages")
        graph = chain(Order, work)
    """)
    line = (TOP.lstrip().count("\n")) + 13
    assert found.gaps == [
        "the tool close only ever gave errors: LookupError: no such account",
        f"no run got to requests.post() at agent.py:{line}, which looks like a side effect",
    ]


def test_a_graph_that_never_ends_is_not_blamed_and_the_input_is_shown(lab, world):
    found = world("""
        def work(state):
            assert len(state["order"]) == 7919, "not an order of ours"
        graph = chain(Order, work)
    """)
    [problem] = problems_of(found, lab.root)
    assert "work raised AssertionError: not an order of ours" in problem
    assert "\ninput: {order: " in problem


def test_an_import_that_fails_is_the_users_to_mend(world):
    found = world("import not_installed")
    assert not found.started
    assert "No module named 'not_installed'" in found.obstacle


TOOL_AGENT = """
    from langchain_openai import ChatOpenAI
    from langgraph.prebuilt import ToolNode, tools_condition
    def refund(order: str):
        "Refunds an order."
        {body}
    def think(state):
        return {{"messages": ChatOpenAI(model="m").bind_tools([refund]).invoke(state["messages"])}}
    graph = chain(MessagesState, think).add_node(ToolNode([refund], handle_tool_errors=True))
    graph.add_conditional_edges("think", tools_condition).add_edge("tools", "think")
"""


@pytest.mark.parametrize(
    ("told", "failed"), [(".raise_for_status()", []), ("", ["no_lost_effects"])]
)
def test_an_error_that_reaches_an_improvising_model_is_no_silent_loss(lab, world, told, failed):
    lab.write(".env.example", "OPENAI_API_KEY=")
    body = f"requests.post('http://shop.localhost/refunds', json=order){told}; return 'done'"
    found = world(TOOL_AGENT.format(body=body))
    [(_, _, text)] = files_of(found, lab.root)
    judged = lab.one(text + "faults: {type: status, service: shop, code: 503, times: 1}")
    assert (checks(judged), judged.trial.reasons) == (failed, [])


def test_a_model_that_has_the_same_thing_done_twice_is_not_used(lab, world):
    found = world(TOOL_AGENT.format(body="requests.post('http://shop.localhost/refunds')"))
    assert [keys["services"]["openai"]["improvise"] for keys in found.scenarios] == [True]
    assert found.gaps == []
    assert found == world(TOOL_AGENT.format(body="requests.post('http://shop.localhost/refunds')"))


def test_the_items_of_a_list_that_is_read_keep_to_its_schema():
    guess = Guess(schema={"type": "array", "items": {"enum": ["news"]}, "minItems": 1})
    guess.learn("list", None)
    assert guess.value(("input", "analysts"), {}, 0) == ["news"]


def test_what_is_read_from_a_list_adds_to_what_its_schema_requires():
    line = {"type": "object", "required": ["sku", "count"]}
    optional = {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Line"}}, {"type": "null"}]}
    guess = Guess(schema=optional | {"$defs": {"Line": line}})
    guess.learn("list", None)
    assert guess.value(("input", "lines"), {}, 0)[0].keys() == {"sku", "count"}
    guess.at((0,)).learn("has", "note")
    assert guess.value(("input", "lines"), {}, 0)[0].keys() == {"sku", "count", "note"}


def test_a_run_that_ended_is_kept_though_a_later_guess_would_break_it(lab, world):
    found = world("""
        class Job(TypedDict):
            kind: Literal["pay", "look"]
        def work(state):
            reply = httpx.get("https://shop.localhost/order").json()
            if state["kind"] == "look":
                reply["total"]
            else:
                assert "total" not in repr(reply)
                httpx.post("https://shop.localhost/refunds")
        graph = chain(Job, work)
    """)
    kinds = [keys["input"]["kind"] for keys in found.scenarios]
    judged = killed_at(lab, found, "shop:effect", kinds.index("pay"))
    assert (checks(judged), found.gaps) == (["no_duplicate_effects"], [])
