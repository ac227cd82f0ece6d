from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa
import pytest

import gatepost

AMOUNTS = {"amt": ["1000", "5"], "lim": ["900", "7"]}
MONTHS = pd.Series([pd.Period("2026-01"), None])


def judged(data, check, **options):
    table = pd.DataFrame(data) if isinstance(data, dict) else data
    [result] = gatepost.check(table, [check], **options).checks
    return result


def sql_check(sql):
    return {"query" if sql.startswith(("select", "with")) else "custom": {"sql": sql}}


@pytest.fixture
def publish(tmp_path):
    def run(source, *steps, output="out.csv", more=""):
        (folder := tmp_path / "rules").mkdir(exist_ok=True)
        (folder / "gatepost.yml").write_text("name: test\n")
        (folder / "in.csv").write_text(source if isinstance(source, str) else "a\n1\n")
        (folder / "code.py").write_text(
            "def months(t):\n    return t.assign(a=t.a.dt.to_period('M'))\n"
        )
        listed = "".join(
            f"  - {{name: s{n}, {step}}}\n" for n, step in enumerate((*steps, f"output: {output}"))
        )
        (folder / "t.yml").write_text(f"source: in.csv\n{more}\nsteps:\n{listed}")
        project = gatepost.Project(folder, state=tmp_path / "state")
        done = project.run("t", source=None if isinstance(source, str) else source)
        written = folder / "out.csv"
        return written.read_text().split()[1:] if written.exists() else f"{done.status} {done}"

    return run


@pytest.mark.parametrize(
    "sql",
    [
        "amt <= lim",
        "coalesce(trim(amt), '0') <= '950'",
        "max(amt) <= max(lim)",
        "greatest(amt, lim) = lim",
        "select * from input where amt > lim",
        "with t as (select amt as a, lim as b from input) select * from t where a > b",
        "select * from (select * from input order by amt desc limit 1) where amt = '1000'",
        "select * from input qualify row_number() over (order by amt) = 3",
        "select columns('amt') from input where amt > lim",
    ],
)
def test_numbers_stored_as_text_are_not_ordered_alphabetically(sql):
    result = judged(AMOUNTS, sql_check(sql))
    assert (result.status, "ordered alphabetically" in result.message) == ("error", True)


@pytest.mark.parametrize(
    ("a", "b", "status"),
    [
        ("15/01/2026", "14/02/2026", "error"),
        ("5 Jan 2026", "1 Feb 2026", "error"),
        ("$1,000.50", "$900", "error"),
        ("2026-01-01T23:00:00-05:00", "2026-01-02T01:00:00+00:00", "error"),
        ("2026-01-15", "2026-02-14", "passed"),
        ("008", "007", "failed"),
        ("A1", "B2", "passed"),
    ],
)
def test_only_text_that_sorts_rightly_is_ordered(a, b, status):
    assert judged({"a": [a], "b": [b]}, sql_check("a <= b")).status == status


def test_registering_or_casting_settles_the_order():
    for type_, status in (("number", "failed"), ("text", "passed")):
        columns = dict.fromkeys(AMOUNTS, type_)
        assert judged(AMOUNTS, sql_check("amt <= lim"), columns=columns).status == status
    cast = "select * from (select amt::int as amt from input) where amt > 950 order by amt"
    assert judged(AMOUNTS, sql_check(cast)).violations == 1
    assert "ordered alphabetically" in judged(AMOUNTS, sql_check("amt <= 950")).message
    assert judged(AMOUNTS, {"row_count": {"at_least": 0, "where": "amt > lim"}}).status == "error"


def test_a_step_keeps_text_from_being_ordered_by_the_next(publish):
    steps = ("sql: 'select trim(amt) a, lim b from input'", "sql: select * from input where a > b")
    assert "ordered alphabetically" in publish(pd.DataFrame(AMOUNTS), *steps)


def test_decimal_and_date_format_apply_to_stored_text(publish):
    limit = {"value_range": {"column": "a", "at_most": 1000}}
    assert judged({"a": ["1.200", "5,00"]}, limit, read={"decimal": ","}).violations == 1
    days = {"a": ["15/01/2026"], "b": ["14/02/2026"]}
    assert judged(days, sql_check("a >= b"), read={"date_format": "%d/%m/%Y"}).status == "failed"
    frame = pd.DataFrame({"a": ["1.200,5"], "code": ["007"], "n": ["12"], "note": ["NA"]})
    step = "sql: 'select *, typeof(n) t from input'"
    assert publish(frame, step, more="read: {decimal: ','}") == ["1200.5,007,12,NA,VARCHAR"]
    with pytest.raises(gatepost.Refused, match="`footer` describes the rows"):
        judged(AMOUNTS, limit, read={"footer": 1})


def test_periods_and_bins_go_out_as_pandas_shows_them(publish):
    frame = pd.DataFrame({"m": MONTHS, "bin": pd.cut([1, 7], [0, 5, 10])})
    assert publish(frame) == ['2026-01,"(0,', '5]"', ',"(5,', '10]"']


