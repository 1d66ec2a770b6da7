"""The ReAct loop: the model calls tools until it has an answer, and pauses before it pays.

Messages are plain dicts in OpenAI's format, which LiteLLM translates for each provider.
"""

import asyncio
import json
import operator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from . import models, tools

MOST_ITERATIONS = 10
INSTRUCTIONS = {"role": "system", "content": "You look up invoices, and pay them when asked."}

Message = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    model_timeout_s: float = 60
    tool_timeout_s: float = 10


class State(TypedDict, total=False):
    messages: Annotated[list[Message], operator.add]
    steps: Annotated[list[dict[str, str]], operator.add]
    errors: Annotated[list[dict[str, str]], operator.add]


def this_turn(messages: list[Message]) -> list[Message]:
    """The user's last message, and all that followed it."""
    last = max(index for index, message in enumerate(messages) if message["role"] == "user")
    return messages[last:]


def result(call: dict[str, Any], content: str) -> Message:
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


def sendable(messages: list[Message]) -> list[Message]:
    """Providers refuse a history with broken arguments, or a tool call that has no result."""
    answered = {message.get("tool_call_id") for message in messages}
    history = []
    for message in messages:
        calls = [with_json_arguments(call) for call in message.get("tool_calls", [])]
        history.append(message | {"tool_calls": calls} if calls else message)
        history += [result(call, "Not run.") for call in calls if call["id"] not in answered]
    return history


def with_json_arguments(call: dict[str, Any]) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(json.loads(call["function"]["arguments"]), dict):
            return call
    return call | {"function": call["function"] | {"arguments": "{}"}}


def give_up(reason: str) -> State:
    return {
        "messages": [{"role": "assistant", "content": f"I could not finish: {reason}."}],
        "steps": [{"node": "model", "event": reason}],
    }


async def call_model(state: State, runtime: Runtime[Settings]) -> State:
    turn = this_turn(state["messages"])
    if sum(message["role"] == "assistant" for message in turn) >= MOST_ITERATIONS:
        return give_up(f"stopped at the limit of {MOST_ITERATIONS} steps")
    errors: list[dict[str, str]] = []
    try:
        model, reply = await models.complete(
            models.task_of(turn[0]["content"]),
            errors,
            messages=[INSTRUCTIONS, *sendable(state["messages"])],
            tools=tools.SCHEMAS,
            timeout=(runtime.context or Settings()).model_timeout_s,
        )
    except models.NoModel:
        return give_up("no model is available") | {"errors": errors}
    message = {"role": "assistant", "content": reply.content}
    if reply.tool_calls:
        message["tool_calls"] = [call.model_dump(exclude_none=True) for call in reply.tool_calls]
    step = {"node": "model", "event": f"{model} replied"}
    return {"messages": [message], "steps": [step], "errors": errors}


async def call_tools(state: State, runtime: Runtime[Settings]) -> State:
    timeout_s = (runtime.context or Settings()).tool_timeout_s

    async def answer(call: dict[str, Any]) -> State:
        try:
            content = await tools.run(call, timeout_s)
            event, errors = f"{call['function']['name']} ran", []
        except tools.ToolError as error:
            content = f"Error: {error}"
            event, errors = str(error), [{"source": error.source, "message": str(error)}]
        step = {"node": "tools", "event": event}
        return {"messages": [result(call, content)], "steps": [step], "errors": errors}

    answers = await asyncio.gather(*map(answer, state["messages"][-1]["tool_calls"]))
    return {key: [item for each in answers for item in each[key]] for key in answers[0]}


def payments_in(message: Message) -> list[tools.PayInvoice]:
    parsed = []
    for call in message.get("tool_calls", []):
        with suppress(tools.ToolError):
            parsed.append(tools.parse(call))
    return [tool for tool in parsed if isinstance(tool, tools.PayInvoice)]


def after_model(state: State) -> str:
    message = state["messages"][-1]
    if not message.get("tool_calls"):
        return END
    return "pay" if payments_in(message) else "tools"


def build(checkpointer: BaseCheckpointSaver | None = None) -> CompiledStateGraph:
    builder = StateGraph(State, context_schema=Settings)
    builder.add_node("model", call_model)
    builder.add_node("tools", call_tools)
    builder.add_node("pay", call_tools)  # A node of its own, so that only payments pause.
    builder.add_edge(START, "model")
    builder.add_conditional_edges("model", after_model, ["tools", "pay", END])
    builder.add_edge("tools", "model")
    builder.add_edge("pay", "model")
    return builder.compile(checkpointer, interrupt_before=["pay"])


graph = build()
