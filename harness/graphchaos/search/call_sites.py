"""Tells which of a history's requests come from the same place in the agent's code."""

from __future__ import annotations

from collections.abc import Hashable

from graphchaos.history import events
from graphchaos.history.log import History


class CallSites:
    """A *stray* read is sent by native code or a library's own thread, and names no line.

    One from native code is known by the node and the tool that started last, and by the lines
    at which a thread stood meanwhile.
    """

    def __init__(self, history: History) -> None:
        self._sites: dict[int | None, Hashable] = {}
        self.stray_reads: set[int] = set()
        self.first_in_tool: set[int] = set()  # Of the native ones. Or in a node that runs no tool.
        node, tool, is_first = None, None, True
        for event in history:
            if isinstance(event, events.NodeStarted):
                node, tool, is_first = event.node, None, True
            elif isinstance(event, events.ToolStarted):
                tool, is_first = event.tool, True
            if not isinstance(event, events.Request):
                continue
            is_stray = bool(node) and not (event.task or event.source)
            place = event.service, event.route, event.external and (node, tool, event.stack)
            self._sites[event.id] = place if is_stray else call_site(event)
            if is_stray and event.only_reads:
                self.stray_reads.add(event.id)
                if is_first and event.external:
                    self.first_in_tool.add(event.id)
                    is_first = False

    def of(self, request: int | None) -> Hashable:
        return self._sites.get(request)


def call_site(request: events.Request) -> Hashable:
    return request.service, request.method, request.path, request.node, request.source