def test_a_python_step_may_return_periods(publish):
    assert publish("a\n2026-01-31\n", "python: 'code.py:months'") == ["2026-01"]


@pytest.mark.parametrize("columns", [{}, {"m": "text"}])
def test_periods_that_are_already_numbers_are_refused(tmp_path, columns):
    (frame := pd.DataFrame({"m": MONTHS})).to_parquet(file := tmp_path / "m.parquet")
    for data in (file, pa.Table.from_pandas(frame)):
        with pytest.raises(gatepost.Refused, match=r'"m" holds (pandas )?periods'):
            judged(data, {"not_null": {"column": "m"}}, columns=columns)


@pytest.mark.parametrize("first", [date(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_mix_of_dates_times_and_zones_is_refused(first, order):
    values = pd.Series([first, datetime(2026, 1, 1, 15)][::order], dtype=object)
    with pytest.raises(gatepost.Refused, match='The column "a" holds'):
        judged({"a": values}, {"not_null": {"column": "a"}})


@pytest.mark.parametrize(("time", "status"), [("00:00", "passed"), ("09:00", "failed")])
def test_a_date_equals_its_midnight(tmp_path, time, status):
    (file := tmp_path / "k.csv").write_text("k\n2026-01-31\n")
    frame = pd.DataFrame({"k": pd.to_datetime([f"2026-01-31 {time}"]).as_unit("ns")})
    checks = [
        {"match": {"with": "o", "key": "k"}},
        {"allowed_values": {"column": "k", "from": "o.k"}},
    ]
    for ours, theirs in ((frame, file), (file, frame)):
        report = gatepost.check(ours, checks, inputs={"o": theirs})
        assert [check.status for check in report.checks] == [status, status]


def test_an_original_is_not_written_under_another_formats_ending(publish):
    output = "{path: out.csv, original: true}"
    assert "names another format" in publish(pd.DataFrame(AMOUNTS), output=output)
    assert publish("a\n 1\n", output=output) == ["1"]


def test_the_levels_of_a_header_are_joined_by_dots(publish, tmp_path):
    sums = pd.DataFrame({"land": ["FR"], "n": [2]}).groupby("land").agg({"n": ["sum", "max"]})
    assert publish(sums) == ["FR,2,2"]
    assert (tmp_path / "rules/out.csv").read_text().startswith("land,n.sum,n.max\n")
    (tmp_path / "rules/sums.py").write_text(
        "def add(t):\n    return t.groupby('land').agg({'n': ['min']})\n"
    )
    assert publish("land,n\nFR,2\n", "python: 'sums.py:add'") == ["FR,2"]
    assert (tmp_path / "rules/out.csv").read_text().startswith("land,n.min\n")


def test_a_pipelines_footer_is_not_ignored_for_a_frame(publish):
    ended = publish(pd.DataFrame({"a": ["x", "Total"]}), more="read: {footer: 1}")
    assert ended.startswith("failed")
    assert "`footer` describes the rows of a text file" in ended


def test_a_footer_may_be_meant_for_an_input(tmp_path):
    (bank := tmp_path / "bank.csv").write_text("a\nx\nEnd\n")
    same, options = {"match": {"with": "bank", "key": "a"}}, {"read": {"footer": 1}}
    assert judged({"a": ["x"]}, same, inputs={"bank": bank}, **options).status == "passed"
    with pytest.raises(gatepost.Refused, match="`footer`"):
        judged({"a": ["x"]}, same, inputs={"bank": pd.DataFrame({"a": ["x"]})}, **options)


def test_polars_categories_and_wide_integers_are_checked():
    pl = pytest.importorskip("polars")
    types = {"a": pl.Categorical, "b": pl.Enum(["x", "y"]), "n": pl.Int128}
    frame = pl.DataFrame({"a": ["x", "x"], "b": ["x", "y"], "n": [10**30, 10**30 + 1]}, types)
    report = gatepost.check(frame, [{"unique": {"column": name}} for name in types])
    assert [check.status for check in report.checks] == ["failed", "passed", "passed"]
    with pytest.raises(gatepost.Refused, match='"n" has over 38 digits'):
        gatepost.check(
            pl.DataFrame({"n": [2**127 - 1]}, {"n": pl.Int128}), [{"not_null": {"column": "n"}}]
        )


def test_a_bound_with_a_time_of_day_is_refused_with_a_check_that_takes_it():
    frame, noon = pa.table({"created": [datetime(2027, 1, 4, 13)]}), datetime(2027, 1, 4, 12)
    sql = f"created <= timestamp '{noon.isoformat()}'"
    with pytest.raises(gatepost.Refused, match=sql):
        gatepost.check(frame, [{"value_range": {"column": "created", "at_most": noon}}])
    assert gatepost.check(frame, [{"custom": {"sql": sql}}]).checks[0].violations == 1
