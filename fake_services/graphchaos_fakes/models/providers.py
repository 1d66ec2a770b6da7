"""Each provider's names, error bodies and headers."""

from __future__ import annotations

import math
from datetime import UTC, datetime
from typing import ClassVar

from graphchaos_fakes.base import Reply, Request
from graphchaos_fakes.models import embeddings, messages
from graphchaos_fakes.models.chat import ChatCompletions, CompatibleChat
from graphchaos_fakes.models.conversation import Json, Refusal
from graphchaos_fakes.models.converse import Converse
from graphchaos_fakes.models.gemini import GenerateContent, counted
from graphchaos_fakes.models.model import Model
from graphchaos_fakes.models.ollama import OllamaChat
from graphchaos_fakes.models.responses import Responses
from graphchaos_fakes.replies import (
    decimal,
    fresh_id,
    json_reply,
    reason,
    retry_after_header,
    whole_seconds,
)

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
# Status: name, message.
_GEMINI_ERRORS = {
    401: ("UNAUTHENTICATED", "The request has invalid authentication credentials."),
    403: ("PERMISSION_DENIED", "Your API key does not have the required permissions."),
    404: ("NOT_FOUND", "The requested resource was not found."),
    429: ("RESOURCE_EXHAUSTED", "You exceeded your current quota."),
    503: ("UNAVAILABLE", "The model is overloaded. Please try again later."),
    504: ("DEADLINE_EXCEEDED", "The deadline expired before the operation could complete."),
}
_BEDROCK_ERRORS = {
    403: "AccessDenied",
    404: "ResourceNotFound",
    408: "ModelTimeout",
    429: "Throttling",
    503: "ServiceUnavailable",
}
# Status: code, message.
_AZURE_ERRORS = {
    401: ("401", "Access denied due to an invalid subscription key or a wrong endpoint."),
    404: ("DeploymentNotFound", "The API deployment for this resource does not exist."),
    429: ("429", "Requests to this deployment have exceeded its rate limit."),
}


class OpenAI(Model):
    kind = "openai"
    hosts: ClassVar[tuple[str, ...]] = ("api.openai.com",)
    formats = (ChatCompletions, Responses)
    computations = {
        "/embeddings": embeddings.openai_embeddings,
        "/text-embedding": embeddings.dashscope_embeddings,
    }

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


class Azure(OpenAI):
    kind = "azure"
    hosts = (
        "*.openai.azure.com",
        "*.cognitiveservices.azure.com",
        "*.services.ai.azure.com",
        "*.api.cognitive.microsoft.com",
        "*.openai.azure.us",
        "*.openai.azure.cn",
    )

    def environment(self, url: str) -> dict[str, str]:
        return {
            **dict.fromkeys(("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"), url.rstrip("/")),
            **dict.fromkeys(("AZURE_OPENAI_API_KEY", "AZURE_API_KEY"), _DUMMY_KEY),
            **dict.fromkeys(("OPENAI_API_VERSION", "AZURE_API_VERSION"), "2024-10-21"),
            **_LITELLM_OFFLINE,
        }

    def error_body(self, code: int, refusal: Refusal | None) -> Json:
        if code not in _AZURE_ERRORS:
            return super().error_body(code, refusal)
        name, message = _AZURE_ERRORS[code]
        return {"error": {"code": name, "message": message}}

    def headers(self, now: float, exhausted_for: float | None) -> dict[str, str]:
        return super().headers(now, exhausted_for) | {"apim-request-id": fresh_id()}


class Gemini(Model):
    kind = "gemini"
    hosts: ClassVar[tuple[str, ...]] = ("generativelanguage.googleapis.com",)
    formats = (GenerateContent, CompatibleChat)
    computations = {
        ":countTokens": counted,
        ":embedContent": embeddings.gemini_embedding,
        ":batchEmbedContents": embeddings.gemini_embeddings,
    }

    def environment(self, url: str) -> dict[str, str]:
        keys = dict.fromkeys(("GOOGLE_API_KEY", "GEMINI_API_KEY"), _DUMMY_KEY)
        return {"GOOGLE_GEMINI_BASE_URL": url.rstrip("/"), **keys, **_LITELLM_OFFLINE}

    def error_body(self, code: int, refusal: Refusal | None) -> Json:
        usual = "INTERNAL" if code >= 500 else "INVALID_ARGUMENT"
        status, message = _GEMINI_ERRORS.get(code, (usual, f"{reason(code)}."))
        return {"error": {"code": code, "message": str(refusal or message), "status": status}}

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        body = self.error_body(code, None)
        if retry_after is not None:
            kind = "type.googleapis.com/google.rpc.RetryInfo"
            body["error"]["details"] = [
                {"@type": kind, "retryDelay": f"{whole_seconds(retry_after)}s"}
            ]
        return json_reply(body, code, retry_after_header(retry_after))

    def headers(self, now: float, exhausted_for: float | None) -> dict[str, str]:
        return {}


class Vertex(Gemini):
    kind = "vertex"
    hosts = ("aiplatform.googleapis.com", "*-aiplatform.googleapis.com")

    def environment(self, url: str) -> dict[str, str]:
        """No base URL: given one, Google's SDK leaves the model's path out of its requests."""
        return {"GOOGLE_CLOUD_PROJECT": "graphchaos", "GOOGLE_CLOUD_LOCATION": "us-central1"}


class Ollama(Model):
    kind = "ollama"
    hosts = ("localhost:11434",)
    formats = (OllamaChat, CompatibleChat)
    computations = {
        "/api/embed": embeddings.ollama_embeddings,
        "/v1/embeddings": embeddings.openai_embeddings,
    }

    def environment(self, url: str) -> dict[str, str]:
        return {"OLLAMA_HOST": url.rstrip("/")}

    def error_body(self, code: int, refusal: Refusal | None) -> Json:
        return {"error": str(refusal or reason(code))}

    def headers(self, now: float, exhausted_for: float | None) -> dict[str, str]:
        return {}


class Bedrock(Model):
    kind = "bedrock"
    hosts = ("bedrock-runtime.*.amazonaws.com",)
    formats = (Converse,)

    def environment(self, url: str) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": url.rstrip("/"),
            "AWS_DEFAULT_REGION": "us-east-1",
            **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), _DUMMY_KEY),
        }

    def error_body(self, code: int, refusal: Refusal | None) -> Json:
        name = _BEDROCK_ERRORS.get(code, "InternalServer" if code >= 500 else "Validation")
        return {"__type": f"{name}Exception", "message": str(refusal or reason(code))}

    def headers(self, now: float, exhausted_for: float | None) -> dict[str, str]:
        return {"x-amzn-RequestId": fresh_id()}


class Anthropic(Model):
    kind = "anthropic"
    hosts = ("api.anthropic.com",)
    formats = (messages.Messages,)
    computations = {"/count_tokens": messages.counted}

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
