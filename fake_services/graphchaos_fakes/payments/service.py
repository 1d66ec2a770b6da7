"""Stripe's routes and its idempotency keys."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qsl

from graphchaos_fakes.base import Effect, Fake, Reply, Request, Setup
from graphchaos_fakes.bodies import form_pairs, json_object
from graphchaos_fakes.payments.errors import PaymentRefusal, refusal_for
from graphchaos_fakes.payments.ledger import PaymentLedger
from graphchaos_fakes.payments.operations import ACT_ON, CREATE
from graphchaos_fakes.payments.params import Params
from graphchaos_fakes.payments.search import FIELDS, FieldNotKept
from graphchaos_fakes.payments.shapes import Record
from graphchaos_fakes.replies import fresh_id, json_reply, unserved

_PATH = re.compile(
    r"/v1/(payment_intent|charge|refund|customer)s(?:/([^/]+)(?:/(confirm|capture|cancel))?)?/?"
)
_MAX_KEY_LENGTH = 255


class _Call(NamedTuple):
    verb: str
    kind: str
    record_id: str
    pairs: list[tuple[str, str]]

    def fingerprint(self) -> _Call:
        return self._replace(pairs=sorted(self.pairs))


class _Stored(NamedTuple):
    call: _Call
    reply: Reply
    at: float


class Payments(Fake):
    hosts = ("api.stripe.com",)
    key_lifetime_s = 24 * 3600.0  # The least that Stripe promises.

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._ledger = PaymentLedger(setup.seed)
        self._stored: dict[str, _Stored] = {}

    @property
    def has_effects(self) -> bool:
        return True

    def only_reads(self, request: Request) -> bool:
        return request.method == "GET"

    def idempotency_key(self, request: Request) -> str | None:
        return (
            (request.headers.get("idempotency-key") or None) if request.method == "POST" else None
        )

    def key_in_use(self) -> Reply:
        return refusal_for(409).reply()

    def keeps_error(self, code: int) -> bool:
        return code == 500  # A 502, 503 or 504 comes from a proxy, which stores nothing.

    def store_error(self, request: Request, reply: Reply) -> Reply | None:
        key, call = self.idempotency_key(request), _call(request)
        return self._store(key, call, reply, request.now) if key and call else None

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        return refusal_for(code).reply(retry_after)

    def handle(self, request: Request) -> Reply:
        call = _call(request)
        if call is None:
            refusal = PaymentRefusal(f"Unrecognized request URL ({request.path}).", status=404)
            return unserved(refusal.reply(), "payments", request)
        if json_object(request.body):
            return PaymentRefusal("The body must be application/x-www-form-urlencoded.").reply()
        key = self.idempotency_key(request)
        if key and len(key) > _MAX_KEY_LENGTH:
            return PaymentRefusal(
                f"An idempotency key has at most {_MAX_KEY_LENGTH} characters."
            ).reply()
        if key in self._stored and request.now - self._stored[key].at < self.key_lifetime_s:
            return self._replay(key, call)
        self._ledger.now = int(request.now)
        try:
            reply = self._execute(call)
        except FieldNotKept as gap:
            return unserved(gap.reply(), "payments", request, f"by {gap.field}")
        except PaymentRefusal as refusal:
            reply = refusal.reply()
            if not refusal.begun:
                return reply
        return self._store(key, call, reply, request.now) if key else reply

    def _store(self, key: str, call: _Call, reply: Reply, now: float) -> Reply:
        """A retry would only get the same again, and Stripe says so."""
        headers = {**reply.headers, "Idempotency-Key": key, "Stripe-Should-Retry": "false"}
        self._stored[key] = _Stored(call.fingerprint(), replace(reply, headers=headers), now)
        return self._stored[key].reply

    def _replay(self, key: str, call: _Call) -> Reply:
        first_call, reply, _ = self._stored[key]
        if call.fingerprint() != first_call:
            message = f"The idempotency key '{key}' was first used with other parameters."
            return PaymentRefusal(message, kind="idempotency_error").reply()
        headers = {**reply.headers, "Idempotent-Replayed": "true"}
        return replace(reply, headers=headers, effect=None, replayed=True)

    def _execute(self, call: _Call) -> Reply:
        ledger, params = self._ledger, Params(call.pairs)
        if call.verb == "list":
            return _success(ledger.page(call.kind, params))
        if call.verb == "search":
            return _success(ledger.search(call.kind, params))
        # Checked before the write, so that a refusal cannot hide an effect.
        params.mapping("expand")
        if call.verb == "create":
            record, identity = CREATE[call.kind](ledger, params)
        else:
            record = ledger.get(call.kind, call.record_id)
            if call.verb == "get":
                return _success(ledger.expanded(record, params))
            record, identity = ACT_ON[call.verb, call.kind](ledger, params, record)
        undoes = call.verb in ("cancel", "delete") or call.kind == "refund"
        # An update sets fields to values, so the same one again leaves them as they were.
        replaces = f"{record['id']} {sorted(params.data)}" if call.verb == "update" else ""
        operation = f"{call.verb} {call.kind}"
        effect = Effect(operation, identity, params.data, replaces=replaces, undoes=undoes)
        return replace(_success(ledger.expanded(record, params)), effect=effect)


def _call(request: Request) -> _Call | None:
    match = _PATH.fullmatch(request.path)
    if match is None:
        return None
    kind, record_id, action = match.groups("")
    if record_id == "search":
        verbs = {"GET": "search"} if kind in FIELDS and not action else {}
    elif action:
        verbs = {"POST": action}
    elif record_id:
        verbs = {"GET": "get", "POST": "update", "DELETE": "delete"}
    else:
        verbs = {"GET": "list", "POST": "create"}
    verb = verbs.get(request.method, "")
    if verb not in ("get", "list", "search", "create") and (verb, kind) not in ACT_ON:
        return None
    pairs = parse_qsl(request.query, keep_blank_values=True) + form_pairs(request)
    return _Call(verb, kind, record_id, pairs)


def _success(record: Record) -> Reply:
    return json_reply(record, headers={"Request-Id": fresh_id("req_")})
