"""Cuts a stream of bytes into messages: lines over stdio, and server-sent events over HTTP."""

from __future__ import annotations

from typing import Any

from graphchaos_fakes.mcp.messages import decode, encode

EVENT_STREAM = "text/event-stream"


class Lines:
    def __init__(self) -> None:
        self.rest = bytearray()  # A line that has not ended.

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that this completes, with their ends."""
        whole, end, rest = data.rpartition(b"\n")
        if not end:
            self.rest += data
            return []
        whole, self.rest = bytes(self.rest) + whole, bytearray(rest)
        return [line + end for line in whole.split(end)]


class Events:
    def __init__(self) -> None:
        self._lines = Lines()
        self._data: list[bytes] = []
        self._after_return = False
        self.last_id = ""

    def feed(self, data: bytes) -> list[Any]:
        """The JSON of the events that this completes."""
        if not data:
            return []
        # A line ends in CR, LF or both, and a piece can end between the two.
        fresh = data.removeprefix(b"\n") if self._after_return else data
        self._after_return = data.endswith(b"\r")
        found = []
        for line in self._lines.feed(fresh.replace(b"\r\n", b"\n").replace(b"\r", b"\n")):
            if line == b"\n":
                found.append(decode(b"".join(self._data)))
                self._data.clear()
            elif line.startswith(b"id:"):
                self.last_id = line.removeprefix(b"id:").strip().decode("latin-1")
            elif line.startswith(b"data:"):
                self._data.append(line.removeprefix(b"data:"))
        return [message for message in found if message is not None]


def event(message: Any) -> bytes:
    return b"event: message\ndata: %b\n\n" % encode(message)
