"""A graph built from its config: stages of parallel nodes, in a loop."""

from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from shop import apay, pay


def _node(number, kind, is_async):
    def arguments(state):
        amount = 1000 + 100 * state["lap"] + number
        return amount, str(amount) if kind == "keyed" else None

    def blocking(state):
        if kind != "plain":
            pay(*arguments(state))

    async def asynchronous(state):
        if kind != "plain":
            await apay(*arguments(state))

    return asynchronous if is_async else blocking


def build(config):
    shape = config["configurable"]
    builder = StateGraph(TypedDict("Laps", {"lap": int}))
    builder.add_node("begin", lambda state: {}).add_edge(START, "begin")
    previous = ["begin"]
    for stage, kinds in enumerate(shape["stages"]):
        names = [f"n{stage}{place}" for place in range(len(kinds))]
        for name, kind in zip(names, kinds, strict=True):
            builder.add_node(name, _node(int(name[1:]), kind, shape["is_async"]))
            builder.add_edge(previous, name)
        previous = names
    builder.add_node("lap", lambda state: {"lap": state["lap"] + 1}).add_edge(previous, "lap")
    return builder.add_conditional_edges(
        "lap", lambda state: "begin" if state["lap"] < shape["laps"] else END, ["begin", END]
    )
