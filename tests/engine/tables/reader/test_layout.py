"""Which rows are data: headers, totals, blank rows, leaders and trailers, and other quoting."""

import csv
from datetime import timedelta
from decimal import Decimal as D

import pytest
from pydantic import ValidationError

from gatepost.engine.errors import GatepostError, Unreadable
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import read_delivery
from gatepost.engine.tables.table import LeftOut
from tests.support.reading import FILES, Loaded, workbook, zipped

SALES = "name,num,amount\nAcme,101,100.00\nAcme,102,50.00\nBolt,103,25.00\n"
REPORT = (
    "Example Co,,\nSales by customer,,\n,,\nCustomer,Num,Amount\nAcme,101,100.00\nAcme,102,50.00\n"
    "Total for Acme,,150.00\nBolt,103,25.00\nTotal for Bolt,,25.00\nTOTAL,,175.00\n,,\nAccrual,,\n"
)
MANY = "name,qty\n" + "".join(f"Bolt,{n % 7}\n" for n in range(500))
CCY = "ccy,item,amt\nUSD,A,10.33\nEUR,B,20.31\nUSD,C,5.17\nEUR,D,4.44\n"
REFUSED = {
    "subtotals": (REPORT, "line 7: .*`totals: skip`", {"totals": "skip", "footer": 1}, 3),
    "total above a note": (SALES + "Total,,175\nUnaudited,,\n", "`footer: 2`", {"footer": 2}, 3),
    "German total": ("a;b\nMiete;1.200,5\nStrom;80\nSumme;1.280,5\n", "totals", {"footer": 1}, 2),
    "total in Finnish": ("a,b\nx,100\ny,50\nz,25\nYhteensä,175\n", "line 5", {"footer": 1}, 3),
    "total with no label": (SALES + ",,175.00\n", "`totals: keep`", {"totals": "keep"}, 4),
    "total with signs": ('a,b,c\nx,1,$9.50\ny,2,($2.25)\nAll,,$7.25\n', "total", {"footer": 0}, 3),
    "total of many rows": (MANY + "Kokku,1494\n", "line 502", {"footer": 1}, 500),
    "total at the top": ("a,b\nTotal,75\nx,50\ny,25\n", "line 2", {"totals": "skip"}, 2),
    "by currency": (CCY + "USD,Total,15.50\nEUR,Total,24.75\n", "line 6", {"totals": "skip"}, 4),
    "a cent out": (CCY + "All,Total,40.26\n", "line 6", {"totals": "skip"}, 4),
    "a firm too": ("a,b\nBP,12.1\nTotal,3.3\nEni,7\nTotal,22.4\n", "line 5", {"totals": "skip"}, 3),
    "other order": ("k,dr,cr\nA,1,5\nK,cr,dr\n", "another order", {"repeated_header": "keep"}, 2),
    "header again": ("id,n\nA1,x\n\ufeffid,n\nA2,y\n", "line 3", {"repeated_header": "skip"}, 2),
    "first row again": ("Kim,Oslo\nLee,Rome\nKim,Oslo\n", "`header: false`", {"header": False}, 3),
    "units": ("a,w,h\n,kg,cm\nx,1,2\n", "units", {"skip": 1, "names": ["a", "w", "h"]}, 1),
    "units in brackets": ("a,w\nname,(kg)\nx,1\n", "`skip: 0`", {"skip": 0}, 2),
    "one unit": ("d,a,b\n,EUR,EUR\n2026-01-31,1,2\n", "units", {"skip": 0}, 2),
    "two headers": ("Region,Sales,,\n,Q1,Q2,Q3\nN,1,2,3\n", "second header", {"skip": 1}, 1),
    "years below a group": ("Land,Sales,\n,2025,2026\nN,1,2\n", "second header", {"skip": 1}, 1),
    "two tables": ("name,city\nAnn,Paris\n\nBob,Lyon,FR\nCy,Rome,IT\n", "`skip`", {"skip": 3}, 1),
    "title or header": ("name,,\nAnn,sales,London\nBo,ops,Paris\n", "`skip`", {"skip": 0}, 2),
    "twins": ("a,Cur,b,Cur\nx,EUR,y,EUR\n", "`names`", {"names": ["a", "c1", "b", "c2"]}, 1),
    "a name too few": ("a,b\nx,1,2\ny,3,4\n", "`names`", {"names": ["row", "a", "b"]}, 2),
    "stray quotes": ('id\tn\n1\t"long\n2\tx\n3\t12"\n', "`quote: none`", {"quote": "none"}, 3),
    "lines in a value": ('a,b\n1,"x\n2,y"\n', "`quote: '\"'`", {"quote": '"'}, 1),
    "quoted title": ('id\tt\n1\t"Harbour" live\n', "`quote: none`", {"quote": "none"}, 1),
    "backslashes": ('id,t\n1,"a \\"b\\" c"\n', "`escape", {"escape": "\\"}, 1),
    "short rows": ("a,b,c\nx,1,2\ny\nz,3,4\n", "`short_rows: fill`", {"short_rows": "fill"}, 3),
    "padded note": (SALES + "Source: ledger,,\n", "line 5: .*`footer: 1`", {"footer": 1}, 3),
    "note apart": (SALES + ",,\nUnaudited,,\n,,\n", "line 6: .*`footer: 1`", {"footer": 1}, 3),
    "two notes": (SALES + "Cy,,\nSource:,ledger,\nDraft,,\n", "`footer: 2`", {"footer": 2}, 4),
    "note below codes": ("id,n\nA1,x\nA2,y\nThe end,\n", "`short_rows", {"short_rows": "fill"}, 3),
    "sentence": (SALES + '"All figures are net, and in euros",,\n', "a note", {"footer": 0}, 4),
    "total above a source": (SALES + "Total,,175\n,,\n* net,,\n", "`footer: 2`", {"footer": 2}, 3),
    "trailer": (SALES + "T,3\n", "`trailer`", {"trailer": ["tag", "count"]}, 3),
}  # fmt: skip


