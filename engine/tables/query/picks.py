"""Keeps the delivered spelling of the values that a query picks, as CASE, coalesce and min do.

Left alone, a picked 4.1 would become 4.10 in a column of two decimals, and a JSON string would
become a number. Nothing says which row a value came from, so its text is found by the value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import cast

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.engines import open_tables
from gatepost.engine.tables.query.choices import Choice, TableColumn, columns_among
from gatepost.engine.tables.query.origins import Survey
from gatepost.engine.tables.session import literal, quoted, session
from gatepost.engine.tables.spelling import reads_as, spelled_sql
from gatepost.engine.tables.table import (
    ROW_NUMBER,
    Column,
    Kind,
    Stated,
    Table,
    copy_name,
)

_PLAIN_NUMBER = literal(r"-?[0-9]+(\.[0-9]+)?")
_IS_STANDARD = f"regexp_full_match(spelt, {_PLAIN_NUMBER}) AND {reads_as('spelt', 'amount')}"
"""Other spellings, such as `4,10` or a German `2.500`, would be misread beside standard ones."""


@dataclass(frozen=True)
class _Lookup:
    """Where a result finds the text of its values."""

    sources: Sequence[TableColumn]
    usable: str
    """SQL for whether a text, `spelt`, may be written for its value, `amount`."""
    stated: Stated | None


def with_picked_spelling(
    made: Table, picks: Mapping[str, list[Choice]], survey: Survey, timeout: timedelta
) -> Table:
    """Returns the table with its picks spelt as delivered. `picks` has each result's choices."""
    columns = {column.name: column for column in made.columns}
    lookups: dict[str, _Lookup] = {}
    for column in made.columns:
        if column.name not in picks or column.spelling or column.untyped:
            continue
        choices = [one for one in picks[column.name] if not _is_null(one)]
        stated = _stated(column, choices)
        if column.kind is Kind.TEXT:
            columns[column.name] = replace(column, stated=stated)
            continue
        sources = [one for one in columns_among(choices) if one.column.spelling]
        if stated == "text":
            column = columns[column.name] = replace(column, spelling="plain", stated=stated)
            has_literal = not all(isinstance(one, TableColumn) for one in choices)
            if survey.share_convention(sources, with_computed=has_literal):
                if any(_differs(made, column, one) for one in sources):
                    lookups[column.name] = _Lookup(sources, "true", stated)
                continue
        sources = [one for one in sources if _is_guess(one.column)]
        if not sources or column.kind is not Kind.NUMBER:
            continue
        # What stands beside a computed number is an amount, and no code.
        stated = column.stated or ("value" if any(map(_is_computed, choices)) else None)
        rule, *others = {one.column.spelling for one in sources}
        if rule in ("shortest", "point") and not (others or column.floating):
            columns[column.name] = replace(column, spelling=rule, stated=stated)
        elif any(_differs(made, column, one) for one in sources):
            lookups[column.name] = _Lookup(sources, _IS_STANDARD, stated)
    if lookups and (copied := _with_copies(made, lookups, timeout)):
        made = replace(made, path=copied.path)
        for name, lookup in lookups.items():
            columns[name] = replace(columns[name], spelling="copy", stated=lookup.stated)
    return replace(made, columns=tuple(columns.values()))


def _stated(result: Column, choices: Sequence[Choice]) -> Stated | None:
    """Returns the type that the files state for all of these choices, if they agree."""
    columns = [one.column for one in columns_among(choices)]
    others = [one for one in choices if not isinstance(one, TableColumn)]
    if not (columns and all(one.is_string for one in others)):
        return None
    if not all(c.has_kind_of(result) for c in columns):
        return None
    stated, *more = {*(column.stated for column in columns), *("text" for _ in others)}
    return None if more or stated == "mixed" else cast(Stated | None, stated)


def _is_null(one: Choice) -> bool:
    return one.column.untyped if isinstance(one, TableColumn) else isinstance(one, exp.Null)


def _is_guess(column: Column) -> bool:
    return column.may_be_codes and column.kind is Kind.NUMBER and column.spelling != "comma"


def _is_computed(choice: Choice) -> bool:
    return not (isinstance(choice, TableColumn) or choice.is_number)


def _differs(made: Table, result: Column, source: TableColumn) -> bool:
    """Whether the result's standard form may differ from the text that this source had."""
    if source.column.spelling != "plain" or result.kind is not Kind.NUMBER:
        return source.column.spelling != "plain"
    with session({"made": made, "source": source.table}) as opened:
        pairs = ("made", result), ("source", source.column)
        types = (opened.types(f"FROM {view}")[own.name] for view, own in pairs)
        return len({str(type_).rpartition(",")[2] for type_ in types}) > 1


def _with_copies(made: Table, lookups: Mapping[str, _Lookup], timeout: timedelta) -> Table | None:
    """Saves the table again with a copy of these columns' text. None if nothing was respelt."""
    tables, joins, copies, counts = {"made": made}, [], [], []
    for number, (name, lookup) in enumerate(lookups.items()):
        delivered, found, value = [], f"found{number}", f"made.{quoted(name)}"
        for source in lookup.sources:
            tables[view := f"source{len(tables)}"] = source.table
            cells = f"{quoted(source.column.name)} AS amount, {spelled_sql(source.column)} AS spelt"
            delivered.append(f"SELECT {cells} FROM {view}")
        joins.append(
            f"""LEFT JOIN (
                SELECT amount, min(spelt) AS spelt, max(spelt) AS other
                FROM ({" UNION ALL ".join(delivered)}) AS delivered
                WHERE {lookup.usable} GROUP BY amount
            ) AS {found} ON {found}.amount = {value}"""
        )
        copies.append(f"coalesce({found}.spelt, {value}::VARCHAR) AS {quoted(copy_name(name))}")
        counts += [
            f"bool_or({found}.spelt <> {text})" for text in (f"{found}.other", f"{value}::VARCHAR")
        ]
    into = made.path.with_name(f"{made.path.name}-spelt")
    with open_tables(tables, into=into, timeout=timeout, with_copies=True) as opened:
        [answers] = opened.fetch(f"SELECT {', '.join(counts)} FROM made {' '.join(joins)}")
        for lookup, is_unsure in zip(lookups.values(), answers[::2], strict=True):
            if is_unsure and (column := lookup.sources[0].column).numeric:
                raise GatepostError(
                    f'This query picks a number from "{column.name}" that was '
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
