"""Builds checks that mean what plain SQL means.

Gatepost's own checks take blank text and NaN for empty, while SQL takes only NULL. So a rule is
always a query for its failures, and becomes one of those checks only where the two cannot differ.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from decimal import Decimal

from sqlglot import exp

from gatepost.engine.checks.conditions.blanks import find_blanks
from gatepost.engine.checks.pattern import require_valid_pattern
from gatepost.engine.config.fields import parse_value
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.errors import GatepostError
from gatepost.engine.importers.pipelines import Unconvertible
from gatepost.engine.importers.translation import parsed, require_runnable, wrapped
from gatepost.engine.tables.guard import parse_row_filter
from gatepost.engine.tables.session import literal
from gatepost.engine.tables.sql import DIALECT, column_name, to_sql
from gatepost.engine.tables.table import Column, Kind

MEASURED = "measured"
"""The column in which a query shows the figure that failed."""
_SAME_IN_A_CONDITION = (
    exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Paren, exp.And, exp.Or, exp.Not,
    exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between, exp.Like,
    exp.RegexpLike, exp.Length, exp.Add, exp.Sub, exp.Neg,
)  # fmt: skip
_BOUND_TYPES = {Kind.DATE: date, Kind.INTEGER: Decimal, Kind.NUMBER: Decimal}


@dataclass(frozen=True)
class Rule:
    """A converted test, from which `check` makes a check."""

    query: str | None
    """SQL that returns a row for each failure that the original counts."""
    own: Raw | None = None
    """A check of Gatepost's own that passes exactly when the query returns nothing."""
    difference: str | None = None
    """How it is looser or stricter than the original."""
    weighted: bool = False
    """The original's `fail_calc` counts each row of the query as at least one failure."""

    def check(self, id_: str, *, at_most: int = 0, warn: bool = False, prompt: str = "") -> Raw:
        if self.own and not (at_most and self.query):
            [(type_, options)] = self.own.items()
        else:
            assert self.query
            require_runnable(self.query)
            # With no prompt, people would be shown its SQL in place of the name that they know.
            prompt = prompt.strip() or f"{id_} holds"
            type_, options = (
                "query",
                {"sql": wrapped(self.query)} | ({"at_most": str(at_most)} if at_most else {}),
            )
        named = {"id": id_} | ({"prompt": " ".join(prompt.split())} if prompt.strip() else {})
        # A test passes when there is nothing to test, except that no data is never fresh.
        empty = {} if type_ in ("row_count", "freshness") else {"allow_empty": "true"}
        return {type_: named | options | ({"severity": "warn"} if warn else {}) | empty}


