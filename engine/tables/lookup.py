"""A person's search, filters and sort, as SQL that never reads a private column."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum

from gatepost.engine.errors import Refused
from gatepost.engine.tables.expressions import is_empty
from gatepost.engine.tables.session import literal, quoted
from gatepost.engine.tables.spelling import spelled_sql
from gatepost.engine.tables.sql import to_sql, value_sql
from gatepost.engine.tables.table import ROW_NUMBER, Column, Kind, Table

LONGEST_TERM = 200
MOST_FILTERS = 10
_NUMBER = re.compile(
    r"[-+]?(([0-9]{1,3}(,[0-9]{3}){1,8}|[0-9]{1,27})(\.[0-9]{1,10})?|\.[0-9]{1,10})"
)
_TYPED_FILTER = re.compile(r"(.+?)\s*(!=|>=|<=|=|>|<|~)\s*(.*)", re.DOTALL)
_SPELT_WITH = {
    Kind.INTEGER: "-0123456789",
    Kind.NUMBER: "-0123456789.,",
    Kind.DATE: "-0123456789",
    Kind.TIMESTAMP: "-0123456789.:+ t",
    Kind.BOOLEAN: "truefals",
}


class Operator(StrEnum):
    CONTAINS = "contains"
    IS = "is"
    IS_NOT = "is not"
    ABOVE = "is above"
    AT_LEAST = "is at least"
    BELOW = "is below"
    AT_MOST = "is at most"
    EMPTY = "is empty"
    FILLED = "is not empty"


_SIGNS = {
    Operator.CONTAINS: "~", Operator.IS: "=", Operator.IS_NOT: "!=", Operator.ABOVE: ">",
    Operator.AT_LEAST: ">=", Operator.BELOW: "<", Operator.AT_MOST: "<=",
}  # fmt: skip


@dataclass(frozen=True)
class ColumnFilter:
    column: str
    operator: Operator
    value: str = ""

    @classmethod
    def parse(cls, typed: str) -> "ColumnFilter":
        """Reads `amount>100`, `payee~smith` or, for empty cells, `note=`."""
        if not (found := _TYPED_FILTER.fullmatch(typed.strip())):
            raise Refused(
                "Write a filter as a column, one of = != > >= < <= ~ and a value: amount>100."
            )
        operator = next(op for op, sign in _SIGNS.items() if sign == found[2])
        return cls(found[1], operator, found[3])

    def __str__(self) -> str:
        takes_value = self.operator in _SIGNS
        return f"{self.column} {self.operator}" + f" {self.value or 'empty'}" * takes_value


@dataclass(frozen=True)
class Lookup:
    """Which of a table's rows a person wants, and in what order."""

    search: str = ""
    filters: tuple[ColumnFilter, ...] = ()
    sort: str | None = None
    descending: bool = False

    @property
    def narrows(self) -> bool:
        return bool(self.search.strip() or self.filters)

    def condition(self, table: Table) -> str:
        terms = [self.search, *(one.value for one in self.filters)]
        if len(self.filters) > MOST_FILTERS or any(len(t) > LONGEST_TERM for t in terms):
            raise Refused(
                f"Use at most {MOST_FILTERS} filters, and {LONGEST_TERM} characters in each term."
            )
        if any("\0" in term for term in terms):
            raise Refused("A search cannot hold a NUL character.")
        tests = [_filter_sql(_public(table, one.column, "filter"), one) for one in self.filters]
        if term := self.search.strip():
            found = (_contains(column, term) for column in table.columns if not column.private)
            tests.append(" OR ".join(found) or "false")
        return " AND ".join(f"({test})" for test in tests) or "true"

    def order(self, table: Table) -> str:
        """Returns what follows ORDER BY. Empty cells come last, and equal ones keep their order."""
        if self.sort is None:
            return ROW_NUMBER
        column = _public(table, self.sort, "sort")
        value = quoted(column.name)
        if column.kind in (Kind.TEXT, Kind.OTHER):
            value = f"nullif(lower({value}::VARCHAR), '')"
        elif column.floating:
            value = f"nullif({value}, 'NaN')"
        return f"{value} {'DESC' if self.descending else 'ASC'} NULLS LAST, {ROW_NUMBER}"


EVERY_ROW = Lookup()


def _public(table: Table, name: str, verb: str) -> Column:
    if (column := table.column(name)).private:
        raise Refused(f'"{column.name}" is private, so nobody can {verb} by it.')
    return column


def _number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else None


def _contains(column: Column, term: str) -> str:
    """Returns SQL that finds the term, in any case. Among numbers, `1,234.5` also finds 1234.5."""
    terms = {term, term.replace(",", "")} if column.numeric and _number(term) else {term}
    if not (column.has_copy or column.floating) and column.kind in _SPELT_WITH:
        # Spelling out a million numbers is slow, and they cannot hold a word.
        terms = {one for one in terms if set(one.lower()) <= set(_SPELT_WITH[column.kind])}
    text = spelled_sql(column)
    if term.lower() != term.upper():
        text = f"lower({text})"
    return " OR ".join(f"contains({text}, lower({literal(one)}))" for one in terms) or "false"


def _filter_sql(column: Column, wanted: ColumnFilter) -> str:
    operator, text, empty = wanted.operator, wanted.value.strip(), to_sql(is_empty(column))
    if operator is Operator.EMPTY or (operator is Operator.IS and not text):
        return empty
    if operator is Operator.FILLED or (operator is Operator.IS_NOT and not text):
        return f"NOT ({empty})"
    if not text:
        raise Refused(f'Give a value for "{column.name} {operator}".')
    if operator is Operator.CONTAINS:
        return _contains(column, text)
    as_text = f"lower(trim({spelled_sql(column)}))", f"lower({literal(text)})"
    typed = _typed(column, text)
    if operator in (Operator.IS, Operator.IS_NOT):
        same = " = ".join(typed if typed and column.kind is not Kind.TEXT else as_text)
        return same if operator is Operator.IS else f"({same}) IS NOT TRUE"
    if typed is None and (column.numeric or column.kind in (Kind.DATE, Kind.TIMESTAMP)):
        example = "a number such as 1234.5" if column.numeric else "a date such as 2027-01-31"
        raise Refused(f'Compare "{column.name}" with {example}.')
    return f"NOT ({empty}) AND " + f" {_SIGNS[operator]} ".join(typed or as_text)


def _typed(column: Column, text: str) -> tuple[str, str] | None:
    """Returns the cell and the value as numbers or times, if the value reads as one."""
    name, number = quoted(column.name), _number(text)
    if number is not None and (column.numeric or column.kind is Kind.TEXT):
        cell = name if column.numeric else f"try_cast({name} AS DOUBLE)"
        return cell, to_sql(value_sql(number))
    if column.kind in (Kind.DATE, Kind.TIMESTAMP):
        with suppress(ValueError):
            return f"{name}::DATE", to_sql(value_sql(date.fromisoformat(text)))
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return name, f"{'TIMESTAMPTZ' if moment.tzinfo else 'TIMESTAMP'} '{moment}'"
    return None
