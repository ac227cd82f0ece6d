import math
import random
from datetime import UTC, date, datetime
from decimal import Decimal as D

import pytest
from pydantic import ValidationError

from gatepost.engine.errors import Misfit
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import apply_columns, cells, read_delivery, require_columns
from gatepost.engine.tables.reader import text as blocks
from gatepost.engine.tables.reader.lines import dialect
from gatepost.engine.tables.reader.values import plain
from gatepost.engine.tables.session import session
from tests.support.reading import Loaded, specs

DAY = date(2026, 1, 31)
NOON = datetime(2026, 1, 31, 12, 5)
INSTANT = NOON.replace(tzinfo=UTC)

TYPED = [
    (["1", " -2 ", "NA", "n/a", "NULL", ""], None, [1, -2, None, None, None, None]),
    (["1", "9223372036854775807"], None, [1, 2**63 - 1]),
    (["1", "-0.4", "-0.0", ".5"], None, [1, D("-0.4"), 0, D("0.5")]),
    (["0.1", "0.1234567890123456789012"], None, [D("0.1"), D("0.1234567890123456789012")]),
    (["1.5", "12345678901234567890.25"], None, [D("1.5"), D("12345678901234567890.25")]),
    (["1", "1.5e-7", "2E+3", "1e5"], None, [1, D("0.00000015"), 2000, 100000]),
    (["1", "1e300", "-inf"], None, [1.0, 1e300, -math.inf]),
    (["1", "1,234", "1,23,456.5", "1'000"], None, [1, 1234, D("123456.5"), 1000]),
    (["1", "1 234,5", "−2,25"], None, [1, D("1234.5"), D("-2.25")]),
    (["1", "+5", "-3"], None, [1, 5, -3]),
    (["true", "FALSE", " True"], None, [True, False, True]),
    (["2026-01-31", "2026/1/31", "31 Jan 2026", "31-JAN-2026"], None, [DAY] * 4),
    (["2026-01-31", "Saturday, January 31, 2026", "Jan. 31, 2026"], None, [DAY] * 3),
    (["02.01.2026", "31.01.2026"], None, [date(2026, 1, 2), DAY]),
    (["1/2/2026", "1/31/2026"], None, [date(2026, 1, 2), DAY]),
    (["01/01/2026"], None, [date(2026, 1, 1)]),
    (["2026-01-31 12:05:00", "1/31/2026 12:05 PM", "2026-01-31T12:05"], None, [NOON] * 3),
    (["2026-01-31", "2026-01-31 12:05 am"], None, [datetime(2026, 1, 31), NOON.replace(hour=0)]),
    (["2026-01-31T12:05:00Z", "2026-01-31 17:35:00+05:30"], None, [INSTANT] * 2),
    (["2026-01-31 12:05 UTC", "Sat, 31 Jan 2026 07:05:00.0000000 -0500"], None, [INSTANT] * 2),
    (["7", "007", "7.0", "(7)"], "integer", [7, 7, 7, -7]),
    (["1", "12E3", "42.10-"], "number", [1, 12000, D("-42.1")]),
    (["1", "$1,200.50", "($5)", "-$5", " $ -  "], "currency", [1, D("1200.5"), -5, -5, 0]),
    (["1", "1.200,50 €", "-3 €"], "currency", [1, D("1200.5"), -3]),
    (["1", "12.5%", "-3 %"], "percentage", [1, D("12.5"), -3]),
    (["true", "No", "1"], "boolean", [True, False, True]),
    (["2026-01-31", "20260131", "2026-01-31 00:00:00"], "date", [DAY] * 3),
    (["2026-01-31"], "timestamp", [datetime(2026, 1, 31)]),
    (["", "NA"], "number", [None, None]),
]
LEFT_AS_TEXT = [
    ["42", "0042"],
    ["1", "9223372036854775808"],
    ["1", "0x1F"],
    ["1", "1_000"],
    ["1e5", "AB1"],
    ["1", "1,23,4"],
    ["1.5", "2,5"],
    ["NaN", "9007199254740993"],
    ["NA", "FR"],
    ["NO", "YES"],
    ["192.168.100.200", "10.100.200.123"],
    ["2026-01-31", "2026-02-30"],
    ["2026-01-31", "infinity"],
    ["31/01/2026", "01/31/2026"],
]
IN_DOUBT = [
    (["2026-01-31", "01.02.2026"], '"%d.%m.%Y" or "%m.%d.%Y"'),
    (["02-Jan-26"], "`date_format`"),
    (["2026-01-31 12:00:00", "2026-01-31 12:00:00Z"], "with and without a time zone"),
    (["2026-01-31 12:00:00", "2026-01-31 12:00:00.1234567"], "finer than a microsecond"),
    (["5", "$5"], "`currency`"),
    (["5", "5%"], "`percentage`"),
    (["5", "(5)"], "`number`"),
    (["+14155550100"], "numbers or codes"),
    (["192.168.100.200", "1.500"], "numbers or codes"),
    (["3.000", "250", "12.500"], "`decimal`"),
]