@dataclass(frozen=True)
class Rows:
    """The rows of the checked table that a test judges. Columns and conditions are DuckDB's SQL."""

    kinds: Mapping[str, Column] = field(default_factory=dict)
    """The columns whose types are known, by their names in lower case."""
    filters: tuple[str, ...] = ()

    def where(self, condition: str | None) -> "Rows":
        return replace(self, filters=(*self.filters, condition)) if condition else self

    def clause(self, *conditions: str, table: str = "input") -> str:
        """Returns `from input where …`."""
        chosen = all_of([*self.filters, *conditions])
        return f"from {table}" + (f" where {chosen}" if chosen else "")

    def own(self, type_: str, **options: object) -> Raw | None:
        """Returns a check of that type, or None if its `where` would misread the filters."""
        where = all_of(self.filters)
        if where and not self._is_read_alike(where, numbers_too=True):
            return None
        return {type_: options | ({"where": where} if where else {})}

    def typed(self, column: str) -> Column | None:
        """Returns the column if it is known to hold neither blanks nor NaN."""
        known = self.kinds.get((name_of(column) or "").lower())
        return known if known and known.kind is not Kind.TEXT and not known.floating else None

    def each(self, condition: str, failing: str | None = None) -> Rule:
        """Each row meets the condition, or leaves it open with a NULL."""
        own = self.own("custom", sql=condition) if self._is_read_alike(condition) else None
        return Rule(f"select * {self.clause(failing or f'not ({condition})')}", own)

    def not_null(self, column: str) -> Rule:
        own = self.own("not_null", column=name_of(column)) if self.typed(column) else None
        return Rule(f"select * {self.clause(f'{operand(column)} is null')}", own)

    def unique(self, columns: Sequence[str], *, skip: str | None = "and") -> Rule:
        """No key repeats. `skip` leaves out keys in which all (`and`) or any (`or`) are NULL."""
        key, present = ", ".join(columns), [f"{operand(c)} is not null" for c in columns]
        judged = {"and": [" or ".join(present)], "or": present, None: []}[skip]
        own = None
        if skip == "and" and all(map(self.typed, columns)):
            names = list(map(name_of, columns))
            own = self.own("unique", **({"columns": names} if names[1:] else {"column": names[0]}))
        repeated = f"{self.clause(*judged)} group by {key} having count(*) > 1"
        return Rule(f"select {key}, count(*) as n_records {repeated}", own)

    def within(self, value: str, bounds: Mapping[str, str]) -> Rule:
        """Each value is within `bounds`, which are SQL under `value_range`'s names for them."""
        rule, known = self.each(in_bounds(value, bounds)), self.typed(value)
        plain = {key: parse_value(bound.strip("'")) for key, bound in bounds.items()}
        wanted = _BOUND_TYPES.get(known.kind, ()) if known else ()
        if all(isinstance(bound, wanted) for bound in plain.values()):
            options = {key: bound.strip("'") for key, bound in bounds.items()}
            with_room = len(set(plain.values())) == len(plain)
            if with_room and (own := self.own("value_range", column=name_of(value), **options)):
                return replace(rule, own=own)
        return rule

    def totals(self, figure: str, condition: str, groups: Sequence[str] = ()) -> Rule:
        """An aggregate of the table, or of each group, meets a condition on `MEASURED`."""
        selected = ", ".join([*groups, f"{figure} as {MEASURED}"])
        grouped = f" group by {', '.join(groups)}" if groups else ""
        return Rule(f"select {selected} {self.clause()}{grouped} having not ({condition})")

    def row_count(self, bounds: Mapping[str, str], groups: Sequence[str] = ()) -> Rule:
        rule = self.totals("count(*)", in_bounds(MEASURED, bounds), groups)
        if groups or not all(bound.isdecimal() for bound in bounds.values()):
            return rule
        inclusive = {"above": ("at_least", 1), "below": ("at_most", -1)}
        shifted = {inclusive.get(key, (key, 0)): int(bound) for key, bound in bounds.items()}
        options = {key: str(bound + shift) for (key, shift), bound in shifted.items()}
        return replace(rule, own=self.own("row_count", **options))

    def found_in(self, columns: Sequence[str], other: str, theirs: Sequence[str]) -> Rule:
        """Each key without a NULL is among those of `other`, which is a table or a subquery."""
        pairs = zip(theirs, columns, strict=True)
        same = " and ".join(f"{_of('parent', key)} = {_of('input', own)}" for key, own in pairs)
        present = [f"{operand(column)} is not null" for column in columns]
        missing = f"not exists (select 1 from {other} as parent where {same})"
        return Rule(f"select * {self.clause(*present, missing)}")

    def fresh(self, column: str, age: timedelta, groups: Sequence[str] = ()) -> Rule:
        """The newest value is no older than `age`."""
        name = None if groups else name_of(column)
        if own := name and self.own("freshness", column=name, max_age=duration(age)):
            return Rule(None, own)
        return self.newest_since(
            column, f"now() - interval {int(age.total_seconds())} second", groups
        )

    def newest_since(self, column: str, earliest: str, groups: Sequence[str] = ()) -> Rule:
        return self.totals(f"max({column})", f"coalesce({MEASURED} >= {earliest}, false)", groups)

    def _is_read_alike(self, condition: str, *, numbers_too: bool = False) -> bool:
        """Whether Gatepost's conditions give it SQL's meaning, even for a blank or NaN."""
        try:
            tree = exp.paren(parse_row_filter(condition))
        except GatepostError:
            return False
        if not all(type(node) in _SAME_IN_A_CONDITION for node in tree.walk()):
            return False
        columns = list(tree.find_all(exp.Column))
        if not columns or any(column.table for column in columns):
            return False
        if any(map(self._may_be_text_beside_number, columns)):
            return False
        find_blanks(looked := tree.copy(), {c.name: Column(c.name, Kind.TEXT) for c in columns})
        return looked == tree and (numbers_too or all(map(self._cannot_be_nan, columns)))

    def _may_be_text_beside_number(self, column: exp.Column) -> bool:
        """Whether text may be compared with a number: SQL takes '007' for 7, and Gatepost not."""
        known, test = self.kinds.get(column.name.lower()), column.find_ancestor(exp.Predicate)
        if (known and known.kind is not Kind.TEXT) or isinstance(column.parent, exp.Length):
            return False
        return test is not None and any(n.is_number for n in test.find_all(exp.Literal))

    def _cannot_be_nan(self, column: exp.Column) -> bool:
        if known := self.kinds.get(column.name.lower()):
            return not known.floating
        parent = column.parent
        # NaN is in no list, so there it fails either way, unless the list is one of refused values.
        listed = isinstance(parent, exp.In) and not parent.find_ancestor(exp.Not)
        texts = [other for other in parent.iter_expressions() if other.is_string] if parent else []
        is_text = any(not isinstance(parse_value(text.name), Decimal) for text in texts)
        return listed or is_text or isinstance(parent, exp.Length)


