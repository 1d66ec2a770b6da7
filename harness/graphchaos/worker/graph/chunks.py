"""Reads what one invocation of the graph streams to its caller."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import AIMessage

from graphchaos.history.events import Echoed, Shown
from graphchaos.worker.graph.tasks import require_seen
from graphchaos.worker.state import WorkerState

INTERRUPT = "__interrupt__"


class Chunks:
    def __init__(self, worker: WorkerState, graph: Any, state: Any) -> None:
        self._worker = worker
        self.state = state
        self.stops: list[Any] = []  # The interrupts of each stop. A static breakpoint has none.
        self.has_updates = False
        self._graph = graph
        self._lists: dict[str, list[Any]] = {}  # Copies: a reducer may extend a list in place.
        self._handed_back: list[tuple[str, str]] = []  # Node and channel, in this step.

    def take(self, mode: str, chunk: Any) -> None:
        if mode == "messages":
            self._show(*chunk)
        elif isinstance(chunk, dict) and INTERRUPT in chunk:
            self.stops.append(chunk[INTERRUPT])
        elif mode == "values":
            self._on_state(chunk)
        elif isinstance(chunk, dict):
            self.has_updates = True
            is_replay = "__metadata__" in chunk
            for node, update in () if is_replay else chunk.items():
                require_seen(self._worker, node)
                written = update.items() if isinstance(update, dict) else ()
                self._handed_back += [(node, k) for k, v in written if self._echoes(node, k, v)]

    def _echoes(self, node: str, channel: str, written: Any) -> bool:
        """Whether these are the very items that it was given, and not new ones that are equal."""
        had = self._lists.get(channel)
        if not had or not isinstance(written, list) or not _starts_with(written, had):
            return False
        return (
            written is self.state.get(channel)
            or bool(getattr(self._graph.nodes.get(node), "subgraphs", None))
            or (written[0] is had[0] and isinstance(had[0], dict | list))
            or (len(written) > len(had) and not _starts_with(had[1:], had[:-1]))
        )

    def _on_state(self, state: Any) -> None:
        self.state, values = state, state if isinstance(state, dict) else {}
        lists = {name: list(value) for name, value in values.items() if isinstance(value, list)}
        for node, channel in self._handed_back:
            had, reduced = (
                self._lists[channel],
                hasattr(self._graph.channels.get(channel), "operator"),
            )
            added = lists.get(channel, [])[len(had) :]
            if reduced and any(_starts_with(added[start:], had) for start in range(len(added))):
                self._worker.channel.record(Echoed(node=node, channel=channel, count=len(had)))
        self._lists, self._handed_back = lists, []

    def _show(self, message: Any, metadata: dict[str, Any]) -> None:
        if isinstance(message, AIMessage):
            blocks = [message.content] if isinstance(message.content, str) else message.content
            text = "".join(b if isinstance(b, str) else b.get("text", "") for b in blocks)
            if text:
                self._worker.channel.record(
                    Shown(id=str(message.id), text=text, node=metadata.get("langgraph_node"))
                )


def _starts_with(items: list[Any], first: list[Any]) -> bool:
    try:
        return items[: len(first)] == first
    except Exception:  # An array has no plain equality.
        return False
