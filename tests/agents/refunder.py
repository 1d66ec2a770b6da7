"""Refunds an order, with no idempotency key. Tests edit this text."""

from typing import TypedDict

import httpx
from langgraph.graph import START, StateGraph

URL = "https://orders.example.com/refunds"


class Order(TypedDict):
    order_id: str


def refund(state):
    order_id = state["order_id"]
    httpx.post(URL, json={"order": order_id}).raise_for_status()


graph = StateGraph(Order).add_node(refund).add_edge(START, "refund").compile()
