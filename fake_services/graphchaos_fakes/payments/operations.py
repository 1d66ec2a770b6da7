"""What each Stripe write does. Each validates first, so a refusal leaves nothing changed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphchaos_fakes.payments.errors import PaymentRefusal, refusal_for
from graphchaos_fakes.payments.ledger import PaymentLedger
from graphchaos_fakes.payments.params import Params, missing
from graphchaos_fakes.payments.shapes import PAYMENT_SETTINGS, Record, settings

# The object to reply with, and the identity of the effect.
Outcome = tuple[Record, dict[str, Any]]

_UNCONFIRMED = ("requires_payment_method", "requires_confirmation")
_EDITABLE = ("description", "email", "name", "phone", "customer", "payment_method")


def create_intent(ledger: PaymentLedger, params: Params) -> Outcome:
    fields = _payment_fields(params, params.text("payment_method"))
    fields["status"] = _UNCONFIRMED[bool(fields["payment_method"])]
    fields["capture_method"] = params.text("capture_method") or "automatic"
    confirm = params.flag("confirm", default=False)
    if confirm:
        _check_card(fields["payment_method"])
    intent = ledger.add("payment_intent", settings("payment_intent", params) | fields)
    if confirm:
        _charge_intent(ledger, intent)
    return intent, _identity(intent)


def confirm_intent(ledger: PaymentLedger, params: Params, intent: Record) -> Outcome:
    card = params.text("payment_method") or intent["payment_method"]
    _require_status(ledger, intent, "confirm", _UNCONFIRMED)
    _check_card(card)
    intent.update(settings("payment_intent", params), payment_method=card)
    _charge_intent(ledger, intent)
    return intent, _identity(intent, acted_on=intent)


def capture_intent(ledger: PaymentLedger, params: Params, intent: Record) -> Outcome:
    _require_status(ledger, intent, "capture", ("requires_capture",))
    amount = _amount_within(ledger, params, "amount_to_capture", intent, intent["amount"])
    intent.update(status="succeeded", amount_received=amount, amount_capturable=0)
    _charge_of(ledger, intent).update(captured=True, amount_captured=amount)
    return intent, _identity(intent, acted_on=intent) | {"amount": amount}


def cancel_intent(ledger: PaymentLedger, params: Params, intent: Record) -> Outcome:
    why = params.text("cancellation_reason")
    _require_status(ledger, intent, "cancel", (*_UNCONFIRMED, "requires_capture"))
    intent.update(
        status="canceled",
        amount_capturable=0,
        amount_received=0,
        cancellation_reason=why,
        canceled_at=ledger.now,
    )
    return intent, _identity(intent, acted_on=intent)


def create_charge(ledger: PaymentLedger, params: Params) -> Outcome:
    fields = _payment_fields(params, params.text("source"))
    captured = params.flag("capture", default=True)
    _check_card(fields["payment_method"])
    fields.update(captured=captured, amount_captured=fields["amount"] if captured else 0)
    charge = ledger.add("charge", settings("charge", params) | fields)
    return charge, _identity(charge)


def capture_charge(ledger: PaymentLedger, params: Params, charge: Record) -> Outcome:
    amount = _amount_within(ledger, params, "amount", charge, charge["amount"])
    if charge["amount_captured"]:
        message = f"Charge {charge['id']} has already been captured."
        raise PaymentRefusal(message, code="charge_already_captured", begun=True)
    charge.update(captured=True, amount_captured=amount)
    return charge, _identity(charge, acted_on=charge) | {"amount": amount}


def create_refund(ledger: PaymentLedger, params: Params) -> Outcome:
    details = {"metadata": params.mapping("metadata"), "reason": params.text("reason")}
    payment, charge = _payment_to_refund(ledger, params)
    if charge["refunded"]:
        message = f"Charge {charge['id']} has already been refunded."
        raise PaymentRefusal(message, code="charge_already_refunded", begun=True)
    left = (charge.get("amount_captured") or charge["amount"]) - charge["amount_refunded"]
    amount = _amount_within(ledger, params, "amount", charge, max(left, 1))
    # The true size of an assumed payment is unknown, so only a full refund exhausts it.
    partial = params.text("amount") if ledger.is_assumed(charge) else amount < left
    charge.update(amount_refunded=charge["amount_refunded"] + amount, refunded=not partial)
    links = {name: charge[name] for name in ("customer", "payment_intent", "payment_method")}
    details |= settings("refund", params) | {"charge": charge["id"]}
    refund = ledger.add(
        "refund", {"amount": amount, "currency": charge["currency"], **links, **details}
    )
    return refund, _identity(charge, acted_on=payment) | {"amount": amount}


def create_customer(ledger: PaymentLedger, params: Params) -> Outcome:
    customer = ledger.add(
        "customer", _edits("customer", params) | {"metadata": params.mapping("metadata")}
    )
    return customer, {"customer": customer["email"] or customer["name"] or customer["description"]}


def update(ledger: PaymentLedger, params: Params, record: Record) -> Outcome:
    changes = _edits(record["object"], params) | {
        "metadata": record["metadata"] | params.mapping("metadata")
    }
    if record["object"] == "payment_intent" and (amount := params.positive("amount")):
        _require_status(ledger, record, "change the amount of", _UNCONFIRMED)
        changes["amount"] = amount
    record.update(changes)
    return record, {"object": record["id"], "changes": params.data}


def delete_customer(ledger: PaymentLedger, params: Params, customer: Record) -> Outcome:
    if customer.get("deleted"):
        raise refusal_for(404)
    customer["deleted"] = True
    return customer, {"customer": customer["id"]}


CREATE: dict[str, Callable[[PaymentLedger, Params], Outcome]] = {
    "payment_intent": create_intent,
    "charge": create_charge,
    "refund": create_refund,
    "customer": create_customer,
}
ACT_ON: dict[tuple[str, str], Callable[[PaymentLedger, Params, Record], Outcome]] = {
    ("confirm", "payment_intent"): confirm_intent,
    ("capture", "payment_intent"): capture_intent,
    ("cancel", "payment_intent"): cancel_intent,
    ("capture", "charge"): capture_charge,
    ("delete", "customer"): delete_customer,
    **{("update", kind): update for kind in CREATE},
}


def _identity(payment: Record, acted_on: Record | None = None) -> dict[str, Any]:
    identity = {name: payment[name] for name in ("amount", "currency", "customer")}
    return identity | ({"object": acted_on["id"]} if acted_on else {})


def _payment_fields(params: Params, card: str | None) -> Record:
    return {
        **params.price(),
        "customer": params.text("customer"),
        "description": params.text("description"),
        "metadata": params.mapping("metadata"),
        "payment_method": card,
    }


def _edits(kind: str, params: Params) -> Record:
    return settings(kind, params) | {
        name: params.text(name) for name in _EDITABLE if name in params.data
    }


def _check_card(card: str | None) -> None:
    if card and "declined" in card.lower():  # As in Stripe's own test cards.
        raise refusal_for(402)


def _require_status(
    ledger: PaymentLedger, intent: Record, verb: str, allowed: tuple[str, ...]
) -> None:
    status = intent["status"]
    unknown = ledger.is_assumed(intent) and not intent["latest_charge"] and status != "canceled"
    if status not in allowed and not unknown:
        message = f"You cannot {verb} this PaymentIntent because it has a status of {status}."
        raise PaymentRefusal(message, code="payment_intent_unexpected_state", begun=True)


def _amount_within(
    ledger: PaymentLedger, params: Params, name: str, payment: Record, left: int
) -> int:
    given = params.positive(name) if ledger.is_assumed(payment) else params.positive(name, left)
    return given or left


def _charge_intent(ledger: PaymentLedger, intent: Record) -> None:
    held = intent["capture_method"] == "manual"
    taken = 0 if held else intent["amount"]
    intent.update(
        status="requires_capture" if held else "succeeded",
        amount_received=taken,
        amount_capturable=intent["amount"] - taken,
    )
    _charge_of(ledger, intent).update(captured=not held, amount_captured=taken)


def _charge_of(ledger: PaymentLedger, intent: Record) -> Record:
    if not intent["latest_charge"]:
        shared = ("amount", "currency", "customer", "metadata", "payment_method", *PAYMENT_SETTINGS)
        fields = {name: intent[name] for name in shared} | {"payment_intent": intent["id"]}
        charge = ledger.add("charge", fields, assumed=ledger.is_assumed(intent))
        intent["latest_charge"] = charge["id"]
    return ledger.get("charge", intent["latest_charge"])


def _payment_to_refund(ledger: PaymentLedger, params: Params) -> tuple[Record, Record]:
    """The payment, as its intent wherever it has one, and its charge."""
    if charge_id := params.text("charge"):
        charge = ledger.get("charge", charge_id)
        intent_id = charge["payment_intent"]
        return (ledger.get("payment_intent", intent_id) if intent_id else charge), charge
    if not (intent_id := params.text("payment_intent")):
        raise missing("payment_intent")
    intent = ledger.get("payment_intent", intent_id)
    _require_status(ledger, intent, "refund", ("succeeded",))
    return intent, _charge_of(ledger, intent)
