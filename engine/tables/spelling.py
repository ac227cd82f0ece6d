"""SQL for a column's values as they were delivered, and for telling them apart.

A column whose type was guessed is stored typed, so that checks and SQL can compute with it. Its
`spelling` says how to get the text back: by a rule, or from a hidden copy in the snapshot.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.expressions import BLANK, case, is_empty, matches, present
from gatepost.engine.tables.session import Session, literal, quoted, session
from gatepost.engine.tables.sql import TEXT_FUNCTIONS, parse
from gatepost.engine.tables.table import NOT_TEXT, Column, Kind, Spelling, Table, copy_name

_TRIMMED = "CASE WHEN contains({0}::VARCHAR, '.') THEN {1} ELSE {0}::VARCHAR END"
RULES: dict[Spelling, str] = {
    "plain": "{0}::VARCHAR",
    "shortest": _TRIMMED.format("{0}", "rtrim(rtrim({0}::VARCHAR, '0'), '.')"),
    "point": _TRIMMED.format("{0}", "rtrim({0}::VARCHAR, '0') || if({0} % 1 = 0, '0', '')"),
    "comma": "replace({0}::VARCHAR, '.', ',')",
    "iso": "replace({0}::VARCHAR, ' ', 'T')",
}
"""The spellings that need no copy, as SQL over the value."""
STANDARD_RULES = ("plain", "shortest", "point")
"""The rules whose text any program reads rightly."""


def reads_as(text: str, number: str) -> str:
    """SQL for whether a text is this number if read with a decimal point, unlike German `2.500`."""
    size = f"abs({number}::DOUBLE)"
    return f"abs(abs(try_cast({text} AS DOUBLE)) - {size}) <= {size} * 1e-9"


def unlike_spellings(column: Column) -> GatepostError:
    return GatepostError(
        f'"{column.name}" is put together with other values, and one number among them was '
        "delivered in two spellings, as 9 and 9.00 are. Register each of those columns under "
        "`columns`: as `number` if they are amounts, or as `text` if they are codes."
    )


def require_comparable(column: Column) -> None:
    if column.unlike_spellings and column.has_copy:
        raise unlike_spellings(column)


def unmarked(cell: str) -> str:
    """SQL for a cell's text without the `NOT_TEXT` mark."""
    return f"CASE WHEN {is_marked(cell)} THEN substr({cell}, 2) ELSE {cell} END"


def is_marked(cell: str) -> str:
    return f"starts_with({cell}, {literal(NOT_TEXT)})"


def spelled_sql(column: Column, table: str = "") -> str:
    """SQL for the delivered text. The tables must have been opened `with_copies`."""
    prefix = f"{quoted(table)}." if table else ""
    if not column.has_copy:
        return RULES[column.spelling or "plain"].format(prefix + quoted(column.name))
    copy = prefix + quoted(copy_name(column.name))
    return unmarked(copy) if column.stated == "mixed" else copy


def without_trailing_zeros(number: str) -> str:
    """Returns SQL for a number's text, which is the same however many decimals its column has."""
    return rf"regexp_replace({number}::VARCHAR, '(\.[0-9]*[1-9])0+$|\.0+$', '\1')"


def spelled(column: Column) -> exp.Expr:
    """The delivered text, or NULL where it is blank. `NA` among numbers is `NA`."""
    if not column.spelling or column.kind is Kind.TEXT:
        return exp.cast(present(column), "text")
    text = parse(spelled_sql(column))
    return case(matches(text.copy(), BLANK), exp.Null(), text) if column.has_copy else text


def is_taken_as_text(node: exp.Expr, column: Column) -> bool:
    """Whether a text function takes this column, and it was stated as text or is spelt plainly."""
    is_text = column.stated in ("text", "mixed") or column.spelling in STANDARD_RULES
    return is_text and isinstance(node.parent, TEXT_FUNCTIONS) and node.arg_key == "this"


def is_placeholder(column: Column) -> exp.Expr:
    """True where a text such as `NA` counts as empty among numbers or dates."""
    return exp.and_(is_empty(column), exp.not_(spelled(column).is_(exp.Null())))


def identity(column: Column) -> exp.Expr:
    """What tells a column's values apart, or NULL where one is empty: `4.1` is not `4.10`."""
    require_comparable(column)
    if column.has_copy and column.may_be_codes:
        return case(is_empty(column), exp.Null(), parse(spelled_sql(column)))
    return present(column)


