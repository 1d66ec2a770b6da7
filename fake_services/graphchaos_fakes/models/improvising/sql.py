"""What to give a tool that runs SQL, since prose would only get errors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphchaos_fakes.models.conversation import Json, Tool, dig_text
from graphchaos_fakes.values import Draw
from graphchaos_fakes.values.names import words

_STATEMENTS = (("query",), ("sql",), ("statement",), ("sql", "query"))
_TABLES = (("table",), ("table", "name"))


def arguments(tool: Tool, made: Json, knows: Mapping[str, Any], draw: Draw) -> Json:
    """Variants take the statements under `sql` in turn. Each other list is a table."""
    tables = [name for name, rows in knows.items() if name != "sql" and isinstance(rows, list)]
    statements = knows.get("sql") or [f"SELECT * FROM {name} LIMIT 5" for name in tables]
    found = {}
    for name in (name for name, value in made.items() if isinstance(value, str)):
        about = f"{tool.name} {name} {dig_text(tool.schema, 'properties', name, 'description')}"
        if words(name) in _STATEMENTS and "sql" in words(about):
            found[name] = statements[draw.variant % len(statements)] if statements else "SELECT 1"
        elif words(name) in _TABLES and tables:
            found[name] = tables[draw.variant % len(tables)]
    return found
