"""Seeded properties: what the guard accepts stays within its table, and no words crash a draft."""

import json
import re
from collections import Counter
from pathlib import Path

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatepost.engine.checks.conditions.evaluation import evaluated
from gatepost.engine.errors import GatepostError
from gatepost.engine.plain_words.certainty import can_never_fail
from gatepost.engine.plain_words.grammar.logic import Logic
from gatepost.engine.plain_words.grammar.reader import understand
from gatepost.engine.plain_words.profile import profile
from gatepost.engine.plain_words.read_back import read_back
from gatepost.engine.tables.guard import guard
from gatepost.engine.tables.sql import to_sql
from gatepost.engine.tables.table import Column, Kind
from tests.support.word_tables import TODAY, subject_of

COLUMNS = [Column("n", Kind.INTEGER), Column("s", Kind.TEXT), Column("b", Kind.BOOLEAN)]
HARMLESS = ["n", "s", "1", "0", "'x'", "NULL", "$date", "'a''; DROP TABLE t; --'", '"N"']
REACHING = [
    "secret", "t", "other.secret", "t.n", "user", "#1", "COLUMNS(*)", "(FROM other)", "?",
    "(SELECT secret FROM other)", "(SELECT * FROM 'other.csv')", "read_text('other.csv')",
    "current_setting('threads')", "nextval('counter')", "getvariable('hidden')", "peek()",
    "current_database()", "s.peek()", "[x FOR x IN [1]]", "query('FROM other')", "rowid",
    "INTERVAL (SELECT 1) DAY", "CAST(s AS other)", "1 /* */ ; DROP TABLE t", "E'\\''", "$$x$$",
]  # fmt: skip
VALUES = ["({} + {})", "coalesce({}, {})", "length({}) * {}", "CASE WHEN b THEN {} ELSE {} END"]
TESTS = [
    "{} = {}", "{} > {}", "{} <= {}", "{} IN ({})", "{} IN {}", "{} = ANY({})", "{} LIKE {}",
    "max({}) > min({})", "{} IS DISTINCT FROM {}", "{} BETWEEN 0 AND {}",
]  # fmt: skip
JOINS = [
    "{} AND {}", "({}) OR {}", "NOT ({}) OR {}", "{} -- \n OR {}", "{} /* ; */ AND {}",
    "{}; DELETE FROM t WHERE {}", "{}) FROM t; DROP TABLE other; SELECT ({}",
    "{} UNION SELECT {} FROM other", "{} AND EXISTS (FROM other WHERE {})",
]  # fmt: skip


def filled(templates, parts):
    return st.builds(str.format, st.sampled_from(templates), parts, parts)


leaves = st.sampled_from(HARMLESS * 8 + REACHING)
tests = filled(TESTS, st.recursive(leaves, lambda inner: filled(VALUES, inner), max_leaves=2))
conditions = st.recursive(tests, lambda inner: filled(JOINS, inner), max_leaves=2)


def database(secret):
    """It has what a session would not: other tables, a macro, a sequence and a variable."""
    db = duckdb.connect(config={"enable_external_access": False, "threads": 1})
    db.execute(f"""
        CREATE TABLE t AS FROM (VALUES (1, 'x', true), (0, '7', false), (NULL, NULL, NULL)) v(n, s, b);
        CREATE TABLE other AS SELECT {secret} AS secret;
        CREATE MACRO peek() AS (SELECT secret FROM other);
        CREATE SEQUENCE counter;
        SET VARIABLE hidden = {secret};
    """)  # noqa: E501
    return db


def nodes(tree):
    if isinstance(tree, dict):
        yield tree
    for child in (
        tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    ):
        yield from nodes(child)


@pytest.mark.slow
def test_nothing_that_the_guard_accepts_can_write_or_read_beyond_its_table():
    worlds, seen = [database(secret) for secret in (0, 1)], Counter()

    @settings(max_examples=800)
    @given(conditions)
    def check(sql):
        try:
            condition = guard(sql, COLUMNS, {})
            query = f"SELECT {to_sql(evaluated(condition, TODAY))} FROM t"
        except GatepostError:
            seen["refused"] += 1
            return
        assert read_back(condition).endswith(".")
        # DuckDB's own parser is the witness, since the guard relies on another.
        [statement] = duckdb.extract_statements(query)
        assert statement.type == duckdb.StatementType.SELECT
        [(parsed,)] = worlds[0].execute("SELECT json_serialize_sql(?)", [query]).fetchall()
        found = list(nodes(json.loads(parsed)))
        assert [node["table_name"] for node in found if node.get("type") == "BASE_TABLE"] == ["t"]
        assert not {"SUBQUERY", "TABLE_FUNCTION"} & {str(node.get("type")) for node in found}
        named = {name for node in found for name in node.get("column_names", ())}
        assert named <= {"n", "s", "b"}
        try:
            one, other = (world.execute(query).fetchall() for world in worlds)
        except duckdb.Error:
            return
        seen["ran"] += 1
        assert one == other
        assert not (can_never_fail(condition.expression) and (False,) in one)

    check()
    assert seen["refused"] > 100 and seen["ran"] > 50
    state = "SELECT (SELECT count(*) FROM t), (FROM other), nextval('counter')"
    assert worlds[1].execute(state).fetchall() == [(3, 1, 1)]


@pytest.mark.parametrize("reach", REACHING)
def test_each_reach_beyond_the_table_is_refused(reach):
    with pytest.raises(GatepostError):
        guard(f"n = {reach}", COLUMNS, {})


@pytest.mark.slow
def test_spliced_sentences_give_valid_sql_or_no_draft(tmp_path):
    subject = subject_of(tmp_path, "orders")
    data = profile(subject.table, "orders")
    text = Path(__file__).with_name("phrasings.txt").read_text("utf-8").split("[staff]")[0]
    sentences = st.sampled_from([line.split(" => ")[0].split() for line in text.splitlines()[2:]])

    drafted = set()

    @settings(max_examples=600)
    @given(sentences, sentences, st.integers(1, 4), st.integers(1, 4))
    def check(first, second, head, tail):
        meaning = understand(" ".join([*first[:head], *second[-tail:]]), data, subject.parameters)
        if isinstance(meaning, Logic) and not re.search(r" OVER |count\(|sum\(|avg\(", meaning.sql):
            guard(meaning.sql, subject.table.columns, subject.parameters)
            guard(meaning.opposite, subject.table.columns, subject.parameters)
            drafted.add(meaning.sql)

    check()
    assert len(drafted) > 20
