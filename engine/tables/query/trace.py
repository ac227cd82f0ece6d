"""Rewrites a user's SELECT, so that the values which it passes on keep their delivered text.

The query computes with typed values. Where it passes on a column that has a hidden copy of its
text, the copy is added beside it. A copy never tells two rows apart, except as the `code` of a
column of numbers, whose 4.1 and 4.10 may be two things.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from gatepost.engine.tables.query.choices import Choices, TableColumn, columns_among, parts_of
from gatepost.engine.tables.query.copies import Passed, copied, has_copy
from gatepost.engine.tables.query.merges import doubts, kept_apart, require_no_merge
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
from gatepost.engine.tables.query.text_uses import is_whole_value, mark_compared_text, text_use
from gatepost.engine.tables.query.texts import only_blanks
from gatepost.engine.tables.session import quoted
from gatepost.engine.tables.sql import parent_beyond, parse, to_sql, tuple_members
from gatepost.engine.tables.table import Column, Table, copy_name

_GROUPINGS = (exp.Rollup, exp.Cube, exp.GroupingSets)
_BLANKS = "only_blanks"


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
        choices = Choices(tables, query)
        mark_compared_text(query, choices)
        doubtful = doubts(query, choices)
        _keep_type_in_nullif(found, choices)
        _Tracer(tables, found, survey).run()
        require_no_merge(doubtful, survey)
        return found
    except SqlglotError:
        return None


def _keep_type_in_nullif(found: Trace, choices: Choices) -> None:
    """Keeps `nullif(amount, '')` a number. What it looks for is already empty there."""
    for node in list(found.query.find_all(exp.Nullif)):
        columns = [one.column for one in columns_among(choices.as_seen(node.this))]
        if columns and all(only_blanks(node, c) and not c.unexamined for c in columns):
            node.set("expression", exp.Null())
            node.meta[_BLANKS] = True
            found.rewritten, found.retyped = columns[0].name, True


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

    def run(self) -> None:
        for scope in traverse_scope(self._found.query):
            if isinstance(query := scope.expression, exp.Select):
                self._results[id(query)] = self._select(scope, query)
            elif isinstance(query, exp.SetOperation):
                sides = self._of(query.this), self._of(query.expression)
                self._results[id(query)], rewritten = combine(query, *sides, self._survey)
                self._found.rewritten = rewritten or self._found.rewritten
        self._found.results = self._of(self._found.query)

    def _of(self, query: exp.Expr) -> list[Origin | None]:
        return self._results.get(id(query.unnest()), [])

    def _origin(self, scope: Scope, node: exp.Expr) -> Origin | None:
        if isinstance(node, exp.Null | exp.Literal):
            return QUOTED_TEXT if node.is_string else None if node.is_number else NULL
        if _BLANKS in node.meta:
            return self._origin(scope, node.this.unnest())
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
        if _BLANKS in node.meta:
            if not (inner := self._follow(scope, node.this)):
                return None
            before = inner.before_nullif or inner.value
            return replace(inner, value=f"({to_sql(node)})", before_nullif=before)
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
        for projection in (p for p, one in zip(query.selects, passed, strict=True) if one):
            kept_apart(projection)
        group, distinct = query.args.get("group"), query.args.get("distinct")
        is_distinct = distinct and not distinct.args.get("on")
        columns = [to_sql(s.this) for s in query.selects if type(s.this) is exp.Column]
        for place, one in enumerate(passed if may_gain_columns(query) else ()):
            if not (one and one.column.has_copy):
                continue
            copy = one.if_present(one.copy) if one.before_nullif else one.copy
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
            if isinstance(node, exp.In) and (inner := node.args.get("query")):
                sides = zip(
                    tuple_members(node.this), inner.unnest().selects, self._of(inner), strict=False
                )
                pairs = [(a, b, self._origin(scope, a), theirs) for a, b, theirs in sides]
            elif isinstance(node, exp.EQ | exp.NullSafeEQ):
                pairs = [
                    (a, b, self._origin(scope, a), self._origin(scope, b))
                    for a, b in zip(
                        tuple_members(node.this), tuple_members(node.expression), strict=False
                    )
                    if _table_of(a) != _table_of(b)
                ]
            else:
                continue
            for a, b, ours, theirs in pairs:
                if ours and theirs and ours.sources and theirs.sources:
                    if _compares_amounts(node, ours.column, theirs.column):
                        continue
                    require_exact_join(ours, theirs, self._survey)
                    kept_apart(a)
                    kept_apart(b)

    def _use_text_where_meant(self, scope: Scope, query: exp.Select) -> None:
        """Puts the delivered text in place of each number or time that the query treats as text."""

        def column_of(node: exp.Expr) -> Column | None:
            origin = self._origin(scope, node)
            return origin.column if origin else None

        keys = [key.unnest() for key in _group_keys(query)]
        for node in reversed([node for node in scope.walk() if is_whole_value(node)]):
            is_blanked = node.parent and _BLANKS in node.parent.meta
            if is_blanked or not (one := self._follow(scope, node)):
                continue
            points = partial(self._survey.share_convention, one.origin.sources, with_computed=True)
            if not (use := text_use(node, one.column, column_of, points)):
                continue
            kept_apart(node)
            text = one.if_present(one.text) if use == "pick" else one.text
            if one.column.has_copy and node in keys and is_after_grouping(node):
                text = one.if_present(one.per_group(text))
            node.replace(exp.paren(parse(text)))
            self._found.rewritten = one.column.name
            self._found.retyped |= use != "text"

    def _code(self, scope: Scope, key: exp.Expr) -> exp.Expr | None:
        if one := self._follow(scope, _result_named(key, scope.expression) or key):
            kept_apart(key)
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
                value = _result_named(key, query) or key.unnest()
                key.replace(exp.Tuple(expressions=[value.copy(), code]))
            elif code and key.parent and key.arg_key:
                key.parent.append(key.arg_key, code)


def _result_named(key: exp.Expr, query: exp.Expr) -> exp.Expr | None:
    """Returns the result that a key stands for, as in DISTINCT ON (name) or ROLLUP (1)."""
    if key.is_int and isinstance(key.parent, _GROUPINGS) and isinstance(query, exp.Select):
        return next((one.unalias() for one in query.selects[int(key.name) - 1 :]), None)
    if not (isinstance(key, exp.Column) and isinstance(query, exp.Select)) or key.table:
        return None
    return next((one.unalias() for one in query.selects if one.alias == key.name), None)


def _table_of(side: exp.Expr) -> str:
    return _table_of(side.this.unnest()) if _BLANKS in side.meta else side.text("table")


def _compares_amounts(test: exp.Expr, *columns: Column) -> bool:
    """Whether it only reports on rows that were matched otherwise, as in `CASE WHEN a = b`.

    One rule spells each column, so 10.5 and 10.50 differ by their files' conventions alone.
    """
    use = parent_beyond(test, exp.Paren, exp.And, exp.Or)
    reports = isinstance(use, exp.If | exp.Not | exp.Alias)
    are_amounts = all(c.numeric and not c.has_copy and c.stated != "text" for c in columns)
    return reports and are_amounts and not isinstance(test, exp.In)


def _keys(holder: exp.Expr | None) -> list[exp.Expr]:
    return list(holder.expressions) if holder else []


def _group_keys(query: exp.Select) -> list[exp.Expr]:
    group = query.args.get("group")
    lists = [group, *group.find_all(*_GROUPINGS, exp.Tuple)] if group else []
    return [key for keys in lists for key in _keys(keys)]
