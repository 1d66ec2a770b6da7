"""Runs a toy graph in a template, so that forks find LangGraph's lazy imports and caches ready."""

from __future__ import annotations

import asyncio
import dataclasses
import operator
import platform
import sqlite3
import threading
import urllib.request
from contextlib import closing, suppress
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langsmith import utils as langsmith_utils

from graphchaos.formats import protocol
from graphchaos.history import events
from graphchaos.worker.graph import loading


class _State(TypedDict):
    seen: Annotated[list[int], operator.add]


def _step(state: _State) -> _State:
    return {"seen": [len(state["seen"])]}


def _run() -> None:
    builder: Any = StateGraph(_State).add_sequence([(name, _step) for name in "abc"])
    builder.add_edge(START, "a")
    config = {"configurable": {"thread_id": "rehearsal"}}
    # It only saves time, so a LangGraph that it does not suit loses nothing else.
    with suppress(Exception), closing(sqlite3.connect(":memory:", check_same_thread=False)) as db:
        graph = builder.compile(SqliteSaver(db))
        graph.invoke({"seen": []}, config)
        graph.get_state(config)
        loading.needs_loop(graph)  # Its abstract classes remember their answers.
        asyncio.run(builder.compile(InMemorySaver()).ainvoke({"seen": []}, config))


def _pickle_each_message() -> None:
    """Pickle notes on each class, the first time, whether it has slots."""
    for kind in (*vars(protocol).values(), *events.EVENT_TYPES.values()):
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            protocol.frame(object.__new__(kind))


def rehearse() -> None:
    _pickle_each_message()
    urllib.request.Request("http://localhost/")  # Compiles its patterns, which cookie jars use too.
    platform.platform()  # The model SDKs ask for it, and the first answer starts a program.
    # On a thread, so that the main one has never had an event loop or drawn a random id.
    thread = threading.Thread(target=_run)
    thread.start()
    thread.join()
    # These remember variables, which the agent may yet set.
    for function in vars(langsmith_utils).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()
