"""Putting a reply together."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from graphchaos_fakes.content import prose
from graphchaos_fakes.models.conversation import Conversation, Speech, Tool
from graphchaos_fakes.models.improvising import prompts, reading, sql
from graphchaos_fakes.models.improvising.tools import Step, next_step
from graphchaos_fakes.values import Draw, KnownValues, improvise
from graphchaos_fakes.values.scalars import marked


def improvised(asked: Conversation, seed: int, variant: int) -> Speech:
    starts = reading.turn_starts(asked.messages)
    step = next_step(asked, asked.messages[starts[-1] :], variant)
    draw = _draw(asked, step, seed)
    if not step.tools:
        return Speech(_text(asked, draw))
    if not step.finishes:
        # Arguments ignore how the turn has gone, or any fault would change the effects after it.
        take = reading.last_take(asked.messages[: starts[-1] + 1]) + 1
        salt = f"{draw.salt}/{len(starts)}"
        draw = Draw(seed, step.variant, salt, take, sparing=step.variant % 2 == 0)
    first = _call(asked, step.tools[0], draw)
    if len(step.tools) == 1:
        return Speech(calls=(first,))
    # So one reply has a call with the optional arguments, and one without.
    again = replace(draw, salt=f"{draw.salt}/second", sparing=not draw.sparing)
    seconds = [
        _call(asked, step.tools[1], again),
        _call(asked, step.tools[1], again, KnownValues()),
    ]
    if asked.knows and step.tools[0] == step.tools[1]:
        del seconds[0]  # It would act twice on the one row that it knows, as no real model does.
    seconds += [_call(asked, step.spare, draw)] if step.spare else []
    return Speech(calls=(first, *[call for call in seconds if call != first][:1]))


def _draw(asked: Conversation, step: Step, seed: int) -> Draw:
    spoken = [m for m in asked.messages if m.role in ("user", "assistant") and not m.calls]
    own = {tool.name for tool in step.tools}
    repeats = sum(call.name in own for message in asked.messages for call in message.calls)
    take = reading.last_take(asked.messages)
    return Draw(
        seed,
        step.variant,
        # A structured response that was refused is tried again with other values.
        salt=f"0/{repeats if step.finishes else 0}/{reading.gist(asked.prompt)}",
        take=take + 1,
        depth=max(take, len(spoken) - 1 + repeats),
        turns=sum(m.role == "assistant" or bool(m.name) for m in spoken) + repeats,
    )


def _call(
    asked: Conversation, tool: Tool, draw: Draw, known: KnownValues | None = None
) -> tuple[str, Any]:
    known = known or reading.knowledge(asked, tool.name)
    arguments = improvise({"type": "object"} | tool.schema, draw, known, tool.name)
    arguments = arguments if isinstance(arguments, dict) else {}
    return tool.name, arguments | sql.arguments(tool, arguments, asked.knows, draw)


def _text(asked: Conversation, draw: Draw) -> str:
    known = reading.knowledge(asked)
    if asked.schema:
        value = improvise(asked.schema, draw, known)
        return json.dumps(value) if asked.wants_json else str(value)
    instructions = [asked.prompt, *(m.text for m in asked.messages if m.role == "system")]
    if schema := next(filter(None, map(prompts.json_asked_for, instructions)), None):
        return json.dumps(improvise(schema, draw, known))
    text = marked(prose(draw.seed, draw.salt), draw.take)
    if asked.wants_json:
        return json.dumps({"answer": text})
    if tags := [tag for tag in asked.says if any(tag in each for each in instructions)]:
        return " ".join((text, *tags))
    if schema := next(filter(None, map(prompts.word_asked_for, instructions)), None):
        return str(improvise(schema, draw, name="score"))
    signal = next(filter(None, map(prompts.closing_signal, instructions)), None)
    if signal and draw.choose("signal", ("", ""), way_out=1):
        return signal
    schema = next(filter(None, map(prompts.json_shown, instructions)), None)
    return json.dumps(improvise(schema, draw, known)) if schema else text
