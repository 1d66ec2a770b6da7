"""Stripe's error bodies."""

from __future__ import annotations

from graphchaos_fakes.base import Reply
from graphchaos_fakes.replies import fresh_id, json_reply, reason, retry_after_header

_INVALID = "invalid_request_error"
_BY_STATUS: dict[int, tuple[str, str | None, str]] = {
    400: (_INVALID, None, "The request is invalid."),
    401: (_INVALID, None, "Invalid API Key provided."),
    402: ("card_error", "card_declined", "Your card was declined."),
    403: (_INVALID, None, "This key does not have the permissions for this request."),
    404: (_INVALID, "resource_missing", "The requested resource does not exist."),
    409: (_INVALID, "idempotency_key_in_use", "Another request with this key is in progress."),
    429: (_INVALID, "rate_limit", "Request rate limit exceeded."),
}


class PaymentRefusal(Exception):
    """An error reply. Stripe stores it under the idempotency key only if work had `begun`."""

    def __init__(
        self,
        message: str,
        *,
        status: int = 400,
        kind: str = _INVALID,
        code: str | None = None,
        param: str | None = None,
        begun: bool = False,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.begun = begun
        fields = {"type": kind, "code": code, "message": message, "param": param}
        self.fields = {name: value for name, value in fields.items() if value is not None}
        if code == "card_declined":
            self.fields["decline_code"] = "generic_decline"

    def reply(self, retry_after: float | None = None) -> Reply:
        headers = {"Request-Id": fresh_id("req_"), **retry_after_header(retry_after)}
        if self.status == 429:
            headers["Stripe-Rate-Limited-Reason"] = "global-rate"
        return json_reply({"error": self.fields}, self.status, headers)


def refusal_for(status: int) -> PaymentRefusal:
    fallback = ("api_error" if status >= 500 else _INVALID, None, f"{reason(status)}.")
    kind, code, message = _BY_STATUS.get(status, fallback)
    return PaymentRefusal(message, status=status, kind=kind, code=code, begun=True)
