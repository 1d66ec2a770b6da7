"""Reads what each write changed. The server names the keys, as it does for a client's cache."""

from __future__ import annotations

import asyncio
import re
from collections import deque
from collections.abc import Iterable
from typing import Any

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.databases.base import CALL_TIMEOUT_S, Lease
from graphchaos.services.redis import wire
from graphchaos.services.redis.keys import Keys, Value
from graphchaos.services.relayed import Effects
from graphchaos_fakes import Request

# A script's replies have the shapes of RESP 2, and it sees a key at one moment.
_READ = """
local whole = {string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1},
    zset = {'ZRANGE', 0, -1, 'WITHSCORES'}, stream = {'XRANGE', '-', '+'},
    ['ReJSON-RL'] = {'JSON.GET'}}
redis.call('SELECT', ARGV[1])
local kind = redis.call('TYPE', ARGV[2]).ok
if kind == 'none' then return false end
local how = whole[kind] or {'DUMP'}
return {kind, redis.call(how[1], ARGV[2], unpack(how, 2)), redis.call('PTTL', ARGV[2])}
"""
_LIST = "redis.call('SELECT', ARGV[1]) return redis.call('KEYS', '*')"
_AGE = """
redis.call('SELECT', ARGV[1])
for _, key in ipairs(redis.call('KEYS', '*')) do
    local left = redis.call('PTTL', key)
    if left >= 0 then redis.call('PEXPIRE', key, string.format('%d', left - ARGV[2])) end
end
"""
_SCRIPTS = (b"EVAL", b"EVALSHA", b"FCALL")
PUBLISHING = (b"PUBLISH", b"SPUBLISH")


class RedisWatcher(asyncio.Protocol):
    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self._reader = wire.RespReader(from_client=False)
        self._replies: deque[asyncio.Future[wire.RespFrame | None]] = deque()
        self._touched: dict[bytes, None] = {}
        self._flushed = False
        self._flags: dict[bytes, list[bytes]] = {}
        self._aged_ms = 0
        self._lock = asyncio.Lock()

    async def begin(self, lease: Lease) -> None:
        try:
            await asyncio.get_running_loop().create_connection(lambda: self, lease.host, lease.port)
        except OSError as error:
            raise _failed(str(error)) from None
        if (await self._ask("HELLO", 3, "AUTH", lease.user, lease.password)).is_error:
            raise UsageError("'kind: redis' needs Redis 6 or later, or Valkey.")
        await self._get("CLIENT", "TRACKING", "ON", "BCAST")

    def connection_made(self, transport: Any) -> None:
        self.transport: asyncio.Transport = transport

    def data_received(self, data: bytes) -> None:
        for frame in self._reader.feed(data):
            if not frame.is_push:
                if not (reply := self._replies.popleft()).done():
                    reply.set_result(frame)
            elif frame.value[0] == b"invalidate":
                self._flushed |= frame.value[1] is None
                self._touched |= dict.fromkeys(frame.value[1] or ())

    def connection_lost(self, exc: Exception | None) -> None:
        for reply in self._replies:
            if not reply.done():
                reply.set_result(None)

    async def _ask(self, *words: bytes | str | int) -> wire.RespFrame:
        if not self.transport.is_closing():
            self._replies.append(reply := asyncio.get_running_loop().create_future())
            self.transport.write(wire.command(*words))
            await asyncio.wait([reply], timeout=CALL_TIMEOUT_S)
            if reply.done() and (frame := reply.result()):
                return frame  # type: ignore[no-any-return]
        raise _failed("it does not answer")

    async def _get(self, *words: bytes | str | int) -> Any:
        frame = await self._ask(*words)
        if frame.is_error:
            raise _failed(frame.value.decode(errors="replace"))
        return frame.value

    async def _flags_of(self, name: bytes) -> list[bytes]:
        if name not in self._flags:
            (info,) = await self._get("COMMAND", "INFO", name)
            self._flags[name] = info[2] if info else []
        return self._flags[name]

    async def keys_written(self, words: list[bytes]) -> list[bytes] | None:
        """None if the command writes nothing that is judged. It may write and name no key."""
        name = words[0].upper()
        if name in PUBLISHING:
            named = words[1:2]
        elif name in _SCRIPTS or b"write" in await self._flags_of(name):
            reply = await self._ask("COMMAND", "GETKEYS", *words)
            named = [] if reply.is_error else reply.value
        else:
            return None
        judged = list(filter(self.keys.judges, named))
        return judged if judged or not named else None

    async def catch_up(self) -> None:
        await self._get("PING")

    async def keep_up_with(self, clock_offset_s: float) -> None:
        """When the agent's clock jumps, its keys must expire as if that time had passed."""
        async with self._lock:
            if (gap_ms := int(clock_offset_s * 1000) - self._aged_ms) > 0:
                self._aged_ms += gap_ms
                for db in await self._databases():
                    await self._get("EVAL", _AGE, 0, db, gap_ms)

    async def _databases(self) -> list[int]:
        return list(map(int, re.findall(rb"\ndb(\d+):", await self._get("INFO", "keyspace"))))

    async def look(self, request: Request, named: list[bytes]) -> bool:
        async with self._lock:
            databases = await self._databases()  # The names of the keys come before this reply.
            touched, self._touched = self._touched, {}
            flushed, self._flushed = self._flushed, False
            known = {place for place in self.keys.known if flushed or place[1] in touched}
            places = known | {(db, key) for db in databases for key in touched}
            return await self._read(
                places, request, [key for _, key in known] if flushed else named
            )

    async def end_state(self) -> Effects:
        async with self._lock:
            places = self.keys.known
            for db in await self._databases():
                places |= {(db, key) for key in await self._get("EVAL", _LIST, 0, db)}
            await self._read(places, None, [])
        return self.keys.effects()

    async def _read(
        self, places: Iterable[tuple[int, bytes]], request: Request | None, named: list[bytes]
    ) -> bool:
        changed = False
        for db, key in sorted(places):
            if self.keys.judges(key):
                found = await self._get("EVAL", _READ, 0, db, key)
                value = Value(found[0].decode(), found[1], int(found[2]) >= 0) if found else None
                changed |= self.keys.update(db, key, value, request, is_named=key in named)
        return changed


def _failed(why: str) -> HarnessError:
    return HarnessError(f"Redis failed: {why}. This says nothing about the agent.")
