"""Another reply that a model could have given: the same decisions, in other amounts and words.

What the conversation dictates stays, and so do ids, choices and scores. A real model would keep
them too, and to change one would ask the agent for other work.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graphchaos_fakes.models.conversation import Conversation, Json, ModelAnswer
from graphchaos_fakes.values.names import vocabulary, words
from graphchaos_fakes.values.walker import is_valid

_AMOUNTS = vocabulary(
    "amount cent dollar usd eur price total sum cost fee tip refund credit discount payout budget "
    "quantity qty unit seat guest point minute duration"
)
_PROSE = vocabulary(
    "text content message body subject title description summary reason note comment answer reply"
)
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
_CODE = re.compile(
    r"[{}<>=*`\\]|\w\(|^\s*(?i:select|insert|update|delete)\b.*\b(?i:from|into|set)\b"
)
_LEAST_WORDS = 4  # Fewer may be a verdict that the agent routes on.

Path = tuple[str | int, ...]


def retold(asked: Conversation, answer: ModelAnswer, take: int) -> ModelAnswer | None:
    """Each `take`, from 1, is another one. None if the model had no freedom."""
    teller = _Teller(asked, take)
    schemas = {tool.name: tool.schema for tool in asked.tools}
    calls = tuple(
        replace(call, arguments=teller.tell(call.arguments, schemas.get(call.name, {})))
        for call in answer.calls
    )
    other = replace(
        answer, text=answer.text and teller.tell(answer.text, asked.schema), calls=calls
    )
    return None if other == answer else other


class _Teller:
    def __init__(self, asked: Conversation, take: int) -> None:
        self._take = take
        said = [message.text for message in asked.messages]
        said += [call.arguments for message in asked.messages for call in message.calls]
        self._said = "\n".join(said)
        self._numbers = {float(each.replace(",", "")) for each in _NUMBER.findall(self._said)}
        spoken = set(re.findall(r"[a-z]+", self._said.lower()))
        self._numbers |= {at for at, word in enumerate(_NUMBER_WORDS.split()) if word in spoken}

    def tell(self, text: str, schema: Json) -> str:
        try:
            data = usual = json.loads(text)
        except (ValueError, RecursionError):
            return next(self._texts("", text), text)
        for path, value in list(_leaves(data, ())):
            name = next((step for step in reversed(path) if isinstance(step, str)), "")
            others = (_with(data, path, other) for other in self._others(name, value))
            data = next((other for other in others if is_valid(schema, other)), data)
        return text if data is usual else json.dumps(data, separators=(",", ":"))

    def _others(self, name: str, value: Any) -> Iterator[Any]:
        if isinstance(value, str):
            is_whole = re.fullmatch(r"[1-9]\d{0,14}", value)
            yield from map(str, self._amounts(name, int(value))) if is_whole else ()
            yield from self._texts(name, value)
        elif type(value) in (int, float):
            yield from self._amounts(name, value)

    def _amounts(self, name: str, value: float) -> Iterator[float]:
        """Less comes first, since a service may know a limit that the schema does not."""
        if not _AMOUNTS & set(words(name)[-1:]) or not 0 < value < 1e15:
            return
        if not {value, value / 100} & self._numbers:  # It may be in cents.
            others = (round(value - self._take, 6), round(value + self._take, 6))
            yield from (other for other in others if other > 0)

    def _texts(self, name: str, text: str) -> Iterator[str]:
        count, is_sentence = len(text.split()), text.endswith((".", "!", "?"))
        is_prose = (count > 1 and _PROSE & set(words(name)[-1:])) or (
            count >= _LEAST_WORDS and is_sentence
        )
        if is_prose and text not in self._said and not _CODE.search(text):
            yield text + (" That is all." if is_sentence else ", in short") * self._take


def _leaves(data: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(data, dict | list):
        for step, inner in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _leaves(inner, (*path, step))
    else:
        yield path, data


def _with(data: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    copy = data.copy()
    copy[path[0]] = _with(data[path[0]], path[1:], value)
    return copy
