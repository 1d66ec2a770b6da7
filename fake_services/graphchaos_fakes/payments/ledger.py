"""The objects in one Stripe account."""

from __future__ import annotations

import operator
from typing import Any

from graphchaos_fakes.bodies import whole_number
from graphchaos_fakes.content import finds_nothing, stable_number
from graphchaos_fakes.payments.errors import Refusal
from graphchaos_fakes.payments.params import Params
from graphchaos_fakes.replies import fresh_id

Record = dict[str, Any]

ID_PREFIXES = {"payment_intent": "pi_", "charge": "ch_", "refund": "re_", "customer": "cus_"}
_LINKS = ("customer", "payment_intent", "charge", "latest_charge")
_FILTERS = ("customer", "payment_intent", "charge", "email")
_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_PAYMENT = {"customer": None, "description": None, "payment_method": None, "status": "succeeded"}
_DEFAULTS: dict[str, Record] = {
    "payment_intent": {
        **_PAYMENT,
        "amount_capturable": 0,
        "amount_received": 0,
        "capture_method": "automatic",
        "latest_charge": None,
    },
    "charge": {
        **_PAYMENT,
        "amount_refunded": 0,
        "captured": True,
        "paid": True,
        "payment_intent": None,
        "refunded": False,
    },
    "refund": {"charge": None, "payment_intent": None, "reason": None, "status": "succeeded"},
    "customer": {"description": None, "email": None, "name": None, "phone": None},
}


class Ledger:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._records: dict[str, Record] = {}
        self._assumed: set[str] = set()
        self.now = 0

    def add(self, kind: str, fields: Record, *, assumed: bool = False) -> Record:
        record: Record = {
            "id": fresh_id(ID_PREFIXES[kind]),
            "object": kind,
            "created": self.now,
            "livemode": False,
            "metadata": {},
            **_DEFAULTS[kind],
            **fields,
        }
        self._records[record["id"]] = record
        if assumed:
            self._assumed.add(record["id"])
        return record

    def get(self, kind: str, record_id: str) -> Record:
        """An id never seen is taken to predate the trial, as the ids in an agent's input do."""
        if not record_id.startswith(ID_PREFIXES[kind]) or finds_nothing(record_id):
            message = f"No such {kind}: '{record_id}'"
            raise Refusal(message, status=404, code="resource_missing", param=kind)
        if record_id not in self._records:
            amount = 1000 + stable_number(self._seed, record_id) % 90 * 100
            fields: Record = {} if kind == "customer" else {"amount": amount, "currency": "usd"}
            if kind == "payment_intent":
                fields["amount_received"] = amount
            self.add(kind, {"id": record_id, **fields}, assumed=True)
        return self._records[record_id]

    def is_assumed(self, record: Record) -> bool:
        return record["id"] in self._assumed

    def expanded(self, record: Record, params: Params) -> Record:
        """Never refuses an id, since the write that it follows has already been made."""
        names = params.mapping("expand").values()
        links = {name: str(record[name]) for name in _LINKS if name in record and name in names}
        return record | {name: self._records.get(to, record[name]) for name, to in links.items()}

    def page(self, kind: str, params: Params) -> Record:
        limit = params.positive("limit", at_most=100) or 10
        newest_first = [r for r in reversed(self._records.values()) if r["object"] == kind]
        backwards = params.text("ending_before")
        if cursor := backwards or params.text("starting_after"):
            ids = [record["id"] for record in newest_first]
            if cursor not in ids:
                raise Refusal(f"No such {kind}: '{cursor}'", code="resource_missing")
            at = ids.index(cursor)
            newest_first = newest_first[:at] if backwards else newest_first[at + 1 :]
        found = [record for record in newest_first if _selected(record, params)]
        return {
            "object": "list",
            "data": found[-limit:] if backwards else found[:limit],
            "has_more": len(found) > limit,
            "url": f"/v1/{kind}s",
        }


def _selected(record: Record, params: Params) -> bool:
    if record.get("deleted"):
        return False
    if any(params.text(name) not in (None, record.get(name)) for name in _FILTERS):
        return False
    for name, value in params.mapping("created").items():
        bound = whole_number(str(value))
        if name not in _COMPARISONS or bound is None:
            raise Refusal(f"Invalid range: created[{name}]", param="created")
        if not _COMPARISONS[name](record["created"], bound):
            return False
    return True