def comparable(ours: Column, theirs: Column) -> tuple[exp.Expr, exp.Expr]:
    """Keys from two tables in a form that is equal only where they were delivered alike."""
    # pandas holds a date as its midnight.
    are_times = {ours.kind, theirs.kind} == {Kind.DATE, Kind.TIMESTAMP}
    if (ours.has_kind_of(theirs) or are_times) and not may_match_by_accident(ours, theirs):
        return present(ours), present(theirs)

    def text(column: Column) -> exp.Expr:
        return case(is_empty(column), exp.Null(), spelled(column))

    return text(ours), text(theirs)


def may_match_by_accident(ours: Column, theirs: Column) -> bool:
    """Whether SQL's `=` could hold between values that were delivered differently."""
    pair = (ours, theirs)
    if any(column.holds_text for column in pair):
        return any(column.numeric for column in pair)
    are_plain = all(c.kind is Kind.INTEGER and c.spelling == "plain" for c in pair)
    return all(column.may_be_codes for column in pair) and not are_plain


def stored_sql(columns: Iterable[Column]) -> str:
    """The select list that passes columns on with their copies."""
    return ", ".join(quoted(name) for column in columns for name in column.stored_names)


def written_as_text(opened: Session, view: str, table: Table) -> set[str]:
    """The typed columns that a typed output must hold as text.

    Those are the ones that were delivered as text cells, and those in which the type would make
    two values one.
    """
    tests = {}
    for column in table.columns:
        value, copy = quoted(column.name), quoted(copy_name(column.name))
        if not column.spelling or column.kind is Kind.TEXT:
            continue
        if column.stated == "text":
            tests[column.name] = "true"
        elif column.stated == "mixed":
            tests[column.name] = f"bool_or({value} IS NOT NULL AND NOT {is_marked(copy)})"
        elif column.has_copy and column.may_be_codes:
            tests[column.name] = _merges_values(column)
    return _where_true(opened, view, tests)


def merged_by_type(table: Table) -> set[str]:
    """The columns in which two delivered texts have one value."""
    tests = {c.name: _merges_values(c) for c in table.columns if c.has_copy and c.may_be_codes}
    if not tests:
        return set()
    with session({"data": table}, with_copies=True) as opened:
        return _where_true(opened, "data", tests)


def require_distinct_values(
    table: Table, place: str, matters: Callable[[str], bool] = bool
) -> None:
    """Stops a table from going where only its values can, if two of its texts have one value."""
    if names := [*filter(matters, merged_by_type(table))]:
        raise two_spellings(min(names), place)


def two_spellings(name: str, place: str) -> GatepostError:
    return GatepostError(
        f'"{name}" spells one number in two ways, as 4.1 and 4.10 do, and {place} could not tell '
        "them apart. Register it under `columns`: as `text` if they are codes, or as `number` if "
        "they are amounts."
    )


def _merges_values(column: Column) -> str:
    value = quoted(column.name)
    spellings = f"count(DISTINCT {spelled_sql(column)}) FILTER ({value} IS NOT NULL)"
    return f"{spellings} > count(DISTINCT {value})"


def _where_true(opened: Session, view: str, tests: Mapping[str, str]) -> set[str]:
    if not tests:
        return set()
    [(_, *found)] = opened.fetch(f"SELECT count(*), {', '.join(tests.values())} FROM {view}")
    return {name for name, holds in zip(tests, found, strict=True) if holds}


def as_typed(table: Table, into: Path, as_text: Collection[str] = ()) -> Table:
    """The table as Parquet or a database should hold it: one type a column, and no copies."""
    if not any(c.has_copy or (c.spelling and c.stated == "text") for c in table.columns):
        return table
    with session({"data": table}, files=[into], with_copies=True) as opened:
        texts = {*written_as_text(opened, "data", table), *as_text}
        values = (
            f"{spelled_sql(c) if c.name in texts else quoted(c.name)} AS {quoted(c.name)}"
            for c in table.columns
        )
        return opened.save(f"SELECT {', '.join(values)} FROM data", into)


def with_rules_as_copies(column: Column) -> tuple[Column, str]:
    """The column with a copy in place of a rule that only DuckDB knows, and its select list."""
    if column.spelling in (None, "plain", "copy"):
        return column, stored_sql([column])
    copy = f"{spelled_sql(column)} AS {quoted(copy_name(column.name))}"
    return replace(column, spelling="copy"), f"{quoted(column.name)}, {copy}"


def delivered_key(column: Column) -> exp.Expr:
    """What makes two rows duplicates: the same text. Here `NA` differs from a blank."""
    require_comparable(column)
    if column.may_hold_placeholders and column.stated != "value":
        return spelled(column)
    return present(column)
