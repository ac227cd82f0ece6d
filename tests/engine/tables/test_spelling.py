"""A guess about a column's type never changes what was delivered."""

# One query a line reads better than wrapped ones.
# ruff: noqa: E501
import csv
import io
import json
import random
from datetime import date, timedelta
from decimal import Decimal as D

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import load_workbook

import gatepost
from gatepost.engine.checks.base import Subject
from gatepost.engine.checks.not_null import NotNull
from gatepost.engine.checks.runner import run_checks
from gatepost.engine.checks.unique import Unique
from gatepost.engine.checks.violations import clean_rows
from gatepost.engine.errors import GatepostError, Unreadable
from gatepost.engine.tables.python_step import run_python
from gatepost.engine.tables.query import remove_duplicates, run_query
from gatepost.engine.tables.reader import apply_columns
from gatepost.engine.tables.session import session
from gatepost.engine.tables.writer import write_table
from tests.support.reading import Loaded, specs, workbook

MINUTE = timedelta(minutes=1)
CODES = "id,code,day,n\na,250.0,31/01/2026,1.5\nb,250.00,2/1/2026,2\nc,NA,02/01/2026,0.25\nd,,,3\n"
FAMILIES = [
    ["1", "20", "-3", "0"],
    ["007", "7", "+7", "-0", "7.0", "7.", "1e3", "0x1F"],
    ["4.1", "4.10", "4", "-0.0", "0.125", ".5"],
    ["10.50", "-3.00", "0.00", "-0.00"],
    ["1.0", "2.25", "100.0"],
    ["3.000", "250", "12.500"],
    ["1,2", "2,10", "2,1", "3"],
    ["1,200", "1'000", "1 234,5", "−2", "1.234,50"],
    ["10.100.200.123", "92345678901234567891", "1e300", "NaN", "-inf"],
    ["true", "FALSE", "True", "false"],
    ["2026-01-31", "31/01/2026", "31 Jan 2026", "2026/1/5"],
    ["2026-01-31T10:00:00", "2026-01-31 10:00:00", "2026-01-31 10:00:00.120"],
    ["2026-01-31T10:00:00Z", "2026-01-31T15:30:00+05:30"],
    ["$5", "5%", "(5)"],
    ['a"b', "a\nb", "a\r\nb", "é;|\t", "=1", "\\N", "#", "Total", "\ufeffx", "\0"],
]


def written(read, table, name):
    path = read.new_path().with_suffix(f".{name.partition('.')[2]}")
    write_table(table, path, name)
    return path


def as_csv(read, table):
    return written(read, table, "a.csv").read_bytes().decode()


def query(read, sql, **tables):
    tables = {name: read(text).table for name, text in (tables or {"input": CODES}).items()}
    return run_query(sql, tables, read.new_path(), parameters={}, zone="UTC", timeout=MINUTE)


def test_any_table_of_text_comes_out_as_it_went_in(read):
    chance, refused = random.Random(15), 0
    for _ in range(40):
        families = [
            [*chance.choice(FAMILIES), *chance.choice([[], [], [""], ["NA", ""], [" ", " 5 "]])]
            for _ in range(6)
        ]
        pools = [chance.sample(family, chance.randint(1, len(family))) for family in families]
        rows = [[*map(chance.choice, pools), f"k{n}"] for n in range(chance.randint(1, 6))]
        rows.insert(0, [*"abcdef", "key"])
        text = io.StringIO()
        csv.writer(text, delimiter=chance.choice(",,;\t")).writerows(rows)
        try:
            subject = Subject(read(text.getvalue()).table, date(2027, 1, 4))
        except Unreadable:
            refused += 1
            continue
        kept = clean_rows([NotNull(column="key")], subject, read.new_path())
        assert list(csv.reader(io.StringIO(as_csv(read, kept), newline=""))) == rows
    assert refused < 5


@pytest.mark.parametrize(
    "texts", [["1.50", "2.00"], ["1.5", "2"], ["1.5", "2.0", "0.25"], ["1,50", "2,00"], ["7", "-1"]]
)
def test_a_column_that_is_spelt_one_way_has_no_copy(read, texts):
    loaded = read.column(texts)
    assert pq.read_schema(loaded.table.path).names == ["n", "x"]
    assert [row[1] for row in loaded.texts] == texts


def test_a_described_column_is_respelt(read):
    text = "a;b;c;d\n1.234,5;31.01.2026;4;NA\n2;01.02.2026;4,25;1\n"
    table = read(text, decimal=",", date_format="%d.%m.%Y").table
    assert as_csv(read, table) == "a,b,c,d\n1234.5,2026-01-31,4.00,NA\n2.0,2026-02-01,4.25,1\n"
    table = apply_columns(
        read(CODES).table, specs({"code": "number", "day": "text"}), read.new_path()
    )
    assert Loaded(table).texts[0] == ["a", "250.00", "31/01/2026", "1.5"]


