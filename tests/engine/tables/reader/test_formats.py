"""JSON, XML, workbooks, Parquet, and several files at once."""

import io
import json
from datetime import date, datetime
from decimal import Decimal as D

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gatepost.engine.errors import Misfit, Unreadable
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import limits, read_table, text
from gatepost.engine.tables.reader.parquet import small_plain_table
from gatepost.engine.tables.reader.records import json_lines
from tests.support.reading import rewritten, workbook


def parquet(names=None, **columns):
    saved = io.BytesIO()
    pq.write_table(pa.table(list(columns.values()), names=names or list(columns)), saved)
    return saved.getvalue()


FIRST = '{"id": 1, "to": {"zip": "00501"}, "sum": 10.60, "day": "2026-01-31"}'
SECOND = '{"day": null, "id": 2, "to": null}'
ORDERS = (
    '<order id="1"><to><zip>00501</zip></to><sum>10.60</sum><day>2026-01-31</day></order>'
    '<order id="2"><to/><day/></order>'
)
SHEET = [["id", "to.zip", "sum", "day"], [1, "00501", 10.6, date(2026, 1, 31)], [], [2]]
SAME_TABLE = {
    "array.json": f"[{FIRST},\r\n{SECOND}]",
    "wrapped.json": f'{{"tags": ["a"], "errors": [], "page": {{"rows": [{FIRST}, {SECOND}]}}}}',
    "lines.json": f"{FIRST}\n{SECOND}",
    "lines.jsonl": f"\ufeff{FIRST}\r\n\r\n{SECOND}\r\n",
    "array.jsonl": f"[{FIRST},\n{SECOND}]",
    "indented.jsonl": f"{FIRST}\n{SECOND}".replace("{", "{\n"),
    "plain.xml": f"<orders>{ORDERS}</orders>",
    "wrapped.xml": f'<a xmlns="urn:x"><head><by>me</by></head><orders>{ORDERS}</orders></a>',
    "utf16.xml": f'<?xml version="1.0" encoding="UTF-16"?><a>{ORDERS}</a>'.encode("utf-16"),
    "plain.xlsx": workbook(Data=SHEET, Unused=[]),
    "titled.xlsx": workbook(Data=[[], [None, "Orders"], [], *([None, *row] for row in SHEET)]),
    "noted.xlsx": workbook(Notes=[["Exported from the ledger"]], Data=SHEET),
    "wrong-size.xlsx": rewritten(workbook(Data=SHEET), b'ref="A1:D4"', b'ref="A1:A1"'),
    "nested.parquet": parquet(
        id=[1, 2], to=[{"zip": "00501"}, None], sum=[D("10.6"), None], day=[date(2026, 1, 31), None]
    ),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_one_table_in_every_format(read, name):
    loaded = read(SAME_TABLE[name], name)
    assert loaded.table.names == ["id", "to.zip", "sum", "day"]
    assert loaded.rows == [(1, "00501", D("10.6"), date(2026, 1, 31)), (2, None, None, None)]


WIDEST = json.dumps(dict.fromkeys(range(limits.COLUMNS)))
REFUSED = {
    "cut.json": (f"[{FIRST},\n{SECOND[:12]}", "line 2: the JSON stops before its end"),
    "cut.jsonl": (f"{FIRST}\n\n{SECOND[:-1]}", "line 3: the JSON stops before its end"),
    "comma.json": (f"[{FIRST},\n]", "no comma after the last item"),
    "twice.json": ('[{"a": 1},\n{"a": 1, "a": 2}]', 'line 2: the field "a" appears twice'),
    "twice.jsonl": ('{"a": 1}\n{"a": 1, "a": 2}\n', 'line 2: the field "a" appears twice'),
    "dotted.json": ('[{"a.b": 1, "a": {"b": 2}}]', 'record 1: the field "a.b" appears twice'),
    "two.json": ('{"a": [{"x": 1}], "b": [{"x": 2}]}', "Set `records` under `read` to a or b"),
    "error.json": ('{"error": "denied"}', "no list of records"),
    "scalars.json": ('[{"a": 1}, 2]', "record 2: it is not a record"),
    "none.json": ("[]", "it is empty"),
    "half.json": ('[{"a": "\\ud83d"}]', "half of a Unicode character"),
    "half-key.json": ('[{"\\ud83d": 1}]', "half of a Unicode character"),
    "deep.json": ('[{"a":' * 40 + "1" + "}]" * 40, "nested more than 32"),
    "deeper.json": ("[" * 100_000, "nested more than 32"),
    "wide.jsonl": (f'{WIDEST}\n{{"more": 1}}', "more than 2,000 columns"),
    "cut.xml": (f"<a>\n{ORDERS}", "line 2: .*cut off"),
    "deep.xml": ("<a>" * 100_000, "nested more than 32"),
    "entity.xml": ('<!DOCTYPE a [<!ENTITY e "x">]><a><b><c>&e;</c></b></a>', "XML entities"),
    "two.xml": (f"<a><new>{ORDERS}</new><old>{ORDERS}</old></a>", "`records`.*a.new.order"),
    "items.xml": ('<a><b><id>1</id><c n="1"/><c n="2"/></b></a>', "`records`.*a.b or a.b.c"),
    "dotted.xml": ("<a><b><c.d>1</c.d><c><d>2</d></c></b></a>", '"b.c.d" appears twice'),
    "itself.xml": ("<a><b>x<b>1</b></b><b/></a>", '"b" appears twice'),
    "two.xlsx": (workbook(Jan=SHEET, Feb=SHEET), 'Set `sheet` under `read` to "Jan" or "Feb"'),
    "blank.xlsx": (workbook(Data=[]), "it is empty"),
    "cut.xlsx": (workbook(Data=SHEET)[:-200], "not a whole xlsx"),
    "total.xlsx": (workbook(Data=[*SHEET, ["Total", None, 10.6]]), "row 5: .*`footer: 1`"),
    "placeholder.xlsx": (
        rewritten(workbook(Data=[["a"], ["=1+1"]]), b"<v />", b"<v>0</v>"),
        "A2 has a formula that was never calculated",
    ),
    "cut.parquet": (parquet(a=[1])[:-5], "not a whole Parquet file"),
    "name.parquet": (parquet(name=[1]).replace(b"name", b"n\xffme"), "not a whole Parquet file"),
    "pages.parquet": (b"PAR1" + b"\xff" * 9 + parquet(a=["NA"])[13:], "it is damaged"),
    "twice.parquet": (parquet(["a", "A"], x=[1], y=[2]), '"a" appears twice'),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(read, name):
    content, cause = REFUSED[name]
    with pytest.raises(Unreadable, match=f"^{name}.*{cause}"):
        read(content, name)


def test_one_json_value_has_a_size_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "JSON_DOCUMENT", 10)
    with pytest.raises(Unreadable, match="Export JSON Lines"):
        read(f"[{FIRST}]", "a.json")
    assert read(FIRST, "a.jsonl").table.rows == 1


def test_stated_records_and_sheet(read):
    assert read(REFUSED["two.json"][0], "a.json", records="b").rows == [(2,)]
    assert read(REFUSED["items.xml"][0], "a.xml", records="b/c").rows == [(1,), (2,)]
    assert read(REFUSED["items.xml"][0], "a.xml", records="b").table.names == ["id", "c"]
    assert read(workbook(A=[["x"], [1]], B=[["x"], [2]]), "a.xlsx", sheet="b").rows == [(2,)]
    with pytest.raises(Unreadable, match='Did you mean "data"'):
        read('{"data": []}', "a.json", records="date")


def test_lists_are_kept_as_json_text(read):
    assert read('[{"a": [1.10, "é", {"b": null}]}]', "a.json")["a"] == ['[1.10,"é",{"b":null}]']


def test_attributes_that_differ_only_in_their_namespace_are_both_kept(read):
    loaded = read('<a xmlns:old="urn:old"><b id="1" old:id="2" old:n="3"/></a>', "a.xml")
    assert (loaded.table.names, loaded.rows) == (["id", "{urn:old}id", "n"], [(1, 2, 3)])


@pytest.mark.parametrize("name", ["nested.parquet", "array.json", "lines.jsonl", "plain.xml"])
def test_an_option_about_rows_is_refused_where_it_would_be_ignored(read, name):
    unusable = {"skip": 1, "footer": 1, "header": False, "names": ["a"], "trailer": ["a"]}
    for option, value in (unusable | {"totals": "skip", "repeated_header": "skip"}).items():
        with pytest.raises(Unreadable, match=f"^{name}: `{option}` .* would do nothing"):
            read(SAME_TABLE[name], name, **{option: value})
    assert read(SAME_TABLE[name], name, skip=0, totals="keep", delimiter=";").table.rows == 2


def test_an_option_about_rows_may_be_meant_for_other_files(read):
    typed, text = read.file(parquet(n=[1]), "a.parquet"), read.file("n\n2\nEnd\n")
    assert read([typed, text], footer=1)["n"] == [1, 2]
    inherited = ReadOptions(footer=1).for_other_files()
    assert [read_table([f], inherited, {}, read.new_path()).rows for f in (typed, text)] == [1, 1]


def test_a_small_parquet_file_has_the_same_columns_without_a_database(read):
    types = [pa.uint8(), pa.uint64(), pa.float32(), pa.float64(), pa.decimal128(38, 0), pa.bool_()]
    types += [pa.large_string(), pa.string_view(), pa.date32(), pa.timestamp("ns", "UTC")]
    content = parquet(**{f"c{n}": pa.nulls(1, type_) for n, type_ in enumerate(types)})
    file = read.file(content, "a.parquet")
    assert small_plain_table(file) == read([file]).table


def test_one_xml_record_is_read_like_many(read):
    loaded = read('<a><b><sum unit="EUR">5</sum><to><zip>7</zip></to></b></a>', "a.xml")
    assert (loaded.table.names, loaded.rows) == (["sum", "sum.unit", "to.zip"], [(5, "EUR", 7)])


@pytest.mark.parametrize(("content", "name"), [('{"data": []}', "a.json"), ("<a/>", "a.xml")])
def test_no_records_with_registered_columns_is_an_empty_table(read, content, name):
    table = read(content, name, columns={"id": "integer"}).table
    assert (table.names, table.rows) == (["id"], 0)


def test_decimal_comma_leaves_real_numbers_alone(read):
    book = workbook(Data=[["x"], [1.234], ["1.234"]])
    for content, name in ('[{"x": 1.234}, {"x": "1.234"}]', "a.json"), (book, "a.xlsx"):
        assert read(content, name, decimal=",")["x"] == [D("1.234"), 1234]


def test_cells_mean_what_they_show(read):
    at = datetime(2026, 1, 31, 6, 30)
    rows = [["rate", "code", "at", "ok", "sum", "gap"], [0.07, 1234, at, True, "=1", "#N/A"]]
    book = workbook({"A2": "0%", "B2": "000\\-000", "C2": "yyyy-mm-dd"}, Data=rows)
    book = rewritten(book, b"<v />", b"<v>110.00000000000001</v>")
    loaded = read(book, "a.xlsx", columns={"rate": "percentage"}, empty_values=["#N/A"])
    assert loaded.rows == [(7, "001-234", at, True, 110, None)]


def test_parquet_that_needs_no_change_is_its_own_snapshot(read):
    file = read.file(parquet(n=[1.5, 2.0], land=["NA", "007"]), "a.parquet")
    table = read([file], columns={"n": "currency"}).table
    assert (table.path, table.rows) == (file.path, 2)


def test_parquet_follows_columns_and_empty_values(read):
    content = parquet(id=[7, 8], n=[1.0, 2.0], day=["2026-01-31", "NA"], gap=[-999.0, 0.5])
    columns = {"id": "id", "n": "integer", "day": "date"}
    loaded = read(content, "a.parquet", columns=columns, empty_values=["-999"])
    assert loaded.rows == [("7", 1, date(2026, 1, 31), None), ("8", 2, None, 0.5)]


def test_files_combine_by_name_in_order_and_are_typed_together(read):
    files = [
        read.file("Order Id,n\n" + "".join(f"{n},1\n" for n in range(150_000)), "a.csv"),
        read.file('[{"extra": "x", "n": 2.5, "order_id": -1}]', "b.json"),
        read.file(parquet(N=[3], orderid=[-2]), "c.parquet"),
    ]
    loaded = read(files)
    assert loaded.table.names == ["Order Id", "n", "extra"]
    assert loaded["Order Id"] == [*range(150_000), -1, -2]
    assert loaded.rows[-2:] == [(-1, D("2.5"), "x"), (-2, 3, None)]


def test_a_problem_in_one_of_several_files_names_that_file(read):
    files = [read.file("a,b\n1,2\n", "one.csv"), read.file("a\n3\nx\n", "two.csv")]
    with pytest.raises(Misfit, match=r"two\.csv, line 3"):
        read(files, columns={"a": "integer"})
    with pytest.raises(Misfit, match=r'two\.csv: the registered column "b" is missing'):
        read(files, columns={"b": "integer"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"data": [], "errors": [{"code": 429}]}', "to data or errors"),
        ('{"facets": [{"a": 1}], "orders": []}', "to facets or orders"),
        ('{"errors": [{"code": 429}]}', "only errors"),
    ],
)
def test_a_list_beside_the_data_is_not_taken_for_it(read, content, cause):
    with pytest.raises(Unreadable, match=cause):
        read(content, "a.json")


