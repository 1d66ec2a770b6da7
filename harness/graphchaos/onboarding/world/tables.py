"""Finds the SQL that makes a project's tables."""

from __future__ import annotations

import ast
import functools
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import sqlglot
from sqlglot import exp

from graphchaos.formats import limits
from graphchaos.onboarding.source import Source

_CREATES = re.compile(r"(?i)\bcreate\s+table\b")
_DROPS = re.compile(r"(?i)\bdrop\s+(table|schema)\b")
_UNDOES = re.compile(r"(?i)(^|[._-])(down|rollback|undo)[._-]")
_INSERT = re.compile(r"(?im)^insert\s+into\s+([^\s(]+)(?:[^;']++|'[^']*+')*+;")
_MOST_INSERTED_CHARS = limits.SCENARIO_BYTES // 2
_DIALECTS = ("postgres", "sqlite", "mysql")

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # It warns of each statement that it skips.


@dataclass
class Tables:
    dialect: str
    statements: list[exp.Expression]
    file: Path | None = None  # The one file that holds them all, while that has not failed.

    @functools.cached_property
    def translated(self) -> list[str]:
        """Those that fail are then taken out."""
        return [each.sql(self.dialect) for each in self.statements]

    def texts(self) -> list[str]:
        return [] if self.file else self.translated

    def creates(self, name: str) -> bool:
        made = (each for each in self.statements if isinstance(each, exp.Create))
        tables = (each.find(exp.Table) for each in made if each.kind == "TABLE")
        return any(table and name.lower() in ("*", table.name.lower()) for table in tables)


def find_tables(root: Path, dialect: str, wanted: str, reported: list[str]) -> Tables | None:
    """The first source that makes the table `wanted`, which may be `*`.

    `reported` is the SQL of the project's Alembic migrations or SQLAlchemy models.
    """
    return next((each for each in _sources(root, dialect, reported) if each.creates(wanted)), None)


def _sources(root: Path, dialect: str, reported: list[str]) -> Iterator[Tables]:
    for text in reported:
        yield Tables(dialect, _parsed(text, dialect))
    source = Source(root)
    files = [file for file in source.files(".sql") if not _UNDOES.search(file.name)]
    texts = {file: file.read_text(encoding="utf-8-sig", errors="replace") for file in files}
    # Migrations lie side by side, or each in a folder of its own.
    for folder in dict.fromkeys(
        [*(f.parent.parent for f in files if f.stem == "migration"), *(f.parent for f in files)]
    ):
        own = [file for file in files if folder in (file.parent, file.parent.parent)]
        own.sort(key=lambda file: _turn(file, texts[file]))
        lighter = _without_bulk([texts[file] for file in own])
        statements = [each for text in lighter for each in _parsed(text, dialect)]
        yield Tables(dialect, statements, None if own[1:] else own[0])
    for module in source.modules.values():
        constants = (node.value for node in ast.walk(module) if isinstance(node, ast.Constant))
        scripts = (each for each in constants if isinstance(each, str) and _CREATES.search(each))
        yield Tables(dialect, [each for text in scripts for each in _parsed(text, dialect)])


def _without_bulk(scripts: list[str]) -> list[str]:
    """The largest tables lose their rows, until a scenario has room for the rest."""
    sizes: Counter[str] = Counter()
    for insert in (each for text in scripts for each in _INSERT.finditer(text)):
        sizes[insert[1]] += len(insert[0])
    while sizes.total() > _MOST_INSERTED_CHARS:
        del sizes[max(sizes, key=sizes.__getitem__)]
    return [_INSERT.sub(lambda each: each[0] * (each[1] in sizes), text) for text in scripts]


def _turn(file: Path, text: str) -> tuple[int, int]:
    """Numbered files keep their order. Of the others, one that clears the tables goes first."""
    if number := re.match(r"(\d+)", file.parent.name) or re.match(r"[vV]?(\d+)", file.name):
        return 1, int(number[1])
    if _CREATES.search(text):
        return 2, 0
    return 0 if _DROPS.search(text) else 3, 0


def _parsed(text: str, dialect: str) -> list[exp.Expression]:
    """A project may hold SQL that was written for another database."""
    for each in dict.fromkeys((dialect, *_DIALECTS)):
        try:
            statements = sqlglot.parse(text, each)
        except sqlglot.errors.SqlglotError:
            continue
        skipped = (exp.Transaction, exp.Commit, exp.Semicolon, exp.Use)
        return [
            s for s in statements if isinstance(s, exp.Expression) and not isinstance(s, skipped)
        ]
    return []
