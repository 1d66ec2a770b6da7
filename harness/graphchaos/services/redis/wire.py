"""Redis's protocol, RESP 2 and 3."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphchaos.services.relayed import Malformed

_LONGEST_LINE = 64 * 1024  # These two are the server's own limits.
_LONGEST_STRING = 512 * 1024 * 1024
_DEEPEST = 128
_STRINGS, _LINES = b"$!=", b"+-:,(#_"
_ITEMS_FOR_EACH = {ord("*"): 1, ord("~"): 1, ord(">"): 1, ord("%"): 2}
_NOT_RESP = "bytes that are not Redis's protocol without TLS"


class RespFrame(NamedTuple):
    raw: bytes
    value: Any  # Bytes, None, or a list of such. A map's keys and values alternate.

    @property
    def is_push(self) -> bool:
        return self.raw.startswith(b">")

    @property
    def is_error(self) -> bool:
        return self.raw.startswith((b"-", b"!"))


@dataclass
class _Open:
    size: int
    items: list[Any] = field(default_factory=list)


class RespReader:
    """Reads each byte once, however a large frame is split."""

    def __init__(self, *, from_client: bool) -> None:
        self._from_client = from_client
        self._buffer = bytearray()
        self._at = 0
        self._open: list[_Open] = []

    def feed(self, data: bytes) -> list[RespFrame]:
        self._buffer += data
        frames = []
        while (step := self._next()) is not None:
            value, self._at = step
            if isinstance(value, _Open):
                if len(self._open) == _DEEPEST:
                    raise Malformed(_NOT_RESP)
                self._open.append(value)
                continue
            while self._open:
                self._open[-1].items.append(value)
                if len(self._open[-1].items) < self._open[-1].size:
                    break
                value = self._open.pop().items
            else:
                frames.append(RespFrame(bytes(self._buffer[: self._at]), value))
                del self._buffer[: self._at]
                self._at = 0
        return frames

    def _next(self) -> tuple[Any, int] | None:
        buffer, at = self._buffer, self._at
        if at == len(buffer):
            return None
        kind = buffer[at]
        is_inline = self._from_client and not self._open and kind != ord("*")
        if is_inline and not (chr(kind).isalpha() or chr(kind).isspace()):
            raise Malformed(_NOT_RESP)
        end = buffer.find(b"\n", at, at + _LONGEST_LINE) + 1
        if not end:
            if len(buffer) - at >= _LONGEST_LINE:
                raise Malformed(_NOT_RESP)
            return None
        if is_inline:
            return bytes(buffer[at:end]).split(), end
        line = bytes(buffer[at + 1 : end - 2])
        if self._from_client and self._open and (kind != ord("$") or line == b"-1"):
            raise Malformed(_NOT_RESP)
        if kind in _LINES:
            return None if kind == ord("_") else line, end
        if line == b"-1":
            return None, end
        if not line.isdigit() or len(line) > 10 or int(line) > _LONGEST_STRING:
            raise Malformed(_NOT_RESP)
        size = int(line)
        if kind in _ITEMS_FOR_EACH:
            return _Open(size * _ITEMS_FOR_EACH[kind]) if size else [], end
        if kind not in _STRINGS:
            raise Malformed(_NOT_RESP)
        if len(buffer) < end + size + 2:
            return None
        return bytes(buffer[end : end + size]), end + size + 2


def command(*words: bytes | str | int) -> bytes:
    encoded = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(encoded) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in encoded)
