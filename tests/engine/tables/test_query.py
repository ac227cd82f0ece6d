"""A `sql` step gives the right rows in the right order and spelling, or stops."""

import csv
import io
import json
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.query import remove_duplicates, run_query, tables_named
from gatepost.engine.tables.sql import parse
from gatepost.engine.tables.writer import write_table
from tests.support.reading import Loaded


@pytest.fixture
def step(read):
    """Runs SQL on CSV text, or on columns that are stored as Parquet."""

    def run(data, sql):
        if isinstance(data, dict):
            pq.write_table(pa.table(data), data := read.new_path().with_suffix(".parquet"))
        tables = {"input": read(data).table}
        return run_query(
            sql, tables, read.new_path(), parameters={}, zone="UTC", timeout=timedelta(1)
        )

    return run


def first_cells(table):
    return [row[0] for row in Loaded(table).texts]


@pytest.mark.parametrize(
    "sql",
    [
        "select a / b from input",
        "select b / b from input",
        "select a % b from input",
        "from input where a / b > 1",
        "select b = 2 or a / b > 1 from input",
        "select a > 0 and a / b > 1 from input",
        "select sum(a / b) filter (where a > 0) from input",
        "select b = 0 or a / b > 1, a / b from input",
        "select sum(b) > 0 or sum(a / b) > 1 from input",
        "select 1 from input group by b having sum(a) / sum(b) < 9",
    ],
)
def test_a_division_by_zero_stops_the_step(step, sql):
    with pytest.raises(GatepostError, match="divides by zero"):
        step("a,b\n1,0\n4,2\n", sql)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select a / nullif(b, 0) from input", [None, "2.0"]),
        ("select case when b <> 0 then a / b end from input", [None, "2.0"]),
        ("select a / b from input where b <> 0 and a / b > 1", ["2.0"]),
        ("select a / b from input where a / b > 1 and abs(b) + a > 1", ["2.0"]),
        ("select b = 0 or a / b > 9 from input", ["true", "false"]),
        ("select a % b = 1 or a > 9 or b = 0 from input", ["true", "false"]),
        ("select b <> 0 and (a > 9 or a / b > 1) from input", ["false", "true"]),
        ("select if(b > 0 and ln(b) > 0, 'y', 'n') from input", ["n", "y"]),
        ("select sum(a / b) filter (where b <> 0) from input", ["2.0"]),
        ("select sum(a / b) filter (where b > 0 and a // b > 1) over () from input", ["2.0"] * 2),
        ("select sum(b) = 0 or 4 / sum(b) > 9 from input group by a order by a", ["true", "false"]),
        ("with t as (from input where abs(b) + a > 1) from t where a / b > 1", ["4"]),
    ],
)  # fmt: skip
def test_a_guarded_division_goes_on(step, sql, expected):
    assert first_cells(step("a,b\n1,0\n4,2\n", sql)) == expected


def test_a_guard_changes_no_name_order_or_spelling(step):
    data, sql = "a,b\n1.50,0\n4.1,2\n", "select a, b = 0 or a / b > 9 from input order by a desc"
    made = step(data, sql)
    assert made.names == step(data.replace(",0", ",1"), sql).names
    assert Loaded(made).texts == [["4.1", "false"], ["1.50", "true"]]


@pytest.mark.parametrize("value", ["ln(b)", "sqrt(b - 1)", "pow(b, -1)"])
def test_another_result_that_is_undefined_stops_the_step_with_its_cause(step, value):
    with pytest.raises(GatepostError, match="root, logarithm or power"):
        step("a,b\n1,0\n4,2\n", f"select {value} from input")


PICKS = [
    "select case when id <> 9 then acct end a from input where id < 3",
    "select coalesce(acct, 0) a from input where id < 3",
    "select min(acct) a from input where id < 3 group by id order by id",
    "select a from (select id, any_value(acct) a from input group by 1) where id < 3 order by 1",
    "select max(acct) over (partition by id) a from input where id < 3 order by id",
    "select coalesce(acct, id * 1.125) a from input where id < 3",
    "select if(id < 3, acct, id / 7) a from input where id < 3",
]


@pytest.mark.parametrize("sql", PICKS)
@pytest.mark.parametrize(
    "codes", [["4.1", "4.25", "4.3"], ["4.10", "4.20", "4.30"], ["4.1", "4.20", "NA"]]
)
def test_a_picked_number_keeps_its_spelling(step, sql, codes):
    assert first_cells(step("id,acct\n1,{}\n2,{}\n3,{}\n".format(*codes), sql)) == codes[:2]


@pytest.mark.parametrize("sql", PICKS)
def test_a_picked_number_that_was_spelt_in_two_ways_stops_the_step(step, sql):
    with pytest.raises(GatepostError, match='"acct" that was delivered in two spellings'):
        step("id,acct\n1,4.1\n2,4.25\n3,4.10\n", sql)