def test_different_codes_are_not_duplicates(read):
    table = read(CODES).table
    [result] = run_checks([Unique(column="code")], Subject(table, date(2027, 1, 4)))
    assert (result.violations, result.skipped) == (0, 2)
    assert as_csv(read, remove_duplicates(table, ["code"], [], read.new_path(), MINUTE)) == CODES


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select * from input", CODES),
        ("from input where code > 100 order by n desc limit 1", "id,code,day,n\nb,250.00,2/1/2026,2\n"),
        ("with t as (select code as c, n from input) select c as X, n * 2 as n from t limit 1", "X,n\n250.0,3.00\n"),
        ("select code, count(*) from input where code > 0 group by 1 order by 2, min(id)", "code,count_star()\n250.0,1\n250.00,1\n"),
        ("select day, sum(n) as n from input where day < '2026-01-09' group by all", "day,n\n02/01/2026,2.25\n"),
        ("select code, sum(n) as n from input where code > 0 group by all order by 2", "code,n\n250.0,1.50\n250.00,2.00\n"),
        ("select code, sum(n) as n from input where code > 0 group by rollup (code) order by 2", "code,n\n250.0,1.50\n250.00,2.00\n,3.50\n"),
        ("select sum(n) as n from input where code > 0 group by grouping sets ((code), (code, id)) order by 1", "n\n1.50\n1.50\n2.00\n2.00\n"),
        ("select id from input where code = '250.00' or code in ('NA', '250')", "id\nb\nc\n"),
        ("select id from input where code = 250 and n <> '2'", "id\na\n"),
        ("select code::text as a, 'GL-' || n as b, case code when '250.0' then 1 else 0 end as c from input limit 2", "a,b,c\n250.0,GL-1.5,1\n250.00,GL-2,0\n"),
        ("select count(distinct code) as c, sum(code) as s from input", "c,s\n2,500.00\n"),
        ("select count(*) as c from (select distinct code from input where code > 0)", "c\n2\n"),
        ("select id from input qualify count(*) over (partition by code) = 1 and code > 0 order by 1", "id\na\nb\n"),
        ("select n from input where id = 'a' union all select code from input where id = 'b'", "n\n1.5\n250.00\n"),
        ("select a.n as x from input a union all select code from input order by a.n limit 1", "x\n0.25\n"),
        ("select n as x from input union all select code from input order by n limit 1", "x\n0.25\n"),
        ("select code, 'x' || code c, count(*) n from input group by code order by 3 desc limit 1", "code,c,n\n,,2\n"),
        ("select distinct code, day from input order by n desc limit 2", 'code,day\n"",\n250.00,2/1/2026\n'),
        ("select b.code from input a left join input b on b.id = 'z' limit 1", 'code\n""\n'),
        ("select id from input where n in (select n from input where code > 0) order by 1", "id\na\nb\n"),
        ("select code, max(n) as n from input where id = 'a' group by rollup (code) order by 1", "code,n\n250.0,1.5\n,1.5\n"),
    ],
)  # fmt: skip
def test_sql_passes_spelling_on_and_computes_with_values(read, sql, expected):
    assert as_csv(read, query(read, sql)) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "sql",
    [
        "from a full join b using (k)",
        "select * from a natural full join b",
        "select k, x from a right join b using (k)",
        "select b.*, a.* exclude (k) from a left join b using (k)",
        "select a.k, n from a full join b using (k)",
        "select k, n from a join b using (k) full join (select k + 1 as k from b) c using (k)",
        "from a anti join b using (k)",
        "select n, x from a, b where a.k < b.k",
        "select k + 1 as k, n from a where k = 1",
        "select n, k * 2 as j, j + 1 as i from a",
        "select * replace (k + 1 as k) from (from a order by n desc limit 1) t(k, n)",
        "select distinct on (k) * from a order by k, n",
        "select n, (select max(x) from b where b.k = a.k) as m from a",
        "select k, n from a union select k, n from a",
    ],
)
def test_following_copies_changes_no_value(read, sql):
    a, b = 'k,n\n1,"1,200"\n2,4.5\n2,NA\n', "k,x\n1,+5\n3,-2\n"
    made = Loaded(query(read, sql, a=a, b=b))
    with session({"a": read(a).table, "b": read(b).table}) as plain:
        assert sorted(made.rows, key=str) == sorted(plain.fetch(sql), key=str)


def test_names_beyond_ascii_are_followed_too(read):
    text = "État,Größe\n4.1,x\n4.10,y\n"
    assert as_csv(read, query(read, "select * from t", t=text)) == text


