"""Converts the columns, keys and quality rules of one table in a contract."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from sqlglot import exp

from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.importers.odcs.columns import (
    date_format,
    flattened,
    has_constraints,
    registered,
    type_of,
    unchecked,
)
from gatepost.engine.importers.odcs.contract import (
    RULE_ARGUMENTS,
    Contract,
    Element,
    QualityRule,
    Relationship,
)
from gatepost.engine.importers.odcs.quality import (
    BOUNDS,
    option_rule,
    quality_rule,
    range_rule,
)
from gatepost.engine.importers.pipelines import OWN_TABLE, Conversion, NewPipeline, Unconvertible
from gatepost.engine.importers.rules import Rows, Rule
from gatepost.engine.importers.translation import dialect_of, identifier, over_inputs, tables_named
from gatepost.engine.tables.table import Column, Kind

_NO_LIMIT = ("f32", "f64", "i128", "password", "binary")
"""Formats that every value of the column's type has."""
_MARKER = re.compile(r'(["`]?)\$?\{(?:(?P<table>object|table|model)|property|column|field)\}\1')


@dataclass
class TableConverter:
    """Adds the checks of one table to its pipeline, and notes what it cannot convert."""

    contract: Contract
    element: Element
    pipeline: NewPipeline
    conversion: Conversion
    tables: list["TableConverter"]
    """All the contract's tables, including this one."""
    _inputs: dict[str, Raw | str] = field(default_factory=dict)

    def columns(self) -> dict[str, Element]:
        return dict(flattened(self.element, ""))

    @property
    def rows(self) -> Rows:
        types = {name: type_of(column) for name, column in self.columns().items()}
        return Rows(
            {name.lower(): Column(name, Kind(type_)) for name, type_ in types.items() if type_}
        )

    def convert(self) -> None:
        rows, columns = self.rows, self.columns()
        key = [name for name, column in columns.items() if column.primary_key]
        for name, column in columns.items():
            self._register(name, column)
            if column.logical_type == "object" or column.properties:
                if has_constraints(column.model_copy(update={"properties": []})):
                    self._refuse(
                        name, "checks see the fields of a nested object, and not the whole"
                    )
                continue
            sql = identifier(name)
            if column.required or column.primary_key:
                self.add(f"{name}_required", partial(rows.not_null, sql))
            if column.unique and key != [name]:
                self.add(f"{name}_unique", partial(rows.unique, [sql]))
            self._add_options(rows, name, column)
            self._add_rules(rows, name, column)
        if key:
            self.add("primary_key", partial(rows.unique, list(map(identifier, key))))
        self._add_rules(rows, None, table := self.element)
        self._list_unknown(table.name, table.unknown_keys)
        if table.required or table.unique or table.primary_key or table.logical_type_options:
            self._refuse(table.name, "it asks of the whole table what only a property can have")

    def _register(self, name: str, column: Element) -> None:
        spec = self.pipeline.columns[name] = registered(name, column)
        if not isinstance(self.pipeline.source, str) and column.logical_type == "time":
            # As text, it would no longer be compared as the database's time of day.
            del spec["type"]
        if spec.get("type") in ("integer", "number"):
            self.pipeline.read["plain_numbers"] = "true"
        for reason in unchecked(column):
            self.conversion.differs(name, self.pipeline.name, reason)
        self._list_unknown(name, column.unknown_keys)

    def _list_unknown(self, owner: str, keys: list[str]) -> None:
        for key in keys:
            self._refuse(f"{owner}_{key}", unknown_key(key))

    def add(
        self, id_: str, rule: Callable[[], Rule], *, warn: bool = False, prompt: str = ""
    ) -> None:
        self._inputs = {}
        with self.conversion.converting(id_, self.pipeline.name):
            self.pipeline.add([rule().check(id_, warn=warn, prompt=prompt)], self._inputs)

    def _add_options(self, rows: Rows, name: str, column: Element) -> None:
        options, sql = column.logical_type_options, identifier(name)
        if options.keys() & BOUNDS:
            type_ = column.logical_type if column.logical_type == "time" else type_of(column)
            self.add(f"{name}_range", partial(range_rule, rows, sql, type_, options))
        for option, value in options.items():
            if option == "format" and column.logical_type in ("date", "timestamp", "time"):
                self._read_dates_as(name, column, str(value))
            elif not (option in BOUNDS or _asks_nothing(option, value)):
                self.add(f"{name}_{option}", partial(option_rule, rows, sql, option, value))
        if column.items and has_constraints(column.items):
            self._refuse(f"{name}_items", "checks do not look at the items of a list")

    def _refuse(self, id_: str, reason: str) -> None:
        self.conversion.leave_out(id_, self.pipeline.name, reason)

    def _read_dates_as(self, name: str, column: Element, written: str) -> None:
        """Sets the pipeline's `date_format` from a column's `format`."""
        if column.logical_type == "time":
            self._refuse(f"{name}_format", "the format of a time of day is not checked")
            return
        if written.lower().startswith("yyyy-mm-dd"):
            self.conversion.differs(name, self.pipeline.name, "dates in other forms pass too")
            return
        with self.conversion.converting(f"{name}_format", self.pipeline.name):
            spelt = date_format(written)
            if self.pipeline.read.setdefault("date_format", spelt) != spelt:
                raise Unconvertible(
                    "a file is read with one `date_format`, and an earlier column has another"
                )

    def _add_rules(self, rows: Rows, name: str | None, element: Element) -> None:
        column, prefix = (identifier(name), f"{name}_") if name else (None, "")
        for rule in element.quality:
            id_ = (
                rule.id
                or rule.name
                or prefix + (rule.metric or rule.rule or rule.type or "quality")
            )
            convert = partial(
                quality_rule, rule, rows, column, self.column, partial(self._query, name)
            )
            self.add(id_, convert, warn=_only_warns(rule), prompt=rule.description)
            self._list_unknown(id_, rule.unknown_keys)
            self._list_unknown(id_, [key for key in rule.arguments if key not in RULE_ARGUMENTS])
        for relationship in element.relationships:
            self._list_unknown(f"{prefix}foreign_key", relationship.unknown_keys)
            self.add(f"{prefix}foreign_key", partial(self._foreign_key, rows, column, relationship))

    def column(self, reference: str) -> str:
        """Returns the SQL for a column, given its name, its id, or its name in the data."""
        for name, column in self.columns().items():
            if reference in (name, column.name, column.id):
                return identifier(name)
        raise Unconvertible(f"the table {self.element.name} has no property {reference}")

    def _input(self, other: "TableConverter") -> str:
        """Makes another table an input of the check that is being added, and returns its name."""
        if other is self:
            return "input"
        name, source = other.pipeline.name.replace("-", "_"), other.pipeline.source
        # Its codes must stay text and its secrets masked, as in its own pipeline.
        specs = {own: registered(own, column) for own, column in other.columns().items()}
        columns = {
            own: spec | {"optional": "true"}
            for own, spec in specs.items()
            if "private" in spec or (spec.get("type") == "text" and isinstance(source, str))
        }
        place = {"path": source} if isinstance(source, str) else source
        self._inputs[name] = place | {"columns": columns} if columns else source
        return name

    def _foreign_key(self, rows: Rows, column: str | None, relationship: Relationship) -> Rule:
        def found(references: str | list[str] | None) -> list[tuple[TableConverter, str]]:
            listed = [references] if isinstance(references, str) else references or []
            return [resolve(reference, self.tables) for reference in listed]

        ours = [column] if column else [sql for _, sql in found(relationship.from_)]
        theirs = found(relationship.to)
        if (
            not ours
            or len(ours) != len(theirs)
            or any(table is not theirs[0][0] for table, _ in theirs)
        ):
            raise Unconvertible(
                "its `from` and `to` are not the same number of one table's columns"
            )
        return rows.found_in(
            ours, identifier(self._input(theirs[0][0])), [sql for _, sql in theirs]
        )

    def _query(self, column: str | None, sql: str) -> str:
        """Translates a rule's own SQL."""
        dialect = dialect_of(self.contract.servers[0].type if self.contract.servers else "")

        def filled(marker: re.Match[str]) -> str:
            if not (marker["table"] or column):
                raise Unconvertible(f"it has {marker[0]}, but belongs to no column")
            names = self.contract.dotted_names(self.element) if marker["table"] else [column or ""]
            spelt = (exp.to_identifier(name, quoted=identifier(name) != name) for name in names)
            return ".".join(name.sql(dialect) for name in spelt)

        def name_for(parts: list[str], taken: set[str]) -> str:
            stored = ((self.contract.dotted_names(t.element), t) for t in self.tables)
            written = ".".join(parts)
            found = tables_named(parts, stored) or [
                table for table in self.tables if table.element.name.lower() == written.lower()
            ]
            if not (is_own := any(table is self for table in found)) and len(found) != 1:
                raise Unconvertible(f"it reads {written}, which is not one table of the contract")
            names = OWN_TABLE if is_own else [self._input(found[0])]
            if not (free := [name for name in names if name.lower() not in taken]):
                raise Unconvertible(f"it has a subquery of its own called {names[0]}")
            return free[0]

        return over_inputs(_MARKER.sub(filled, sql), dialect, name_for)


def unknown_key(key: str) -> str:
    return f"the standard has no `{key}` there"


def _asks_nothing(option: str, value: object) -> bool:
    return (option == "format" and value in _NO_LIMIT) or (option, value) == ("uniqueItems", False)


def _only_warns(rule: QualityRule) -> bool:
    return rule.severity.lower() in ("warn", "warning", "info")


def resolve(reference: str, tables: list[TableConverter]) -> tuple[TableConverter, str]:
    """Returns the table and column that `orders.id` or `schema/ID/properties/ID` refers to."""
    path = re.fullmatch(r"#?/?schema/([^/]+)/(?:.*/)?properties/([^/]+)", reference)
    dotted = ".".join(path.groups()) if path else reference
    named = [
        (name, table)
        for table in tables
        for name in (table.element.name, table.element.id, table.element.physical_name)
        if name and dotted.startswith(f"{name}.")
    ]
    if named:
        # A table's name may have a dot of its own.
        name, table = max(named, key=lambda pair: len(pair[0]))
        return table, table.column(dotted.removeprefix(f"{name}."))
    raise Unconvertible(f"it is about {reference or 'no column'}, which is not in this contract")
