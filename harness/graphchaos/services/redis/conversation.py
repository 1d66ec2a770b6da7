"""One connection to Redis. A command that writes is a request, and so is a whole MULTI."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from graphchaos.databases import REDIS_POOL
from graphchaos.services.redis import wire
from graphchaos.services.redis.keys import Keys, family
from graphchaos.services.redis.watcher import PUBLISHING, RedisWatcher
from graphchaos.services.relay import Relay, WireConversation
from graphchaos.services.relayed import Malformed, RelayedStore, readable
from graphchaos.trial.site import Site
from graphchaos_fakes import Reply, Request

_ERRORS = {
    429: b"-ERR max number of clients reached\r\n",
    503: b"-LOADING Redis is loading the dataset in memory\r\n",
}
_OTHER_ERROR = b"-ERR the server failed\r\n"
_NO_DATA = (b"AUTH", b"CLIENT", b"COMMAND", b"HELLO", b"INFO", b"PING", b"SCRIPT", b"SELECT")
_BLOCKING = (b"BL", b"BR", b"BZ", b"XREAD", b"WAIT")


class _WriteCommand(NamedTuple):
    words: list[bytes]
    keys: list[bytes]


async def start(site: Site, ignore: Sequence[str]) -> None:
    databases, store = site.shared.databases, site.gate.fake
    assert isinstance(store, RelayedStore)
    await databases.prepare(REDIS_POOL)
    lease = await site.stack.enter_async_context(databases.lease(REDIS_POOL, site.thread))
    watcher = RedisWatcher(Keys(ignore))
    await watcher.begin(lease)
    site.stack.callback(watcher.transport.close)
    store.read_end_state = watcher.end_state
    relay = Relay(site, lease)
    await relay.open(lambda: RedisConversation(relay, watcher, store))


class RedisConversation(WireConversation):
    def __init__(self, relay: Relay, watcher: RedisWatcher, store: RelayedStore) -> None:
        super().__init__(relay)
        self._watcher, self._store = watcher, store
        self._agents, self._servers = (
            wire.RespReader(from_client=True),
            wire.RespReader(from_client=False),
        )
        self._is_new = True
        self._may_block = False
        self._queued: list[_WriteCommand] | None = None  # Since MULTI.
        self._reply = wire.RespFrame(b"", None)

    async def from_agent(self, data: bytes) -> None:
        if self._is_new and self.sender():
            # Many agents have no setting for a password. A stranger on this machine still needs it.
            await self.ask(wire.command("AUTH", self.relay.lease.password))
            self.outbox.clear()
        self._is_new = False
        await self._watcher.keep_up_with(self.relay.site.trial.sequencer.offset)
        for frame in self._agents.feed(data):
            if frame.value:
                await self._obey(frame.raw, frame.value)

    async def _obey(self, data: bytes, words: list[bytes]) -> None:
        name = words[0].upper()
        if name == b"CLIENT" and [word.upper() for word in words[1:2]] == [b"REPLY"]:
            raise Malformed("CLIENT REPLY, after which graphchaos cannot tell when a write is done")
        if name.endswith(b"SUBSCRIBE"):  # It has any number of replies, or only pushes.
            return self.tell(data)
        self._may_block = name.startswith(_BLOCKING)
        keys = await self._watcher.keys_written(words)
        writes = [] if keys is None else [_WriteCommand(words, keys)]
        if name in (b"EXEC", b"DISCARD", b"RESET"):
            writes, self._queued = (self._queued or []) if name == b"EXEC" else [], None
        elif self._queued is not None:
            self._queued += writes
            writes = []
        elif name == b"MULTI":
            self._queued = []
        if writes:
            return await self._write(data, name, writes)
        reads = keys is None and self._queued is None and words[1:] and name not in _NO_DATA
        return await (self.read if reads else self.ask)(data)

    async def _write(self, data: bytes, name: bytes, writes: list[_WriteCommand]) -> None:
        keys = self._watcher.keys
        named = [key for write in writes for key in write.keys]

        async def work(request: Request) -> Reply:
            await self.ask(data)
            reply, changed = self._reply, False
            for words, _ in writes if reply.value is not None and not reply.is_error else ():
                if words[0].upper() in PUBLISHING:
                    keys.published(words[1], words[2], request)
                    changed = True
            if await self._watcher.look(request, named) or changed:
                self._store.writers[id(request)] = request
            # To take a lock is not yet to keep one's work here.
            is_a_lock = all(b"NX" in map(bytes.upper, each.words[3:]) for each in writes)
            if (not is_a_lock and any(key in named for _, key in keys.known)) or changed:
                self.note_write()
            # The server's own refusal, such as NOSCRIPT, is an answer and no fault.
            return Reply(
                200, body=b"error " + reply.value.partition(b" ")[0] if reply.is_error else b""
            )

        path = ", ".join(sorted({family(readable(key)) for key in named}))
        body = json.dumps([list(map(readable, write.words)) for write in writes]).encode()
        shown = "; ".join(" ".join(map(readable, [each.words[0], *each.keys])) for each in writes)
        await self.submit(Request(readable(name), path, body=body), shown, work)

    def from_server(self, data: bytes) -> bool:
        frames = self._servers.feed(data)
        self.outbox += b"".join(frame.raw for frame in frames)
        replies = [frame for frame in frames if not frame.is_push]
        self._reply = replies[-1] if replies else self._reply
        return bool(replies)

    async def is_blocked(self) -> bool:
        if not self._may_block:
            return False
        await self._watcher.catch_up()  # On a busy machine, its reply may merely be late.
        return True

    async def abandon(self) -> None:
        await self.ask(wire.command("DISCARD"))

    def error(self, status: int) -> bytes:
        return _ERRORS.get(status, _OTHER_ERROR)
