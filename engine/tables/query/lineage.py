"""Finds the columns of a query's table that are shown to come from public columns alone.

Whatever cannot be followed is private. `trace` follows only the values that pass untouched, and
changes the query as it goes, so it cannot say what a computed value is made from.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from gatepost.engine.tables.query.scopes import hides_names, qualified, source_of
from gatepost.engine.tables.table import Table, loose

Results = list[tuple[str, bool]]
"""The name of each column that a query gives, and whether it is public."""
_OPAQUE = (exp.Pivot, exp.Lateral, exp.Unnest, exp.Summarize, exp.Describe)
_GIVES_A_NAME = (exp.Column, exp.Alias, exp.TableAlias, exp.Table)


def traced(tree: exp.Expr, tables: Mapping[str, Table], made: Table) -> Table:
    """Returns a query's table with its marks, given those of the `tables` that it reads."""
    sources = [column for table in tables.values() for column in table.columns]
    public = [True] * len(made.columns)
    if any(column.private for column in sources):
        public = _public(tree, tables, made.names)
    sure = {loose(c.name) for c in sources if not c.doubtful}
    sure |= {loose(node.name) for node in tree.find_all(exp.Identifier, exp.Literal)}
    # Only a PIVOT could make names from values, and `prepare` makes it list them.
    unsure = any(column.doubtful for column in sources)
    columns = (
        replace(c, private=not is_public, doubtful=unsure and loose(c.name) not in sure)
        for c, is_public in zip(made.columns, public, strict=True)
    )
    return replace(made, columns=tuple(columns))


def _public(tree: exp.Expr, tables: Mapping[str, Table], names: Sequence[str]) -> list[bool]:
    results: Results = []
    renames = any(
        alias.columns and not isinstance(alias.parent, exp.Values)
        for alias in tree.find_all(exp.TableAlias)
    )
    with suppress(SqlglotError, RecursionError):
        if not (renames or tree.find(*_OPAQUE)):
            query = qualified(tree.transform(_as_column), tables)
            results = _PrivacyTracer(tables).results(query)
    if len(results) != len(names):
        return [False] * len(names)
    # Both the place and the name must agree, should the database order `*` in another way.
    private = {name for name, is_public in results if not is_public}
    return [
        ok and name.lower() not in private for name, (_, ok) in zip(names, results, strict=True)
    ]


def _as_column(node: exp.Expr) -> exp.Expr:
    """In `name.upper()`, the parser does not take `name` for a column."""
    dot = node.parent
    is_called_on = isinstance(dot, exp.Dot) and isinstance(dot.expression, exp.Func)
    if is_called_on and isinstance(node, exp.Identifier) and node.arg_key == "this":
        return exp.Column(this=node.copy())
    return node


class _PrivacyTracer:
    def __init__(self, tables: Mapping[str, Table]) -> None:
        self._tables: dict[str, Results] = {
            name.lower(): [(c.name.lower(), not c.private) for c in table.columns]
            for name, table in tables.items()
        }
        self._private = {name for own in self._tables.values() for name, ok in own if not ok}
        self._scopes: dict[int, Scope] = {}
        self._results: dict[int, Results] = {}

    def results(self, query: exp.Expr) -> Results:
        scopes = traverse_scope(query)
        self._scopes = {id(scope.expression): scope for scope in scopes}
        for scope in scopes:
            self._results[id(scope.expression)] = self._follow(scope.expression)
        return self._of(query)

    def _of(self, query: exp.Expr) -> Results:
        return self._results.get(id(query.unnest()), [])

    def _follow(self, query: exp.Expr) -> Results:
        if isinstance(query, exp.Select):
            # These can stand for several columns, which would shift the places of the others.
            if any(
                hides_names(n) or isinstance(n, exp.Explode)
                for s in query.selects
                for n in s.walk()
            ):
                return []
            return [
                (s.alias_or_name.lower(), all(map(self._is_public, s.walk())))
                for s in query.selects
            ]
        if isinstance(query, exp.SetOperation):
            left, right = self._of(query.this), self._of(query.expression)
            is_aligned = not query.args.get("by_name") or [n for n, _ in left] == [
                n for n, _ in right
            ]
            if is_aligned and len(left) == len(right):
                return [(name, a and b) for (name, a), (_, b) in zip(left, right, strict=True)]
        if isinstance(query, exp.Values) and not query.find(exp.Column, exp.Select, exp.Dot):
            return [(name.lower(), True) for name in query.alias_column_names]
        return []

    def _is_public(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.Column):
            found = [ok for name, ok in self._source(node) if name == node.name.lower()]
            return bool(found) and all(found)
        if isinstance(node, exp.Identifier):
            return isinstance(node.parent, _GIVES_A_NAME)
        # The parser takes a column for a keyword in places, such as the unit of `date_part`.
        return not (isinstance(node, exp.Var | exp.Literal) and node.name.lower() in self._private)

    def _source(self, column: exp.Column) -> Results:
        source = source_of(column, self._scopes.get(id(column.find_ancestor(exp.Select))))
        if isinstance(source, exp.Table):
            return self._tables.get(source.name.lower(), [])
        return self._of(source.expression) if isinstance(source, Scope) else []
