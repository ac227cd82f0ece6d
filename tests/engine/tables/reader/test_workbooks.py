"""What xlsx, xls and ods cells stand for."""

import struct
from datetime import date, datetime, time, timedelta
from decimal import Decimal as D

import pytest

from gatepost.engine.errors import Misfit, Unreadable
from gatepost.engine.tables.reader.workbooks import xlsx
from tests.support.reading import FILES, rewritten, workbook, zipped


@pytest.fixture(params=["as it is chosen", "openpyxl"])
def library(request, monkeypatch):
    """Which library a workbook gets is a matter of speed alone."""
    if request.param == "openpyxl":
        monkeypatch.setattr(xlsx, "_NEEDS_CARE", (xlsx.re.compile(b""),))


@pytest.mark.parametrize(
    ("name", "column", "texts"),
    [
        ("excel-noise", "share", ["1", "0.25"]),
        ("merged-cells", "region", ["North", "North", "South"]),
        ("typed-number-x1000", "kg", ["1.234", "2", "1,5"]),
        ("strict", "qty", ["4", "9"]),
        ("xlsx-escape-twice", "field", ["Due_x0020_Date", "Due Date"]),
        ("xlsx-style-crash", "qty", ["4", "9"]),
    ],
)
def test_awkward_workbooks(read, library, name, column, texts):
    loaded = read(FILES / f"{name}.xlsx")
    assert [row[loaded.table.names.index(column)] for row in loaded.texts] == texts


def test_every_kind_of_cell(read, library):
    row = [
        " a ",
        2**53 - 1,
        1e-7,
        True,
        date(2026, 1, 31),
        datetime(2026, 1, 31, 6, 30, 1, 250_000),
    ]
    row += [time(6, 30), timedelta(hours=30)]
    book = workbook(Data=[[], [None, *"abcdefgh"], [None, *row]])
    assert read(book, "a.xlsx").rows == [(*row[:2], D("1e-7"), *row[3:6], "06:30:00", "30:00:00")]


def test_a_number_cell_is_not_reread_for_the_text_beside_it(read):
    assert read(FILES / "typed-number-x1000.xlsx")["kg"] == [D("1.234"), 2, D("1.5")]


@pytest.mark.parametrize(
    ("text", "beside", "value"),
    [
        ("1.500", "x", None),
        ("1.234", "7,25", None),
        ("1,234", "7,25", None),
        ("1.234", "x", D("1.234")),
        ("1,234", "x", 1234),
        ("1.50", "7,25", D("1.5")),
    ],
)
def test_number_cells_do_not_settle_the_mark_of_a_text_cell(read, text, beside, value):
    book = workbook(Data=[["qty", "price"], [2.5, beside], [text, beside]])
    if value:
        assert read(book, "a.xlsx")["qty"] == [D("2.5"), value]
    else:
        assert "`decimal`" in read(book, "a.xlsx").table.column("qty").ambiguity
        with pytest.raises(Misfit, match="`decimal`"):
            read(book, "a.xlsx", columns={"qty": "number"})
        assert read(book, "a.xlsx", decimal=",")["qty"][0] == D("2.5")


def test_a_number_cell_is_that_number_however_many_decimals_it_shows(read, library):
    book = workbook({"A2": "0.00", "A3": "0.0"}, Data=[["n", "code"], [4.1, "4.10"], [4.1, "4.1"]])
    assert read(book, "a.xlsx").texts == [["4.1", "4.10"], ["4.1", "4.1"]]


@pytest.mark.parametrize(("more", "values"), [([], []), ([["5%"]], [5])])
def test_a_column_of_percentages_has_one_scale(read, more, values):
    book = workbook({"A2": "0.0%"}, Data=[["a"], [0.125], [0.2], [0.0725], *more])
    found = read(book, "a.xlsx", columns={"a": "percentage"})["a"]
    assert found == [D("12.5"), 20, D("7.25"), *values]


def test_a_text_formula_with_no_result_is_refused(read):
    with pytest.raises(Unreadable, match="B2 has a formula that was never calculated"):
        read(FILES / "uncalculated-empty.xlsx")


NO_TEXT = b"\3\0\0\0\0\0\xff\xff"
ZERO, SEVEN = struct.pack("<d", 0), struct.pack("<d", 7)


def xls_of_formulas(results, calculator=0, is_stale=False):
    """A sheet with the columns a and b, in which each b is a formula with one of these results."""

    def record(kind, form="", *values):
        return struct.pack(f"<HH{form}", kind, struct.calcsize(f"<{form}"), *values)

    def head(sheet_at):
        begin, styles = record(0x809, "HH12x", 0x600, 5), record(0x31, "16x") + record(0xE0, "20x")
        sheet = record(0x85, "I2xBxc", sheet_at, 1, b"S")
        return begin + styles + sheet + record(0x1C1, "4xI", calculator) + record(0x0A)

    sheet = [record(0x809, "HH12x", 0x600, 16), record(0x5E, "2x") * is_stale]
    sheet += [record(0x204, "HH2xHxc", 0, n, 1, name) for n, name in enumerate((b"a", b"b"))]
    for row, result in enumerate(results, 1):
        sheet += [record(0x203, "H4xd", row, row), record(0x06, "HH2x8s8x", row, 1, result)]
    stream = head(len(head(0))) + b"".join(sheet) + record(0x0A)
    content = bytearray((FILES / "orders.xls").read_bytes())
    start = content.index(b"\x09\x08\x10\x00")
    content[start : start + len(stream)] = stream
    return bytes(content)


