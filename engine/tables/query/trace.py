"""Rewrites a user's SELECT, so that the values which it passes on keep their delivered text.

The query computes with typed values. Where it passes on a column that has a hidden copy of its
text, the copy is added beside it. A copy never tells two rows apart, except as the `code` of a
column of numbers, whose 4.1 and 4.10 may be two things.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from gatepost.engine.tables.query.choices import TableColumn, parts_of
from gatepost.engine.tables.query.copies import Passed, copied, has_copy
from gatepost.engine.tables.query.origins import (
    NULL,
    QUOTED_TEXT,
    Origin,
    Survey,
    in_standard_form,
    merged,
    require_exact_join,
)
from gatepost.engine.tables.query.scopes import (
    hides_names,
    is_after_grouping,
    may_gain_columns,
    qualified,
    source_of,
)
from gatepost.engine.tables.query.set_operations import combine
from gatepost.engine.tables.query.text_uses import is_whole_value, text_use
from gatepost.engine.tables.session import quoted
from gatepost.engine.tables.sql import parse, to_sql
from gatepost.engine.tables.table import Column, Table, copy_name

_GROUPINGS = (exp.Rollup, exp.Cube, exp.GroupingSets)


@dataclass
class Trace:
    """What a query does with its tables' columns."""

    written: exp.Query
    """The user's query, with each column's table spelt out."""
    query: exp.Query
    names: list[str]
    """What to call its results if DuckDB cannot say."""
    results: list[Origin | None] = field(default_factory=list)
    """For each column of the result, in order."""
    rewritten: str | None = None
    """A column whose text it needed, so that `sql` must run in place of the user's own."""
    retyped: bool = False
    """It uses that text where DuckDB would not make text of a number."""

    def sql(self, names: Sequence[str]) -> str:
        """The query with its copies. `names` are those that the user's own text gives."""
        renamed = dict(zip(self.query.named_selects, names, strict=False))
        for key in _keys(self.query.args.get("order")):
            for node in key.find_all(exp.Column):
                if not node.table and node.name in renamed:
                    node.set("this", exp.to_identifier(renamed[node.name], quoted=True))
        final = [*names, *(copy_name(names[i]) for i in copied(self.results))]
        for projection, name in zip(self.query.selects, final, strict=True):
            projection.set("alias", exp.to_identifier(name, quoted=True))
        return to_sql(self.query)


def trace(tree: exp.Expr, tables: Mapping[str, Table], survey: Survey) -> Trace | None:
    """Follows each column through the query. Returns None if that cannot be done."""
    try:
        query = tree.copy()
        for node in query.find_all(exp.Coalesce):
            node.meta["written"] = True
        for source in list(query.find_all(exp.From)):
            # Where FROM comes first, the parser hangs the joins on its table.
            if source.parent and (joins := source.this.args.pop("joins", None)):
                source.parent.set("joins", [*joins, *source.parent.args.get("joins", ())])
        for one in (one for select in query.find_all(exp.Select) for one in select.selects):
            one.meta["name"] = one.alias or ("" if isinstance(one, exp.Column) else to_sql(one))
        query = qualified(query, tables).unnest()
        if not isinstance(query, exp.Query) or any(map(hides_names, query.walk())):
            return None
        if any(_hides_keys(join) for join in query.find_all(exp.Join)):
            return None
        _drop_needless_coalesce(query)
        found = Trace(query.copy(), query, _names(query, tables))
        return _Tracer(tables, found, survey).run()
    except SqlglotError:
        return None


def _hides_keys(join: exp.Join) -> bool:
    """Whether it is a USING or NATURAL join in brackets, which qualifying does not spell out."""
    return bool(join.args.get("using") or join.method) and not isinstance(join.parent, exp.Select)


def _is_using_key(node: exp.Expr) -> bool:
    """Whether it is the COALESCE that qualifying makes of a key in USING."""
    return isinstance(node, exp.Coalesce) and "written" not in node.meta


def _drop_needless_coalesce(query: exp.Query) -> None:
    for key in [node for node in query.walk() if _is_using_key(node)]:
        joins = key.parent_select.args.get("joins") if key.parent_select else None
        if not any(join.side in ("RIGHT", "FULL") for join in joins or ()):
            key.replace(key.this)


