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
        # Of the native ones of each tool's or node's run, the first to the first service by name.
        # Threads race, so the very first would differ from one search to the next.
        firsts: dict[int, events.Request] = {}
        node, tool, run = None, None, 0
        for event in history:
            if isinstance(event, events.NodeStarted):
                node, tool, run = event.node, None, run + 1
            elif isinstance(event, events.ToolStarted):
                tool, run = event.tool, run + 1
            if not isinstance(event, events.Request):
                continue
            is_stray = bool(node) and not (event.task or event.source)
            place = event.service, event.route, event.external and (node, tool, event.stack)
            self._sites[event.id] = place if is_stray else call_site(event)
            if is_stray and event.only_reads:
                self.stray_reads.add(event.id)
                if event.external and (run not in firsts or event.service < firsts[run].service):
                    firsts[run] = event
        self.one_in_each_tool = {request.id for request in firsts.values()}

    def of(self, request: int | None) -> Hashable:
        return self._sites.get(request)


def call_site(request: events.Request) -> Hashable:
    return request.service, request.method, request.path, request.node, request.source
