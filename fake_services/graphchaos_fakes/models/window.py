"""How each provider refuses a request that is longer than the model's context window.

Clients know this error by its words or its code, so those are the providers' own.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from graphchaos_fakes.models.conversation import Conversation, Json, Refusal, count_tokens
from graphchaos_fakes.models.wire import WireFormat

# A picture costs by its pixels, and not by the length of its encoding.
_PICTURE = re.compile(r'(?:;base64,|"data": ")([\w+/=-]{4000,})')
_PICTURE_TOKENS = 1000
_OPENAI_CODE = "context_length_exceeded"
# The end of the path: message, and for OpenAI's formats the parameter.
_REFUSALS: dict[str, tuple[str, str | None]] = {
    "/chat/completions": (
        "This model's maximum context length is {limit} tokens. However, your messages resulted "
        "in {tokens} tokens. Please reduce the length of the messages.",
        "messages",
    ),
    "/responses": (
        "Your input exceeds the context window of this model. Please adjust your input and try "
        "again.",
        "input",
    ),
    "/messages": ("prompt is too long: {tokens} tokens > {limit} maximum", None),
    ":generateContent": (
        "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({limit}).",
        None,
    ),
}
_NEWER_MODEL = re.compile(r"gpt-[5-9]")
_NEWER_WORDING = (
    "Input tokens exceed the configured limit of {limit} tokens. Your messages resulted in "
    "{tokens} tokens. Please reduce the length of the messages."
)


def overflow(
    wire: WireFormat, asked: Conversation, limit: int, error_body: Callable[[int, Refusal], Json]
) -> Json | None:
    """The body of the 400. None if the request fits."""
    if asked.input_tokens <= limit:
        return None
    pictures = _PICTURE.findall(json.dumps(asked.body))
    tokens = asked.input_tokens - sum(count_tokens(each) - _PICTURE_TOKENS for each in pictures)
    if tokens <= limit:
        return None
    message, param = next(v for end, v in _REFUSALS.items() if wire.path_suffix.endswith(end))
    if param == "messages" and _NEWER_MODEL.match(asked.model):
        message = _NEWER_WORDING
    body = error_body(400, Refusal(message.format(limit=limit, tokens=tokens), param))
    if "param" in body["error"]:
        body["error"]["code"] = _OPENAI_CODE
    return body


def is_overflow(body: str) -> bool:
    messages = (_NEWER_WORDING, *(message for message, _ in _REFUSALS.values()))
    return any(message.partition("{")[0] in body for message in messages)