def all_of(conditions: Sequence[str]) -> str:
    def bracketed(condition: str) -> str:
        is_loose = len(conditions) > 1 and isinstance(parsed(condition, DIALECT), exp.Or)
        return f"({condition})" if is_loose else condition

    return " and ".join(map(bracketed, conditions))


def operand(value: str) -> str:
    """Brackets an expression that an operator beside it could tear apart."""
    return (
        f"({value})"
        if isinstance(parsed(value, DIALECT), exp.Connector | exp.Predicate | exp.Not)
        else value
    )


def _of(table: str, value: str) -> str:
    """Names the table in each column, so that one which it lacks is not taken from another."""
    tree = exp.paren(parsed(value, DIALECT))
    for column in list(tree.find_all(exp.Column)):
        column.replace(exp.Dot.build([exp.to_identifier(table), *column.parts]))
    return operand(to_sql(tree.this))


def name_of(column: str) -> str | None:
    """Returns the name of a column, and None for any other expression."""
    with suppress(Unconvertible):
        if isinstance(tree := parsed(column, DIALECT), exp.Column) and not tree.table:
            return column_name(tree)
    return None


def in_bounds(value: str, bounds: Mapping[str, str]) -> str:
    if not bounds:
        raise Unconvertible("it has no bounds")
    signs = {"at_least": ">=", "above": ">", "at_most": "<=", "below": "<", "exactly": "="}
    return " and ".join(f"{value} {signs[key]} {bound}" for key, bound in bounds.items())


def searches(value: str, pattern: str) -> str:
    """Returns SQL for whether the pattern is found anywhere in the value."""
    try:
        require_valid_pattern(pattern)
    except GatepostError:
        raise Unconvertible(
            f"its pattern {pattern} needs more than RE2, which has no lookaround"
        ) from None
    return f"regexp_matches({value}, {literal(pattern)})"


def duration(age: timedelta) -> str:
    """Spells a length of time in the largest unit that loses nothing, such as `36h`."""
    seconds = int(age.total_seconds())
    units = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
    return next(f"{seconds // size}{unit}" for unit, size in units if seconds % size == 0)


def column_of_type(name: str, sql_type: str) -> Column | None:
    """Returns what a warehouse's type says of a column, if it is one of the usual types."""
    type_ = sql_type.lower().partition("(")[0].strip()
    patterns = {
        r"u?(tiny|small|medium|big|huge)?int(eger|[0-9]*)?": Kind.INTEGER,
        r"(big)?(numeric|decimal)|number": Kind.NUMBER,
        r"float[0-9]*|double( precision)?|real": Kind.NUMBER,
        r"date": Kind.DATE,
        r"(timestamp|datetime)[a-z0-9_ ]*": Kind.TIMESTAMP,
        r"bool(ean)?": Kind.BOOLEAN,
        r"n?(var)?char(acter)?( varying)?|text|string": Kind.TEXT,
    }
    for pattern, kind in patterns.items():
        if re.fullmatch(pattern, type_):
            return Column(name, kind, floating=pattern.startswith("float"))
    return None
