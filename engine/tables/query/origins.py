"""Rewrites a user's SELECT, so that the values which it passes on keep their delivered text.

The query computes with typed values. Where it passes on a column that has a hidden copy of its
text, the copy is added beside it, and joins the keys that the column is grouped by.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from gatepost.engine.tables.query.scopes import hides_names, qualified, source_of
from gatepost.engine.tables.session import literal
from gatepost.engine.tables.spelling import spelled_sql
from gatepost.engine.tables.sql import EQUALITIES, parse, to_sql
from gatepost.engine.tables.table import NOT_TEXT, Column, Kind, Table, copy_name

_GROUPINGS = (exp.Rollup, exp.Cube, exp.GroupingSets)
_JOINS_TEXT = (exp.DPipe, exp.Concat, exp.ConcatWs, exp.GroupConcat)


@dataclass(frozen=True)
class Origin:
    """The delivered column that a value of the query is, untouched."""

    column: Column
    table: str | None
    """None where rows of several tables were put together."""


@dataclass
class Trace:
    """What a query does with its tables' columns."""

    query: exp.Query
    results: list[Origin | None] = field(default_factory=list)
    """For each column of the result, in order."""
    compared: list[tuple[Origin, Origin]] = field(default_factory=list)
    """The pairs that it joins on."""
    rewritten: str | None = None
    """A column whose text it needed, so that `sql` must run in place of the user's own."""

    def sql(self, names: Sequence[str]) -> str:
        """The query with its copies. `names` are those that the user's own text gives."""
        renamed = dict(zip(self.query.named_selects, names, strict=False))
        for key in _keys(self.query.args.get("order")):
            _rename(key, renamed)
        final = [*names, *(copy_name(names[i]) for i in _copied(self.results))]
        for projection, name in zip(self.query.selects, final, strict=True):
            projection.set("alias", exp.to_identifier(name, quoted=True))
        return to_sql(self.query)


def _rename(key: exp.Expr, renamed: Mapping[str, str]) -> None:
    for node in key.find_all(exp.Column):
        if not node.table and node.name in renamed:
            node.set("this", exp.to_identifier(renamed[node.name], quoted=True))


def _copied(origins: Sequence[Origin | None]) -> list[int]:
    return [index for index, origin in enumerate(origins) if origin and origin.column.has_copy]


def trace(tree: exp.Expr, tables: Mapping[str, Table]) -> Trace | None:
    """Follows each column through the query. Returns None if that cannot be done."""
    try:
        query = tree.copy()
        for node in query.find_all(exp.Coalesce):
            node.meta["written"] = True
        for source in list(query.find_all(exp.From)):
            # Where FROM comes first, the parser hangs the joins on its table.
            if source.parent and (joins := source.this.args.pop("joins", None)):
                source.parent.set("joins", [*joins, *source.parent.args.get("joins", ())])
        query = qualified(query, tables).unnest()
        if not isinstance(query, exp.Query) or any(map(hides_names, query.walk())):
            return None
        if any(_hides_keys(join) for join in query.find_all(exp.Join)):
            return None
        return _Tracer(tables, Trace(query)).run()
    except SqlglotError:
        return None


def _hides_keys(join: exp.Join) -> bool:
    """Whether it is a USING or NATURAL join in brackets, which qualifying does not spell out."""
    return bool(join.args.get("using") or join.method) and not isinstance(join.parent, exp.Select)