@pytest.mark.parametrize(("text", "cause", "options", "rows"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_an_option_that_then_reads_the_file(read, text, cause, options, rows):
    with pytest.raises(Unreadable, match=cause):
        read(text)
    assert read(text, **options).table.rows == rows


@pytest.mark.parametrize(
    "text",
    [
        "name,n\na,1\nb,2\nc,3\n",
        "id,name,amount\n1,a,10\n2,b,20\n3,,30\n",
        "id,name,amount\n1,a,100\n2,b,50\n3,c,25\n4,d,175\n",
        "day,what,amount\n2026-01-01,a,10.25\n2026-01-02,b,5.50\n2026-01-03,c,15.75\n",
        "firm,city,n\nAcme,Oslo,7\nTotal Energies,Paris,7\n",
        "id,amount\nA,unknown\nB,5\nC,6\n",
        "a,b,c\nx,NA,NA\ny,1,2\nz,5,4\n",
        'id,address\n1,"Main St\nParis, France"\n',
        "customer,city,,\nKim,Oslo,gold,late\nLee,Rome,5,6\nAna,Lima,7,8\n",
        "Date,Debit,Credit,\n31/01/2026,20.00,\n30/01/2026,,100.00\n",
        MANY + "Bolt,9\n",
        "land,1,2,3\nFR,3,1,2\n",
        "city,land,n\nParis,FR,1\nRome,IT,7\nRio de Janeiro,,\n",
        "id,name,n\nA1,x,1\nA2,y,7\nB-17,,\n",
        "id,name,n\n1,x,1\n2,y,7\nNA,,\n",
        "subject,n\nRe: rates,1\nHello,7\nRe: fees,\n",
        "task,owner\nShip,Al\nPlan,\nCall the bank about the late fees,\n",
    ],
    ids=range(17),
)
def test_ordinary_rows_are_not_taken_for_anything_else(read, text):
    header, *rows = csv.reader(text.splitlines(keepends=True))
    loaded = read(text)
    assert loaded.table.names[0] == header[0]
    assert loaded.texts == [[cell or None for cell in row] for row in rows]


def test_what_is_left_out_is_counted(read):
    loaded = read(REPORT, totals="skip", footer=1)
    assert (loaded["Num"], sum(loaded["Amount"])) == ([101, 102, 103], D("175.00"))
    assert loaded.table.left_out == LeftOut(titles=2, notes=1, blank_rows=1, totals=3)
    assert str(read("a,b\n1,2\n\n,\n3,4\n").table.left_out) == "Left out 2 blank rows."
    assert not read(SALES).table.left_out


def test_skipping_drops_no_row_that_only_its_figures_speak_against(read):
    text = "vendor,amt\nA,1200.50\nB,300.25\nC,1500.75\n"
    with pytest.raises(Unreadable, match=r"line 4: .*`footer: 0`"):
        read(text, totals="skip")
    assert read(text, totals="skip", footer=0).table.rows == 3


def test_a_header_in_another_order_is_never_skipped(read):
    with pytest.raises(Unreadable, match=r"line 3: .*another order"):
        read("k,dr,cr\nA,1,5\nk,cr,dr\nB,2,6\n", repeated_header="skip")


@pytest.mark.parametrize(
    "text",
    [
        ",amount\nRent,N/A\nWages,5.50\nFees,6.50\n",
        ",amount\nRent,unknown\nWages,5.50\nFees,6.50\n",
        ",,amount\nEMEA,Rent,\nEMEA,Wages,5.5\nAPAC,Rent,6.5\n",
        ",Sales of today,\nitem,land,amount\nA,DE,1\nB,FR,5\nC,US,2\n",
    ],
)
def test_a_header_with_unnamed_index_columns_is_not_a_title(read, text):
    table = read(text).table
    assert (table.names[-1], table.rows) == ("amount", 3)


def test_a_note_is_found_in_a_sheet_and_above_a_footer_but_not_among_groups(read):
    sheet = workbook(Data=[[None, "id", "n"], [None, 1, 5], [None, 2, 9], [], [None, "Draft"]])
    with pytest.raises(Unreadable, match=r"row 5: .*`footer: 1`"):
        read(sheet, name="a.xlsx")
    with pytest.raises(Unreadable, match=r"line 5: .*`footer: 2`"):
        read(SALES + "Source: ledger,,\nDraft,,\n", footer=1)
    assert read("name,n\nAl,1\n,\nBo,7\n,\nCy,\n").table.rows == 3
    assert read("id,n\nA1,1\nA2,7\n,\nA3,\n").table.rows == 3


def test_a_rate_that_repeats_the_row_above_is_no_sign_of_a_total(read):
    rows = "1,7,4.25,250.00,1.5\n2,7,4.25,1200.50,NA\n3,10,4.20,99.90,2\n4,7,4.25,250.00,\n"
    assert read(f"id,code,rate,amount,fee\n{rows}")["id"] == [1, 2, 3, 4]


def test_a_footer_that_is_too_short_leaves_no_total_behind(read):
    with pytest.raises(Unreadable, match="`footer: 2`"):
        read(SALES + "Total,,175\nUnaudited,,\n", footer=1)


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("a\nx\n\ny\n\n\nz\n\n", {}, ["x", None, "y", None, None, "z"]),
        ("a\r\r\nx\r\r\ny\r\r\n", {}, ["x", "y"]),
        ('a,b\nx,1\n,\n"",\n', {}, ["x", None]),
        ('"a","b"\n"x","1"\n"",""\n', {}, ["x"]),
        ("a,b\n,\nx,1\n\n,\n", {"blank_rows": "keep"}, [None, "x", None]),
        (workbook(Data=[["a"], ["x"], [], ["y"]]), {"format": "xlsx"}, ["x", None, "y"]),
    ],
    ids=range(6),
)
def test_which_blank_rows_are_records(read, content, options, values):
    assert read(content, **options)["a"] == values


