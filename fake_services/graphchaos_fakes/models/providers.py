"""Each provider's names, error bodies and headers."""

from __future__ import annotations

import math
from datetime import UTC, datetime

from graphchaos_fakes.models.chat import ChatCompletions
from graphchaos_fakes.models.conversation import Json, Refusal
from graphchaos_fakes.models.messages import Messages
from graphchaos_fakes.models.model import Model
from graphchaos_fakes.models.responses import Responses
from graphchaos_fakes.replies import decimal, fresh_id, reason

_DUMMY_KEY = "graphchaos-dummy-key"
_LIMITS = {"requests": 10_000, "tokens": 2_000_000}
# Without these litellm downloads its tables on import.
_LITELLM_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
# Status: type, code, message.
_OPENAI_ERRORS: dict[int, tuple[str, str | None, str]] = {
    401: ("invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
    429: ("requests", "rate_limit_exceeded", "Rate limit reached for requests."),
    500: ("server_error", None, "The server had an error while processing your request."),
    503: ("server_error", "server_is_overloaded", "The server is overloaded. Try again later."),
}
# Status: type, message.
_ANTHROPIC_ERRORS = {
    401: ("authentication_error", "invalid x-api-key"),
    402: ("billing_error", "There is a problem with your billing."),
    403: ("permission_error", "Your API key may not use this resource."),
    404: ("not_found_error", "Not found"),
    413: ("request_too_large", "The request exceeds the maximum size."),
    429: ("rate_limit_error", "This request would exceed your organization's rate limit."),
    504: ("timeout_error", "The request timed out."),
    529: ("overloaded_error", "Overloaded"),
}


class OpenAI(Model):
    kind = "openai"
    hosts = ("api.openai.com",)
    formats = (ChatCompletions, Responses)

    def environment(self, url: str) -> dict[str, str]:
        base = f"{url.rstrip('/')}/v1"
        names = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
        return {**dict.fromkeys(names, base), "OPENAI_API_KEY": _DUMMY_KEY, **_LITELLM_OFFLINE}

    def error_body(self, code: int, refusal: Refusal | None) -> Json:
        usual = "server_error" if code >= 500 else "invalid_request_error"
        kind, name, message = _OPENAI_ERRORS.get(code, (usual, None, f"{reason(code)}."))
        param = refusal.param if refusal else None
        error = {"message": str(refusal or message), "type": kind, "param": param, "code": name}
        return {"error": error}

    def headers(self, now: float, exhausted_for: float | None) -> dict[str, str]:
        headers = {"x-request-id": fresh_id("req_")}
        for unit, limit in _LIMITS.items():
            headers[f"x-ratelimit-limit-{unit}"] = str(limit)
            headers[f"x-ratelimit-remaining-{unit}"] = _remaining(unit, exhausted_for)
            headers[f"x-ratelimit-reset-{unit}"] = f"{decimal(exhausted_for or 0)}s"
        return headers


class Anthropic(Model):
    kind = "anthropic"
    hosts = ("api.anthropic.com",)
    formats = (Messages,)

    def environment(self, url: str) -> dict[str, str]:
        base = url.rstrip("/")
        names = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL")
        return {**dict.fromkeys(names, base), "ANTHROPIC_API_KEY": _DUMMY_KEY, **_LITELLM_OFFLINE}

    def error_body(self, code: int, refusal: Refusal | None) -> Json:
        usual = "api_error" if code >= 500 else "invalid_request_error"
        kind, message = _ANTHROPIC_ERRORS.get(code, (usual, reason(code)))
        error = {"type": kind, "message": str(refusal or message)}
        return {"type": "error", "error": error, "request_id": fresh_id("req_")}

    def headers(self, now: float, exhausted_for: float | None) -> dict[str, str]:
        reset = datetime.fromtimestamp(math.ceil(now + (exhausted_for or 0)), UTC)
        headers = {"request-id": fresh_id("req_")}
        for unit, limit in _LIMITS.items():
            headers[f"anthropic-ratelimit-{unit}-limit"] = str(limit)
            headers[f"anthropic-ratelimit-{unit}-remaining"] = _remaining(unit, exhausted_for)
            headers[f"anthropic-ratelimit-{unit}-reset"] = f"{reset:%Y-%m-%dT%H:%M:%SZ}"
        return headers


def _remaining(unit: str, exhausted_for: float | None) -> str:
    return "0" if unit == "requests" and exhausted_for is not None else str(_LIMITS[unit] - 1)
