import gzip
import random

import pytest

from gatepost.engine.errors import Unreadable
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import format_of, limits
from gatepost.engine.tables.reader import text as blocks
from gatepost.engine.tables.reader.lines import dialect
from tests.support.reading import zipped

CLEAN = "id,name,qty\n1,Tea,5\n2,Ox,7\n"
ROWS = [(1, "Tea", 5), (2, "Ox", 7)]


SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "Ctrl-Z": CLEAN + "\x1a",
    "mark before a quote": '\ufeff"id"' + CLEAN[2:],
    "space after delimiters": CLEAN.replace(",", ", "),
    "space at line ends": CLEAN.replace("\n", " \n"),
    "delimiter at line ends": CLEAN.replace("\n", ",\n"),
    "delimiter after rows only": "id,name,qty\n1,Tea,5,\n2,Ox,7,\n",
    "empty first column": ",id,name,qty\n,1,Tea,5\n,2,Ox,7\n",
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank lines above": "\n" * 100 + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n \u00a0\n"),
    "title": "Orders\n" + CLEAN,
    "quoted title of two lines": '"Orders,\nall"\n\n' + CLEAN,
    "title with another delimiter": "Sales, first quarter\n" + CLEAN.replace(",", ";"),
    "export details": "Report\nExported by,analyst\nRows:,2\n\n" + CLEAN,
    "comments": "# Exported: today, 06:00\n# Source: ledger\n" + CLEAN,
    "group names": "Who,,What\n" + CLEAN,
    "line break in the header": CLEAN.replace("\n", "\r\n").replace("id", '"id\n"'),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_ordinary_variety_gives_the_clean_result(read, text):
    loaded = read(text)
    assert (loaded.table.names, loaded.rows) == (["id", "name", "qty"], ROWS)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (",value\nx,a\ny,b\n", ["column_1", "value"], 2),
        (",a,b\nx,y,z\n1,2,3\n", ["column_1", "a", "b"], 2),
        ("Sales,,\nland,2025,2026\nFR,1,2\n", ["land", "2025", "2026"], 1),
        ("name\nAnn Lee\n\nBo\n", ["name"], 3),
        ("# id,name\n1,Tea\n", ["# id", "name"], 1),
        ("Name:,City\nAnn,Paris\n", ["Name:", "City"], 1),
        ("a,b\nx,y\n\nz,w\n1,2\n", ["a", "b"], 3),
        ("id,tags\n1,a|b\n2,c|d\n", ["id", "tags"], 2),
        ("a,b,\n" + "1,2,\n" * 2000 + "1,2,late\n", ["a", "b", "column_3"], 2001),
        (",note,code\n\nx,p,q\n", ["column_1", "note", "code"], 1),
        (",note,price\n,a b,\nDE,p,q\nFR,1,2\n", ["column_1", "note", "price"], 3),
    ],
    ids=range(11),
)
def test_no_row_of_data_is_taken_for_a_title(read, text, names, rows):
    table = read(text).table
    assert (table.names, table.rows) == (names, rows)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: the row has 3 fields"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: .*`skip`"),
        ("id,amount,note\n1,5,\n2,1,200.50,\n", "line 3: the row has 4 fields"),
        ("amount\n1,5\n2,5\n", "line 2: .*`delimiter`"),
        ("a,b\n1,2\n3,4\n\nx,y,z\n1,2,3\n", "line 5"),
        ('Title\n\na,b\n1,"two\nlines"\n2\n', "line 6"),
        ('a,b\n1,"x"y\n', "line 2: text follows a closing quote"),
        ('"a,b\n1,2\n', "line 1: a quote is opened"),
        ("a;b,c\n1;2,3\n", "commas or by semicolons. Set `delimiter`"),
        ("a,b\nx,2\ny,3\nTotal,5\n,\n", "line 4: .*`footer: 1`"),
        ("\n ,\n", "it is empty"),
        ("\ufeff", "it is empty"),
        ("<!DOCTYPE html>\n<p>Sign in</p>", "web page"),
        ("a,b\n1,2\n".encode("utf-16-le"), "`encoding`"),
        (b"a,b\n" + b"1,x\n" * 50_000 + b"1,\xe9\n", "line 50,002: it is not utf-8"),
        (gzip.compress(b"a\n1"), "End its name in .gz"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "`format: xls`"),
    ],
    ids=range(17),
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(Unreadable, match=cause):
        read(text)


