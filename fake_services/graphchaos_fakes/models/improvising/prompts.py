"""The form of answer that a prompt asks for in plain words, as a JSON Schema."""

from __future__ import annotations

import functools
import re

from graphchaos_fakes.models.conversation import Json
from graphchaos_fakes.models.improvising.sketches import described, merged, sketched_in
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
_MEMBER = re.compile(r"""["'](\w+)["']\s*:(.*?)(?=,\s*["']\w+["']\s*:|$)""", re.MULTILINE)
_BULLET = re.compile(r"^\s*[-*] \W?(\w+)\W?(.*)", re.MULTILINE)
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
_REACH = 600
_remembered = functools.lru_cache(maxsize=256)  # Each trial sends the same long prompts.


@_remembered
def json_asked_for(prompt: str) -> Json | None:
    mention = _WANTS_JSON.search(prompt)
    if not mention:
        return None
    after = prompt[mention.start() :]
    if found := _likeliest(after):
        return found
    members = _MEMBER.findall(after[: _REACH * 3]) or _BULLET.findall(after) or _named_keys(after)
    properties = {name: described(name, hint.strip(" :,")) for name, hint in members}
    item: Json = {"properties": properties} if properties else {}
    if _LISTS.search(after[: mention.end() - mention.start() + 6]):
        return {"type": "array", "items": item}
    return item or None


@_remembered
def json_shown(prompt: str) -> Json | None:
    """In any language, a prompt may say JSON and then sketch it."""
    said = re.search("json", prompt, re.IGNORECASE)
    return _likeliest(prompt[said.start() :]) if said else None


def _likeliest(text: str) -> Json | None:
    found = list(sketched_in(text))
    if stated := [each for each in found if each.is_stated]:
        return stated[-1].schema
    return merged([each.schema for each in found]) if found else None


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


def _named_keys(text: str) -> list[tuple[str, str]]:
    keys = _KEYS.search(text)
    if not keys:
        return []
    # What is in brackets describes the key before it.
    parts = re.findall(r"""(["'`]?\w+["'`]?)\s*(\([^)]*\))?""", keys[1])
    quoted = [(name.strip("\"'`"), hint) for name, hint in parts if _QUOTED_KEY.fullmatch(name)]
    return quoted or [(name, hint) for name, hint in parts if name not in ("and", "are", "the")]
