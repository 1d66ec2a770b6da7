"""Sees each commit that writes to a SQLite file.

A statement's first words only say where to stop. What has changed is read from the file.
"""

from __future__ import annotations

import functools
import itertools
import re
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from graphchaos.worker.base import patches
from graphchaos.worker.confinement import file_calls
from graphchaos.worker.probes import origins
from graphchaos.worker.probes.origins import Origin
from graphchaos.worker.state import WorkerState

_NAME = r"""(?:"[^"]+"|`[^`]+`|\[[^\]]+\]|'[^']+'|[\w$]+)"""
_COMMENT_OR_TEXT = re.compile(r"--[^\n]*|/\*.*?\*/|('[^']*'|\"[^\"]*\")", re.DOTALL)
_WRITE = re.compile(
    r"\b(?:(?:insert(?:\s+or\s+\w+)?|replace)\s+into|update(?:\s+or\s+\w+)?|delete\s+from"
    rf"|drop\s+table(?:\s+if\s+exists)?)\s*(?:{_NAME}\.)?({_NAME})\s*(?:\(([^)]*)\))?",
    re.IGNORECASE,
)
_OPENS_A_TRANSACTION = ("insert", "update", "delete", "replace")
_QUOTES = "\"`[]'; \t\r\n"

Writes = dict[str, list[str]]  # Table → the columns that its inserts name.


class CommitListener:
    """Hears of what is done to one file."""

    service = ""

    def await_turn(self) -> None:
        pass

    def will_write(self, origin: Origin) -> None:
        pass

    def commit(self, origin: Origin, writes: Writes, real: Callable[[], Any]) -> Any:
        return real()


class SqliteStatement(NamedTuple):
    verb: str
    last_word: str
    writes: Writes
    locks: bool  # It needs the file to itself.


@functools.lru_cache(maxsize=512)
def _read(sql: str) -> SqliteStatement:
    text = _COMMENT_OR_TEXT.sub(lambda found: found[1] or " ", sql).strip(" \t\r\n;").lower()
    verb = "".join(itertools.takewhile(str.isalpha, text[:12]))
    found = _WRITE.search(text) if verb in (*_OPENS_A_TRANSACTION, "with", "drop") else None
    columns = [name.strip(_QUOTES) for name in (found[2] or "").split(",")] if found else []
    writes = {found[1].strip(_QUOTES): list(filter(None, columns))} if found else {}
    locks = bool(writes or re.match(r"begin\s+(immediate|exclusive)", text))
    return SqliteStatement(verb, text.rpartition(" ")[2].strip(_QUOTES), writes, locks)


def _merge(writes: Writes, more: Writes) -> Writes:
    return writes | {t: sorted({*writes.get(t, ()), *columns}) for t, columns in more.items()}


