"""A checkout: quote, approve, charge, pack, receipt. Amounts are in cents.

`builder` and `keyed_builder` differ by one header. Copy the keyed one: the other is here to show
what a retry or a crash does to a charge that has no idempotency key.
"""

import operator
import os
import random
import time
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

import httpx
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt

PAYMENTS_URL = os.environ.get("PAYMENTS_URL", "https://api.stripe.com")
MAIL_URL = os.environ.get("MAIL_URL", "https://api.sendgrid.com")
TIMEOUT_S = float(os.environ.get("CHECKOUT_TIMEOUT_S", "10"))
APPROVAL_FROM = 10_000
ATTEMPTS = 4
FIRST_PAUSE_S = 0.25
LONGEST_PAUSE_S = 30


class Order(TypedDict, total=False):
    order_id: str
    amount: int
    email: str
    total: int
    payment_id: str
    status: str
    errors: Annotated[list[dict[str, str]], operator.add]


def post(url: str, *, resend_if_unsure: bool, **request: Any) -> httpx.Response:
    """Retries a refusal. With `resend_if_unsure`, also a request that may have been applied."""
    attempt = 1
    while True:
        try:
            return httpx.post(url, timeout=TIMEOUT_S, **request).raise_for_status()
        except httpx.HTTPError as error:
            backoff = FIRST_PAUSE_S * 2 ** (attempt - 1) * random.uniform(1, 1.5)
            pause = max(backoff, retry_after(error))
            worth_it = was_refused(error) or (resend_if_unsure and is_unsure(error))
            if not worth_it or attempt == ATTEMPTS or pause > LONGEST_PAUSE_S:
                raise
        time.sleep(pause)
        attempt += 1


def was_refused(error: httpx.HTTPError) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in (409, 429, 503)
    return isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)


def is_unsure(error: httpx.HTTPError) -> bool:
    return not isinstance(error, httpx.HTTPStatusError) or error.response.is_server_error


def retry_after(error: httpx.HTTPError) -> float:
    headers = error.response.headers if isinstance(error, httpx.HTTPStatusError) else {}
    try:
        return float(headers.get("Retry-After", 0))
    except ValueError:
        return 0


def bearer(variable: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {os.environ.get(variable, 'unset')}"}


def quote(order: Order) -> Order:
    # The total is fixed in a step of its own, so a replayed charge asks for the same amount.
    return {"total": order["amount"], "status": "quoted"}


def approve(order: Order) -> Order:
    # A resumed node starts again from its first line, so this one does nothing but ask.
    question = {"order_id": order["order_id"], "total": order["total"]}
    approved = order["total"] < APPROVAL_FROM or interrupt(question) in (True, "yes")
    return {"status": "approved" if approved else "rejected"}


def pay(order: Order, headers: dict[str, str]) -> Order:
    """Raises if the charge fails. The thread keeps its checkpoint, and can be resumed later."""
    reply = post(
        f"{PAYMENTS_URL}/v1/charges",
        resend_if_unsure=True,
        headers=bearer("STRIPE_API_KEY") | headers,
        data={
            "amount": order["total"],
            "currency": "usd",
            "source": "tok_visa",
            "metadata[order_id]": order["order_id"],
        },
    )
    return {"payment_id": reply.json()["id"], "status": "paid"}


def charge(order: Order) -> Order:
    return pay(order, {})


def charge_once(order: Order) -> Order:
    # The key comes from the input. A random one would be new after a crash.
    return pay(order, {"Idempotency-Key": f"charge-{order['order_id']}"})


def pack(order: Order) -> Order:
    return {"status": "packed"}


def receipt(order: Order) -> Order:
    text = f"We charged ${order['total'] / 100:.2f}. Your order is on its way."
    mail = {
        "personalizations": [{"to": [{"email": order.get("email", "customer@example.com")}]}],
        "from": {"email": "shop@example.com"},
        "subject": f"Receipt for order {order['order_id']}",
        "content": [{"type": "text/plain", "value": text}],
    }
    try:
        # Mail has no idempotency key, so a mail that may have gone is not sent again.
        url, headers = f"{MAIL_URL}/v3/mail/send", bearer("SENDGRID_API_KEY")
        post(url, resend_if_unsure=False, headers=headers, json=mail)
    except httpx.HTTPError as error:
        return {"status": "done", "errors": [{"source": "mail", "message": repr(error)}]}
    return {"status": "done"}


def after_approval(order: Order) -> str:
    return "charge" if order["status"] == "approved" else END


def build(charge: Callable[[Order], Order]) -> StateGraph:
    graph = StateGraph(Order)
    graph.add_sequence([quote, approve])
    graph.add_sequence([("charge", charge), pack, receipt])
    graph.add_edge(START, "quote")
    graph.add_conditional_edges("approve", after_approval, ["charge", END])
    graph.add_edge("receipt", END)
    return graph


builder = build(charge)
keyed_builder = build(charge_once)
