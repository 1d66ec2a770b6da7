"""What a graph is made of, and which of its tools run."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from langgraph.pregel import Pregel

from graphchaos.formats.protocol import Surveyed
from graphchaos.history.events import ToolStarted
from graphchaos.worker.base import patches
from graphchaos.worker.base.context import CURRENT
from graphchaos.worker.state import WorkerState


def shape(graph: Any) -> Surveyed:
    nodes = dict(_nodes(graph, "", ()))
    held = [
        (name, tool)
        for name, node in nodes.items()
        for part in _parts(node.bound)
        for tool in getattr(part, "tools_by_name", ())
    ]
    survey = Surveyed(nodes=list(graph.nodes), all_nodes=list(nodes))
    survey.tools = sorted({tool for _, tool in held})
    survey.tool_nodes = sorted({name for name, _ in held})
    try:
        drawn = graph.get_graph()
    except Exception:  # Drawing runs the user's reducers on empty values.
        return survey
    survey.nodes = list(drawn.nodes)
    survey.edges = [(edge.source, edge.target, bool(edge.conditional)) for edge in drawn.edges]
    return survey


def together(shapes: list[Surveyed]) -> Surveyed:
    """The nodes and tools of all the graphs that an entry runs, with the first one's drawing."""
    nodes = dict.fromkeys(name for each in shapes for name in each.all_nodes)
    tools = sorted({name for each in shapes for name in each.tools})
    holders = sorted({name for each in shapes for name in each.tool_nodes})
    return dataclasses.replace(shapes[0], all_nodes=list(nodes), tools=tools, tool_nodes=holders)


def _nodes(graph: Any, prefix: str, outer: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    for name, node in graph.nodes.items():
        if name == "__start__":
            continue
        yield prefix + name, node
        # LangGraph does not list a subgraph that was compiled with `checkpointer=False`.
        for part in {id(part): part for part in (*node.subgraphs, *_parts(node.bound))}.values():
            if isinstance(part, Pregel) and not any(part is seen for seen in (graph, *outer)):
                yield from _nodes(part, f"{prefix}{name}/", (graph, *outer))


def _parts(runnable: Any) -> Iterator[Any]:
    """It, and what it wraps: the steps of a sequence, and what has retries or fallbacks."""
    yield runnable
    fields = getattr(runnable, "__dict__", {})
    wrapped = [fields[name] for name in ("bound", "runnable") if name in fields]
    steps = getattr(runnable, "steps", ())
    for part in (*wrapped, *(steps if isinstance(steps, list) else ())):
        yield from _parts(part)


def watch_tools(worker: WorkerState) -> None:
    """Every LangChain tool announces its run to a callback manager, whoever calls it."""

    def watching(real: Any) -> Any:
        def on_tool_start(manager: Any, serialized: Any, *args: Any, **kwargs: Any) -> Any:
            task = CURRENT.get()
            if name := (serialized or {}).get("name"):
                worker.channel.record(ToolStarted(tool=str(name), node=task.name if task else None))
            return real(manager, serialized, *args, **kwargs)

        return on_tool_start

    for kind in ("CallbackManager", "AsyncCallbackManager"):
        patches.wrap(f"langchain_core.callbacks.manager:{kind}.on_tool_start", watching)
