"""Keeps the delivered spelling of the numbers that a query picks, as CASE, coalesce and min do.

Left alone, a picked 4.1 would become 4.10 in a column of two decimals, and 4.10 would become 4.1
beside a quotient. Nothing says which row a value came from, so its text is found by the value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.engines import open_tables
from gatepost.engine.tables.query.choices import Choice, TableColumn, columns_among
from gatepost.engine.tables.session import literal, quoted, session
from gatepost.engine.tables.spelling import spelled_sql
from gatepost.engine.tables.table import (
    ROW_NUMBER,
    Column,
    Kind,
    Spelling,
    Stated,
    Table,
    copy_name,
)

_PLAIN_NUMBER = literal(r"-?[0-9]+(\.[0-9]+)?")
"""Other spellings, such as `4,10`, could be misread beside a computed number."""


def with_picked_spelling(
    made: Table, picks: Mapping[str, list[Choice]], timeout: timedelta
) -> Table:
    """Returns the table with its picks spelt as delivered. `picks` has each result's choices."""
    spellings: dict[str, Spelling] = {}
    unruled = {}
    for column in made.columns:
        sources = [
            one for one in columns_among(picks.get(column.name, [])) if _is_guess(one.column)
        ]
        if not sources or column.kind is not Kind.NUMBER or column.spelling:
            continue
        rule, *others = {one.column.spelling for one in sources}
        if rule in ("shortest", "point") and not (others or column.floating):
            spellings[column.name] = rule
        elif others or rule != "plain" or _changes_decimals(made, column, sources):
            unruled[column.name] = sources
    if unruled and (copied := _with_copies(made, unruled, timeout)):
        made = replace(made, path=copied.path)
        spellings.update(dict.fromkeys(unruled, "copy"))

    def spelt(column: Column) -> Column:
        if column.name not in spellings:
            return column
        # What stands beside a computed number is an amount, and no code.
        stated: Stated | None = "value" if any(map(_is_computed, picks[column.name])) else None
        return replace(column, spelling=spellings[column.name], stated=stated)

    return replace(made, columns=tuple(map(spelt, made.columns)))


def _is_guess(column: Column) -> bool:
    return column.may_be_codes and column.kind is Kind.NUMBER and column.spelling != "comma"


def _is_computed(choice: Choice) -> bool:
    return not (isinstance(choice, TableColumn | exp.Null) or choice.is_number)


def _changes_decimals(made: Table, column: Column, sources: Sequence[TableColumn]) -> bool:
    pairs = [(made, column), *((one.table, one.column) for one in sources)]
    with session({f"t{n}": table for n, (table, _) in enumerate(pairs)}) as opened:
        types = (opened.types(f"FROM t{n}")[own.name] for n, (_, own) in enumerate(pairs))
        return len({str(type_).rpartition(",")[2] for type_ in types}) > 1


def _with_copies(
    made: Table, columns: Mapping[str, Sequence[TableColumn]], timeout: timedelta
) -> Table | None:
    """Saves the table again with a copy of these columns' text. None if nothing was respelt."""
    tables, joins, copies, counts = {"made": made}, [], [], []
    for number, (name, sources) in enumerate(columns.items()):
        delivered, found, value = [], f"found{number}", f"made.{quoted(name)}"
        for source in sources:
            tables[view := f"source{len(tables)}"] = source.table
            cells = f"{quoted(source.column.name)} AS amount, {spelled_sql(source.column)} AS spelt"
            delivered.append(f"SELECT {cells} FROM {view}")
        joins.append(
            f"""LEFT JOIN (
                SELECT amount, min(spelt) AS spelt, max(spelt) AS other
                FROM ({" UNION ALL ".join(delivered)}) AS delivered
                WHERE regexp_full_match(spelt, {_PLAIN_NUMBER}) GROUP BY amount
            ) AS {found} ON {found}.amount = {value}"""
        )
        copies.append(f"coalesce({found}.spelt, {value}::VARCHAR) AS {quoted(copy_name(name))}")
        counts += [
            f"bool_or({found}.spelt <> {text})" for text in (f"{found}.other", f"{value}::VARCHAR")
        ]
    into = made.path.with_name(f"{made.path.name}-spelt")
    with open_tables(tables, into=into, timeout=timeout, with_copies=True) as opened:
        [answers] = opened.fetch(f"SELECT {', '.join(counts)} FROM made {' '.join(joins)}")
        for name, is_unsure in zip(columns, answers[::2], strict=True):
            if is_unsure:
                raise GatepostError(
                    f'This query picks a number from "{columns[name][0].column.name}" that was '
                    "delivered in two spellings, as 4.1 and 4.10 are. Register the column under "
                    "`columns`: as `text` if they are codes, or as `number` if they are amounts."
                )
        if not any(answers):
            return None
        kept = (f"made.{quoted(name)}" for column in made.columns for name in column.stored_names)
        query = f"""
            SELECT {", ".join([*kept, *copies])} FROM {opened.numbered("made")} AS made
            {" ".join(joins)} ORDER BY made.{ROW_NUMBER}
        """
        return opened.save(query, into)