class _Tracer:
    def __init__(self, tables: Mapping[str, Table], found: Trace) -> None:
        self._found = found
        self._tables = {
            name.lower(): {c.name.lower(): Origin(c, name) for c in table.columns}
            for name, table in tables.items()
        }
        self._results: dict[int, list[Origin | None]] = {}

    def run(self) -> Trace:
        scopes = traverse_scope(self._found.query)
        for scope in scopes:
            if isinstance(query := scope.expression, exp.Select):
                self._results[id(query)] = self._select(scope, query)
            elif isinstance(query, exp.SetOperation):
                self._results[id(query)] = self._combine(query)
        self._found.results = self._of(self._found.query)
        return self._found

    def _of(self, query: exp.Expr) -> list[Origin | None]:
        return self._results.get(id(query.unnest()), [])

    def _origin(self, scope: Scope | None, node: exp.Expr | None) -> Origin | None:
        node = node and node.unnest()
        if not isinstance(node, exp.Column):
            return None
        source = source_of(node, scope)
        if isinstance(source, exp.Table) and not source.alias_column_names:
            return self._tables.get(source.name.lower(), {}).get(node.name.lower())
        if isinstance(source, Scope) and isinstance(source.expression, exp.Query):
            results = zip(
                source.expression.named_selects, self._of(source.expression), strict=False
            )
            return next((origin for name, origin in results if name == node.name), None)
        return None

    def _select(self, scope: Scope, query: exp.Select) -> list[Origin | None]:
        if not any(join.side in ("RIGHT", "FULL") for join in query.args.get("joins") or ()):
            # Qualifying made a COALESCE of each USING key, which is then just the left one.
            for merged in list(scope.find_all(exp.Coalesce)):
                if "written" not in merged.meta:
                    merged.replace(merged.this)
        self._found.compared += self._compared(scope)
        self._use_text_where_meant(scope)
        group = query.args.get("group")
        self._split_groups(scope, group)
        self._split_other_keys(scope, query)
        results = []
        for projection in list(query.selects):
            value = projection.unalias().unnest()
            origin, copy = self._passed_on(scope, value)
            if copy and _may_gain_columns(query):
                if group and not (origin and origin.column.may_be_codes):
                    # A date that is spelt two ways stays one group.
                    copy = f"min({copy})"
                    if group.find(*_GROUPINGS):
                        copy = f"CASE WHEN {to_sql(value)} IS NOT NULL THEN {copy} END"
                self._add(query, copy, projection.alias_or_name)
            results.append(origin)
        return results

    def _passed_on(self, scope: Scope, value: exp.Expr) -> tuple[Origin | None, str | None]:
        """The value's origin, and SQL for its copy if it has one."""
        nodes = [value.this, *value.expressions] if isinstance(value, exp.Coalesce) else [value]
        origins = [origin for node in nodes if (origin := self._origin(scope, node))]
        if len(origins) < len(nodes) or "written" in value.meta:
            return None, None
        merged = _merged(origins)
        if not (merged and merged.column.has_copy):
            return merged, None
        copies = [_copy(o, node, merged) for o, node in zip(origins, nodes, strict=True)]
        if len(nodes) == 1:
            return merged, copies[0]
        cases = (
            f"WHEN {to_sql(n)} IS NOT NULL THEN {c}" for n, c in zip(nodes, copies, strict=True)
        )
        return merged, f"CASE {' '.join(cases)} ELSE {copies[0]} END"

    def _add(self, query: exp.Select, copy: str, name: str) -> None:
        query.append("expressions", parse(copy).as_(copy_name(name), quoted=True))
        self._found.rewritten = name

    def _code_copy(self, scope: Scope, node: exp.Expr) -> exp.Expr | None:
        """The copy of a key whose spellings could be different codes."""
        origin = self._origin(scope, node)
        if not (origin and origin.column.has_copy and origin.column.may_be_codes):
            return None
        self._found.rewritten = origin.column.name
        return parse(_copy(origin, node, origin))

    def _split(self, scope: Scope, key: exp.Expr) -> None:
        """Puts a key's copy beside it in the list of keys."""
        copy = self._code_copy(scope, key)
        if copy and isinstance(key.parent, _GROUPINGS):
            key.replace(exp.Tuple(expressions=[key.unnest().copy(), copy]))
        elif copy and key.parent and key.arg_key:
            key.parent.append(key.arg_key, copy)

    def _split_groups(self, scope: Scope, group: exp.Expr | None) -> None:
        lists = [group, *group.find_all(*_GROUPINGS, exp.Tuple)] if group else []
        for key in [key for keys in lists for key in _keys(keys)]:
            self._split(scope, key)

    def _use_text_where_meant(self, scope: Scope) -> None:
        """Puts the delivered text in place of each number or time that the query treats as text."""
        for node in [node for node in scope.walk() if isinstance(node, exp.Column)]:
            origin = self._origin(scope, node)
            if (
                origin
                and (origin.column.may_be_codes or origin.column.is_restored)
                and self._is_meant_as_text(scope, node, origin)
            ):
                named = replace(origin.column, name=node.name)
                node.replace(exp.paren(parse(spelled_sql(named, node.table))))
                self._found.rewritten = origin.column.name

    def _is_meant_as_text(self, scope: Scope, node: exp.Column, origin: Origin) -> bool:
        inner: exp.Expr = node
        while isinstance(inner.parent, exp.Paren):
            inner = inner.parent
        use = inner.parent
        if isinstance(use, _JOINS_TEXT) or (
            isinstance(use, exp.Cast) and use.to.is_type(*exp.DataType.TEXT_TYPES)
        ):
            return origin.column.spelling not in ("plain", None)
        if origin.column.is_restored:
            return False
        if isinstance(use, EQUALITIES):
            others = [side.unnest() for side in use.iter_expressions() if side is not inner]
        elif isinstance(use, exp.Case) and use.this is inner:
            others = [branch.this for branch in use.args["ifs"]]
        else:
            return False

        def is_text(other: exp.Expr) -> bool:
            beside = (
                self._origin(scope, other)
                if other.args.get("table") == node.args["table"]
                else None
            )
            return other.is_string or bool(beside and beside.column.kind is Kind.TEXT)

        return bool(others) and all(map(is_text, others))

    def _split_other_keys(self, scope: Scope, query: exp.Select) -> None:
        distinct = query.args.get("distinct")
        keys = _keys(distinct and distinct.args.get("on"))
        for node in list(scope.walk()):
            if isinstance(node, exp.Window):
                keys += node.args.get("partition_by") or ()
            elif isinstance(node, exp.Count) and isinstance(node.this, exp.Distinct):
                for key in _keys(node.this):
                    if copy := self._code_copy(scope, key):
                        key.replace(exp.case().when(key.copy().is_(exp.Null()).not_(), copy))
        for key in keys:
            self._split(scope, key)

    def _compared(self, scope: Scope) -> Iterator[tuple[Origin, Origin]]:
        for node in scope.walk():
            ours = theirs = None
            if isinstance(node, exp.EQ | exp.NullSafeEQ):
                sides = node.this.unnest(), node.expression.unnest()
                if sides[0].args.get("table") != sides[1].args.get("table"):
                    ours, theirs = (self._origin(scope, side) for side in sides)
            elif isinstance(node, exp.In) and (inner := node.args.get("query")):
                ours, theirs = self._origin(scope, node.this), next(iter(self._of(inner)), None)
            if ours and theirs:
                yield ours, theirs

    def _combine(self, union: exp.SetOperation) -> list[Origin | None]:
        """Gives both sides of a UNION the same copies, in the same order."""
        left, right = self._of(union.this), self._of(union.expression)
        if union.args.get("by_name"):
            names = [side.named_selects for side in (union.this, union.expression)]
            if names[0][: len(left)] != names[1][: len(right)]:
                raise SqlglotError("The sides' columns differ.")
        if len(left) != len(right):
            raise SqlglotError("The sides' widths differ.")
        stacks = isinstance(union, exp.Union) and not union.args.get("distinct")
        results = []
        for pair in zip(left, right, strict=True):
            known = [origin for origin in pair if origin and origin.column.spelling]
            if len(known) == 1 and stacks:
                # Beside computed values, its type may gain decimals.
                known.append(Origin(replace(known[0].column, spelling=None), None))
                results.append(_merged(known))
            elif len(known) == 1 and known[0].column.has_copy and _may_gain_columns(union):
                raise SqlglotError("Delivered text cannot be compared with computed values.")
            else:
                both = [origin for origin in pair if origin]
                results.append(_merged(both) if len(both) == 2 and len(known) != 1 else None)
        if _may_gain_columns(union):
            self._align(union, results)
        return results

    def _align(self, query: exp.Expr, wanted: Sequence[Origin | None]) -> None:
        query = query.unnest()
        if isinstance(query, exp.SetOperation):
            self._align(query.this, wanted)
            self._align(query.expression, wanted)
            return
        if not isinstance(query, exp.Select):
            raise SqlglotError("A side is not a SELECT.")
        own = self._of(query)
        values = query.selects[: len(own)]
        copies = dict(zip(_copied(own), query.selects[len(own) :], strict=True))
        query.set("expressions", values)
        own = list(own)
        for index, merged in enumerate(wanted):
            if not (merged and merged.column.has_copy):
                own[index] = merged
                continue
            value, origin = values[index].unalias(), own[index]
            if origin and index in copies:
                copy = _marked(to_sql(copies[index].unalias()), origin, merged)
            elif origin and isinstance(value, exp.Column):
                copy = _copy(origin, value, merged)
            else:
                copy = f"({to_sql(value)})::VARCHAR"
            self._add(query, copy, values[index].alias_or_name)
            own[index] = merged
        self._results[id(query)] = own