def _names(query: exp.Query, tables: Mapping[str, Table]) -> list[str]:
    exact = {name.lower(): name for table in tables.values() for name in table.names}
    exact |= {a.alias: a.meta["name"] for a in query.find_all(exp.Alias) if a.meta.get("name")}
    return [
        one.meta.get("name") or one.unalias().meta.get("name") or exact.get(name, name)
        for one, name in zip(query.selects, query.named_selects, strict=False)
    ]


class _Tracer:
    def __init__(self, tables: Mapping[str, Table], found: Trace, survey: Survey) -> None:
        self._found, self._survey = found, survey
        self._tables = {
            name.lower(): {c.name.lower(): Origin(c, (TableColumn(t, c),)) for c in t.columns}
            for name, t in tables.items()
        }
        self._results: dict[int, list[Origin | None]] = {}

    def run(self) -> Trace:
        for scope in traverse_scope(self._found.query):
            if isinstance(query := scope.expression, exp.Select):
                self._results[id(query)] = self._select(scope, query)
            elif isinstance(query, exp.SetOperation):
                sides = self._of(query.this), self._of(query.expression)
                self._results[id(query)], rewritten = combine(query, *sides, self._survey)
                self._found.rewritten = rewritten or self._found.rewritten
        self._found.results = self._of(self._found.query)
        return self._found

    def _of(self, query: exp.Expr) -> list[Origin | None]:
        return self._results.get(id(query.unnest()), [])

    def _origin(self, scope: Scope, node: exp.Expr) -> Origin | None:
        if isinstance(node, exp.Null | exp.Literal):
            return QUOTED_TEXT if node.is_string else None if node.is_number else NULL
        if not isinstance(node, exp.Column):
            return self._picked(scope, node)
        source = source_of(node, scope)
        if isinstance(source, exp.Table) and not source.alias_column_names:
            return self._tables.get(source.name.lower(), {}).get(node.name.lower())
        if isinstance(source, Scope) and isinstance(query := source.expression, exp.Query):
            results = zip(query.named_selects, self._of(query), strict=False)
            origin = next((origin for name, origin in results if name == node.name), None)
            return None if has_copy(origin) and not may_gain_columns(query) else origin
        return None

    def _picked(self, scope: Scope, node: exp.Expr) -> Origin | None:
        """Returns the column of stated text that the node picks from, if a rule spells it."""
        if isinstance(node, exp.Select | exp.SetOperation):
            origins = self._of(node)[:1]
        elif node.args.get("count") or (isinstance(node, exp.Min | exp.Max) and node.expressions):
            return None
        else:
            origins = [self._origin(scope, part) for part in parts_of(node)]
        one, *others = [origin for origin in origins if origin != NULL] or [None]
        is_text = one and one.column.stated == "text" and one.column.spelling not in (None, "copy")
        return one if is_text and all(other == one for other in others) else None

    def _follow(self, scope: Scope, node: exp.Expr) -> Passed | None:
        """Returns the node as a value that is passed on, if it is one."""
        node = node.unnest()
        if not _is_using_key(node):
            origin = self._origin(scope, node)
            copy = f"{quoted(node.text('table'))}.{quoted(copy_name(node.name))}"
            return Passed(origin, f"({to_sql(node)})", copy) if origin else None
        sides = [self._follow(scope, part) for part in parts_of(node)]
        known = [side for side in sides if side]
        whole = merged([side.origin for side in known], self._survey, compared=False)
        if not whole or len(known) < len(sides):
            return None
        cases = " ".join(f"WHEN {s.value} IS NOT NULL THEN {s.text_in(whole)}" for s in known)
        return Passed(whole, to_sql(node), f"CASE {cases} ELSE {known[0].text_in(whole)} END")

    def _select(self, scope: Scope, query: exp.Select) -> list[Origin | None]:
        self._require_exact_joins(scope)
        self._use_text_where_meant(scope, query)
        self._split_keys(scope, query)
        passed = [self._follow(scope, projection.unalias()) for projection in query.selects]
        results = [one.origin if one else None for one in passed]
        group, distinct = query.args.get("group"), query.args.get("distinct")
        is_distinct = distinct and not distinct.args.get("on")
        columns = [to_sql(s.this) for s in query.selects if type(s.this) is exp.Column]
        for place, one in enumerate(passed if may_gain_columns(query) else ()):
            if not (one and one.column.has_copy):
                continue
            copy = one.copy
            if group and is_distinct and not one.code:
                results[place] = in_standard_form(one.column)
                continue
            if group:
                copy = one.per_group(copy)
                copy = one.if_present(copy) if group.find(*_GROUPINGS) else copy
                if one.code and one.column.stated == "mixed":
                    results[place] = replace(one.origin, column=replace(one.column, stated=None))
            elif is_distinct:
                # Rows that differ only in how they spell a date or an empty value get one text.
                keys = [k.code or k.value for k in passed if k and k.column.has_copy]
                copy = f"min({copy}) OVER (PARTITION BY {', '.join([*keys, *columns])})"
            self._found.rewritten = name = query.selects[place].alias_or_name
            query.append("expressions", parse(copy).as_(copy_name(name), quoted=True))
        return results

    def _require_exact_joins(self, scope: Scope) -> None:
        for node in scope.walk():
            ours = theirs = None
            if isinstance(node, exp.EQ | exp.NullSafeEQ):
                sides = node.this.unnest(), node.expression.unnest()
                if sides[0].args.get("table") != sides[1].args.get("table"):
                    ours, theirs = (self._origin(scope, side) for side in sides)
            elif isinstance(node, exp.In) and (inner := node.args.get("query")):
                ours = self._origin(scope, node.this.unnest())
                theirs = next(iter(self._of(inner)), None)
            if ours and theirs:
                require_exact_join(ours, theirs, self._survey)

    def _use_text_where_meant(self, scope: Scope, query: exp.Select) -> None:
        """Puts the delivered text in place of each number or time that the query treats as text."""

        def column_of(node: exp.Expr) -> Column | None:
            origin = self._origin(scope, node)
            return origin.column if origin else None

        keys = [key.unnest() for key in _group_keys(query)]
        for node in reversed([node for node in scope.walk() if is_whole_value(node)]):
            one = self._follow(scope, node)
            if not (one and (use := text_use(node, one.column, column_of))):
                continue
            text = one.if_present(one.text) if use == "pick" else one.text
            if one.column.has_copy and node in keys and is_after_grouping(node):
                text = one.if_present(one.per_group(text))
            node.replace(exp.paren(parse(text)))
            self._found.rewritten = one.column.name
            self._found.retyped |= use != "text"

    def _code(self, scope: Scope, key: exp.Expr) -> exp.Expr | None:
        one = self._follow(scope, key)
        if not (one and one.code):
            return None
        self._found.rewritten = one.column.name
        return parse(one.code)

    def _split_keys(self, scope: Scope, query: exp.Select) -> None:
        """Puts its code beside each key by which the query groups, partitions or counts."""
        distinct = query.args.get("distinct")
        keys = [*_group_keys(query), *_keys(distinct and distinct.args.get("on"))]
        for node in list(scope.walk()):
            if isinstance(node, exp.Window):
                keys += node.args.get("partition_by") or ()
            elif isinstance(node, exp.Count) and isinstance(node.this, exp.Distinct):
                for key in _keys(node.this):
                    key.replace(self._code(scope, key) or key)
        for key in keys:
            code = self._code(scope, key)
            if code and isinstance(key.parent, _GROUPINGS):
                key.replace(exp.Tuple(expressions=[key.unnest().copy(), code]))
            elif code and key.parent and key.arg_key:
                key.parent.append(key.arg_key, code)


def _keys(holder: exp.Expr | None) -> list[exp.Expr]:
    return list(holder.expressions) if holder else []


def _group_keys(query: exp.Select) -> list[exp.Expr]:
    group = query.args.get("group")
    lists = [group, *group.find_all(*_GROUPINGS, exp.Tuple)] if group else []
    return [key for keys in lists for key in _keys(keys)]
