"""The research assistant, with the Graph API. Its three sources run in threads."""

from collections.abc import Callable

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from . import steps
from .services import SOURCES
from .settings import Settings
from .steps import Research


def searcher(source: str) -> Callable[..., Research]:
    def search(state: Research, runtime: Runtime[Settings]) -> Research:
        call = steps.search_call(source, state, runtime.context or Settings())
        return steps.searched(call.run(), state)

    return search


def write(state: Research, runtime: Runtime[Settings]) -> Research:
    if not state["notes"]:
        return steps.default_answer(state)
    return steps.written(steps.model_call(state, runtime.context or Settings()).run(), state)


def send_digest(state: Research, runtime: Runtime[Settings]) -> Research:
    return steps.mailed(steps.mail_call(state, runtime.context or Settings()).run())


builder = StateGraph(Research, context_schema=Settings)
builder.add_sequence([steps.merge, write, send_digest])
for name in SOURCES:
    builder.add_node(name, searcher(name))
    builder.add_edge(START, name)
builder.add_edge(list(SOURCES), "merge")
builder.add_edge("send_digest", END)