def test_numbers_picked_from_two_columns_or_computed_go_out_as_numbers(step, read):
    data = "id,a,b\n1,4.1,7.50\n2,,4.20\n3,4.25,1.00\n4,,\n"
    made = step(data, "select coalesce(a, b, id / 8) n from input order by id desc")
    assert first_cells(made) == ["0.5", "4.25", "4.20", "4.1"]
    write_table(made, path := read.new_path(), "a.parquet")
    assert pq.read_table(path).to_pydict() == {"n": [0.5, 4.25, 4.2, 4.1]}


@pytest.mark.parametrize(
    "sql",
    [
        "from input order by n",
        "select n from input order by all",
        "select n as m from input order by 1 desc limit 1",
        "from input union all from input order by 1",
        "select row_number() over (order by n) from input",
    ],
)
@pytest.mark.parametrize(
    "data",
    [{"n": ["10", "9", "100"]}, "n,x\n10,a\n9,a\nsoon,a\n", {"n": ["01/2027", "12/2026"]}],
)
def test_numbers_that_are_held_as_text_are_not_sorted_alphabetically(step, sql, data):
    with pytest.raises(GatepostError, match="Register its type"):
        step(data, sql)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("n,x\n10.10,a\n9.1,a\n100,a\n", ["9.1", "10.10", "100"]),
        ("n,x\nBo,a\n7,a\nAl,a\n10,a\nCy,a\n", ["10", "7", "Al", "Bo", "Cy"]),
        ({"n": ["Bo", "7", "Al", "10", "Cy"]}, ["10", "7", "Al", "Bo", "Cy"]),
        ({"n": ["2026-10-01", "2026-09-30"]}, ["2026-09-30", "2026-10-01"]),
        ({"n": ["2026-0010", "2026-0009"]}, ["2026-0009", "2026-0010"]),
        ({"n": ["2026/10/01", "2025/11/30"]}, ["2025/11/30", "2026/10/01"]),
        ({"n": ["4100.10", "4000.20"]}, ["4000.20", "4100.10"]),
        ({"n": ["+4420794", "+1415555"]}, ["+1415555", "+4420794"]),
    ],
)
def test_numbers_names_and_iso_dates_are_sorted(step, data, expected):
    assert first_cells(step(data, "from input order by n")) == expected


@pytest.mark.parametrize(
    "times", ["9:30\nb,10:15", "09:30 PM\nb,10:15 AM", "9:30\nb,10:15\nc,closed"]
)
def test_times_of_day_are_not_ordered_alphabetically(step, times):
    for sql in "select max(t) from input", "from input order by t", "from input where t > '9:00'":
        with pytest.raises(GatepostError, match="numbers, dates or times as text"):
            step(f"k,t\na,{times}\n", sql)


def test_times_of_day_are_ordered_if_they_are_cast_or_have_two_digit_hours(step):
    assert first_cells(step("k,t\na,9:30\nb,10:15\n", "select max(t::time) from input")) == [
        "10:15:00"
    ]
    assert first_cells(step("k,t\na,09:30\nb,10:15\n", "select max(t) from input")) == ["10:15"]


def test_numbers_that_a_text_function_returns_are_not_ordered_alphabetically(step):
    with pytest.raises(GatepostError, match="ordered alphabetically"):
        step("k,n\na,9\nb,10\n", "select max(trim(n)) from input")


@pytest.mark.parametrize(
    "sql",
    [
        "pivot input on region in ('north') using sum(n) group by k order by k desc",
        "with t as (from input) pivot t on region in ('north') using sum(n) -- by k\n"
        "order by 1 desc limit 2",
        "with t as (pivot (from input limit 9) on region in ('north') using sum(n) limit 9) "
        "from t order by k desc",
        "unpivot input on n into name what value amount order by k desc offset 0",
    ],
)
def test_a_pivot_may_be_ordered_and_limited(step, sql):
    assert first_cells(step("k,region,n\na,north,1\nb,north,2\n", sql)) == ["b", "a"]


CODES = "k,c,d\na,4.1,4.25\nb,5.2,7.50\n"


@pytest.mark.parametrize(
    ("sql", "cells"),
    [
        ("select value from (unpivot input on c, d)", 4),
        ("select value from (unpivot input on columns(* exclude (k)))", 4),
        ("select v as code from input unpivot (v for m in (c, d as 'x'))", 4),
        ("select w from (unpivot input on (d, c), (c, d) into name m value v, w)", 4),
        ("select min(value) as value from (unpivot input on c, d)", 1),
        ("select min(a_f) as m from (pivot input on k in ('a') using max(c) as f, sum(d))", 1),
    ],
)
@pytest.mark.parametrize("as_strings", [False, True])
def test_what_a_pivot_moves_keeps_its_spelling_and_stated_type(read, sql, cells, as_strings):
    records = json.dumps(list(csv.DictReader(io.StringIO(CODES))))
    table = (read(records, "data.json") if as_strings else read(CODES)).table
    made = run_query(
        sql, {"input": table}, read.new_path(), parameters={}, zone="UTC", timeout=timedelta(1)
    )
    assert first_cells(made) == ["4.1", "4.25", "5.2", "7.50"][:cells]
    assert (made.columns[0].stated == "text") is as_strings


