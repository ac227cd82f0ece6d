"""Stops a join that would match keys which are equal only as numbers."""

from collections.abc import Mapping

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.query.origins import Trace
from gatepost.engine.tables.session import quoted, session
from gatepost.engine.tables.spelling import may_match_by_accident, spelled_sql
from gatepost.engine.tables.table import Kind, Table


def require_exact_joins(found: Trace, tables: Mapping[str, Table]) -> None:
    """Stops a query whose `=` would match keys that were delivered differently, as 007 and 7."""
    for ours, theirs in dict.fromkeys(found.compared):
        if not (ours.table and theirs.table and may_match_by_accident(ours.column, theirs.column)):
            continue
        if theirs.column.kind is Kind.TEXT:
            ours, theirs = theirs, ours
        sides = {"ours": tables[ours.table or ""], "theirs": tables[theirs.table or ""]}
        with session(sides, with_copies=True) as opened:
            key, other = (quoted(side.column.name) for side in (ours, theirs))
            if ours.column.kind is Kind.TEXT:
                key = f"try_cast({key} AS {opened.db.sql(f'SELECT {other} FROM theirs').types[0]})"
            clashes = opened.fetch(
                f"""
                SELECT a.text, b.text
                FROM (SELECT DISTINCT {key} AS key, {spelled_sql(ours.column)} AS text FROM ours) a
                JOIN (SELECT DISTINCT {other} AS key, {spelled_sql(theirs.column)} AS text
                      FROM theirs) b ON a.key = b.key
                WHERE a.text <> b.text LIMIT 1
                """
            )
        for one, another in clashes:
            raise GatepostError(
                f'The query compares "{ours.column.name}" with "{theirs.column.name}", which hold '
                "values that are equal as numbers but were delivered differently. Register both "
                "under `columns`: as `id` to match text, or as `number` to match values.",
                detail=f"{one!r} would match {another!r}.",
            )