class _Cursor(sqlite3.Cursor):
    _rows: Iterator[Any] | None = None  # Read ahead, since RETURNING commits with its last row.

    def _run(self, real: Callable[..., Any], sql: Any, *args: Any) -> Any:
        self._rows, connection = None, self.connection
        if not isinstance(connection, _Connection) or not isinstance(sql, str):
            return real(sql, *args)

        def to_its_end() -> Any:
            real(sql, *args)
            self._rows = iter(sqlite3.Cursor.fetchall(self))
            return self

        return connection._chaos_run(_read(sql), lambda: real(sql, *args), to_its_end)

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return self._run(super().execute, sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return self._run(super().executemany, sql, parameters)

    def executescript(self, script: str, /) -> Any:
        self._rows, real = None, functools.partial(super().executescript, script)
        if not isinstance(self.connection, _Connection) or not isinstance(script, str):
            return real()
        return self.connection._chaos_script(script, real)

    def __next__(self) -> Any:
        return super().__next__() if self._rows is None else next(self._rows)

    def fetchone(self) -> Any:
        return super().fetchone() if self._rows is None else next(self._rows, None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        size = self.arraysize if size is None else size
        if self._rows is None:
            return super().fetchmany(size)
        return list(itertools.islice(self._rows, size))

    def fetchall(self) -> list[Any]:
        return super().fetchall() if self._rows is None else list(self._rows)


class _Connection(sqlite3.Connection):
    _chaos_commits: Commits
    _chaos_database = CommitListener()
    _chaos_file = ""
    _chaos_pending: Writes = {}
    _chaos_savepoint: str | None = None  # The one that began the transaction.

    def _chaos_begin(self, statement: SqliteStatement) -> None:
        for hear in self._chaos_commits.before_statement:
            hear(self, self._chaos_database.service, statement)
        self._chaos_database.await_turn()

    def _chaos_writer(self, writes: Writes) -> Origin:
        origin, worker = origins.here(), self._chaos_commits.worker
        worker.progress.touches += not origin.is_checkpoint_write
        if origin.is_saving and self._chaos_database.service:
            worker.seal.note_upkeep(self._chaos_file, *writes)
        return origin

    def _chaos_run(self, statement: SqliteStatement, real: Any, to_its_end: Any) -> Any:
        self._chaos_begin(statement)
        verb, word, writes, _ = statement
        if not self.in_transaction:
            self._chaos_pending = {}
            self._chaos_savepoint = word if verb == "savepoint" else None
        if verb in ("commit", "end") or (verb, word) == ("release", self._chaos_savepoint):
            return self._chaos_commit(real)
        if not writes or (origin := self._chaos_writer(writes)).is_saving:
            return real()
        self._chaos_database.will_write(origin)
        is_legacy = getattr(self, "autocommit", -1) == -1
        begins = is_legacy and self.isolation_level is not None and verb in _OPENS_A_TRANSACTION
        if not self.in_transaction and not begins:
            return self._chaos_database.commit(origin, writes, to_its_end)
        self._chaos_pending = _merge(self._chaos_pending, writes)
        return real()

    def _chaos_script(self, script: str, real: Callable[[], Any]) -> Any:
        if getattr(self, "autocommit", -1) == -1:
            self.commit()  # As `executescript` would.
        text = _COMMENT_OR_TEXT.sub(lambda found: (found[1] or " ").replace(";", " "), script)
        writes = functools.reduce(_merge, (_read(sql).writes for sql in text.split(";")))
        self._chaos_begin(SqliteStatement("", "", writes, bool(writes)))
        if not writes or (origin := self._chaos_writer(writes)).is_saving:
            return real()
        self._chaos_database.will_write(origin)
        self._chaos_pending = _merge(self._chaos_pending, writes)
        return self._chaos_database.commit(origin, writes, real)

    def _chaos_commit(self, real: Callable[[], Any]) -> Any:
        self._chaos_database.await_turn()
        if not self.in_transaction or not self._chaos_pending:
            return real()

        def commit() -> Any:
            result = real()
            self._chaos_pending = {}
            return result

        try:
            return self._chaos_database.commit(origins.here(), self._chaos_pending, commit)
        except sqlite3.OperationalError as error:
            if self._chaos_pending and error.sqlite_errorcode == sqlite3.SQLITE_IOERR:
                self.rollback()  # As SQLite does after such an error.
            raise

    def commit(self) -> None:
        self._chaos_commit(super().commit)

    def rollback(self) -> None:
        self._chaos_pending = {}
        super().rollback()

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        leave = functools.partial(super().__exit__, kind, error, traceback)
        return leave() if kind else self._chaos_commit(leave)

    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        return super().cursor(_mixed(factory, _Cursor) if isinstance(factory, type) else factory)

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return _Connection.cursor(self).execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return _Connection.cursor(self).executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return _Connection.cursor(self).executescript(script)


@functools.cache
def _mixed(theirs: type, ours: type) -> type:
    """The agent's own subclass stays in front."""
    return ours if issubclass(ours, theirs) else type(theirs.__name__, (theirs, ours), {})


class Commits:
    def __init__(self, worker: WorkerState) -> None:
        self.worker = worker
        self.opened: set[str] = set()  # The files whose commits are heard of.
        # These give the listener for a file that a service has, and for any other.
        self.watched: Callable[[str], CommitListener | None] = lambda _: None
        self.unwatched: Callable[[str], CommitListener | None] = lambda _: None
        # Each is given the connection, the file's service if it has one, and the statement.
        self.before_statement: list[Callable[[Any, str, SqliteStatement], None]] = []
        _Connection._chaos_commits = self

        def connect(*args: Any, **kwargs: Any) -> Any:
            return self._connect(real, *args, **kwargs)

        real = patches.patch("sqlite3:connect", connect)
        patches.patch("sqlite3.dbapi2:connect", sqlite3.connect)

    def _connect(self, real: Any, database: Any, *args: Any, **kwargs: Any) -> Any:
        name = file_calls.database_file(database)
        listener = name and (self.watched(name) or self.unwatched(name))
        if name and not listener and self.before_statement:
            listener = CommitListener()
        # The factory is the sixth argument.
        factory = args[4] if len(args) > 4 else kwargs.get("factory", sqlite3.Connection)
        if not listener or not isinstance(factory, type):
            return real(database, *args, **kwargs)
        if len(args) > 4:
            args = (*args[:4], _mixed(factory, _Connection), *args[5:])
        else:
            kwargs["factory"] = _mixed(factory, _Connection)
        connection = real(database, *args, **kwargs)
        connection._chaos_database, connection._chaos_file = listener, name
        self.opened.add(str(name))
        return connection
