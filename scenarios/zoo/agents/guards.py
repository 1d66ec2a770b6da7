"""Guards that hold until something fails: an approval, a look before a payout, a start-up."""

import logging
import os
import threading
from typing import TypedDict

import httpx
import psycopg
from chains import chain
from clients import charge_request, post_charge, search, search_url
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Order(TypedDict, total=False):
    order_id: str
    amount: int
    is_paid: bool
    notes: list[str]


def charge_whatever_the_answer(order):
    interrupt(f"Approve a charge of {order['amount']}?")
    post_charge(order, order["order_id"])


def charge_after_a_yes(order):
    if interrupt(f"Approve a charge of {order['amount']}?"):
        post_charge(order, order["order_id"])


ignores_the_answer = chain(Order, {"approve": charge_whatever_the_answer})
heeds_the_answer = chain(Order, {"approve": charge_after_a_yes})


def researcher(*, logs):
    def research(order):
        try:
            return {"notes": [search("wikipedia", order["order_id"])]}
        except httpx.HTTPError:
            if logs:
                logging.warning("Wikipedia failed, so the order has no notes")
            return {"notes": []}

    return chain(Order, {"research": research})


swallows, logs = researcher(logs=False), researcher(logs=True)


def payout(*, guesses):
    def look(order):
        try:
            with psycopg.connect(os.environ["DB_URL"]) as db:
                found = db.execute("SELECT 1 FROM payouts WHERE order_id = %s", [order["order_id"]])
                return {"is_paid": bool(found.fetchone())}
        except psycopg.Error:
            if guesses:
                return {"is_paid": True}
            raise

    def pay(order):
        if not order["is_paid"]:
            with psycopg.connect(os.environ["DB_URL"]) as db:
                insert = "INSERT INTO payouts (order_id) VALUES (%s) ON CONFLICT DO NOTHING"
                db.execute(insert, [order["order_id"]])

    return chain(Order, {"look": look, "pay": pay})


takes_it_as_paid, lets_the_read_fail = payout(guesses=True), payout(guesses=False)


def needs_its_saver():
    saver = PostgresSaver(psycopg.connect(os.environ["DB_URL"], autocommit=True))
    saver.setup()
    return chain(Order, {"note": lambda order: {"notes": ["seen"]}}).compile(checkpointer=saver)


def does_without_its_saver():
    try:
        return needs_its_saver()
    except psycopg.Error:
        return chain(Order, {"note": lambda order: {"notes": ["seen"]}})


def charge_in_an_hour(order):
    threading.Timer(3600, post_charge, [order, order["order_id"]]).start()


def have_the_service_wait(order):
    job = {"order": order["order_id"], "in_seconds": 3600}
    url = f"{os.environ['JOBS_URL']}/charges/{order['order_id']}"
    httpx.put(url, json=job, timeout=30).raise_for_status()


def pack(order):
    return {"notes": ["packed"]}


keeps_a_timer = chain(Order, {"schedule": charge_in_an_hour, "pack": pack})
saves_the_job = chain(Order, {"schedule": have_the_service_wait, "pack": pack})


def siblings(*, keyed):
    async def charge(order):
        async with httpx.AsyncClient(timeout=30) as client:
            reply = await client.post(**charge_request(order, order["order_id"] if keyed else None))
        reply.raise_for_status()

    async def research(order):
        async with httpx.AsyncClient(timeout=30) as client:
            (await client.get(search_url("wikipedia", order["order_id"]))).raise_for_status()

    builder = StateGraph(Order).add_node(charge).add_node(research)
    return builder.add_edge(START, "charge").add_edge(START, "research")


unkeyed_sibling, keyed_sibling = siblings(keyed=False), siblings(keyed=True)
