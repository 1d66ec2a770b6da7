"""The framing of Postgres's protocol, version 3."""

from __future__ import annotations

import struct
from typing import NamedTuple

from graphchaos.services.relayed import Malformed

ENCRYPTION_REQUESTS = (struct.pack("!HH", 1234, 5679), struct.pack("!HH", 1234, 5680))
CANCEL_REQUEST = struct.pack("!HH", 1234, 5678)
_LONGEST_GREETING = 10_000  # These two are the server's own limits.
_LONGEST_MESSAGE = 1 << 30


class PostgresMessage(NamedTuple):
    kind: bytes  # Empty for those that open a connection.
    body: bytes = b""

    def __bytes__(self) -> bytes:
        return self.kind + struct.pack("!I", len(self.body) + 4) + self.body

    def strings(self, count: int) -> list[bytes]:
        """The first fields, each of which ends in a zero. The last item is what follows them."""
        fields = self.body.split(b"\0", count)
        if len(fields) <= count:
            raise Malformed("a Postgres message that is cut short")
        return fields


class MessageReader:
    def __init__(self, *, from_client: bool) -> None:
        self._buffer = bytearray()
        self._greeting = from_client

    def feed(self, data: bytes) -> list[PostgresMessage]:
        buffer, messages, at = self._buffer, [], 0
        buffer += data
        while len(buffer) >= (body := at + (4 if self._greeting else 5)):
            length = int.from_bytes(buffer[body - 4 : body])
            least, most = (8, _LONGEST_GREETING) if self._greeting else (4, _LONGEST_MESSAGE)
            if not least <= length <= most:
                raise Malformed("bytes that are not Postgres's protocol without TLS")
            if len(buffer) < (end := body + length - 4):
                break
            messages.append(PostgresMessage(bytes(buffer[at : body - 4]), bytes(buffer[body:end])))
            self._greeting = self._greeting and messages[-1].body in ENCRYPTION_REQUESTS
            at = end
        del buffer[:at]
        return messages


def parameters(bind: PostgresMessage) -> list[bytes | None]:
    rest = bind.strings(2)[2]
    values: list[bytes | None] = []
    try:
        at = 2 + 2 * struct.unpack_from("!H", rest)[0]
        (count,) = struct.unpack_from("!H", rest, at)
        at += 2
        for _ in range(count):
            (size,) = struct.unpack_from("!i", rest, at)
            values.append(None if size < 0 else rest[at + 4 : at + 4 + size])
            at += 4 + max(size, 0)
    except struct.error:
        raise Malformed("a Postgres message that is cut short") from None
    return values


def in_database(startup: PostgresMessage, database: str) -> PostgresMessage:
    """The same greeting, for another database."""
    fields = startup.body[4:].split(b"\0")
    settings = {name: value for name, value in zip(fields[::2], fields[1::2], strict=False) if name}
    settings[b"database"] = database.encode()
    pairs = b"".join(b"%s\0%s\0" % pair for pair in settings.items())
    return PostgresMessage(b"", startup.body[:4] + pairs + b"\0")


def error(code: str, text: str) -> PostgresMessage:
    return PostgresMessage(b"E", f"SERROR\0VERROR\0C{code}\0M{text}\0\0".encode())


def error_code(message: PostgresMessage) -> str:
    codes = (field[1:] for field in message.body.split(b"\0") if field.startswith(b"C"))
    return next(codes, b"").decode(errors="replace")
