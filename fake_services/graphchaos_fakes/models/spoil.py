"""The ways in which a model's answer goes wrong."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from graphchaos_fakes.models.conversation import Conversation, ModelAnswer
from graphchaos_fakes.models.wire import Frame

_CUT_CHARACTERS = 2


def with_invalid_arguments(answer: ModelAnswer) -> ModelAnswer:
    first, *rest = answer.calls
    # Not merely unfinished, which lenient parsers would repair.
    broken = first.arguments.replace('"', "'") + "}"
    return replace(answer, calls=(replace(first, arguments=broken), *rest))


def with_unknown_tool(answer: ModelAnswer, asked: Conversation) -> ModelAnswer:
    first, *rest = answer.calls
    name = f"{first.name}_v2"
    while any(tool.name == name for tool in asked.tools):
        name += "_v2"
    return replace(answer, calls=(replace(first, name=name), *rest))


def without_its_end(answer: ModelAnswer) -> ModelAnswer:
    if not answer.calls:
        return replace(answer, text=(answer.text or "")[:-_CUT_CHARACTERS])
    *rest, last = answer.calls
    cut = replace(last, arguments=last.arguments[:-_CUT_CHARACTERS])
    return replace(answer, calls=(*rest, cut))


def through_fragment(frames: Iterable[Frame], which: int) -> list[Frame]:
    """The stream as far as one of its fragments: 0 is the first and -1 the last."""
    stream = list(frames)
    positions = [at for at, frame in enumerate(stream) if frame.is_fragment] or [0]
    return stream[: positions[which] + 1]