def test_an_unpivot_does_not_make_two_codes_one(step):
    with pytest.raises(GatepostError, match="two spellings"):
        step("k,c,d\na,250.0,250.00\n", "unpivot input on c, d")


def test_a_pivot_needs_no_select_around_it_but_lists_its_columns(step):
    data = "k,region,n\na,north,1\na,south,2\na,north,3\n"
    made = step(data, "pivot input on region in ('north', 'south') using sum(n) -- by k")
    assert (made.names, Loaded(made).rows) == (["k", "north", "south"], [("a", 4, 2)])
    assert step(data, "with t as (from input) unpivot t on k, region").rows == 6
    for sql in ("pivot input on region using sum(n)", "from (pivot input on region using sum(n))"):
        with pytest.raises(GatepostError, match="List them, as in"):
            step(data, sql)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("with t as (from Input) from t, bank", {"input", "bank"}),
        ("with source as (from input) from source", {"input"}),
        ("with source as (from source where ok) from source", {"source"}),
        ("from (with bank as (select 1) from bank), bank", {"bank"}),
    ],
)
def test_a_named_query_hides_a_table_only_where_it_can_be_seen(sql, expected):
    assert tables_named(parse(sql)) == expected


FLAT = "a,b\n1.50,2\n-4,2\n9,2\n"


@pytest.mark.parametrize(
    "sql",
    [
        "select corr(a, b) from input",
        "select regr_slope(a, b) from input",
        "select round(corr(a, b) filter (where a > 0) over (), 2)::text from input",
        "select b from input group by b having corr(a, b) > 0.9",
        "select pow(a, 1 / b) from input",
        "from input where a ^ 0.5 > 1",
        "select acosh(a) from input",
        "select gamma(a) from input",
        "select list_cosine_similarity([a, b], [0, 0]) from input",
    ],
)
def test_an_undefined_result_stops_the_step(step, sql):
    with pytest.raises(GatepostError, match="is undefined"):
        step(FLAT, sql)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select round(corr(a, a)) from input", ["1.0"]),
        ("select corr(a, b) from input where a > 99", [None]),
        ("select skewness(b * 0.1) from input", [None]),
        ("select nullif(corr(a, b), 'NaN') from input", [None]),
        ("select if(isnan(corr(a, b)), 0, corr(a, b)) from input", ["0.0"]),
        ("select case when stddev(b) > 0 then corr(a, b) end from input", [None]),
        ("select stddev(b) > 0 and corr(a, b) > 0.9 from input", ["false"]),
        ("select sum(a ^ 0.5) filter (where a > 2) from input", ["3.0"]),
        ("select isnan(pow('NaN'::double, b) + 1) from input limit 1", ["true"]),
        ("select try(a ^ 0.5) from input where a <> 1.5", [None, "3.0"]),
        ("select b ^ b as p, p + 1 from input where p > 1 group by p, b", ["4.0"]),
        ("select pow(b, b) from input group by pow(b, b)", ["4.0"]),
        ("select distinct pow(pow(b, b), 0.5) from input order by pow(pow(b, b), 0.5)", ["2.0"]),
        ("select round(corr(a, a) over w) from input window w as ()", ["1.0"] * 3),
        ("select corr(a, a).round(1) from input", ["1.0"]),
        ("select a.pow(b) from input where a > 2", ["81.0"]),
        ("select (a + 0).pow(b) from input where a > 2", ["81.0"]),
        ("select main.pow(a, b) from input where a > 2", ["81.0"]),
        ("select (b + 0).gamma() from input where a > 2", ["1.0"]),
        ("select pow(columns('b'), 2.0) from input where a > 2", ["4.0"]),
        ("select a, pow(a, b) from input order by a desc", ["9", "1.50", "-4"]),
    ],
)
def test_a_defined_or_guarded_result_goes_on(step, sql, expected):
    assert first_cells(step(FLAT, sql)) == expected


@pytest.mark.parametrize("rows", [0, 1, 300_000])
def test_the_last_of_each_duplicate_stays_in_its_place(read, rows):
    keys = [n * n % 100_003 for n in range(rows)]
    data = read.new_path().with_suffix(".parquet")
    pq.write_table(pa.table({"n": pa.array(keys, "int64")}), data, row_group_size=50_000)
    made = remove_duplicates(read(data).table, [], [], read.new_path(), timedelta(1))
    assert pq.read_table(made.path)["n"].to_pylist() == [*dict.fromkeys(keys[::-1])][::-1]