def test_a_query_that_would_lose_spelling_stops(read):
    with pytest.raises(GatepostError, match='spelling of "n"'):
        query(read, "select columns('n') from input", input='n\n"1,200"\n')
    with pytest.raises(GatepostError, match='"code" spells one number in two ways'):
        query(read, "select count(distinct columns('code')) as n from input")


def test_a_code_and_a_number_in_one_row_are_compared_as_text(read):
    assert query(read, "from t where a <> b", t="a,b\n007,7\n8,8\n").rows == 1


@pytest.mark.parametrize(
    "sql",
    [
        "from a join b using (k)",
        "select x from a, b where b.k = a.k",
        "from a where k in (select k from b)",
    ],
)
@pytest.mark.parametrize(("ours", "theirs"), [("007", "7"), ("4.1", "4.10")])
def test_a_join_stops_before_it_matches_different_keys(read, sql, ours, theirs):
    with pytest.raises(GatepostError, match="delivered differently") as raised:
        query(read, sql, a=f"k,x\n{ours},1\n", b=f"k\n{theirs}\n")
    assert ours not in raised.value.message
    assert query(read, sql, a=f"k,x\n{theirs},1\n0.125,2\n", b=f"k\n{theirs}\n").rows == 1


def test_codes_and_numbers_that_are_spelt_alike_still_join(read):
    joined = query(read, "from a join b using (k)", a='k,n\n7,"1,200"\n009,5\n', b="k\n7\n")
    assert as_csv(read, joined) == 'k,n\n7,"1,200"\n'


GERMAN = "k;amt\na;12,5\nb;2.500\nc;\n"


def test_a_german_thousand_is_never_written_as_a_fraction(read):
    assert '"amt":2500.0}' in written(read, read(GERMAN).table, "a.jsonl").read_text()
    made = query(read, "select coalesce(amt, 0) a from t", t=GERMAN)
    assert as_csv(read, made) == "a\n12.5\n2500.0\n0.0\n"


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("31/01/2026", "28/02/2026", "31/01/2026 28/02/2026"),
        ("31/01/2026", "02/28/2026", "2026-01-31 2026-02-28"),
        ("1.200,5", "3,25", "1.200,5 3,25"),
        ("1.200,5", "3.25", "1200.50 3.25"),
        ("1,200.5", "3.25", "1,200.5 3.25"),
        ("4.1", "4.10", "4.1 4.10"),
    ],
)
def test_a_union_keeps_spellings_that_one_convention_reads(read, ours, theirs, expected):
    made = query(read, "from a union all from b", a=f'k,v\nx,"{ours}"\n', b=f'k,v\ny,"{theirs}"\n')
    assert [row[1] for row in Loaded(made).texts] == expected.split()


def test_two_files_that_spell_a_number_differently_are_not_compared(read):
    files = {"a": "k,v\nx,9\ny,10.5\n", "b": "k,v\nx,9.00\ny,10.50\n"}
    for sql in "from a intersect from b", "select distinct v from (from a union all from b)":
        with pytest.raises(GatepostError, match="in two spellings, as 9 and 9"):
            query(read, sql, **files)
    stacked = query(read, "from a union all from b", **files)
    with pytest.raises(GatepostError, match="in two spellings"):
        remove_duplicates(stacked, [], [], read.new_path(), MINUTE)
    [result] = run_checks([Unique(column="v")], Subject(stacked, date(2027, 1, 4)))
    assert result.status == "error"
    with pytest.raises(GatepostError, match="Set `date_format`"):
        query(read, "from a union from b", a="k,v\nx,31/01/2026\n", b="k,v\nx,02/03/2026\n")


STRINGS = (
    '{"k":1,"zip":"10001","amt":"9.50","day":"31/01/2026","tags":[1]}\n'
    '{"k":2,"zip":null,"amt":"10","day":"2/3/2026","tags":[2]}\n'
    '{"k":3,"zip":"94105","amt":"NA","day":"02/03/2026","tags":[3]}\n'
)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select coalesce(zip, 'none') from t", ["10001", "none", "94105"]),
        ("from (select coalesce(zip, '00000') z from t)", ["10001", "00000", "94105"]),
        ("select case when k > 1 then amt else 'x' || k end from t", ["x1", "10", None]),
        ("select coalesce(max(zip) over (), 'none') from t limit 1", ["94105"]),
        ("select nullif(zip, '') from t where zip like '1%'", ["10001"]),
        ("select left(zip, 2) from t order by all", ["10", "94", None]),
        ("select zip as Z from t where length(Z) = 5 and trim(amt) = '9.50'", ["10001"]),
        ("select substr(day, 1, 2) from t group by day order by day", ["31", "02"]),
        ("with u as (select max(zip) z from t) select left(z, 1) from u", ["9"]),
        ("select left((select min(zip) from t), 1) where '94105' in (select zip from t)", ["1"]),
        ("select max(amt) from t", ["10"]),
        ("select max(tags) from t", [[3]]),
        ("select sum(coalesce(amt, '0')) from t where zip > 5", [9.5]),
        ("select string_agg(amt, '+' order by k) from t where k < 3", ["9.50+10"]),
        ("select amt from t where k = 2 union all select 'Total'", ["10", "Total"]),
    ],
)
def test_stated_text_stays_text_and_still_counts_as_a_number(read, sql, expected):
    made = query(read, sql, t=[read.file(STRINGS, "a.jsonl")])
    lines = written(read, made, "a.jsonl").read_text().splitlines()
    assert [value for line in lines for value in json.loads(line).values()] == expected