def test_columns_that_are_left_out_are_still_checked(read):
    assert read(CLEAN, only=lambda name: name == "qty", columns={"id": "id"}).rows == [
        ("1", 5),
        ("2", 7),
    ]
    assert read(CLEAN, only=lambda name: False).table.rows == 2
    with pytest.raises(Unreadable, match="line 50,004"):
        read(CLEAN + "3,Cy,9\n" * 50_000 + "4,Di", only=lambda name: name == "id")


@pytest.mark.parametrize("row", ["7,Tea,10.50", "Tea,buyer@example.com", "Tea,2026-01-31"])
def test_a_missing_header_is_refused_without_quoting_the_row(read, row):
    with pytest.raises(Unreadable, match=r"line 1: .*header seems to be missing") as raised:
        read(f"{row}\n{row}\n")
    assert "Tea" not in raised.value.message
    assert read(f"{row}\n{row}\n", header=False).table.rows == 2
    assert read(f"{row}\n{row}x\n", skip=0).table.rows == 1


@pytest.mark.parametrize("header", ["land,1,2,3", "land,2025,2026,2026-01-31", "land,0-9,50%,Q1"])
def test_figures_may_be_column_names(read, header):
    assert read(f"{header}\nFR,5,6,7\n").table.names == header.split(",")


def test_stated_layout(read):
    text = 'a,b,c,d\n"x\nid~name~qty\n1~Tea~5\n2~Ox~7\nTotal~~12\nEnd of report\n\n'
    assert read(text, skip=2, delimiter="~", footer=2).rows == ROWS
    assert read("a,b\nx,2\nTotal,2\n", footer=0).table.rows == 2


def test_total_as_a_category_is_data(read):
    assert read("kind,n\ntotal,1\npart,2\ntotal,3\n").table.rows == 3


def test_packed_files(read):
    assert read(gzip.compress(CLEAN.encode()), "a.CSV.gz").rows == ROWS
    members = {"out/a.jsonl": '{"id": 1}', "__MACOSX/out/._a.jsonl": "junk"}
    assert read(zipped(**members), "a.zip").rows == [(1,)]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (gzip.compress(CLEAN.encode())[:-6], "a.csv.gz", "not a whole .gz file"),
        (zipped(a=CLEAN)[:-9], "a.zip", "not a whole .zip file"),
        (zipped(a=CLEAN)[:40] + zipped(a=CLEAN)[45:], "a.zip", "not a whole .zip file"),
        (zipped(a=CLEAN, b=CLEAN), "a.zip", r"holds 2 files \(a and b\)"),
    ],
    ids=["cut gzip", "cut zip", "zip with a hole", "two members"],
)
def test_broken_packing(read, content, name, cause):
    with pytest.raises(Unreadable, match=cause):
        read(content, name)


def test_limits(read, monkeypatch):
    with pytest.raises(Unreadable, match="more than 2,000 columns"):
        read(",".join(f"c{n}" for n in range(limits.COLUMNS + 1)))
    with pytest.raises(Unreadable, match="line 2,002: the line is longer than the limit of 4 MB"):
        read("a,b\n" + "1,2\n" * 2000 + "1," + "x" * limits.ROW_SIZE)
    monkeypatch.setattr(limits, "UNPACKED_SIZE", limits.MB)
    bomb = b"a\n" + b"1\n" * limits.MB
    for content, name in (gzip.compress(bomb), "a.gz"), (zipped(a=bomb), "a.zip"):
        with pytest.raises(Unreadable, match="unpacks to more than"):
            read(content, name)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("A.TSV.GZ", "tsv"), ("a.ndjson", "jsonl"), ("a.2026.txt", "csv"), ("a.xml.zip", "xml")],
)
def test_format_from_the_name(name, expected):
    assert format_of(name, ReadOptions()) == expected


@pytest.mark.slow
def test_both_parsers_agree(read, monkeypatch):
    """Which parser a file gets is a matter of speed alone."""
    chance = random.Random(7)
    cells = ["", " ", "x", "#", "é", '""', '"a,b"', '"a\nb"', '"a\r\nb"', '"q""q"', '5"', "\\", "'"]

    def outcome(text):
        try:
            return read(text, columns={"a": "text", "b": "text"}, skip=0).rows
        except Unreadable as error:
            return error.message

    for _ in range(150):
        end = chance.choice(["\n", "\r\n", "\r"])
        widths = chance.choices([2, 1, 3], [20, 1, 1], k=4)
        text = end.join(["a,b", *(",".join(chance.choices(cells, k=k)) for k in widths)])
        monkeypatch.setattr(blocks, "FIRST_BLOCK", chance.randint(3, 30))
        quick = outcome(text)
        with monkeypatch.context() as patch:
            patch.setattr(dialect.CsvDialect, "is_regular", False)
            assert outcome(text) == quick, text
