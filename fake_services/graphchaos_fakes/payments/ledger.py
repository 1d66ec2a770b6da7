"""The objects in one Stripe account."""

from __future__ import annotations

import operator
from collections.abc import Callable

from graphchaos_fakes.bodies import whole_number
from graphchaos_fakes.content import finds_nothing, stable_number
from graphchaos_fakes.payments.errors import PaymentRefusal
from graphchaos_fakes.payments.params import Params, missing
from graphchaos_fakes.payments.search import parse_query
from graphchaos_fakes.payments.shapes import Record, blank
from graphchaos_fakes.replies import fresh_id

ID_PREFIXES = {"payment_intent": "pi_", "charge": "ch_", "refund": "re_", "customer": "cus_"}
_LINKS = ("customer", "payment_intent", "charge", "latest_charge")
_FILTERS = ("customer", "payment_intent", "charge", "email")
_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class PaymentLedger:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._records: dict[str, Record] = {}
        self._assumed: set[str] = set()
        self.now = 0

    def add(self, kind: str, fields: Record, *, assumed: bool = False) -> Record:
        record_id = fields.get("id") or fresh_id(ID_PREFIXES[kind])
        record: Record = {
            "id": record_id,
            "object": kind,
            "created": self.now,
            "livemode": False,
            "metadata": {},
            **fields,
        }
        record |= {
            name: value for name, value in blank(kind, record_id).items() if name not in record
        }
        self._records[record["id"]] = record
        if assumed:
            self._assumed.add(record["id"])
        return record

    def get(self, kind: str, record_id: str) -> Record:
        """An id never seen is taken to predate the trial, as the ids in an agent's input do."""
        if not record_id.startswith(ID_PREFIXES[kind]) or finds_nothing(record_id):
            message = f"No such {kind}: '{record_id}'"
            raise PaymentRefusal(message, status=404, code="resource_missing", param=kind)
        if record_id not in self._records:
            amount = 1000 + stable_number(self._seed, record_id) % 90 * 100
            fields: Record = {} if kind == "customer" else {"amount": amount, "currency": "usd"}
            if kind == "payment_intent":
                fields["amount_received"] = amount
            self.add(kind, {"id": record_id, **fields}, assumed=True)
        return self._records[record_id]

    def is_assumed(self, record: Record) -> bool:
        return record["id"] in self._assumed

    def expanded(self, record: Record, params: Params, prefix: str = "") -> Record:
        """Never refuses an id, since the write that it follows has already been made."""
        names = params.mapping("expand").values()
        links = {n: str(record[n]) for n in _LINKS if n in record and prefix + n in names}
        return record | {name: self._records.get(to, record[name]) for name, to in links.items()}

    def page(self, kind: str, params: Params) -> Record:
        limit = params.positive("limit", at_most=100) or 10
        backwards = params.text("ending_before")
        records = self._beyond(kind, backwards or params.text("starting_after"), bool(backwards))
        filters = {name: value for name in _FILTERS if (value := params.text(name))}
        bounds = _created_bounds(params)
        found = [
            record
            for record in records
            if self._is_listed(record, by_link=bool(filters))
            and all(record.get(name) == value for name, value in filters.items())
            and all(holds(record["created"], bound) for holds, bound in bounds)
        ]
        shown = found[-limit:] if backwards else found[:limit]
        return {
            "object": "list",
            "data": [self.expanded(record, params, "data.") for record in shown],
            "has_more": len(found) > limit,
            "url": f"/v1/{kind}s",
        }

    def search(self, kind: str, params: Params) -> Record:
        if not (text := params.text("query")):
            raise missing("query")
        query = parse_query(kind, text)
        limit = params.positive("limit", at_most=100) or 10

        def hits(cursor: str | None) -> list[Record]:
            return [r for r in self._beyond(kind, cursor) if self._is_listed(r) and query.finds(r)]

        found = hits(params.text("page"))
        result: Record = {
            "object": "search_result",
            "data": [self.expanded(record, params, "data.") for record in found[:limit]],
            "has_more": len(found) > limit,
            "next_page": found[limit - 1]["id"] if len(found) > limit else None,
            "url": f"/v1/{kind}s/search",
        }
        if "total_count" in params.mapping("expand").values():
            result["total_count"] = len(hits(None))
        return result

    def _beyond(self, kind: str, cursor: str | None, backwards: bool = False) -> list[Record]:
        """Newest first."""
        records = [r for r in reversed(self._records.values()) if r["object"] == kind]
        if cursor is None:
            return records
        ids = [record["id"] for record in records]
        if cursor not in ids:
            raise PaymentRefusal(f"No such {kind}: '{cursor}'", code="resource_missing")
        at = ids.index(cursor)
        return records[:at] if backwards else records[at + 1 :]

    def _is_listed(self, record: Record, *, by_link: bool = False) -> bool:
        """An assumed record's fields are invented, and must not pass for the agent's own work."""
        return not record.get("deleted") and (by_link or not self.is_assumed(record))


def _created_bounds(params: Params) -> list[tuple[Callable[[int, int], bool], int]]:
    given = params.data.get("created") or {}
    ranges = given if isinstance(given, dict) else {"gte": given, "lte": given}
    bounds: list[tuple[Callable[[int, int], bool], int]] = []
    for name, value in ranges.items():
        bound = whole_number(str(value))
        if name not in _COMPARISONS or bound is None:
            raise PaymentRefusal(f"Invalid range: created[{name}]", param="created")
        bounds.append((_COMPARISONS[name], bound))
    return bounds