def _keys(holder: exp.Expr | None) -> list[exp.Expr]:
    return list(holder.expressions) if holder else []


def _may_gain_columns(query: exp.Expr) -> bool:
    """Whether the query stands for a table, and not for a value or a list."""
    parent = query.parent
    while isinstance(parent, exp.Subquery | exp.SetOperation):
        parent = parent.parent
    return parent is None or isinstance(parent, exp.From | exp.Join | exp.CTE | exp.Lateral)


def _merged(origins: Sequence[Origin]) -> Origin | None:
    """The origin of a column whose values come from any of these."""
    first, columns = origins[0], [origin.column for origin in origins]
    if all(origin == first for origin in origins):
        return first
    stated = {column.stated for column in columns}
    alike = {(column.kind, column.spelling, column.stated) for column in columns}
    column = replace(first.column, stated=first.column.stated if len(stated) == 1 else None)
    if not any(column.spelling for column in columns):
        return Origin(column, None) if len(alike) == 1 else None
    # Put together, decimals take the longest fraction, so their rule may no longer hold.
    keeps_rule = len(alike) == 1 and column.kind is not Kind.NUMBER
    return Origin(column if keeps_rule else replace(column, spelling="copy"), None)


def _copy(origin: Origin, node: exp.Expr, merged: Origin) -> str:
    """SQL for the text of a column reference, as `merged` keeps it."""
    column = node.unnest()
    assert isinstance(column, exp.Column)
    named = replace(origin.column, name=column.name, stated=None)
    return _marked(spelled_sql(named, column.table), origin, merged)


def _marked(copy: str, origin: Origin, merged: Origin) -> str:
    loses_marks = origin.column.stated == "mixed" and merged.column.stated != "mixed"
    return f"replace({copy}, {literal(NOT_TEXT)}, '')" if loses_marks else copy
