"""Turns a warehouse's SQL into DuckDB's, or says why it cannot."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import TypeVar

import duckdb
import sqlglot
from sqlglot import ErrorLevel, exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import SqlglotError

from gatepost.engine.importers.pipelines import Unconvertible
from gatepost.engine.tables.session import session
from gatepost.engine.tables.sql import DIALECT

T = TypeVar("T")
_DIALECTS = {
    "postgresql": "postgres", "cloudsql": "postgres", "sqlserver": "tsql", "synapse": "tsql",
    "mariadb": "mysql", "glue": "spark",
}  # fmt: skip
"""sqlglot's name for each database that dbt or a contract calls something else."""
_WIDTH = 84
_CLAUSES = (
    "FROM", "WHERE", "GROUP_BY", "HAVING", "QUALIFY", "UNION", "EXCEPT", "NATURAL", "CROSS", "AND",
    "OR",
)  # fmt: skip
_SPECIAL_FORMS = {"unnest", "date", "if", "ifnull", "coalesce"}
"""DuckDB's parser knows these, though its list of functions does not."""


def dialect_of(database: str) -> str:
    name = _DIALECTS.get(database.lower(), database.lower())
    return name if name and Dialect.get(name) else DIALECT


def parsed(sql: str, dialect: str) -> exp.Expr:
    if re.search(r"\{[{%]", sql):
        raise Unconvertible("it holds Jinja")
    try:
        statements = [
            tree
            for tree in sqlglot.parse(sql, dialect)
            if tree and not isinstance(tree, exp.Semicolon)
        ]
    except (SqlglotError, RecursionError):
        statements = []
    if len(statements) != 1:
        raise Unconvertible(f"its SQL cannot be read as that of {dialect}")
    return statements[0]


def in_duckdb(tree: exp.Expr, dialect: str, *, pretty: bool = False) -> str:
    tree = tree.copy()
    if Dialect.get_or_raise(dialect).TYPED_DIVISION:
        # There, 5 / 2 is 2. DuckDB's // likewise divides whole numbers alone without a remainder.
        for division in reversed(list(tree.find_all(exp.Div))):
            whole = exp.IntDiv(this=division.this, expression=division.expression)
            tree = whole if division is tree else tree
            division.replace(whole)
    try:
        return tree.sql(
            DIALECT,
            unsupported_level=ErrorLevel.RAISE,
            comments=False,
            pretty=pretty,
            normalize_functions="lower",
        )
    except SqlglotError as error:
        raise Unconvertible(f"its SQL has no equal in DuckDB: {error}") from None


def translated(sql: str, dialect: str) -> str:
    """Translates an expression, and keeps its author's spelling if that is DuckDB's too."""
    result = in_duckdb(parsed(sql, dialect), dialect)
    written = " ".join(sql.split())
    return written if _same_words(written, result) else result


def _same_words(written: str, result: str) -> bool:
    def words(sql: str) -> list[str]:
        tokens = sqlglot.tokenize(sql, DIALECT)
        return [
            t.text if t.token_type.name in ("STRING", "IDENTIFIER") else t.text.lower()
            for t in tokens
        ]

    try:
        # sqlglot respells `!=` and `x not in`, so both sides must have been through it.
        again = in_duckdb(parsed(written, DIALECT), DIALECT)
        return "--" not in written and words(again) == words(result)
    except (SqlglotError, Unconvertible):
        return False