def test_a_file_with_no_header_takes_its_names_from_elsewhere(read):
    text = '"01/15/2026","-42.10","*"\n"01/16/2026","1500.00","*"\n'
    assert read(text, header=False).table.names == ["column_1", "column_2", "column_3"]
    assert read(text, header=False, names=["a", "b", "c"])["b"] == [D("-42.10"), 1500]
    assert read(text, header=False, columns={"d": "date", "n": "text", "x": {}})["n"][0] == "-42.10"
    with pytest.raises(Unreadable, match="has 3 fields, but `names`"):
        read(text, header=False, columns={"d": "date", "n": "text"})
    book = workbook(Data=[[None, "x", 1], [None, "y", 5]])
    assert read(book, "a.xlsx", header=False, names=["a", "b"]).rows == [("x", 1), ("y", 5)]


def test_other_quoting(read):
    assert read('a,b\n"x\\"y",C:\\temp\\,2\n', escape="\\").rows == [('x"y', "C:\\temp,2")]
    assert read("a,b\n'x,y',\"\n", quote="'").rows == [("x,y", '"')]


def delivery(read, *contents, name="a.txt", **options):
    files = [read.file(content, name) for content in contents]
    found = read_delivery(files, ReadOptions(**options), {}, read.new_path())
    return Loaded(found.table).rows, {k: Loaded(v).rows for k, v in found.records.items()}