def test_a_text_function_keeps_the_names_of_the_results_and_works_in_a_condition(read, tmp_path):
    sql = "select *, left(zip, 1) as First from t where zip like '1%'"
    assert query(read, sql, t="Zip,Name\n10001,a\n").names == ["Zip", "Name", "First"]
    (path := tmp_path / "a.jsonl").write_text(STRINGS)
    report = gatepost.check(path, [{"custom": {"sql": "zip like '1%' and length(day) = 10"}}])
    assert report.checks[0].violations == 2


def test_a_python_step_leaves_each_spelling_with_its_value(read, tmp_path):
    script = tmp_path / "step.py"
    script.write_text("def run(f):\n    return f.sort_values('amt').reset_index(drop=True)\n")
    (tmp_path / "work").mkdir()

    def run(text):
        into = tmp_path / "work/made"
        return run_python("step.py:run", {"step.py": script}, read(text).table, into, MINUTE)

    made = run("acct,amt\n4.10,20.00\nNA,7\n4.2,10.00\n")
    assert as_csv(read, made) == "acct,amt\nNA,7\n4.2,10.00\n4.10,20.00\n"
    with pytest.raises(GatepostError, match='"acct" spells one number in two ways'):
        run("acct,amt\n4.1,20.00\n4.10,10.00\n")


def test_a_typed_output_holds_as_text_what_its_type_would_merge(read):
    table = read(CODES).table
    assert pq.read_table(written(read, table, "a.parquet")).to_pylist()[1] == (
        {"id": "b", "code": "250.00", "day": date(2026, 1, 2), "n": 2}
    )
    line = written(read, table, "a.jsonl").read_text().splitlines()[1]
    assert line == '{"id":"b","code":"250.00","day":"2026-01-02","n":2}'
    assert load_workbook(written(read, table, "a.xlsx")).active["B3"].value == "250.00"


LINES = (
    '{"v":"1.10","n":"42","tags":["x",1.0],"any":7,"big":92345678901234567891,"e":"","x":1e5}\n'
    '{"v":"1.1","n":"43","tags":[],"any":"7","big":1,"e":"a","x":10.60}\n'
)


def test_json_values_keep_their_types(read):
    table = read(LINES, "a.jsonl").table
    assert written(read, table, "a.jsonl").read_text() == LINES
    assert pq.read_table(written(read, table, "a.parquet"))["n"].to_pylist() == ["42", "43"]
    total = run_query(
        "select sum(n) from t",
        {"t": table},
        read.new_path(),
        parameters={},
        zone="UTC",
        timeout=MINUTE,
    )
    assert Loaded(total).rows == [(85,)]


def test_workbook_cells_keep_their_types(read):
    rows = [["code", "kg"], ["42", 1.234], ["43", "1,5"], ["44", True]]
    table = read(workbook(Data=rows), "a.xlsx").table
    sheet = load_workbook(written(read, table, "a.xlsx")).active
    assert list(map(list, sheet.values)) == rows
    assert json.loads(written(read, table, "a.jsonl").read_text().split()[0])["kg"] == 1.234


def test_a_number_in_one_file_is_not_reread_for_the_text_in_another(read):
    pq.write_table(pa.table({"kg": [1.234]}), path := read.folder / "a.parquet")
    files = [read.file(path), read.file("kg;x\n1,5;y\n")]
    assert read(files, decimal=",")["kg"] == [D("1.234"), D("1.5")]
    assert [row[0] for row in read(files).texts] == ["1.234", "1,5"]


def test_a_row_of_empty_values_survives_its_own_output(read):
    table = read("a,b\n1,2\n,\n", blank_rows="keep").table
    assert read(written(read, table, "a.csv")).rows == [(1, 2), (None, None)]


def test_a_failing_row_is_not_shown_as_another_code(tmp_path):
    (path := tmp_path / "a.csv").write_text("acct,amt\n4.1,20\n4.10,10\n")
    report = gatepost.check(path, [{"value_range": {"column": "amt", "at_most": 15}}])
    assert report.failing_rows()["acct"].tolist() == ["4.1"]
