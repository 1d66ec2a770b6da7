"""Stripe's form encoding, and the validation of its parameters."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from graphchaos_fakes.bodies import whole_number
from graphchaos_fakes.payments.errors import PaymentRefusal

_MAX_AMOUNT = 99_999_999


class Params:
    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.data: dict[str, Any] = {}
        for name, value in pairs:
            self._put(name, value)

    def _put(self, name: str, value: str) -> None:
        """`a[b][0]=v` nests. List positions stay as keys, so dotted paths reach them alike."""
        *parents, leaf = [name.partition("[")[0], *re.findall(r"\[([^\]]*)\]", name)]
        holder = self.data
        for parent in parents:
            holder = holder.setdefault(parent, {})
            if not isinstance(holder, dict):
                raise PaymentRefusal(f"Invalid object: {name}", param=name)
        holder[leaf or str(len(holder))] = value

    def text(self, name: str) -> str | None:
        value = self.data.get(name)
        if isinstance(value, dict):
            raise PaymentRefusal(f"Invalid string: {name}", param=name)
        return value or None

    def mapping(self, name: str) -> dict[str, Any]:
        value = self.data.get(name) or {}
        if not isinstance(value, dict):
            raise PaymentRefusal(f"Invalid object: {name}", param=name)
        return dict(value)

    def flag(self, name: str, *, default: bool) -> bool:
        value = (self.text(name) or str(default)).lower()
        if value not in ("true", "false"):
            raise PaymentRefusal(f"Invalid boolean: {value}", param=name)
        return value == "true"

    def positive(self, name: str, at_most: int = _MAX_AMOUNT) -> int | None:
        value = self.text(name)
        if value is None:
            return None
        number = whole_number(value)
        if not number:
            message = f"Invalid positive integer: {value}"
            raise PaymentRefusal(message, code="parameter_invalid_integer", param=name)
        if number > at_most:
            code = "amount_too_large" if name.startswith("amount") else None
            raise PaymentRefusal(f"{name} must be no more than {at_most}.", code=code, param=name)
        return number

    def price(self) -> dict[str, Any]:
        """The amount and currency, which every payment needs."""
        amount, currency = self.positive("amount"), self.text("currency")
        if amount is None or currency is None:
            raise missing("amount" if amount is None else "currency")
        if not re.fullmatch(r"[A-Za-z]{3}", currency):
            raise PaymentRefusal(f"Invalid currency: {currency}.", param="currency")
        return {"amount": amount, "currency": currency.lower()}


def missing(name: str) -> PaymentRefusal:
    return PaymentRefusal(f"Missing required param: {name}.", code="parameter_missing", param=name)
