"""The worker's half of `rewind`: finds the checkpoint to go back to."""

from __future__ import annotations

from typing import Any

from graphchaos.worker.probes.host import Host


def install(host: Host, fault: dict[str, Any]) -> None:
    async def reopen(graph: Any, config: dict[str, Any], head: str | None, is_async: bool) -> Any:
        *outer, node = fault["before"].split("/")
        before = [
            snapshot.config
            for each in (
                await _subgraph_runs(graph, config, outer, is_async) if outer else [config]
            )
            for snapshot in await _history(graph, each, is_async)
            if _checkpoint(snapshot.config) > (head or "")
            and any(task.name == node for task in snapshot.tasks)
        ]
        before.sort(key=_checkpoint)
        if len(before) < fault["nth"]:
            return None
        host.begin_again("rewind")
        target, update = before[fault["nth"] - 1], fault["update"]
        if update is not None and is_async:
            target = await graph.aupdate_state(target, update)
        elif update is not None:
            target = graph.update_state(target, update)
        return config | {"configurable": config["configurable"] | target["configurable"]}

    host.reopen = reopen


def _checkpoint(config: Any) -> str:
    return str(config["configurable"]["checkpoint_id"])


async def _history(graph: Any, config: Any, is_async: bool) -> list[Any]:
    try:
        if is_async:
            return [snapshot async for snapshot in graph.aget_state_history(config)]
        return list(graph.get_state_history(config))
    except ValueError:
        if not config["configurable"].get("checkpoint_ns"):
            raise
        return []  # LangGraph cannot find this subgraph, as when a tool calls it.


async def _subgraph_runs(graph: Any, config: Any, path: list[str], is_async: bool) -> list[Any]:
    """A config for each run of it. Each has a namespace, such as `outer:TASK_ID|inner:TASK_ID`."""
    saver, thread = graph.checkpointer, {"thread_id": config["configurable"]["thread_id"]}
    if is_async:
        saved = [each async for each in saver.alist({"configurable": thread})]
    else:
        saved = list(saver.list({"configurable": thread}))
    return [
        {"configurable": thread | {"checkpoint_ns": namespace}}
        for namespace in {each.config["configurable"]["checkpoint_ns"] for each in saved}
        if [p.partition(":")[0] for p in namespace.split("|") if not p.isdigit()] == path
    ]