@pytest.fixture(params=["one batch", "a batch a row", "no short cut"])
def sample(request, monkeypatch):
    """What the first rows suggest must end the same as a decision from all of them."""
    if request.param == "a batch a row":
        monkeypatch.setattr(dialect.CsvDialect, "is_regular", False)
        monkeypatch.setattr(cells, "BATCH_CELLS", 1)
    if request.param == "no short cut":
        monkeypatch.setattr(plain, "examine", lambda texts: (plain.OTHER, texts))


@pytest.mark.parametrize(("texts", "registered", "values"), TYPED, ids=lambda v: str(v)[:30])
def test_typed(read, sample, texts, registered, values):
    found = read.column(texts, registered)["x"]
    assert found == values
    assert isinstance(found[0], float) == isinstance(values[0], float)


@pytest.mark.parametrize("texts", LEFT_AS_TEXT, ids=str)
def test_left_as_text_where_something_would_be_lost(read, sample, texts):
    loaded = read.column(texts)
    assert loaded["x"] == texts
    assert loaded.table.column("x").ambiguity is None


@pytest.mark.parametrize(("texts", "advice"), IN_DOUBT, ids=str)
def test_doubt_is_explained(read, sample, texts, advice):
    loaded = read.column(texts)
    assert loaded["x"] == texts
    assert advice in loaded.table.column("x").ambiguity


def test_a_value_after_many_empty_ones_is_kept(read, sample):
    assert read.column(["", " ", "5"])["x"] == [None, None, 5]


@pytest.mark.parametrize(("whole", "scale"), [(1, 1), (11, 4), (12, 3), (12, 4), (3, 12)])
def test_every_digit_of_a_decimal_is_kept(read, whole, scale):
    chance, most = random.Random(whole), 10 ** (whole + scale) - 1
    units = [most, -most, 1, *(chance.randint(-most, most) for _ in range(3_000))]
    values = [D(n).scaleb(-scale) for n in units]
    assert read.column(["", *(f"{value:f}" for value in values)])["x"] == [None, *values]


@pytest.mark.parametrize("late", ["Nile", "Élan", "", " ", "\t", "\u3000", "\u00a0 ", "NA", "null"])
@pytest.mark.parametrize("registered", [None, "text"])
def test_checks_skip_the_search_for_blanks_only_where_there_are_none(
    read, monkeypatch, late, registered
):
    monkeypatch.setattr(blocks, "FIRST_BLOCK", 20)
    files = [read.file("n,x\n" + "1,Rhine\n" * 9 + f"2,{late}\n")]
    columns = specs(registered and {"x": registered})
    table = read_delivery(files, ReadOptions(), columns, read.new_path(), arrow=True).table
    assert table.column("x").only_null_is_empty == (late in ("Nile", "Élan", ""))
    assert not read(files).table.column("x").only_null_is_empty


def test_a_late_fraction_is_not_rounded(read):
    assert read("n\n" + "1\n" * 30_000 + "-0.4\n").rows[-1] == (D("-0.4"),)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n,x\n1,1.234", D("1.234")),
        ("n\tx\n1\t1.234", D("1.234")),
        ("n;x\n1;0.234", D("0.234")),
        ("n;x\n1;1.234.567", 1234567),
        ("n;x\n1;1,234", None),
        ("n\tx\n1\t1,234", None),
        ("n\tx\n1,5\t1.234", None),
    ],
)
def test_a_mark_before_three_digits(read, text, expected):
    loaded = read(text, only=lambda name: name == "x")
    if expected is None:
        assert "`decimal`" in loaded.table.column("x").ambiguity
    else:
        assert loaded["x"] == [expected]


@pytest.mark.parametrize(
    ("date_format", "texts", "values"),
    [
        ("%d/%m/%Y", ["31/1/2026", "2026-01-31"], [DAY, DAY]),
        ("%d/%m/%Y", ["31/01/2026 12:05"], [NOON]),
        ("%d/%m/%Y", ["31/01/26"], ["31/01/26"]),
        ("%d/%m/%Y %H.%M", ["31/01/2026 12.05"], [NOON]),
        ("%d/%m/%Y %H.%M", ["31/01/2026"], [DAY]),
        ("%d-%b-%y %H%M%z", ["31-JAN-26 1305+0100"], [INSTANT]),
        ("%Y-%d-%m", ["2026-02-01"], [date(2026, 1, 2)]),
        ("%Y年%m月%d日", ["2026年1月31日"], [DAY]),
        ("%Y%m%d", ["20260131"], [DAY]),
        ("%Y%m%d", ["202611"], [202611]),
        ("%Y%m%d", ["20260131", "20260099"], [20260131, 20260099]),
    ],
)
def test_stated_date_format(read, date_format, texts, values):
    assert read.column(texts, date_format=date_format)["x"] == values


