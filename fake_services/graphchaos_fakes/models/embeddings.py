"""Embeddings. Texts that share words lie close together, so a vector search finds them."""

from __future__ import annotations

import base64
import math
import random
import re
import struct
import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from graphchaos_fakes.base import Usage
from graphchaos_fakes.models.conversation import (
    Json,
    Refusal,
    count_tokens,
    dig,
    dig_objects,
    dig_text,
    objects,
    required_text,
)

_MOST_DIMENSIONS = 8192
_MOST_INPUTS = 2048


def openai_embeddings(body: Json) -> tuple[Json, Usage | None]:
    model, given = required_text(body, "model"), body.get("input")
    inputs: Any = [given] if isinstance(given, str) or _is_tokens(given) else given
    is_batch = isinstance(inputs, list) and 0 < len(inputs) <= _MOST_INPUTS
    if not is_batch or not all(isinstance(each, str) or _is_tokens(each) for each in inputs):
        why = f"'input' must be a text or a list of tokens, or 1 to {_MOST_INPUTS} of them."
        raise Refusal(why, "input")
    size = _size(body, "dimensions", 3072 if "large" in model else 1536)
    data = []
    for index, each in enumerate(inputs):
        numbers = _vector(each, size)
        packed = body.get("encoding_format") == "base64" and struct.pack(f"<{size}f", *numbers)
        embedding = base64.b64encode(packed).decode() if packed else numbers
        data.append({"object": "embedding", "index": index, "embedding": embedding})
    tokens = sum(count_tokens(each) if isinstance(each, str) else len(each) for each in inputs)
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "data": data, "model": model, "usage": usage}, Usage(model, tokens, 0)


def dashscope_embeddings(body: Json) -> tuple[Json, Usage | None]:
    """DashScope serves these at the host of its OpenAI-compatible chat."""
    reply, usage = openai_embeddings(body | {"input": dig(body, "input", "texts")})
    vectors = [{"text_index": e["index"], "embedding": e["embedding"]} for e in reply["data"]]
    return {"output": {"embeddings": vectors}, "usage": reply["usage"]}, usage


def ollama_embeddings(body: Json) -> tuple[Json, Usage | None]:
    reply, usage = openai_embeddings({"dimensions": 768} | {k: v for k, v in body.items() if v})
    vectors = [each["embedding"] for each in reply["data"]]
    return {"model": reply["model"], "embeddings": vectors}, usage


def gemini_embedding(body: Json) -> tuple[Json, Usage | None]:
    batch, usage = gemini_embeddings({"model": body.get("model"), "requests": [body]})
    return {"embedding": batch["embeddings"][0]}, usage


def gemini_embeddings(body: Json) -> tuple[Json, Usage | None]:
    model = required_text(body, "model")
    usual = 3072 if model.startswith("gemini-") else 768
    embeddings, tokens = [], 0
    for each in objects(body, "requests", required=True):
        if not (parts := dig_objects(each, "content", "parts")):
            raise Refusal("content.parts must not be empty.")
        text = " ".join(dig_text(part, "text") for part in parts)
        embeddings.append({"values": _vector(text, _size(each, "outputDimensionality", usual))})
        tokens += count_tokens(text)
    return {"embeddings": embeddings}, Usage(model, tokens, 0)


def _is_tokens(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(n, int) for n in value)


def _size(body: Json, name: str, usual: int) -> int:
    size = usual if body.get(name) is None else body[name]
    if not isinstance(size, int) or not 0 < size <= _MOST_DIMENSIONS:
        raise Refusal(f"'{name}' must be a whole number from 1 to {_MOST_DIMENSIONS}.", name)
    return int(size)


def _vector(content: str | Sequence[int], size: int) -> list[float]:
    features = re.findall(r"\w+", content.lower()) if isinstance(content, str) else content
    counts = [0.0] * size
    for feature in (*features, *pairwise(features), content):
        counts[zlib.crc32(ascii(feature).encode()) % size] += 1
    # With a part in common, unrelated texts still pass a retriever's threshold of one half.
    summed = [own + common for own, common in zip(_unit(counts), _common(size), strict=True)]
    return _unit(summed)


@lru_cache(maxsize=8)
def _common(size: int) -> list[float]:
    dice = random.Random(size)
    return _unit([dice.uniform(0.1, 1) for _ in range(size)])


def _unit(numbers: list[float]) -> list[float]:
    length = math.hypot(*numbers)
    return [number / length for number in numbers]