@pytest.mark.parametrize(
    ("results", "more"),
    [([ZERO], {}), ([NO_TEXT], {}), ([ZERO, SEVEN], {"calculator": 1, "is_stale": True})],
)
def test_an_xls_formula_with_a_placeholder_is_refused(read, results, more):
    with pytest.raises(Unreadable, match="B2 has a formula that was never calculated"):
        read(xls_of_formulas(results, **more), "a.xls")


def test_an_xls_formula_may_come_to_zero(read):
    assert read(xls_of_formulas([ZERO, SEVEN]), "a.xls")["b"] == [0, 7]
    assert read(xls_of_formulas([ZERO], calculator=1), "a.xls")["b"] == [0]


def test_a_merged_number_is_counted_as_the_user_says(read, library):
    book = workbook(Data=[["item", "freight"], ["a", 9], ["b"]])
    merged = b'</sheetData><mergeCells><mergeCell ref="B2:B3"/></mergeCells>'
    book = rewritten(book, b"</sheetData>", merged)
    with pytest.raises(Unreadable, match="`merged_cells: fill`"):
        read(book, "a.xlsx")
    assert read(book, "a.xlsx", merged_cells="fill")["freight"] == [9, 9]
    assert read(book, "a.xlsx", merged_cells="first")["freight"] == [9, None]


def ods(**sheets):
    names = ("office", "table", "text", "style")
    spaces = "".join(f' xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in names)
    tables = "".join(f'<table:table table:name="{k}">{v}</table:table>' for k, v in sheets.items())
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    return zipped(
        mimetype="application/vnd.oasis.opendocument.spreadsheet",
        **{
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content{spaces}>{body}</office:document-content>",
        },
    )


def row(*cells, more=""):
    return f"<table:table-row {more}>{''.join(cells)}</table:table-row>"


def cell(shown, kind="string", value=None, more=""):
    name = {"date": "date-value", "boolean": "boolean-value"}.get(kind, "value")
    more += f' office:value-type="{kind}"' + (f' office:{name}="{value}"' if value else "")
    return f"<table:table-cell {more}><text:p>{shown}</text:p></table:table-cell>"


def order(first, zip_, rate, day, amount, paid):
    figures = cell(f"{zip_:05}", "float", zip_), cell("", "percentage", rate)
    rest = cell("", "date", day), cell("", "float", amount), cell("", "boolean", paid)
    return row(first, *figures, *rest)


NORTH = cell("North", more='table:number-rows-spanned="2"')
ODS = ods(
    Orders=row("<table:table-cell/>", more='table:number-rows-repeated="2"')
    + row(*map(cell, ["region", "zip", "rate", "day", "amount", "paid"]))
    + order(NORTH, 501, 0.07, "2026-01-30", 10.5, "true")
    + order("<table:covered-table-cell/>", 80331, 0.125, "2026-01-31", 1, "false")
    + row("<table:table-cell/>", more='table:number-rows-repeated="1048000"'),
    Errors=row(cell("a")) + row(cell("#DIV/0!", more='table:formula="of:=1/0"')),
)  # fmt: skip


@pytest.mark.parametrize(
    ("content", "name"), [(FILES / "orders.xls", ""), (ODS, "a.ods")], ids=["xls", "ods"]
)
def test_older_and_open_formats_read_as_xlsx_does(read, content, name):
    assert read(content, name, sheet="Orders", columns={"rate": "percentage"}).rows == [
        ("North", "00501", 7, date(2026, 1, 30), D("10.5"), True),
        ("North", "80331", D("12.5"), date(2026, 1, 31), 1, False),
    ]
    with pytest.raises(Unreadable, match="A2 shows #DIV/0!"):
        read(content, name, sheet="Errors")


def test_a_small_ods_file_cannot_ask_for_endless_cells(read):
    wide = cell("x", more='table:number-columns-repeated="2000"')
    with pytest.raises(Unreadable, match="more than 20,000,000 cells"):
        read(ods(Data=row(wide, more='table:number-rows-repeated="999999"')), "a.ods")


def test_what_is_only_called_xls(read):
    assert read("a\tb\n1\t2\n", "export.xls").rows == [(1, 2)]
    assert read(workbook(Data=[["a"], [1]]), "export.xls").rows == [(1,)]
    with pytest.raises(Unreadable, match="not a whole xls workbook"):
        read((FILES / "orders.xls").read_bytes()[:900], "cut.xls")
