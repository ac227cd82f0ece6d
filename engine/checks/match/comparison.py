"""The SQL with which `match` sets two tables side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from sqlglot import exp

from gatepost.engine.checks.base import CHECKED
from gatepost.engine.tables.expressions import (
    case,
    count_where,
    is_empty,
    is_null,
    number_sql,
    present,
)
from gatepost.engine.tables.session import literal, quoted
from gatepost.engine.tables.spelling import comparable, is_placeholder, spelled
from gatepost.engine.tables.sql import to_sql, value_sql
from gatepost.engine.tables.sums import written_decimal
from gatepost.engine.tables.table import Column

_GATHERED = "__gatepost_breaks"


@dataclass(frozen=True)
class _Shown:
    name: str
    sql: str
    private: bool = False


@dataclass(frozen=True)
class Comparison:
    """Compares the checked table with another, key by key.

    Their rows are stacked and grouped, which needs less memory than a join, and in which a
    repeated key multiplies nothing and an empty key equals an empty key.
    """

    other: str
    keys: list[tuple[Column, Column]]
    sums: list[tuple[Column, Column]]
    within: Decimal
    passes: int

    @property
    def _totals(self) -> range:
        return range(len(self.sums) or 1)

    def _keys(self, side: int) -> dict[str, exp.Expr]:
        """What to group by. A key such as NA is its text: not NULL, and not a blank."""
        keys = {}
        for i, pair in enumerate(self.keys):
            values, column = comparable(*pair), pair[side]
            by_text = values != tuple(map(present, pair))
            keys[f"k{i}"] = spelled(column) if by_text else values[side]
            if not by_text and any(one.may_hold_placeholders for one in pair):
                keys[f"text{i}"] = case(is_empty(column), spelled(column), exp.Null())
        return keys

    def _has_no_amount(self, side: int) -> exp.Expr:
        return exp.and_(*(is_null(number_sql(pair[side])) for pair in self.sums))

    def _table(self, side: int) -> str:
        return quoted(self.other if side else CHECKED)

    def _side(self, side: int) -> str:
        keys = [f"{to_sql(key)} AS {name}" for name, key in self._keys(side).items()]
        amounts = [_exact(pair[side]) for pair in self.sums] or ["1"]
        floats = (number_sql(pair[side]) for pair in self.sums if pair[side].floating)
        # No exact total can hold these. NaN and infinity compare as larger still.
        bad = [f"abs({to_sql(number)}) >= 1e28" for number in floats]
        values = [
            *keys,
            *(f"{amount} AS a{i}" for i, amount in enumerate(amounts)),
            f"{'TRUE' if side else 'FALSE'} AS theirs",
            f"{' OR '.join(bad) or 'FALSE'} AS bad",
            f"{to_sql(self._has_no_amount(side)) if self.sums else 'FALSE'} AS blank",
        ]
        return f"SELECT {', '.join(values)} FROM {self._table(side)}"

    def _grouped(self, *more: str) -> Iterator[str]:
        """For each pass, a query with a row for each key."""
        keys = list(self._keys(0))
        values = [
            *keys,
            "bool_or(NOT theirs) AS in_ours",
            "bool_or(theirs) AS in_theirs",
            "bool_or(bad) AS bad",
            # No amount at all is not an amount of zero.
            "bool_or(NOT (theirs OR blank)) <> bool_or(theirs AND NOT blank) AS one_sided",
            *(f"sum(CASE WHEN theirs THEN -a{i} ELSE a{i} END) AS d{i}" for i in self._totals),
            *more,
        ]
        rows = f"({self._side(0)} UNION ALL {self._side(1)}) AS stacked"
        group = f"GROUP BY {', '.join(keys)}" if keys else "HAVING count(*) > 0"
        for number in range(self.passes):
            # The top bits, since the database places keys in its own hash table by the low ones.
            part = f"WHERE (hash({', '.join(keys)}) >> 32) % {self.passes} = {number}"
            yield f"SELECT {', '.join(values)} FROM {rows} {part * (self.passes > 1)} {group}"

    @property
    def _differs(self) -> str:
        limit = to_sql(value_sql(self.within))
        apart = " OR ".join(f"abs(d{i}) > {limit}" for i in self._totals)
        return f"coalesce(bad OR one_sided OR {apart}, FALSE)"

    def counts(self) -> Iterator[str]:
        """Queries whose rows add up to: keys, the three kinds of break, keys with an amount."""
        filled = " OR ".join(f"d{i} IS NOT NULL" for i in self._totals)
        tests = ("NOT in_theirs", "NOT in_ours", f"in_ours AND in_theirs AND {self._differs}")
        counted = ", ".join(f"count_if({test})" for test in (*tests, filled))
        return (f"SELECT count(*), {counted} FROM ({keys}) AS keyed" for keys in self._grouped())

    def empties(self) -> Iterator[str]:
        """For each table, a query that counts its rows with no amount, and those with an NA."""
        for side in (0, 1) if self.sums else ():
            like_na = [is_placeholder(p[side]) for p in self.sums if p[side].may_hold_placeholders]
            tests = (self._has_no_amount(side), exp.or_(exp.false(), *like_na))
            counted = ", ".join(to_sql(count_where(test)) for test in tests)
            yield f"SELECT {counted} FROM {self._table(side)}"

    def shown(self) -> list[_Shown]:
        """The columns of the table of breaks."""
        shown, keys = [], self._keys(0)
        for i, (a, b) in enumerate(self.keys):
            key = f"coalesce(text{i}, CAST(k{i} AS TEXT))" if f"text{i}" in keys else f"k{i}"
            shown.append(_Shown(a.name, key, a.private or b.private))
        taken = {column.name.lower() for column in shown}

        def add(name: str, sql: str, private: bool = False) -> None:
            while name.lower() in taken:
                name += "_"
            taken.add(name.lower())
            shown.append(_Shown(name, sql, private))

        for i in self._totals:
            pair = self.sums[i] if self.sums else ()
            ours, theirs = (column.name for column in pair) if pair else ("rows", "rows")
            difference = f"{ours}_difference" if len(self.sums) > 1 else "difference"
            names = (f"{CHECKED}_{ours}", f"{self.other}_{theirs}", difference)
            for name, total in zip(names, (f"o{i}", f"t{i}", f"d{i}"), strict=True):
                # Ten places of zeros would be hard to read.
                sql = f"CAST({total} AS DOUBLE)" if any(c.floating for c in pair) else total
                add(name, sql, any(column.private for column in pair))
        add(
            "missing_from",
            f"CASE WHEN NOT in_ours THEN {literal(CHECKED)} "
            f"WHEN NOT in_theirs THEN {literal(self.other)} END",
        )
        return shown

    def breaks(self) -> list[str]:
        """Statements to run in order. The last is the query whose rows are the breaks."""
        sides = [
            f"sum(CASE WHEN {test} THEN a{i} END) AS {name}{i}"
            for i in self._totals
            for name, test in (("o", "NOT theirs"), ("t", "theirs"))
        ]
        broken = f"NOT (in_ours AND in_theirs) OR {self._differs}"
        rows, *more = (
            f"SELECT * FROM ({keys}) AS keyed WHERE {broken}" for keys in self._grouped(*sides)
        )
        gathering = []
        if more:
            # In one query, the database would hold every pass's keys at once.
            gathering = [f"CREATE TABLE {_GATHERED} AS {rows}"]
            gathering += [f"INSERT INTO {_GATHERED} {query}" for query in more]
            rows = f"FROM {_GATHERED}"
        values = ", ".join(f"{column.sql} AS {quoted(column.name)}" for column in self.shown())
        order = ", ".join(str(position + 1) for position in range(len(self.keys) or 1))
        return [*gathering, f"SELECT {values} FROM ({rows}) AS breaks ORDER BY {order}"]


def _exact(column: Column) -> str:
    value = to_sql(number_sql(column))
    return written_decimal(value) if column.floating else value