def test_no_column_name_clashes_with_the_readers_own(read):
    loaded = read("text,part,c0,v3,cell,moment\n1/31/2026,1/31/2026 12:05,x,,5,y\n")
    assert loaded.rows == [(DAY, NOON, "x", None, 5, "y")]


def test_empty_values_apply_to_every_kind_of_column(read, sample):
    loaded = read("land,n\nFR,1\nNA,-999\nN/A,2\n", empty_values=["NA", "-999"])
    assert loaded.rows == [("FR", 1), (None, None), ("N/A", 2)]


def test_a_column_with_no_values_suits_any_sql(read):
    table = read.column(["", ""]).table
    assert table.column("x").untyped
    with session({"t": table}) as opened:
        found = opened.db.sql("SELECT sum(coalesce(x, 1)), max(lower(x)) FROM t").fetchall()[0]
    assert found == (2, None)


@pytest.mark.parametrize(
    ("registered", "good", "bad"),
    [
        ("integer", "1", "1.625"),
        ("integer", "1", "1." + "9" * 40),
        ("number", "1.5", "secret"),
        ("number", "1.5", "$77"),
        ("date", "2026-01-31", "2026-02-30"),
        ("date", "2026-01-31", "2026-01-31 10:00"),
        ("timestamp", "2026-01-31 10:00:00", "2026-01-31 25:00:00"),
        ("boolean", "true", "perhaps"),
    ],
)
def test_a_misfit_names_column_count_and_line_but_no_value(read, sample, registered, good, bad):
    text = f'Title\n\nn,x\n"two\nlines",{good}\n,\n2,{bad}\n3,{bad}\n'
    with pytest.raises(Misfit) as raised:
        read(text, columns={"X": registered})
    assert raised.value.message.startswith(
        f'The column "x" is registered as {registered}, but 2 values do not fit. '
        "The first is in data.csv, line 7."
    )
    assert bad not in raised.value.message
    assert bad in raised.value.detail


@pytest.mark.parametrize(
    ("texts", "registered", "cause"),
    [
        (["01/02/2026"], "date", "`date_format`"),
        (["1.234"], "number", "`decimal`"),
        (["$5", "€5"], "currency", "more than one currency"),
    ],
)
def test_a_registered_column_in_doubt_stops(read, texts, registered, cause):
    with pytest.raises(Misfit, match=cause):
        read.column(texts, registered, delimiter=";")


def test_money_with_three_digits_after_a_point_is_in_doubt(read):
    with pytest.raises(Misfit, match="`decimal`"):
        read.column(["€1.200", "€3.500"], "currency")
    assert read.column(["€1.200"], "currency", decimal=",")["x"] == [1200]
    assert read.column(["$1,200", "$5"], "currency")["x"] == [1200, 5]


def test_missing_columns_are_judged_separately(read):
    columns = {"amout": "number", "note": {"optional": True}}
    table = read("amount\n1\n", columns=columns).table
    with pytest.raises(Misfit, match=r'"amout" is missing\. Did you mean "amount"'):
        require_columns(table, specs(columns))


def test_a_steps_columns(read):
    table = read("id,price,day,mail\n7,$5,1/2/2026,a\n", columns={"mail": {"private": True}}).table
    typed = apply_columns(table, specs({"ID": "id", "price": "currency"}), read.new_path())
    assert Loaded(typed).rows == [("7", 5, "1/2/2026", "a")]
    assert [bool(column.ambiguity) for column in typed.columns] == [False, False, True, False]
    assert typed.column("mail").private
    with pytest.raises(Misfit, match="row 1"):
        apply_columns(table, specs({"mail": "date"}), read.new_path())


@pytest.mark.parametrize(
    "option",
    [{"encoding": "ansii"}, {"encoding": "zip"}, {"delimiter": "ab"}, {"date_format": "dd/mm/yy"}],
)
def test_unusable_options_are_mistakes(option):
    with pytest.raises(ValidationError):
        ReadOptions(**option)


def test_a_number_that_means_empty_does_so_with_decimal_zeros_too(read):
    loaded = read.column(["-999", "-999.0", "-999.00", "-999.5"], empty_values=["-999"])
    assert [row[1] for row in loaded.texts] == [None, None, None, "-999.5"]
    loaded = read.column(["999,0", "999.000", "1,5"], decimal=",", empty_values=["999.0"])
    assert loaded["x"] == [None, 999_000, 1.5]
