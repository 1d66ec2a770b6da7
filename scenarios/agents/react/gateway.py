"""Serves the agent as an OpenAI-compatible endpoint: `uvicorn react.gateway:app`.

`X-Thread-Id` names the conversation. The thread holds the history, so only a request's last
message is read. It has no authentication: keep it on loopback, or put some in front of it.
"""

import asyncio
import json
import os
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any
from weakref import WeakValueDictionary

from fastapi import FastAPI, Header, Response
from fastapi.responses import JSONResponse
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph.state import CompiledStateGraph
from pydantic import BaseModel, Field

from . import agent


class ChatMessage(BaseModel):
    role: str
    content: str


class ChatRequest(BaseModel):
    model: str = "invoice-agent"
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool = False


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with AsyncSqliteSaver.from_conn_string(os.environ.get("THREADS_DB", "threads.db")) as db:
        app.state.graph = agent.build(db)
        yield


app = FastAPI(lifespan=lifespan)
locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


@app.get("/health")
def health() -> dict[str, str]:
    return {"status": "ok"}


@app.post("/v1/chat/completions")
async def chat(
    request: ChatRequest, x_thread_id: Annotated[str | None, Header()] = None
) -> Response:
    thread = x_thread_id or str(uuid.uuid4())
    async with locks.setdefault(thread, asyncio.Lock()):
        text = await respond(app.state.graph, thread, request.messages[-1].content)
    return completion(request, text, {"X-Thread-Id": thread})


async def respond(graph: CompiledStateGraph, thread: str, text: str) -> str:
    config = {"configurable": {"thread_id": thread}}
    messages = (await graph.aget_state(config)).values.get("messages", [])
    # The messages say whether a turn is over. After a crash, `next` can be empty when it is not.
    unfinished = messages and (messages[-1]["role"] != "assistant" or "tool_calls" in messages[-1])
    resent = unfinished and text == agent.this_turn(messages)[0]["content"]
    if unfinished and agent.payments_in(messages[-1]):
        if resent:  # Resuming now would pay without approval.
            return reply_to(messages[-1])
        resume = text == approval(messages[-1])
    else:
        resume = resent or (unfinished and text.startswith("approve "))
    turn = None if resume else {"messages": [{"role": "user", "content": text}]}
    state = await graph.ainvoke(turn, config, durability="sync")
    return reply_to(state["messages"][-1])


def approval(message: agent.Message) -> str:
    """Names what it approves, so that one which is sent twice cannot approve the next payment."""
    return "approve " + " ".join(payment.invoice_id for payment in agent.payments_in(message))


def reply_to(message: agent.Message) -> str:
    if payments := agent.payments_in(message):
        total = sum(payment.amount for payment in payments)
        return f'To pay ${total / 100:.2f}, reply "{approval(message)}".'
    return message["content"] or ""


def completion(request: ChatRequest, text: str, headers: dict[str, str]) -> Response:
    kind, key = (
        ("chat.completion.chunk", "delta") if request.stream else ("chat.completion", "message")
    )
    body: dict[str, Any] = {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": kind,
        "created": int(time.time()),
        "model": request.model,
        "choices": [
            {"index": 0, key: {"role": "assistant", "content": text}, "finish_reason": "stop"}
        ],
    }
    if request.stream:
        events = f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n"
        return Response(events, headers=headers, media_type="text/event-stream")
    return JSONResponse(body, headers=headers)