def test_a_leader_and_a_trailer_are_tables_of_their_own(read):
    options = {"leader": ["tag", "feed"], "trailer": ["tag", "count"], "header": False}
    whole = "H|POS\nD|Tea|5\nD|Ox|7\nT|2\n"
    assert delivery(read, whole, "H|WEB\nT|0\n", **options, names=["t", "a", "b"]) == (
        [("D", "Tea", 5), ("D", "Ox", 7)],
        {"leader": [("H", "POS"), ("H", "WEB")], "trailer": [("T", 2), ("T", 0)]},
    )
    for cut, lacks in (whole[:-4], "trailer"), (whole[6:], "leader"):
        with pytest.raises(Unreadable, match=f"its {lacks} is missing"):
            delivery(read, cut, **options)
    with pytest.raises(Unreadable, match="starts like the rows of data"):
        delivery(read, "kind,n\nD,5\nD,7\n", trailer=["tag", "count"])


FIXED = {"widths": {"id": 4, "name": 6, "qty": 3}, "trailer": {"tag": 1, "count": 3}}
LINES = "0001Café    5\r\n0002Ox     12\r\n"


def test_fixed_width(read):
    assert delivery(read, LINES + "T002\r\n", **FIXED) == (
        [("0001", "Café", 5), ("0002", "Ox", 12)],
        {"trailer": [("T", "002")]},
    )
    trimmed = read("1 Tea\n2 Biscuit\n3\n", widths={"id": 2, "name": 9})
    assert trimmed["name"] == ["Tea", "Biscuit", None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LINES, "line 2: its trailer is missing"),
        (LINES + "0003Cy     1\nT003", "line 3: the line has 12 characters"),
        (LINES + "0003Cy      1x\nT003", "line 3: .*Correct `widths`"),
    ],
)
def test_a_fixed_width_line_of_another_length_is_refused(read, text, cause):
    with pytest.raises(Unreadable, match=cause):
        delivery(read, text, **FIXED)


def test_a_member_of_a_zip(read):
    archive = zipped(**{"out/sales[1].csv": SALES, "out/notes.txt": "x"})
    assert read(archive, "a.zip", member="sales[1]*.CSV").table.rows == 3
    for member, cause in (None, "`member`"), ("*", "2 files"), ("x*", "none fits"):
        with pytest.raises(Unreadable, match=cause):
            read(archive, "a.zip", member=member)


@pytest.mark.parametrize(
    "options",
    [
        {"format": "fixed"},
        {"format": "csv", "widths": {"a": 1}},
        {"widths": {"a": 0}},
        {"widths": {"a": 1}, "trailer": ["count"]},
        {"trailer": {"count": 1}},
        {"names": ["a", "A"]},
        {"quote": "no"},
    ],
)
def test_options_that_do_not_go_together_are_mistakes(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"SQLite format 3\0\x10", "SQLite database"),
        (b"\x93\x1b\xc4\x01\x02\x03\x04\x05DUCK@\0\0", "DuckDB database"),
        (b"-----BEGIN PGP MESSAGE-----\n\nabc", "PGP"),
        (b"\x85\x01\x0c\x03\xaa\xbb", "PGP"),
        ("jméno\nŘehoř\n".encode("cp1250"), "cp1252 for Western European languages only, cp1250"),
    ],
)
def test_a_file_of_another_kind_is_called_what_it_is(read, content, cause):
    with pytest.raises(Unreadable, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (SALES, "a.csv"),
        ("<a><b><c>1</c></b></a>", "a.xml"),
        ('[{"a": 1}]', "a.json"),
        (FILES / "strict.xlsx", ""),
        (FILES / "orders.xls", ""),
    ],
)
def test_every_format_obeys_the_timeout(read, content, name):
    file = read.file(content, name)
    with pytest.raises(GatepostError, match="ran out of time"):
        read_delivery([file], ReadOptions(), {}, read.new_path(), timeout=timedelta())
