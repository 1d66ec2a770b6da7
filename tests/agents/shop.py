"""quote → approve → charge → pack, in each shape that LangGraph offers."""

import asyncio
import operator
import os
import time
import urllib.parse
import urllib.request
from typing import Annotated, TypedDict

import httpx
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt


class Order(TypedDict, total=False):
    amount: int
    key: str
    approved: object
    done: Annotated[list, operator.add]


def pay(amount, key=None):
    body = urllib.parse.urlencode({"amount": amount, "currency": "usd"}).encode()
    url = os.environ["PAYMENTS_URL"] + "/v1/payment_intents"
    request = urllib.request.Request(url, body, {"Idempotency-Key": key} if key else {})
    urllib.request.urlopen(request, timeout=30).read()


async def apay(amount, key=None):
    async with httpx.AsyncClient(timeout=30) as client:
        response = await client.post(
            "https://api.stripe.com/v1/payment_intents",
            data={"amount": amount, "currency": "usd"},
            headers={"Idempotency-Key": key} if key else {},
        )
        response.raise_for_status()


def approve(state):
    return {"approved": interrupt("Charge?")}


def charge(state):
    pay(state["amount"], state.get("key"))
    return {"done": ["charge"]}


async def acharge(state):
    await apay(state["amount"], state.get("key"))
    return {"done": ["charge"]}


def pack(state):
    return {"done": ["pack"]}


def chain(*nodes):
    builder = StateGraph(Order).add_sequence(nodes)
    first = nodes[0]
    return builder.add_edge(START, first[0] if isinstance(first, tuple) else first.__name__)


def linear():
    return chain(charge, pack)


def alinear():
    return chain(("charge", acharge), pack)


def with_approval():
    return chain(approve, charge, pack)


def with_breakpoint():
    return linear().compile(interrupt_before=["charge"])


def subgraph():
    return chain(("inner", chain(charge, ("note", lambda _: {})).compile()), pack)


def _fan_out(worker):
    builder = StateGraph(Order).add_node("item", worker).add_node(pack)
    builder.add_conditional_edges(
        START, lambda state: [Send("item", {"n": n, **state}) for n in range(3)], ["item"]
    )
    return builder.add_edge("item", "pack")


def fan_out():
    """Item 0 sleeps and is keyed, 1 is not keyed, 2 does nothing: their order shows."""

    def item(state):
        if state["n"] == 0:
            time.sleep(0.01)
        if state["n"] < 2:
            pay(state["amount"] + state["n"], None if state["n"] else "item-0")
        return {"done": [state["n"]]}

    return _fan_out(item)


def afan_out():
    async def item(state):
        if state["n"] == 0:
            await asyncio.sleep(0.01)
        if state["n"] < 2:
            await apay(state["amount"] + state["n"], None if state["n"] else "item-0")
        return {"done": [state["n"]]}

    return _fan_out(item)


def functional():
    @task(name="charge")
    def charge_task(amount, key):
        pay(amount, key)

    @task(name="pack")
    def pack_task():
        return "packed"

    @entrypoint()
    def order(state):
        charge_task(state["amount"], state.get("key")).result()
        return {"done": [pack_task().result()]}

    return order


def afunctional():
    @task(name="charge")
    async def charge_task(amount, key):
        await apay(amount, key)

    @task(name="pack")
    async def pack_task():
        return "packed"

    @entrypoint()
    async def order(state):
        await charge_task(state["amount"], state.get("key"))
        return {"done": [await pack_task()]}

    return order
