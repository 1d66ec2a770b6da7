"""Makes up a row for each table that has none, since a write often needs one to act on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from graphchaos.common.hints import words
from graphchaos.onboarding.world.tables import Tables
from graphchaos_fakes.values import value_for

Row = dict[str, Any]
_Type = exp.DataType.Type
_FORMATS = {_Type.UUID: "uuid", _Type.DATE: "date", _Type.TIME: "time"}
_EMPTY = (_Type.JSON, _Type.JSONB, _Type.ARRAY)
_FIRST_ID = 7001  # Far from any that a sequence gives in one trial.


@dataclass
class Rows:
    inserts: list[str] = field(default_factory=list)
    by_table: dict[str, list[Row]] = field(default_factory=dict)  # With the project's own.


def make_rows(tables: Tables, seed: int) -> Rows:
    made = Rows()
    creates = [each for each in tables.statements if isinstance(each, exp.Create)]
    enums = {
        each.this.name: each.expression.expressions[0].name
        for each in creates
        if each.kind == "TYPE" and each.expression and each.expression.expressions
    }
    for schema in (each.this for each in creates if isinstance(each.this, exp.Schema)):
        if (name := schema.this.name) in made.by_table:  # A later script makes it anew.
            continue
        if own := _own_row(tables, schema):
            made.by_table[name] = [own]
        elif not name.endswith(("alembic_version", "migrations")):
            values = (
                (column, _value(schema, column, made, enums, seed))
                for column in schema.find_all(exp.ColumnDef)
            )
            row = {column.this: value for column, value in values if value is not None}
            made.by_table[name] = [{column.name: value for column, value in row.items()}]
            insert = exp.insert(exp.values([tuple(row.values())]), schema.this, columns=list(row))
            made.inserts += [insert.sql(tables.dialect)] if row else []
    return made


def _own_row(tables: Tables, schema: exp.Schema) -> Row | None:
    for insert in (each for each in tables.statements if isinstance(each, exp.Insert)):
        table, values = insert.this.find(exp.Table), insert.find(exp.Tuple)
        if table and values and table.name == schema.this.name:
            columns = insert.this.expressions or schema.find_all(exp.ColumnDef)
            pairs = zip(columns, values.expressions, strict=False)
            return {
                column.name: int(value.name) if value.is_int else value.name
                for column, value in pairs
                if isinstance(value, exp.Literal)
            }
    return None


def _value(
    schema: exp.Schema, column: exp.ColumnDef, made: Rows, enums: dict[str, str], seed: int
) -> Any:
    """None leaves the column to its default."""
    table, name = schema.this.name, column.name
    parent = _parent(schema, column, made)
    if parent is not None:
        return parent
    is_key = name == "id" or column.find(exp.PrimaryKeyColumnConstraint)
    if column.find(exp.ComputedColumnConstraint) or (
        column.find(exp.DefaultColumnConstraint) and not is_key
    ):
        return None
    for allowed in schema.find_all(exp.In):
        if allowed.this.name == name and allowed.expressions:
            return allowed.expressions[0].to_py()
    kind = column.kind or exp.DataType.build("text")
    if kind.is_type(*exp.DataType.INTEGER_TYPES) or "SERIAL" in kind.this.name:
        return (
            _FIRST_ID + len(made.by_table) if is_key else _made_up({"type": "integer"}, name, seed)
        )
    if kind.is_type(*exp.DataType.REAL_TYPES):
        return _made_up({"type": "integer"}, name, seed)
    if kind.is_type(_Type.BOOLEAN):
        return False
    if kind.is_type(*_EMPTY):
        return "{}"
    if kind.this in _FORMATS or kind.is_type(*exp.DataType.TEMPORAL_TYPES):
        stated = {"type": "string", "format": _FORMATS.get(kind.this, "date-time")}
        return _made_up(stated, f"{table}_{name}", seed)
    if not kind.is_type(*exp.DataType.TEXT_TYPES):
        return enums.get(kind.sql())
    longest = {"maxLength": kind.expressions[0].name} if kind.expressions else {}
    return _made_up({"type": "string"} | longest, f"{table}_id" if name == "id" else name, seed)


def _made_up(schema: dict[str, Any], name: str, seed: int) -> Any:
    return value_for(schema, seed=seed, variant=0, name=name)


def _parent(schema: exp.Schema, column: exp.ColumnDef, made: Rows) -> Any:
    """The key that a column refers to, by a constraint or, as with `customer_id`, by its name."""
    keys = (k for k in schema.find_all(exp.ForeignKey) if k.expressions[0].name == column.name)
    reference = next(keys, column).find(exp.Reference)
    if reference and (table := reference.find(exp.Table)):
        key = next((each.name for each in reference.this.expressions), "id")
        return made.by_table.get(table.name, [{}])[0].get(key)
    *subject, last = words(column.name) or [""]
    named = (t for t in made.by_table if subject and t.lower().startswith("_".join(subject)))
    return next((made.by_table[each][0].get("id") for each in named if last == "id"), None)
