"""A refund that a person must approve. Alone, this graph passes every check."""

from typing import TypedDict

import httpx
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Claim(TypedDict, total=False):
    order: str
    approved: bool


def review(claim: Claim) -> Claim:
    return {"approved": interrupt(f"Refund {claim['order']}?")}


def refund(claim: Claim, config) -> None:
    if claim["approved"]:
        key = {"Idempotency-Key": config["configurable"]["thread_id"]}
        url = "https://ledger.example/refunds"
        httpx.post(url, json={"order": claim["order"]}, headers=key, timeout=5).raise_for_status()


builder = StateGraph(Claim).add_sequence([review, refund]).add_edge(START, "review")
