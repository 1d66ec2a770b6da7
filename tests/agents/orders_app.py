"""An app whose graph charges for an order. Each route runs it in another way."""

import asyncio
import os
import sqlite3
import uuid
from contextlib import asynccontextmanager, closing
from typing import TypedDict

import httpx
from fastapi import BackgroundTasks, FastAPI, Request
from fastapi.responses import StreamingResponse
from langgraph.graph import START, StateGraph


class Order(TypedDict):
    key: str


async def charge(order):
    async with httpx.AsyncClient(base_url=os.environ["PAYMENTS_URL"], timeout=5) as client:
        reply = await client.post(
            "/v1/charges",
            data={"amount": 100, "currency": "usd"},
            headers={"Idempotency-Key": order["key"]},
        )
    reply.raise_for_status()


@asynccontextmanager
async def lifespan(app):
    builder = StateGraph(Order).add_node("quote", lambda _: None).add_node(charge)
    yield {"graph": builder.add_edge(START, "quote").add_edge("quote", "charge").compile()}


app = FastAPI(lifespan=lifespan)
handled = set()


def fresh():
    return {"key": uuid.uuid4().hex}


@app.post("/keyed")
async def keyed(event: dict, request: Request):
    await request.state.graph.ainvoke({"key": event["event_id"]})
    return {"receipt": {"id": f"R-{event['event_id']}"}}


@app.get("/receipts/{id}")
def receipt(id: str, request: Request):
    return {"id": id, "for": request.headers["x-user"]}


@app.post("/unkeyed")
async def unkeyed(request: Request):
    await request.state.graph.ainvoke(fresh())


@app.post("/outside")
async def outside():
    await charge(fresh())


@app.post("/background", status_code=202)
async def background(request: Request, tasks: BackgroundTasks):
    tasks.add_task(request.state.graph.ainvoke, {"key": "k"})


@app.post("/task", status_code=202)
async def task(request: Request):
    app.state.task = asyncio.create_task(request.state.graph.ainvoke({"key": "k"}))


@app.post("/stream")
async def stream(request: Request):
    chunks = request.state.graph.astream({"key": "k"})
    events = (f'data: {{"node": "{next(iter(chunk))}"}}\n\n' async for chunk in chunks)
    return StreamingResponse(events, media_type="text/event-stream")


@app.post("/remembered")
async def remembered(event: dict, request: Request):
    if event["event_id"] not in handled:
        await request.state.graph.ainvoke(fresh())
        handled.add(event["event_id"])


@app.post("/claimed")
async def claimed(event: dict, request: Request):
    with closing(sqlite3.connect("events.db")) as db, db:
        db.execute("create table if not exists events (id text primary key)")
        claim = db.execute("insert or ignore into events values (?)", (event["event_id"],))
    if claim.rowcount:
        await request.state.graph.ainvoke(fresh())
