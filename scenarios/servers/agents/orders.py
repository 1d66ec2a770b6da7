"""Charge, then pack. The charge has no idempotency key, so only a checkpoint keeps it single."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypedDict

import httpx
from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel


class Order(TypedDict, total=False):
    amount: int
    payment_id: str
    packed: bool


def charge(order: Order) -> Order:
    payment = {"amount": order["amount"], "currency": "usd", "source": "tok_visa"}
    reply = httpx.post(f"{os.environ['PAYMENTS_URL']}/v1/charges", data=payment, timeout=10)
    return {"payment_id": reply.raise_for_status().json()["id"]}


def pack(order: Order) -> Order:
    return {"packed": True}


builder = StateGraph(Order).add_sequence([charge, pack]).add_edge(START, "charge")


@contextmanager
def with_pool() -> Iterator[Pregel]:
    """The pool tests each connection before it lends it, and replaces one that has dropped."""
    from langgraph.checkpoint.postgres import PostgresSaver
    from psycopg.rows import dict_row
    from psycopg_pool import ConnectionPool

    with ConnectionPool(
        os.environ["CHECKPOINTER_URL"],
        min_size=1,
        max_size=4,
        kwargs={"autocommit": True, "row_factory": dict_row},
        check=ConnectionPool.check_connection,
    ) as pool:
        yield builder.compile(checkpointer=PostgresSaver(pool))
