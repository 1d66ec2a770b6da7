"""A circuit breaker that opens after three failures, if it can remember them."""

import time
from typing import TypedDict

import httpx
from chains import chain
from clients import search

THRESHOLD = 3
COOLDOWN_S = 60
CLOSED = {"state": "closed", "failures": 0}


class Lookup(TypedDict, total=False):
    query: str
    answer: str
    breaker: dict


def look_up(state):
    breaker = state["breaker"]
    if breaker["state"] == "open" and time.time() < breaker["opened_at"] + COOLDOWN_S:
        return {"answer": "Wikipedia is down."}
    try:
        return {"answer": search("wikipedia", state["query"]), "breaker": CLOSED}
    except httpx.HTTPError:
        breaker = breaker | {"failures": breaker["failures"] + 1}
        if breaker["failures"] >= THRESHOLD:
            breaker |= {"state": "open", "opened_at": time.time()}
        return {"answer": "Wikipedia is down.", "breaker": breaker}


def start_afresh(state):
    # This runs in every turn, and wipes the count that the last turn left.
    return {"breaker": CLOSED}


def carry_on(state):
    return {"breaker": state.get("breaker", CLOSED)}


forgets = chain(Lookup, {"prepare": start_afresh, "look_up": look_up})
remembers = chain(Lookup, {"prepare": carry_on, "look_up": look_up})


def probing(tries):
    """Half-open, it makes that many attempts before it opens again."""

    def probe(state):
        for _ in range(tries if state["breaker"]["state"] == "open" else 1):
            update = look_up(state)
        return update

    return chain(Lookup, {"prepare": carry_on, "look_up": probe})


probes_thrice, probes_once = probing(3), probing(1)
