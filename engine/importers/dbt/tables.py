"""Where a dbt project's tables are, and the names by which pipelines and checks know them."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.importers.dbt.manifest import Manifest, Node
from gatepost.engine.importers.pipelines import OWN_TABLE, Unconvertible, UniqueNames, plain_name
from gatepost.engine.importers.translation import (
    dialect_of,
    identifier,
    over_inputs,
    tables_named,
    translated,
)
from gatepost.engine.tables.session import literal, quoted

REFERENCE = re.compile(r"\b(ref|source)\(([^()]*)\)")
_FOLDS: dict[str, Callable[[str], str]] = {
    "snowflake": str.upper, "oracle": str.upper, "postgres": str.lower, "redshift": str.lower,
}  # fmt: skip
"""What each database makes of a name that is not in quotes."""


class Warehouse:
    """Finds the tables of a dbt project in its database."""

    def __init__(self, manifest: Manifest, database: str) -> None:
        self.manifest, self._setting = manifest, database
        self.dialect = dialect_of(manifest.metadata.adapter_type or "")
        self.names = _names(manifest)
        self.by_place = {node.place: node for node in manifest.tables.values()}

    def source(self, node: Node) -> Raw:
        """Returns the `source` or input that reads this table."""
        if node.config.materialized == "ephemeral":
            if not node.compiled_code:
                raise Unconvertible(
                    f"the model {node.name} is ephemeral, so run `dbt compile` for its SQL"
                )
            return {"database": self._setting, "query": node.compiled_code.strip()}
        place = node.place[1:] if node.database == self.manifest.database else node.place
        parts = (self._spelt(name, node) for name in place if name)
        return {"database": self._setting, "table": ".".join(parts)}

    def _spelt(self, name: str, node: Node) -> str:
        """Returns a part of a table's name as `table` must spell it to find what dbt finds."""
        quotes = ('""', "``", "[]")
        is_quoted = any(name.join(pair) in (node.relation_name or "") for pair in quotes)
        fold = _FOLDS.get(self.dialect, str)
        stored = name if is_quoted else fold(name)
        # A name in upper case is taken as it stands, except by PostgreSQL.
        plain = r"[A-Z_][A-Z0-9_]*" if fold is str.upper else r"[a-z_][a-z0-9_]*"
        return stored if re.fullmatch(plain, stored) else quoted(stored)

    def referred_to(self, text: str, test: Node) -> Node:
        """Returns the table that `ref(…)` or `source(…)` in the text stands for."""
        if not (call := REFERENCE.search(text)):
            raise Unconvertible(f"its {text.strip()} is not a ref() or a source()")
        stated = re.search(r"\bv(?:ersion)?\s*=\s*['\"]?([\w.]+)", call[2])
        words = re.findall(r"['\"]([^'\"]+)['\"]", call[2][: stated.start()] if stated else call[2])
        for node in filter(None, map(self.manifest.tables.get, test.depends_on.nodes)):
            if call[1] == "source":
                is_it = [node.source_name, node.name] == words
            else:
                version = stated[1] if stated else str(node.latest_version)
                is_it = not node.source_name and str(node.version) == version
                is_it = is_it and words in ([node.name], [node.package_name, node.name])
            if is_it:
                return node
        raise Unconvertible(f"its {call[0]} is not among the manifest's tables")

    def tested_by(self, test: Node) -> Node:
        if attached := self.manifest.tables.get(test.attached_node or ""):
            return attached
        written = test.test_metadata.arguments.get("model") if test.test_metadata else test.raw_code
        with suppress(Unconvertible):
            return self.referred_to(str(written), test)
        if test.test_metadata and len(test.depends_on.nodes) > 1:
            raise Unconvertible("the manifest does not say which table it tests")
        for node in filter(None, map(self.manifest.tables.get, test.depends_on.nodes)):
            return node
        raise Unconvertible("it names no model or source, so no pipeline can hold it")


@dataclass
class Scope:
    """What one test's SQL can see: its own table as `input`, and the others that it names."""

    warehouse: Warehouse
    test: Node
    table: Node
    inputs: dict[str, Raw | str] = field(default_factory=dict)

    def sql(self, written: object) -> str:
        """Translates a column or an expression among the test's arguments."""
        if isinstance(written, dict | list) or written is None:
            raise Unconvertible("one of its arguments is not SQL")
        return translated(str(written), self.warehouse.dialect)

    def each_sql(self, written: object) -> list[str]:
        return [
            self.sql(item)
            for item in (written if isinstance(written, list) else [written] if written else [])
        ]

    def optional_sql(self, written: object) -> str | None:
        return self.sql(written) if written else None

    def values(self, values: object, quote: bool) -> str:
        """Returns the list for an IN. dbt puts each value between quotes as it stands."""
        if not (isinstance(values, list) and values):
            raise Unconvertible("its values are not a list")
        return ", ".join(self.sql(f"'{value}'" if quote else value) for value in values)

    def text(self, written: object, *, raw: bool = False) -> str:
        """Returns the text that the warehouse reads when dbt puts this between quotes."""
        sql = literal(str(written)) if raw else self.sql(f"'{written}'")
        if not re.fullmatch(r"'([^']|'')*'", sql):
            raise Unconvertible(f"its {written} is not plain text")
        return sql[1:-1].replace("''", "'")

    def other(self, reference: object) -> str:
        """Returns the name of the table that an argument such as `to` refers to."""
        return identifier(self._name(self.warehouse.referred_to(str(reference), self.test), set()))

    def query(self, sql: str) -> str:
        """Translates a whole query that names the warehouse's tables."""

        def name_for(parts: list[str], taken: set[str]) -> str:
            if len(fits := tables_named(parts, self.warehouse.by_place.items())) != 1:
                raise Unconvertible(f"it reads {'.'.join(parts)}, which is not one of dbt's tables")
            return self._name(fits[0], taken)

        return over_inputs(sql, self.warehouse.dialect, name_for)

    def _name(self, node: Node, taken: set[str]) -> str:
        free = [name for name in OWN_TABLE if name not in taken]
        if free and node.place == self.table.place:
            return free[0]
        name = self.warehouse.names[node.unique_id].replace("-", "_")
        while name.lower() in taken:
            name += "_"
        self.inputs[name] = self.warehouse.source(node)
        return name


def _names(manifest: Manifest) -> dict[str, str]:
    """Returns each table's pipeline name. If a source's table shares one, it is `SOURCE_NAME`."""
    shared = Counter(node.name.lower() for node in manifest.tables.values())
    names: dict[str, str] = {}
    unique = UniqueNames()
    for key, node in manifest.tables.items():
        name = node.name if node.version == node.latest_version else f"{node.name}_v{node.version}"
        if node.source_name and shared[name.lower()] > 1:
            name = f"{node.source_name}_{name}"
        names[key] = unique.take(plain_name(name))
    return names
