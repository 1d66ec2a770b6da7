"""The shop's webhook opens a claim, and a clerk decides it. A restart forgets each open claim."""

import uuid

from fastapi import FastAPI
from graph import builder
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel


class Event(BaseModel):
    event_id: str
    order: str


class Decision(BaseModel):
    approved: bool


app = FastAPI()
graph = builder.compile(checkpointer=InMemorySaver())


@app.post("/webhook")
def open_claim(event: Event):
    claim_id = str(uuid.uuid4())
    graph.invoke({"order": event.order}, {"configurable": {"thread_id": claim_id}})
    return {"claim_id": claim_id}


@app.post("/claims/{claim_id}/decision")
def decide(claim_id: str, decision: Decision):
    graph.invoke(Command(resume=decision.approved), {"configurable": {"thread_id": claim_id}})
    return {"ok": True}
