"""Graphs that wait for a person, who may click twice, walk away, or outlast a release."""

import operator
from typing import Annotated, TypedDict

from chains import chain
from clients import post_charge, send_mail
from langgraph.graph import MessagesState
from langgraph.types import interrupt


class Order(TypedDict, total=False):
    order_id: str
    amount: int
    gift_wrap: str
    insure: str
    notes: Annotated[list, operator.add]


def approval(name="approve", keyed=True):
    def approve(state):
        if interrupt(f"Charge {state['amount']}?") == "yes":
            post_charge(state, state["order_id"] if keyed else None)

    return chain(Order, {name: approve})


unkeyed, keyed, renamed = approval(keyed=False), approval(), approval("confirm")


def ask_both(state):
    return {"gift_wrap": interrupt("Wrap it?"), "insure": interrupt("Insure it?")}


asks_twice = chain(Order, {"ask": ask_both})
asks_once_each = chain(
    Order,
    {
        "wrap": lambda state: {"gift_wrap": interrupt("Wrap it?")},
        "insure": lambda state: {"insure": interrupt("Insure it?")},
    },
)


class Audit(TypedDict, total=False):
    amount: int


def audited(inner_state):
    audit = chain(inner_state, {"check": lambda state: None}).compile()
    return chain(Order, {"note": lambda state: {"notes": ["fragile"]}, "audit": audit})


shares_its_list, shares_no_list = audited(Order), audited(Audit)

listener = chain(MessagesState, {"note": lambda state: {"messages": [("ai", "Noted.")]}})


def notifier(*, remembers_failure):
    """`down` spares the mail service while it is failing."""
    down = set()

    def notify(state):
        if "mail" not in down:
            try:
                order = state["order_id"]
                send_mail("customer@example.com", f"Order {order} has shipped", key=order)
            except Exception:
                down.update(["mail"] if remembers_failure else [])
                raise

    return chain(Order, {"notify": notify})


never_probes, probes = notifier(remembers_failure=True), notifier(remembers_failure=False)
