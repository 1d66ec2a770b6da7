"""Stripe's search query language."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from graphchaos_fakes.payments.errors import PaymentRefusal

_PAYMENT = {
    "amount": "numeric",
    "created": "numeric",
    "currency": "token",
    "customer": "token",
    "status": "token",
}
FIELDS = {
    "payment_intent": _PAYMENT,
    "charge": _PAYMENT | {"disputed": "token", "refunded": "token"},
    "customer": {"created": "numeric", "email": "string", "name": "string", "phone": "string"},
}
_CARD_DETAILS = ("payment_method_details.", "billing_details.")
_COMPARISONS = {
    ":": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
_OPERATORS = {"token": {":"}, "string": {":", "~"}, "numeric": set(_COMPARISONS)}
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_NUMBER = r"-?[0-9]{1,18}(?:\.[0-9]{1,18})?"
_CLAUSE = re.compile(
    rf"(?P<negated>-)?(?P<field>[a-z_][a-z0-9_.]*+)(?:\[(?P<key>{_QUOTED})\])?"
    rf"\s*+(?P<operator>[<>]=?|[:~=])\s*+(?P<value>{_QUOTED}|{_NUMBER}|(?i:null))(?=\s|\Z)",
    re.DOTALL,
)
_JOINT = re.compile(r"\s+(?:(and|or)\s+)?", re.IGNORECASE)
_MOST_CLAUSES = 10
_SHORTEST_SUBSTRING = 3


class FieldNotKept(PaymentRefusal):
    """Stripe can search by this field, but the fake has no true value for it."""

    def __init__(self, field: str) -> None:
        super().__init__(f"Cannot search by {field}.", param="query")
        self.field = field


@dataclass(frozen=True)
class _Clause:
    negated: bool
    field: str
    key: str | None  # Into the metadata.
    kind: str
    operator: str
    value: str | None

    def holds(self, record: Mapping[str, Any]) -> bool:
        return self._matches(self._value_in(record)) != self.negated

    def _value_in(self, record: Mapping[str, Any]) -> Any:
        if self.key is not None:
            return record["metadata"].get(self.key)
        if self.field == "refunded":  # False is for a partial refund, and null for none.
            return record["refunded"] if record["amount_refunded"] else None
        return False if self.field == "disputed" else record.get(self.field)

    def _matches(self, found: Any) -> bool:
        if self.value is None or found in (None, ""):
            return self.value is None and found in (None, "")
        if self.kind == "numeric":
            return bool(_COMPARISONS[self.operator](found, float(self.value)))
        text, wanted = str(found).casefold(), self.value.casefold()
        if self.operator == "~":
            return wanted in text
        if self.kind == "token":
            return wanted == text
        words = iter(text.split())  # A string matches if it has the wanted words, in order.
        return bool(wanted.split()) and all(word in words for word in wanted.split())


@dataclass(frozen=True)
class Query:
    clauses: tuple[_Clause, ...]
    needs_all: bool

    def finds(self, record: Mapping[str, Any]) -> bool:
        return (all if self.needs_all else any)(clause.holds(record) for clause in self.clauses)


def parse_query(kind: str, text: str) -> Query:
    """Raises a Refusal for whatever is not a query about that kind of object."""
    text, position = text.strip(), 0
    clauses: list[_Clause] = []
    joints: set[str] = set()
    while len(clauses) < _MOST_CLAUSES:
        match = _CLAUSE.match(text, position)
        if match is None:
            raise _invalid(f"expected field:'value' at {text[position : position + 40]!r}")
        clauses.append(_clause(kind, match))
        joint = _JOINT.match(text, match.end())
        if joint is None:
            return Query(tuple(clauses), needs_all="or" not in joints)
        joints.add((joint[1] or "and").lower())
        if len(joints) > 1:
            raise _invalid("AND and OR cannot be mixed")
        position = joint.end()
    raise _invalid(f"it has more than {_MOST_CLAUSES} clauses")


def _clause(kind: str, match: re.Match[str]) -> _Clause:
    field, key, sign = match["field"], match["key"], match["operator"]
    value = None if match["value"].lower() == "null" else _unquoted(match["value"])
    if kind == "charge" and field.startswith(_CARD_DETAILS):
        raise FieldNotKept(field)
    if (field == "metadata") != (key is not None):
        raise _invalid("metadata, and no other field, takes a key: metadata['key']")
    field_kind = "token" if key else FIELDS[kind].get(field)
    if field_kind is None:
        raise _invalid(f"{kind}s cannot be searched by {field}")
    if sign not in (_OPERATORS[field_kind] if value is not None else ":"):
        raise _invalid(f"{sign} does not apply to {field if value is not None else 'null'}")
    if value is not None and field_kind == "numeric" and not re.fullmatch(_NUMBER, value):
        raise _invalid(f"{field} takes a number")
    if sign == "~" and len(value or "") < _SHORTEST_SUBSTRING:
        raise _invalid(f"a substring has at least {_SHORTEST_SUBSTRING} characters")
    return _Clause(bool(match["negated"]), field, key and _unquoted(key), field_kind, sign, value)


def _unquoted(text: str) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", text[1:-1]) if text[0] in "'\"" else text


def _invalid(why: str) -> PaymentRefusal:
    return PaymentRefusal(f"Invalid search query: {why}.", param="query")
