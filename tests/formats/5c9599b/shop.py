import os
import sqlite3
from typing import TypedDict

import httpx
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy


class Order(TypedDict):
    ref: str
    amount: int


def pay(order, headers):
    form = {"amount": order["amount"], "currency": "usd"}
    url = f"{os.environ['PAYMENTS_URL']}/v1/charges"
    httpx.post(url, data=form, headers=headers, timeout=10).raise_for_status()


def charge(order):
    pay(order, {})


def charge_once(order):
    pay(order, {"Idempotency-Key": order["ref"]})


def book(order):
    with sqlite3.connect("shop.db") as db:
        db.execute("create table if not exists ledger (ref text primary key)")
        db.execute("insert or ignore into ledger values (?)", [order["ref"]])


def ticket(order):
    key = {"Idempotency-Key": order["ref"]}
    reply = httpx.post("https://crm.example/tickets", json=order, headers=key, timeout=10)
    reply.raise_for_status()


def chain(*nodes):
    graph, last = StateGraph(Order), START
    for node in nodes:
        graph.add_node(node, retry_policy=RetryPolicy(retry_on=Exception, initial_interval=2))
        graph.add_edge(last, last := node.__name__)
    return graph


unkeyed = chain(charge, book)
keyed = chain(charge_once, book)
tickets = chain(ticket)