def over_inputs(sql: str, dialect: str, name_for: Callable[[list[str], set[str]], str]) -> str:
    """Translates a query, and renames its tables to those that a check can read.

    `name_for` gets a table's dotted names, and the names of the query's own subqueries to avoid.
    """
    tree = parsed(sql, dialect)
    if not isinstance(tree, exp.Query):
        raise Unconvertible("its SQL is not one SELECT")
    own = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    qualifiers = {column.table.lower() for column in tree.find_all(exp.Column)}
    schemas = set()
    for table in list(tree.find_all(exp.Table)):
        is_named = isinstance(table.this, exp.Identifier | exp.Dot)
        if is_named and (table.db or table.name.lower() not in own):
            name, old = name_for([part.name for part in table.parts], own), table.name
            schemas.add((table.db.lower(), old.lower()))
            if not table.alias and old.lower() in qualifiers and old.lower() != name.lower():
                table.set("alias", exp.TableAlias(this=exp.to_identifier(old)))
            table.set("this", exp.to_identifier(name))
            _unqualify(table)
    for column in tree.find_all(exp.Column):
        # Any other `a.b.c` is a field of a struct.
        if (column.db.lower(), column.table.lower()) in schemas:
            _unqualify(column)
    if _may_repeat_a_name(tree):
        # A check refuses two columns of one name, but DuckDB numbers them in a subquery.
        tree = exp.select("*").from_(tree.subquery("failures"))
    one_line = in_duckdb(tree, dialect)
    return one_line if len(one_line) <= _WIDTH else in_duckdb(tree, dialect, pretty=True)


def _unqualify(node: exp.Expr) -> None:
    node.set("db", None)
    node.set("catalog", None)


def tables_named(parts: list[str], known: Iterable[tuple[Sequence[str], T]]) -> list[T]:
    """Returns the tables whose dotted names end as `parts` do. The same case counts first."""

    def ends_alike(names: Sequence[str], fold: Callable[[str], str]) -> bool:
        return all(fold(a) == fold(b) for a, b in zip(names[::-1], parts[::-1], strict=False))

    found = [(names, table) for names, table in known if ends_alike(names, str.lower)]
    return [t for names, t in found if ends_alike(names, str)] or [table for _, table in found]


def _may_repeat_a_name(query: exp.Query) -> bool:
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    if not isinstance(query, exp.Select):
        return False
    names = [(value.output_name or value.sql()).lower() for value in query.selects]
    return len(set(names)) < len(names) or (
        query.is_star and bool(names[1:] or query.args.get("joins"))
    )


def wrapped(query: str) -> str:
    """Breaks a long query of one line before its clauses, where that is not inside a text."""
    if "\n" in query or len(query) <= _WIDTH:
        return query
    tokens = sqlglot.tokenize(query, DIALECT)
    starts = [0, *(t.start for t in tokens if t.token_type.name in _CLAUSES), len(query)]
    lines = [""]
    for start, end in pairwise(starts):
        if lines[-1] and len(lines[-1]) + end - start > _WIDTH:
            lines.append("")
        lines[-1] += query[start:end]
    return "\n".join(line.rstrip() for line in lines)


def identifier(name: str) -> str:
    """Returns a column's or table's name as SQL, in quotes only where it needs them."""
    is_plain = (
        re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _vocabulary()[1]
    )
    return exp.to_identifier(name, quoted=not is_plain).sql(DIALECT)


def require_runnable(query: str) -> None:
    """Refuses a query that DuckDB cannot parse, or that calls a function which it lacks."""
    try:
        duckdb.extract_statements(query)
    except duckdb.Error:
        raise Unconvertible("DuckDB cannot read its SQL") from None
    tokens = sqlglot.tokenize(query, DIALECT)
    aliases = {a.name.lower() for a in parsed(query, DIALECT).find_all(exp.TableAlias)}
    for token, following in pairwise(tokens):
        name = token.text.lower()
        is_call = following.text == "(" and name.isidentifier() and token.token_type.name == "VAR"
        if is_call and name not in _vocabulary()[0] and name not in aliases:
            raise Unconvertible(f"DuckDB has no function {name}()")


@cache
def _vocabulary() -> tuple[set[str], set[str]]:
    """Returns DuckDB's functions and keywords, and then its reserved words."""
    with session() as opened:
        functions = opened.fetch("SELECT DISTINCT lower(function_name) FROM duckdb_functions()")
        keywords = dict(opened.fetch("FROM duckdb_keywords()"))
    reserved = {word for word, category in keywords.items() if category != "unreserved"}
    return {*(name for (name,) in functions), *keywords, *_SPECIAL_FORMS}, reserved