def test_xml_records_of_another_name_are_not_dropped(read):
    sale, refund = (f"<{n}><amount>5</amount></{n}>" for n in ("sale", "refund"))
    for inner in sale + refund + sale, f"{sale}{sale}<old>{refund}</old>", f"{sale}<x>1</x>{sale}":
        with pytest.raises(Unreadable, match="could be a record"):
            read(f"<a>{inner}</a>", "a.xml")
    mixed = f"<a>{sale}{refund}{sale}</a>"
    assert read(mixed, "a.xml", records="a.*")["@element"] == ["sale", "refund", "sale"]
    assert read(mixed, "a.xml", records="sale").table.left_out.notes == 1


def test_wide_parquet_decimals_keep_every_digit(read):
    values = [D("12345678901234567890.12"), D("12345678901234567890.13"), D(0)]
    assert read(parquet(n=pa.array(values, pa.decimal256(76, 38))), "a.parquet")["n"] == values


def test_a_long_json_list_is_read_a_piece_at_a_time(read, monkeypatch):
    monkeypatch.setattr(limits, "ROW_SIZE", 100)
    rows = ",\n".join([FIRST] * 50)
    assert read(f'{{"data": [{rows}], "more": false}}', "a.json").table.rows == 50
    with pytest.raises(Unreadable, match="line 51: it is not valid JSON at column 2"):
        read(f"[{rows},\n{{x}}]", "a.json")
    with pytest.raises(Unreadable, match="longer than the limit"):
        read(f'[{{"a": "{"x" * 900}"}}]', "a.json")


@pytest.mark.parametrize(
    ("line", "is_quick"),
    [
        (FIRST, True),
        (SECOND, True),
        (r'{"id":-1e5,"day":"a\":5,\\","sum":true,"to":{"zip":""}}', True),
        ('{"id" : 1, "new": [1]}', False),
        ('{"id": 2 , "to": {"zip": 5} }', True),
        ('{"id": 01}', False),
        ('{"id": 1,2, "day": null}', False),
        ('{"id": 1,}', False),
        ('{"id": 1, "id": 2}', False),
        ('{"id": 1}{"id": 2}', False),
        (r'{"day": "\udc00"}', False),
    ],
)
def test_both_parsers_of_json_lines_agree(read, monkeypatch, line, is_quick):
    def outcome():
        try:
            return read(f"{FIRST}\n{line}\n{line}", "a.jsonl").texts
        except Unreadable as error:
            return error.message

    slow, parse, by_python = outcome(), json_lines._add_parsed, []
    monkeypatch.setattr(text, "FIRST_BLOCK", len(FIRST) + 1)
    monkeypatch.setattr(json_lines, "_add_parsed", lambda *a: by_python.append(a) or parse(*a))
    assert outcome() == slow
    assert (len(by_python) == 1) == is_quick
