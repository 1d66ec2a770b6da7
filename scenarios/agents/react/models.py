"""Picks a model for the task, retries it, and falls back to a second provider."""

import re
from typing import Any

import litellm
import openai
import tenacity

ROUTES = {
    "billing": ["openai/gpt-4o", "anthropic/claude-sonnet-4-5"],
    "chat": ["openai/gpt-4o-mini", "anthropic/claude-haiku-4-5"],
}
ATTEMPTS = 3
LONGEST_PAUSE_S = 10  # Past this, the next provider is quicker.

litellm.suppress_debug_info = True
backoff = tenacity.wait_exponential(multiplier=0.25) + tenacity.wait_random(0, 0.1)


class NoModel(Exception):
    """Every model on the route failed."""


def task_of(text: str) -> str:
    return "billing" if re.search(r"\b(pay|invoice|bill)", text, re.IGNORECASE) else "chat"


def retry_after(error: BaseException) -> float:
    headers = getattr(error, "litellm_response_headers", None) or {}
    try:
        return float(headers.get("retry-after", 0))
    except ValueError:
        return 0


def worth_retrying(error: BaseException) -> bool:
    status = getattr(error, "status_code", 0)
    return (status in (408, 429) or status >= 500) and retry_after(error) <= LONGEST_PAUSE_S


@tenacity.retry(
    retry=tenacity.retry_if_exception(worth_retrying),
    wait=lambda state: retry_after(state.outcome.exception()) + backoff(state),
    stop=tenacity.stop_after_attempt(ATTEMPTS),
    reraise=True,
)
async def ask(model: str, **request: Any) -> Any:
    # The SDK's own retries are off. Left on, they would multiply with these.
    response = await litellm.acompletion(model, max_retries=0, **request)
    return response.choices[0].message


async def complete(task: str, errors: list[dict[str, str]], **request: Any) -> tuple[str, Any]:
    """The model that answered, and its message. Each model that failed is added to `errors`."""
    for model in ROUTES[task]:
        try:
            return model, await ask(model, **request)
        except openai.OpenAIError as error:  # The base of LiteLLM's errors, for every provider.
            errors.append({"source": model, "message": type(error).__name__})
    raise NoModel
