"""The form of answer that a prompt asks for in plain words, as a JSON Schema."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from graphchaos_fakes.models.conversation import Json
from graphchaos_fakes.values.names import words
from graphchaos_fakes.values.options import listed

_ASKS = re.compile(
    r"\b(answer|respond|reply|return|output|say|classify|categori[sz]e|choose|select|pick|decide"
    r"|grade|give|route)\b",
    re.IGNORECASE,
)
_WANTS_JSON = re.compile(
    r"\b(answer|respon\w+|reply|return|output|format\w*|give|provide|produce|as|in|valid|only)\b"
    r"[^.\n]{0,60}\bJSON\b|\bJSON (object|array|list|with)\b",
    re.IGNORECASE,
)
_KEYS = re.compile(r"\b(?:keys?|fields?|properties)\b:?(.{1,600}?)(?:\.\s|\.?$|\n\n)", re.I | re.S)
_QUOTED_KEY = re.compile(r"""["'`](\w+)["'`]""")
_MEMBER = re.compile(r"""["'](\w+)["']\s*:\s*(\[[^\]]*\]|[^\n]*?(?=,\s*["']\w+["']\s*:|\n|\}|$))""")
_SCORE = re.compile(
    r"\b(?:only|just|single)\b[^.\n]{0,20}\b(?:number|integer|score)\b"
    r"|\b(?:number|integer|score) only\b",
    re.IGNORECASE,
)
_SIGNAL = re.compile(
    r"\b(?i:say|reply|respond|answer|response|output|write|end)\b[^.\n]{0,20}?"
    r"\b(?!JSON|ONLY|NOT|MUST|HTML|SQL)([A-Z][A-Z_]{3,}(?: [A-Z]{3,})?)\b"
)
_LABEL = re.compile(r"^[ \t]*[-*] ([a-z_]{2,30}) ?[:\uff1a]", re.MULTILINE)
_LISTS = re.compile(r"\b(list|array)\b", re.IGNORECASE)
_MOST_OPENINGS, _REACH = 50, 600
_remembered = functools.lru_cache(maxsize=256)  # Each trial sends the same long prompts.


@_remembered
def json_asked_for(prompt: str) -> Json | None:
    mention = _WANTS_JSON.search(prompt)
    if not mention:
        return None
    after = prompt[mention.start() :]
    found = list(_embedded(after))
    if schemas := [each for each in found if isinstance(each, dict) and "properties" in each]:
        return schemas[-1]
    if found:
        return _like(found[0])
    members = _MEMBER.findall(after[: _REACH * 3]) or re.findall(
        r"^\s*[-*] \W?(\w+)\W?(.*)", after, re.M
    )
    properties = {name: _described(name, hint) for name, hint in members or _named_keys(after)}
    item: Json = {"properties": properties} if properties else {}
    if _LISTS.search(after[: mention.end() - mention.start() + 6]):
        return {"type": "array", "items": item}
    return item or None


@_remembered
def word_asked_for(prompt: str) -> Json | None:
    for ask in _ASKS.finditer(prompt):
        sentence = re.split(r"(?<=[a-z'\"])[.?!]\s", prompt[ask.start() :][:_REACH])[0]
        if options := listed(sentence, loosely=True):
            return {"enum": options}
    # In any language, a prompt may list labels and then stop at "Label:".
    if prompt.rstrip().endswith((":", "\uff1a")) and (labels := _LABEL.findall(prompt))[1:]:
        return {"enum": labels}
    if _SCORE.search(prompt):
        return {"type": "integer", "description": prompt}
    signals = list(dict.fromkeys(_SIGNAL.findall(prompt)))
    return {"enum": signals} if len(signals) > 1 else None


@_remembered
def closing_signal(prompt: str) -> str | None:
    """The word in "when you are done, say FINAL ANSWER"."""
    return found[1] if (found := _SIGNAL.search(prompt)) else None


def _embedded(text: str) -> Iterator[Any]:
    end = 0
    for opening in list(re.finditer(r"\{\s*\"|\[\s*[{\"]", text))[:_MOST_OPENINGS]:
        if opening.start() >= end:
            try:
                found, end = json.JSONDecoder().raw_decode(text, opening.start())
            except (ValueError, RecursionError):
                if not end:
                    return  # A sketch, whose inner parts must not be taken for the whole.
            else:
                yield found


def _like(example: Any, depth: int = 0) -> Json:
    if isinstance(example, dict) and depth < 8:
        return {"properties": {name: _like(each, depth + 1) for name, each in example.items()}}
    if isinstance(example, list) and depth < 8:
        return {"type": "array", "items": _like(example[0], depth + 1) if example else {}}
    if isinstance(example, bool):
        return {"type": "boolean"}
    if isinstance(example, float) and 0 <= example <= 1:
        return {"type": "number", "minimum": 0, "maximum": 1}
    if isinstance(example, int | float):
        return {"type": "integer"}
    options = listed(f"one of {example}") if re.search(r"\||/| or ", str(example)) else []
    return {"enum": options} if options else {"type": "string"}


def _named_keys(text: str) -> list[tuple[str, str]]:
    keys = _KEYS.search(text)
    if not keys:
        return []
    # What is in brackets describes the key before it.
    parts = re.findall(r"""(["'`]?\w+["'`]?)\s*(\([^)]*\))?""", keys[1])
    quoted = [(name.strip("\"'`"), hint) for name, hint in parts if _QUOTED_KEY.fullmatch(name)]
    return quoted or [(name, hint) for name, hint in parts if name not in ("and", "are", "the")]


def _described(name: str, hint: str) -> Json:
    said = set(words(hint))
    if hint.startswith("[") or said & {"list", "array"}:
        members = {key: _described(key, inner) for key, inner in _MEMBER.findall(hint[1:])}
        return {"type": "array", "items": {"properties": members} if members else {}}
    if said & {"bool", "boolean", "true", "false"} or words(name)[:1] in (("is",), ("need",)):
        return {"type": "boolean"}
    if options := listed(hint, loosely=True):
        return {"enum": options}
    if said & {"int", "integer", "number", "float"} or re.match(r"\W*\d", hint):
        return {"type": "number" if "float" in said else "integer", "description": hint}
    return {"type": "integer"} if name in ("score", "rating") else {"type": "string"}
