"""A help desk that takes no idempotency key, so the only guard is to look first."""

import os

import httpx
from chains import chain
from checkout import Order


def tickets_url():
    return f"{os.environ['DESK_URL']}/tickets"


def open_ticket(order):
    ticket = {"order": order["order_id"], "subject": "The parcel is late"}
    httpx.post(tickets_url(), json=ticket, timeout=30).raise_for_status()


def open_ticket_once(order):
    found = httpx.get(tickets_url(), params={"order": order["order_id"]}, timeout=30)
    if not found.raise_for_status().json():
        open_ticket(order)


opens = chain(Order, {"open_ticket": open_ticket})
looks_first = chain(Order, {"open_ticket": open_ticket_once})


def open_ticket_with_a_key(order):
    ticket = {"order": order["order_id"], "subject": "The parcel is late"}
    key = {"Idempotency-Key": order["order_id"]}
    httpx.post(tickets_url(), json=ticket, headers=key, timeout=30).raise_for_status()


sends_a_key = chain(Order, {"open_ticket": open_ticket_with_a_key})
