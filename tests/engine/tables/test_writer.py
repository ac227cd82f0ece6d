import csv
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.writer import defused, output_format, write_download, write_table, xlsx

TEXTS = st.text(min_size=1) | st.sampled_from(
    ["007", "NA", "=1+1", " a ", 'a"b', "a\r\nb", "_x0041_", "#N/A", "a;b|c\td", "\\N"]
)
ROWS = st.tuples(
    st.integers(-(2**63) + 1, 2**63 - 1),
    st.none() | TEXTS,
    st.none() | st.decimals(-(10**20), 10**20, places=6),
    st.none() | st.floats(-1e300, 1e300) | st.just(float("inf")),
    st.none() | st.dates(),
    st.none() | st.datetimes(),
    st.none() | st.datetimes(datetime(1800, 1, 1), datetime(9000, 1, 1), timezones=st.just(UTC)),
    st.none() | st.booleans(),
)
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "note": pa.string(),
        "exact": pa.decimal128(30, 6),
        "float": pa.float64(),
        "day": pa.date32(),
        "local time": pa.timestamp("us"),
        "instant": pa.timestamp("us", "UTC"),
        "ok": pa.bool_(),
    }
)
MOMENT = datetime(2026, 1, 31, 23, 59, 59, 999_000)


def stored(read, data):
    path = read.folder / f"{read.new_path().name}.parquet"
    pq.write_table(data, path)
    return read(path).table


def written(read, table, name, write=write_table):
    path = read.new_path().with_suffix(f".{name.partition('.')[2]}")
    write(table, path, name)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.parquet", "a.jsonl", "a.xlsx"])
@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(rows=st.lists(ROWS, min_size=1, max_size=8))
@example(rows=[(1, "x", Decimal("10.6"), 0.1 + 0.2, date(1900, 3, 1), MOMENT, None, True)])
def test_any_table_survives_writing_and_reading(read, name, rows):
    data = pa.table(list(map(list, zip(*rows, strict=True))), schema=SCHEMA)
    loaded = read(written(read, stored(read, data), name), columns={"note": "text"})
    assert loaded.table.names == SCHEMA.names
    if name == "a.xlsx":
        # Excel shows and compares 15 digits.
        rows = [(*r[:3], r[3] and pytest.approx(r[3], rel=1e-14), *r[4:]) for r in rows]
    # A float may come back as the decimal that spells it.
    assert [(*r[:3], r[3] and float(r[3]), *r[4:]) for r in loaded.rows] == rows


def test_csv_is_published_as_it_came(read):
    text = "code,amount,day\n0042,10.50,2026-01-31\n42,-3.00,\n"
    assert written(read, read(text).table, "a.csv").read_text() == text


def test_json_lines_are_strict_json_with_every_digit(read):
    table = read("x,y\nNaN,12345678901234567890.10\n").table
    line = written(read, table, "a.jsonl").read_text()
    assert json.loads(line, parse_float=str) == {"x": "nan", "y": "12345678901234567890.10"}


def test_an_empty_value_in_a_lone_column_is_not_lost(read):
    path = written(read, stored(read, pa.table({"n": [1, None, 2]})), "a.csv")
    assert path.read_text() == 'n\n1\n""\n2\n'
    assert read(path)["n"] == [1, None, 2]


def test_a_bare_fraction_gets_its_zero(read):
    table = stored(read, pa.table({"x": pa.array([Decimal("-0.25")], pa.decimal128(2, 2))}))
    assert written(read, table, "a.csv").read_text() == "x\n-0.25\n"
    assert written(read, table, "a.jsonl").read_text() == '{"x":-0.25}\n'


FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "x;=1"]


def test_a_csv_download_holds_no_formula(read):
    table = stored(read, pa.table({"=head": FORMULAS, "n": [-1] * len(FORMULAS)}))
    with written(read, table, "a.csv", write_download).open(encoding="utf-8-sig") as file:
        texts, numbers = zip(*csv.reader(file), strict=True)
    assert texts == ("'=head", "'=1+1", "'+1+1", "'-1+1", "'@SUM(A1)", "'\t=1", "' =1", "x;'=1")
    assert set(numbers[1:]) == {"-1"}


def test_no_formula_starts_where_a_spreadsheet_splits_at_semicolons(read):
    right = {
        "- net 30; -2% early": "'- net 30; -2% early",
        "to do\n- call": "to do\n- call",
        'a;-1+1;"@b\n=c\n- cmd|x': "a;'-1+1;\"'@b\n'=c\n'- cmd|x",
    }
    table = stored(read, pa.table({"note": [*right]}))
    with written(read, table, "a.csv", write_download).open(encoding="utf-8-sig") as file:
        assert [text for [text] in csv.reader(file)][1:] == [*right.values()]
    assert [*map(defused, right)] == [*right.values()]


@pytest.mark.parametrize("write", [write_table, write_download])
def test_text_in_a_workbook_stays_text(read, write):
    table = stored(read, pa.table({"=head": [*FORMULAS, "#N/A"]}))
    cells = load_workbook(written(read, table, "a.xlsx", write)).active["A"]
    assert [cell.value for cell in cells] == ["=head", *FORMULAS, "#N/A"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_a_workbook_has_real_numbers_and_dates_where_excel_keeps_them(read):
    table = read("n,long,day\n10.50,1234567890123456789,2026-01-31\n").table
    cells = load_workbook(written(read, table, "a.xlsx")).active[2]
    assert [cell.value for cell in cells] == [10.5, "1234567890123456789", datetime(2026, 1, 31)]
    assert cells[0].number_format == "0.00"


def test_what_a_workbook_cannot_hold_is_refused(read, monkeypatch):
    with pytest.raises(GatepostError, match='a value in "note" has 40,000'):
        written(read, read("note\n" + "x" * 40_000).table, "a.xlsx")
    monkeypatch.setattr(xlsx, "SHEET_ROWS", 1)
    with pytest.raises(GatepostError, match="the table has 2"):
        written(read, read("n\n1\n2\n").table, "a.xlsx")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.slow
def test_long_rows_are_written_within_the_memory_limit(read, monkeypatch, name):
    notes = [f"{n:05}" * 800 for n in range(30_000)]
    table = stored(read, pa.table({"note": notes}))
    monkeypatch.setenv("GATEPOST_MEMORY", "200MB")
    assert written(read, table, name).stat().st_size > 30_000 * 4_000


def test_an_unknown_ending_lists_the_known_ones():
    assert output_format("out/{date}.CSV") == "csv"
    with pytest.raises(GatepostError, match=r"\.parquet"):
        output_format("report.pdf")
