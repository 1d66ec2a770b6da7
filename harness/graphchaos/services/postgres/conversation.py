"""One connection to Postgres. A commit of a transaction that may have written is a request."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field

from graphchaos.common.errors import UsageError
from graphchaos.services.postgres import sql, wire
from graphchaos.services.postgres.watcher import PostgresWatcher
from graphchaos.services.postgres.wire import PostgresMessage
from graphchaos.services.relay import CANCELLED, Relay, WireConversation
from graphchaos.services.relayed import readable
from graphchaos_fakes import Reply, Request

_SYNC = PostgresMessage(b"S")
_ERRORS = {
    CANCELLED: ("57014", "canceling statement due to user request"),
    409: ("40001", "could not serialize access due to concurrent update"),
    429: ("53300", "sorry, too many clients already"),
    503: ("57P03", "the database system is not accepting commands"),
}
_OTHER_ERROR = ("58000", "the server failed")
_NEEDS_NO_ANSWER = (0, 12)  # Of the authentication messages: Ok and SASLFinal.


@dataclass
class _Write:
    statement: sql.Statement
    tables: set[str]
    values: list[str | None] = field(default_factory=list)


class PostgresConversation(WireConversation):
    def __init__(self, relay: Relay, watcher: PostgresWatcher, *, server_is_users: bool) -> None:
        super().__init__(relay)
        self._watcher = watcher
        self._server_is_users = server_is_users
        self._agents, self._servers = (
            wire.MessageReader(from_client=True),
            wire.MessageReader(from_client=False),
        )
        self.key = b""  # The backend's process id and secret.
        self._batch: list[PostgresMessage] = []  # The server owes no answer to these yet.
        self._prepared: dict[bytes, list[sql.Statement]] = {}
        self._portals: dict[bytes, tuple[list[sql.Statement], PostgresMessage]] = {}
        self._in_block = self._aborted = self._reads = False
        self._copy_ends_with: bytes | None = None  # While the server takes rows.
        self._copied = hashlib.sha256()
        self._uncommitted: list[_Write] = []
        self._committing: list[_Write] = []
        self._changed_schema = False
        self._error = ""

    async def from_agent(self, data: bytes) -> None:
        for message in self._agents.feed(data):
            if not message.kind:
                await self._greet(message)
            elif message.kind == b"p":
                await self.ask(bytes(message))
            elif message.kind == b"d":
                self._copied.update(message.body)
                self.tell(bytes(message))
            else:
                self._batch.append(message)
                self._read(message)
                await self._send_if_due(message.kind)

    async def _greet(self, message: PostgresMessage) -> None:
        if message.body in wire.ENCRYPTION_REQUESTS:
            self.outbox += b"N"
        elif message.body.startswith(wire.CANCEL_REQUEST):
            for other in self.relay.conversations:
                if isinstance(other, type(self)) and other.key == message.body[4:] and other.held:
                    other.held.withdraw()
            await self.ask(bytes(message))
        else:
            # Whatever name the agent asks for, it must not reach another of the server's databases.
            await self.ask(bytes(wire.in_database(message, self.relay.lease.database)))

    def _read(self, message: PostgresMessage) -> None:
        match message.kind:
            case b"Q":
                for statement in sql.statements(message.strings(1)[0].decode(errors="replace")):
                    self._follow(statement, None)
            case b"P":
                name, text, _ = message.strings(2)
                self._prepared[name] = sql.statements(text.decode(errors="replace"))
            case b"B":
                portal, name, _ = message.strings(2)
                self._portals[portal] = self._prepared.get(name, []), message
            case b"E" if bound := self._portals.pop(message.strings(1)[0], None):
                for statement in bound[0]:
                    self._follow(statement, bound[1])
            case b"f":
                self._uncommitted.clear()

    def _follow(self, statement: sql.Statement, bind: PostgresMessage | None) -> None:
        verb, words = statement.verb, statement.words
        if self._server_is_users and statement.reaches_beyond_the_database:
            raise UsageError(
                f"{self.relay.site.name}: the agent sent `{' '.join(words[:2])}`, which could "
                "change the server in CHAOS_POSTGRES_URL beyond the trial's database. It was not "
                "run. Unset the variable, so that graphchaos starts a server of its own."
            )
        self._changed_schema |= verb in ("create", "alter", "drop", "do", "call")
        if verb in ("begin", "start"):
            self._in_block = True
        elif verb == "rollback" and "to" in words:
            self._aborted = False
        elif verb in ("commit", "end", "rollback", "abort"):
            if verb in ("commit", "end") and not self._aborted:
                self._committing += self._uncommitted
            self._uncommitted = []
            self._in_block, self._aborted = words[-2:] == ("and", "chain"), False
        elif tables := set(filter(self._watcher.judges, statement.targets(self._watcher.routines))):
            values = wire.parameters(bind) if bind else []
            shown = [None if value is None else readable(value) for value in values]
            if not self._uncommitted:
                self.note_write()
            self._uncommitted.append(_Write(statement, tables, shown))
        else:
            self._reads |= verb in ("select", "with") and "from" in words
        if statement.copies_in:
            self._copy_ends_with = b"S" if bind else b"c"

    async def _send_if_due(self, kind: bytes) -> None:
        ends_copy = kind in (b"c", b"f") and self._copy_ends_with == b"c"
        needs_answer = ends_copy or kind in (b"Q", b"S", b"F")
        if not needs_answer and kind not in (b"H", b"X"):
            return
        begins_copy = self._copy_ends_with and not any(m.kind in b"cf" for m in self._batch)
        data, self._batch = b"".join(map(bytes, self._batch)), []
        if not needs_answer:
            self.tell(data)
            return
        if not self._in_block and not begins_copy:
            self._committing += self._uncommitted
        writes, self._committing = self._committing, []
        only_reads, self._reads = self._reads and not self._uncommitted, False
        if writes:
            await self._commit(data, writes)
        else:
            await (self.read if only_reads else self.ask)(data)
        if self._changed_schema and not self._in_block:
            self._changed_schema = False
            await self._watcher.read_schema()

    async def _commit(self, data: bytes, writes: list[_Write]) -> None:
        async def work(request: Request) -> Reply:
            self._error = ""
            try:
                await self.ask(data)
            finally:
                await self._watcher.look(request, schema_changed=self._changed_schema)
            for write in (each for each in writes if each.statement.notifies and not self._error):
                notice = {"statement": write.statement.text.rstrip("; "), "values": write.values}
                self._watcher.notified(notice, request)
            # The server's own refusal, such as of a duplicate key, is an answer and no fault.
            return Reply(200, body=self._error.encode())

        tables = ", ".join(sorted({table for write in writes for table in write.tables if table}))
        body = [[write.statement.text, *write.values] for write in writes]
        body.append([self._copied.hexdigest()])
        self._copied = hashlib.sha256()
        shown = "; ".join(dict.fromkeys(write.statement.without_values for write in writes))
        await self.submit(Request("COMMIT", tables, body=json.dumps(body).encode()), shown, work)

    def from_server(self, data: bytes) -> bool:
        is_agents_turn = False
        for message in self._servers.feed(data):
            self.outbox += bytes(message)
            match message.kind:
                case b"K":
                    self.key = message.body
                case b"E":
                    self._error = f"error {wire.error_code(message)}"
                case b"R":
                    is_agents_turn |= int.from_bytes(message.body[:4]) not in _NEEDS_NO_ANSWER
                case b"G" | b"W":
                    is_agents_turn = True
                case b"Z":
                    is_agents_turn, self._copy_ends_with = True, None
                    self._in_block, self._aborted = message.body != b"I", message.body == b"E"
                    if not self._in_block:
                        self._uncommitted = []
        return is_agents_turn

    async def is_blocked(self) -> bool:
        return bool(self.key) and await self._watcher.is_waiting(int.from_bytes(self.key[:4]))

    async def abandon(self) -> None:
        if self._copy_ends_with:
            failure = bytes(PostgresMessage(b"f", b"\0"))
            await self.ask(failure + bytes(_SYNC) if self._copy_ends_with == b"S" else failure)
        # Only an error keeps a Sync from committing what a pipeline has run so far.
        await self.ask(bytes(PostgresMessage(b"P", b"\0not sql\0\0\0")) + bytes(_SYNC))
        await self.ask(bytes(PostgresMessage(b"Q", b"ROLLBACK\0")))

    def error(self, status: int) -> bytes:
        state = PostgresMessage(b"Z", b"T" if self._in_block else b"I")
        return bytes(wire.error(*_ERRORS.get(status, _OTHER_ERROR))) + bytes(state)
