"""The agents that the benchmarks run: a chain with one HTTP effect, and a patient retrier."""

import os
import time
import urllib.error
import urllib.request
from typing import TypedDict

from langgraph.graph import START, StateGraph


class State(TypedDict, total=False):
    steps: int
    first_wait: float


def pay():
    url = os.environ["PAYMENTS_URL"] + "/v1/charges"
    urllib.request.urlopen(url, b"amount=4200&currency=usd", timeout=30).read()


def step(state):
    return {"steps": state.get("steps", 0) + 1}


def charge(state):
    pay()
    return step(state)


def chain(length, last=step):
    nodes = [(f"n{i}", charge if i == length // 2 else step) for i in range(length - 1)]
    return StateGraph(State).add_sequence([*nodes, ("last", last)]).add_edge(START, "n0")


def four():
    return chain(4)


def twelve():
    return chain(12)


def charge_patiently(state):
    for attempt in range(4):
        try:
            return pay()
        except urllib.error.HTTPError:
            time.sleep(state["first_wait"] * 2**attempt)
    return None


def patient():
    return StateGraph(State).add_node(charge_patiently).add_edge(START, "charge_patiently")
