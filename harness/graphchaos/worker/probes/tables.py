"""Reports the SQL of a project's Alembic migrations or SQLAlchemy models, if a table is missing."""

from __future__ import annotations

import gc
import importlib
import io
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path

from graphchaos.worker.probes.tracked import Tracker

_MISSING = re.compile(r'(no such table)|relation "[\w.]+" does not exist')


def watch_sqlite_files(tracker: Tracker) -> None:
    def hear(event: str, arguments: tuple[object, ...]) -> None:
        if event == "sqlite3.connect" and isinstance(arguments[0], str | Path):
            file = Path(arguments[0]).absolute()
            if file.is_relative_to(root) and not str(arguments[0]).startswith((":", "file:")):
                tracker.tell("sqlite file", str(file.relative_to(root)), file.exists())

    root = Path.cwd()
    sys.addaudithook(hear)


def report(tracker: Tracker, error: str) -> None:
    if not (missing := _MISSING.search(error)):
        return
    dialect = "sqlite" if missing[1] else "postgresql"
    if tracker.tell("lacks a table", dialect):
        # The models come first, since migrations leave half-made tables of their own behind.
        models = _script(_models(dialect))
        for script in filter(None, (_script(_migrations()), models)):
            tracker.tell("tables", script)


def _script(statements: Iterator[str]) -> str:
    with suppress(Exception, SystemExit):  # The project's SQL files may still serve.
        return ";\n".join(statements)
    return ""


def _migrations() -> Iterator[str]:
    file = next(each for pattern in ("", "*/") for each in Path().glob(f"{pattern}alembic.ini"))
    config = importlib.import_module("alembic.config").Config(file)
    with redirect_stdout(io.StringIO()) as script:
        importlib.import_module("alembic.command").upgrade(config, "head", sql=True)
    yield script.getvalue()


def _models(dialect: str) -> Iterator[str]:
    sqlalchemy, statements = sys.modules["sqlalchemy"], []
    engine = sqlalchemy.create_mock_engine(
        f"{dialect}://", lambda ddl, *_, **__: statements.append(ddl)
    )
    for each in [each for each in gc.get_objects() if type(each) is sqlalchemy.MetaData]:
        each.create_all(engine, checkfirst=False)
    yield from (str(each.compile(dialect=engine.dialect)) for each in statements)
