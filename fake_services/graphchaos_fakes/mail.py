"""SendGrid's v3 mail API. It has no idempotency key: every accepted request sends a mail."""

from __future__ import annotations

import math
import re
from typing import Any

from graphchaos_fakes.base import Effect, Fake, Reply, Request
from graphchaos_fakes.bodies import parsed_body
from graphchaos_fakes.replies import (
    fresh_id,
    json_reply,
    reason,
    retry_after_header,
    unserved,
    whole_seconds,
)

_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+")
_MESSAGES = {
    401: "The provided authorization grant is invalid, expired, or revoked",
    403: "access forbidden",
    429: "too many requests",
}


class _Invalid(Exception):
    def __init__(self, field: str | None, message: str) -> None:
        super().__init__(message)
        self.field = field


class Mail(Fake):
    hosts = ("api.sendgrid.com", "api.eu.sendgrid.com")

    @property
    def has_effects(self) -> bool:
        return True

    def handle(self, request: Request) -> Reply:
        if (request.method, request.path.rstrip("/")) != ("POST", "/v3/mail/send"):
            return unserved(self.error(request, 404), "mail", request)
        mail = parsed_body(request)
        try:
            identity = _identity(mail)
        except _Invalid as invalid:
            return _errors(400, str(invalid), invalid.field, {})
        if _in_sandbox(mail):
            return Reply(200)
        effect = Effect("send mail", identity, mail, content=_text(mail))
        return Reply(202, {"X-Message-Id": fresh_id()}, effect=effect)

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        headers = retry_after_header(retry_after)
        if code == 429:
            headers["X-RateLimit-Limit"] = "600"
            headers["X-RateLimit-Remaining"] = "0"
            # Not before Retry-After, so that a client may obey either.
            reset = request.now + whole_seconds(retry_after or 1)
            headers["X-RateLimit-Reset"] = str(math.ceil(reset))
        return _errors(code, _MESSAGES.get(code, reason(code).lower()), None, headers)


def _errors(code: int, message: str, field: str | None, headers: dict[str, str]) -> Reply:
    error = {"message": message, "field": field, "help": None}
    return json_reply({"errors": [error]}, code, headers)


def _identity(mail: Any) -> dict[str, Any]:
    """Validate the mail, and say whom it goes to and about what."""
    if not isinstance(mail, dict):
        raise _Invalid(None, "Bad Request")
    _address(mail.get("from"), "from.email")
    template = mail.get("template_id")
    recipients: list[str] = []
    subjects: set[str] = set()
    for index, envelope in enumerate(_objects(mail.get("personalizations"), "personalizations")):
        for line in ("to", "cc", "bcc"):
            if line == "to" or envelope.get(line):
                field = f"personalizations.{index}.{line}"
                recipients += [_address(one, field) for one in _objects(envelope.get(line), field)]
        subject = envelope.get("subject") or mail.get("subject")
        if not subject and not template:
            raise _Invalid("subject", "A subject is required unless a template is used.")
        subjects.add(str(subject or f"template {template}"))
    if not template and not all(p.get("value") for p in _objects(mail.get("content"), "content")):
        raise _Invalid("content.0.value", "The content value must be at least one character.")
    return {"recipients": sorted(recipients), "subject": " | ".join(sorted(subjects))}


def _text(mail: dict[str, Any]) -> dict[str, Any]:
    filled_in = [each.get("dynamic_template_data") for each in mail["personalizations"]]
    return {"text": mail.get("content"), "template_data": filled_in}


def _objects(value: Any, field: str) -> list[dict[str, Any]]:
    if not (isinstance(value, list) and value and all(isinstance(one, dict) for one in value)):
        raise _Invalid(field, f"{field} is required, and must hold at least one object.")
    return value


def _address(person: Any, field: str) -> str:
    address = person.get("email") if isinstance(person, dict) else None
    if not isinstance(address, str) or not _ADDRESS.fullmatch(address):
        raise _Invalid(field, "Does not contain a valid address.")
    return address.lower()


def _in_sandbox(mail: Any) -> bool:
    for name in ("mail_settings", "sandbox_mode", "enable"):
        mail = mail.get(name) if isinstance(mail, dict) else None
    return mail is True
