"""Says where a query's values come from, and which spelling they may keep when put together.

A text has its value only under its own file's convention, and two files may spell one value in two
ways. So the data is asked, and whatever is not shown to be safe gets the standard form or stops.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.query.choices import TableColumn
from gatepost.engine.tables.session import Session, literal, quoted, session
from gatepost.engine.tables.spelling import (
    STANDARD_RULES,
    may_match_by_accident,
    reads_as,
    spelled_sql,
    two_spellings,
    unlike_spellings,
)
from gatepost.engine.tables.table import Column, Kind, Table

_FIRST_PART = r"try_cast(regexp_extract(text, '^\s*(\d\d?)[-/.]\d', 1) AS INTEGER)"
_POINT = reads_as("regexp_replace(text, '[^-+0-9.eE]', '', 'g')", "value")
_COMMA = reads_as("replace(regexp_replace(text, '[^-+0-9,eE]', '', 'g'), ',', '.')", "value")
_DATE_ORDERS = [
    r"regexp_matches(text, '^\s*\d{4}')",
    r"regexp_matches(text, '^[-/\s\d]*[A-Za-z]{3}')",
    f"{_FIRST_PART} = day(value)",
    f"{_FIRST_PART} = month(value)",
]


@dataclass(frozen=True)
class Origin:
    """The delivered columns that a value of the query comes from, untouched."""

    column: Column
    """What is known of them together."""
    sources: tuple[TableColumn, ...] = ()
    with_computed: bool = False
    """Values in standard form stand among theirs."""


NULL = Origin(Column("", Kind.TEXT, untyped=True))
QUOTED_TEXT = Origin(Column("", Kind.TEXT))


class Survey(ExitStack):
    """Asks the tables how their columns are spelt. It opens them at the first question."""

    def __init__(self, tables: Mapping[str, Table]) -> None:
        super().__init__()
        self._tables = tables
        self._answers: dict[str, bool] = {}

    @cached_property
    def opened(self) -> Session:
        return self.enter_context(session(self._tables, with_copies=True))

    def cells(self, *sources: TableColumn) -> str:
        """Returns SQL for the `value`, `text` and `type` of each cell that is not empty."""
        views = {id(table): quoted(name) for name, table in self._tables.items()}
        selects = (
            f"SELECT {value} AS value, {spelled_sql(one.column)} AS text, typeof({value}) AS type "
            f"FROM {views[id(one.table)]} WHERE {value} IS NOT NULL"
            for one in sources
            for value in [quoted(one.column.name)]
        )
        return f"({' UNION ALL '.join(selects)})"

    def _holds(self, query: str) -> bool:
        if query not in self._answers:
            self._answers[query] = self.opened.fetch(query)[0][0] is not False
        return self._answers[query]

    def spells_alike(self, sources: Sequence[TableColumn]) -> bool:
        """Whether each value has one text in all of these columns."""
        if not sources or _have_one_rule([one.column for one in sources], scaled=bool(sources[1:])):
            return True
        values = f"SELECT min(text) = max(text) AS alike FROM {self.cells(*sources)} GROUP BY value"
        return self._holds(f"SELECT bool_and(alike) FROM ({values})")

    def false_match(self, keys: str, other: TableColumn, *, is_text: bool) -> tuple[str, ...]:
        """Returns the texts of a key and a cell that are equal only as values, if there are any.

        `keys` is SQL like that of `cells`. Text takes the other column's type, as it does at `=`.
        """
        key, cells = "a.value", self.cells(other)
        if is_text:
            key = f"try_cast({key} AS {self.opened.types(f'FROM {cells}')['value']})"
        a, b = (f"(SELECT DISTINCT value, text FROM {side})" for side in (keys, cells))
        pairs = f"SELECT a.text, b.text FROM {a} a JOIN {b} b ON {key} = b.value"
        return next(iter(self.opened.fetch(f"{pairs} WHERE a.text <> b.text LIMIT 1")), ())

    def share_convention(self, sources: Sequence[TableColumn], *, with_computed: bool) -> bool:
        """Whether one decimal mark, or one order of day and month, reads all of these columns."""
        columns = [one.column for one in sources]
        kinds = {column.kind for column in columns}
        if all(column.numeric for column in columns):
            if all(column.spelling in STANDARD_RULES for column in columns):
                return True
            tests, guard = [_POINT] if with_computed else [_POINT, _COMMA], "true"
        elif len(kinds) > 1 or with_computed:
            return kinds in ({Kind.TEXT}, {Kind.OTHER})
        elif sources[1:] and kinds <= {Kind.DATE, Kind.TIMESTAMP}:
            tests, guard = _DATE_ORDERS, "min(type) = max(type)"
        else:
            return True
        fits = " OR ".join(f"bool_and(coalesce({test}, false))" for test in tests)
        return self._holds(f"SELECT {guard} AND ({fits}) FROM {self.cells(*sources)}")


def _have_one_rule(columns: Sequence[Column], *, scaled: bool) -> bool:
    """Whether one rule spells them all. `scaled`, decimals take the longest fraction among them."""
    (kind, _, rule), *others = {(c.kind, c.floating, c.spelling) for c in columns}
    needs_scale = scaled and kind is Kind.NUMBER and rule in ("plain", "comma")
    return not (others or rule == "copy" or needs_scale)


def merged(origins: Sequence[Origin | None], survey: Survey, *, compared: bool) -> Origin | None:
    """Returns the origin of a column that has the values of all these. None is a computed value.

    Where they are `compared`, as by UNION, equal values must have equal copies, or have none.
    """
    given = [one for one in origins if not (one and one.column.untyped)] or origins[:1]
    known = [one for one in given if one]
    columns = [one.column for one in known]
    spelt = [one for one in known if one.column.spelling]
    if not spelt:
        if len(known) < len(given) or len({column.kind for column in columns}) > 1:
            return None
        return Origin(_common(columns), _sources(known))
    sources = _sources(spelt)
    with_computed = len(spelt) < len(given) or any(one.with_computed for one in spelt)
    column = _common(columns)
    if len(known) < len(given):
        column = replace(column, stated=None)
    is_one_column = not (with_computed or sources[1:])
    if not with_computed and _have_one_rule(columns, scaled=not is_one_column):
        return Origin(column, sources)

    codes = [one for one in sources if one.column.may_be_codes]
    has_amounts = with_computed or len(codes) < len(sources)
    is_unsure = any(one.column.unlike_spellings for one in sources) or not (
        is_one_column or survey.spells_alike(codes)
    )
    if is_unsure and compared:
        raise unlike_spellings(codes[0].column)
    if None in given and not is_unsure and all(one.column.stated == "text" for one in sources):
        # The other side may pick from the same text, which `picks` finds out.
        return None
    if not (is_one_column or survey.share_convention(sources, with_computed=with_computed)):
        for one in codes:
            if not survey.spells_alike([one]):
                raise unlike_spellings(one.column)
        return in_standard_form(column)
    if compared and (with_computed or (has_amounts and not survey.spells_alike(sources))):
        return None
    if compared and column.stated == "mixed":
        column = replace(column, stated=None)
    if column.numeric and has_amounts and not is_unsure:
        column = replace(column, stated="value")
    column = replace(column, spelling="copy", unlike_spellings=is_unsure)
    return Origin(column, sources, with_computed)


def in_standard_form(column: Column) -> Origin:
    """Returns the origin of values that give up their spelling. Stated text stays text."""
    if column.stated == "text" and column.kind is not Kind.TEXT:
        return Origin(replace(column, spelling="plain"), with_computed=True)
    return Origin(replace(column, spelling=None, stated=None))


def _sources(origins: Sequence[Origin]) -> tuple[TableColumn, ...]:
    return tuple(dict.fromkeys(source for one in origins for source in one.sources))


def _common(columns: Sequence[Column]) -> Column:
    """Returns the first column, with the type that they make together and what they all state."""
    kinds, stated = {column.kind for column in columns}, {column.stated for column in columns}
    widest = (kind for kind in (Kind.TEXT, Kind.NUMBER, Kind.TIMESTAMP) if kind in kinds)
    return replace(
        columns[0],
        kind=next(widest, columns[0].kind),
        floating=any(column.floating for column in columns),
        stated=stated.pop() if len(stated) == 1 else None,
        ambiguity=next((column.ambiguity for column in columns if column.ambiguity), None),
    )


def require_exact_match(one: TableColumn, texts: Sequence[str], survey: Survey) -> None:
    """Stops a query whose `=` would match a delivered 7 with a quoted '007'."""
    keys = f"(SELECT text AS value, text FROM unnest([{', '.join(map(literal, texts))}]) t(text))"
    if found := survey.false_match(keys, one, is_text=True):
        raise GatepostError(
            f'The query compares "{one.column.name}" with text that is the same number in another '
            "spelling. Register it under `columns`: as `id` to match text, or as `number` to match "
            "values.",
            detail=f"{found[1]!r} would match {found[0]!r}.",
        )


def require_exact_join(ours: Origin, theirs: Origin, survey: Survey) -> None:
    """Stops a query whose `=` would match keys that were delivered differently, as 007 and 7."""
    for pair in product(ours.sources, theirs.sources):
        one, other = sorted(pair, key=lambda side: side.column.kind is not Kind.TEXT)
        if not may_match_by_accident(one.column, other.column):
            continue
        is_text = one.column.kind is Kind.TEXT
        if found := survey.false_match(survey.cells(one), other, is_text=is_text):
            if one == other:
                raise two_spellings(one.column.name, "this query")
            raise GatepostError(
                f'The query compares "{one.column.name}" with "{other.column.name}", which hold '
                "values that are equal as numbers but were delivered differently. Register both "
                "under `columns`: as `id` to match text, or as `number` to match values.",
                detail=f"{found[0]!r} would match {found[1]!r}.",
            )
