"""Tells which of a history's requests come from the same place in the agent's code."""

from __future__ import annotations

from collections.abc import Hashable

from graphchaos.history import events
from graphchaos.history.log import History


class CallSites:
    """Native code names no node or line, so it is known by the node and tool that started last."""

    def __init__(self, history: History) -> None:
        self._sites: dict[int | None, Hashable] = {}
        self.native_reads: set[int] = set()
        self.first_from_site: set[int] = set()  # Of those reads.
        self.first_in_tool: set[int] = set()  # Or in a node, where it runs no tool.
        seen: set[Hashable] = set()
        node, tool, is_first = None, None, True
        for event in history:
            if isinstance(event, events.NodeStarted):
                node, tool, is_first = event.node, None, True
            elif isinstance(event, events.ToolStarted):
                tool, is_first = event.tool, True
            elif isinstance(event, events.Request):
                site = (
                    (event.service, event.route, node, tool) if event.external else call_site(event)
                )
                self._sites[event.id] = site
                if event.external and event.only_reads and node:
                    self.native_reads.add(event.id)
                    self.first_from_site.update(() if site in seen else [event.id])
                    self.first_in_tool.update([event.id] if is_first else ())
                    seen.add(site)
                    is_first = False

    def of(self, request: int | None) -> Hashable:
        return self._sites.get(request)


def call_site(request: events.Request) -> Hashable:
    return request.service, request.method, request.path, request.node, request.source
