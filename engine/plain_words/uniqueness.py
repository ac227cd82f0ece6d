"""Converts between a `unique` check and the SQL that people see and edit in its place."""

from collections.abc import Sequence

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.sql import parse


def unique_sql(key: Sequence[str]) -> str:
    """The condition that a key is unique. Its columns are given as SQL."""
    empty = " AND ".join(f"{name} IS NULL" for name in key)
    once = f"count(*) OVER (PARTITION BY {', '.join(key)}) = 1"
    return f"({empty}) OR {once}" if len(key) > 1 else f"{empty} OR {once}"


def unique_key(sql: str) -> list[str] | None:
    """The columns, if the SQL says nothing but that they are unique together."""
    try:
        tree = parse(sql, into=exp.Condition).unnest()
    except GatepostError:
        return None
    empty: list[exp.Expr] = []
    if isinstance(tree, exp.Or):
        first = tree.this.unnest()
        empty = list(first.flatten()) if isinstance(first, exp.And) else [first]
        tree = tree.expression.unnest()
    window = tree.this
    if not (isinstance(tree, exp.EQ | exp.LTE) and isinstance(window, exp.Window)):
        return None
    key = window.args.get("partition_by") or []
    plain = (
        tree.expression == exp.Literal.number(1)
        and isinstance(window.this, exp.Count)
        and isinstance(window.this.this, exp.Star)
        and not (window.args.get("order") or window.args.get("spec"))
        and all(isinstance(column, exp.Column) for column in key)
        and empty in ([], [exp.Is(this=column.copy(), expression=exp.Null()) for column in key])
    )
    return [column.name for column in key] if plain and key else None
