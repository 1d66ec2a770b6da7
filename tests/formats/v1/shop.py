import os

import httpx
from langgraph.graph import START, StateGraph


def charge(order):
    form = {"amount": order["amount"], "currency": "usd"}
    reply = httpx.post(f"{os.environ['PAYMENTS_URL']}/v1/charges", data=form, timeout=10)
    return order | {"paid": reply.is_success}


builder = StateGraph(dict).add_node(charge).add_edge(START, "charge")
