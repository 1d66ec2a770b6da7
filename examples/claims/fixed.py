"""The same service, mended: its threads are on disk, and each is named by its event."""

import sqlite3

from fastapi import FastAPI
from graph import builder
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from pydantic import BaseModel


class Event(BaseModel):
    event_id: str
    order: str


class Decision(BaseModel):
    approved: bool


app = FastAPI()
graph = builder.compile(SqliteSaver(sqlite3.connect("claims.db", check_same_thread=False)))


@app.post("/webhook")
def open_claim(event: Event):
    config = {"configurable": {"thread_id": event.event_id}}
    # An event that comes again goes on with its thread, and does not start it over.
    has_begun = graph.get_state(config).created_at
    graph.invoke(None if has_begun else {"order": event.order}, config, durability="sync")
    return {"claim_id": event.event_id}


@app.post("/claims/{claim_id}/decision")
def decide(claim_id: str, decision: Decision):
    config = {"configurable": {"thread_id": claim_id}}
    graph.invoke(Command(resume=decision.approved), config, durability="sync")
    return {"ok": True}
