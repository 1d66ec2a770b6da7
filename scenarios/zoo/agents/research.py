"""Agents with several sources, and what they do when some of them fail."""

import operator
from typing import Annotated, TypedDict

import httpx
from clients import search
from langgraph.graph import END, START, StateGraph

SOURCES = ("wikipedia", "arxiv", "news")


class Research(TypedDict, total=False):
    query: str
    results: Annotated[list[str], operator.add]
    errors: Annotated[list[dict], operator.add]
    answer: str


def raising(source):
    def ask(state):
        return {"results": [search(source, state["query"])]}

    return ask


def silent(source):
    def ask(state):
        try:
            return raising(source)(state)
        except httpx.HTTPError:
            return {}

    return ask


def logged(source):
    def ask(state):
        try:
            return raising(source)(state)
        except httpx.HTTPError as error:
            return {"errors": [{"source": source, "error": type(error).__name__}]}

    return ask


def with_fallback(asker):
    """The edge to the fallback is only read if the first node returns."""
    builder = StateGraph(Research)
    builder.add_node("primary", asker("wikipedia"))
    builder.add_node("fallback", asker("arxiv"))
    builder.add_edge(START, "primary")
    builder.add_conditional_edges("primary", lambda state: END if state["results"] else "fallback")
    return builder


error_escapes = with_fallback(raising)
error_in_state = with_fallback(logged)


def join_results(state):
    return {"answer": "\n".join(state["results"])}


def join_or_apologise(state):
    return {"answer": "\n".join(state["results"]) or "No source is available. Try again later."}


def fan_out(asker, answer):
    builder = StateGraph(Research)
    builder.add_node("answer", answer)
    for source in SOURCES:
        builder.add_node(source, asker(source))
        builder.add_edge(START, source)
    builder.add_edge(list(SOURCES), "answer")
    return builder


no_trace = fan_out(silent, join_or_apologise)
no_default = fan_out(logged, join_results)
careful = fan_out(logged, join_or_apologise)
