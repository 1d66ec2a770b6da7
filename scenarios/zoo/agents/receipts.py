"""Effects in the wrong node: beside another effect, before an interrupt, or under a cache."""

from chains import chain
from checkout import Order, charge, charge_with_key, pack
from clients import send_mail
from langgraph.cache.memory import InMemoryCache
from langgraph.types import CachePolicy, RetryPolicy, interrupt


def mail(order):
    send_mail("ada@example.com", f"Your order {order['order_id']}")


def mail_with_key(order):
    send_mail("ada@example.com", f"Your order {order['order_id']}", key=order["order_id"])


def charge_and_mail(order):
    # If the mail fails, the retry begins with the charge.
    charged = charge(order)
    mail(order)
    return charged


one_node = chain(Order, {"charge_and_mail": charge_and_mail}, retry_policy=RetryPolicy())
two_nodes = chain(
    Order, {"charge": charge_with_key, "mail": mail_with_key}, retry_policy=RetryPolicy()
)


class Approval(Order, total=False):
    approved: bool


def approve(order):
    return {"approved": interrupt(f"Go ahead with {order['order_id']}?")}


def charge_and_approve(order):
    # The answer to an interrupt runs the node again from its first line.
    charged = charge(order)
    approve(order)
    return charged


def charge_if_approved(order):
    return charge_with_key(order) if order["approved"] else None


charges_then_asks = chain(Order, {"approve": charge_and_approve})
asks_then_charges = chain(Approval, {"approve": approve, "charge": charge_if_approved})


def remind(order):
    mail(order)
    return {"order_id": order["order_id"]}


cached_reminder = chain(Order, {"remind": remind}, cache_policy=CachePolicy()).compile(
    cache=InMemoryCache()
)


class Reminded(Order, total=False):
    reminders: int


def count(order):
    # In a node of its own, so that the number is saved before the mail that uses it.
    return {"reminders": order.get("reminders", 0) + 1}


def remind_with_key(order):
    key = f"{order['order_id']}-{order['reminders']}"
    send_mail("ada@example.com", f"Your order {order['order_id']}", key=key)


reminder = chain(Reminded, {"count": count, "remind": remind_with_key})

mails_then_packs = chain(Order, {"mail": mail, "pack": pack})
ships = chain(Order, {"ship": mails_then_packs.compile()})
mails_with_key = chain(Order, {"mail": mail_with_key, "pack": pack})
packs = chain(Order, {"pack": pack})
mails_then_ships = chain(Order, {"mail": mail_with_key, "ship": packs.compile()})
