import shutil
from pathlib import Path

import pytest

from gatepost.engine.config.yaml_reader import parse_document
from tests.support.projects import gatepost
from tests.support.reading import FILES


def initialised(text, *options, name="data.csv"):
    """The pipeline that `init` writes for a file, once it has been seen to run."""
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    outcome = gatepost("init", name, "--json", *options)
    assert outcome.code == 0, outcome.out
    run = gatepost("run", outcome.json["pipeline"], "--json")
    assert run.json["status"] == "succeeded", run.out
    written = Path(f"rules/{outcome.json['pipeline']}.yml").read_text()
    return parse_document("pipeline", written).raw, written


def test_a_project_that_runs_at_once():
    raw, _ = initialised((FILES / "orders.csv").read_bytes(), name="Orders 2026.csv")
    assert raw["source"] == "../Orders 2026.csv"
    assert raw["columns"] == {
        "order_id": "id",
        "customer": "text",
        "country": "text",
        "zip": "text",
        "quantity": "integer",
        "amount": "number",
        "order_date": "date",
    }
    assert raw["steps"][0]["data_check"]["checks"] == [
        {"row_count": {"at_least": "1"}},
        {"null_percent": {"column": "order_id", "less_than": "5"}},
        {"value_range": {"column": "amount", "between": ["-100", "10000"]}},
    ]
    assert gatepost("validate").code == 0


def test_what_it_proposes_works_once_uncommented():
    raw, written = initialised("id,land,weight\n1,NA,-\n2,FR,2.5\n")
    assert "read" not in raw
    for proposed in "read:", "- name:", "  checkpoint:", "  output:":
        written = written.replace(f"# {proposed}", proposed)
    assert 'read: {empty_values: ["-", NA]}' in written
    Path("rules/data.yml").write_text(written)
    run = gatepost("run", "data", "--json").json
    assert run["status"] == "waiting", run
    assert gatepost("approve", run["id"], "--as", "owner").code == 0
    assert Path("rules/out/data.csv").read_text() == "id,land,weight\n1,,\n2,FR,2.5\n"


def test_it_writes_down_what_later_files_may_not_show():
    raw, _ = initialised("nr;tag;preis;rabatt\n1;31.01.2026;1.234,50 €;5%\n2;01.02.2026;3 €;0%\n")
    assert raw["read"] == {"date_format": "%d.%m.%Y", "decimal": ",", "delimiter": ";"}
    assert raw["columns"] == {
        "nr": "id",
        "tag": "date",
        "preis": "currency",
        "rabatt": "percentage",
    }
    Path("data.csv").write_text("nr;tag;preis;rabatt\n3;02.02.2026;1.200 €;0%\n")
    assert gatepost("run", "data").code == 0


def test_an_open_question_is_left_open_and_said():
    shutil.copy(FILES / "us-dates.csv", "days.csv")
    assert "`date_format`" in gatepost("init", "days.csv").out
    assert parse_document("days", Path("rules/days.yml").read_text()).raw["columns"]["day"] == {}
    assert gatepost("run", "days").code == 0


def test_times_of_day_are_not_registered_as_text_that_would_sort_wrongly():
    raw, _ = initialised("name,start\nAl,9:30\nBo,10:15\n")
    assert raw["columns"]["start"] == {}


def test_an_option_that_cannot_be_told_from_the_file_is_asked_for():
    refused = gatepost("init", FILES / "cp1252.csv")
    assert (refused.code, Path("rules").exists()) == (2, False)
    assert "`encoding`" in refused.err
    assert "--read NAME=VALUE" in refused.err
    assert "--read encodng" in gatepost("init", FILES / "cp1252.csv", "--read", "encodng=x").err
    raw, _ = initialised((FILES / "cp1252.csv").read_bytes(), "--read", "encoding=cp1252")
    assert raw["read"] == {"encoding": "cp1252"}


@pytest.mark.parametrize("name", ["gatepost.csv", "#1: [März].csv"])
def test_awkward_names_survive(name):
    header = ["a: b", "# of\nitems", "$x", "no", "{😀}", "*"]
    raw, _ = initialised(",".join(f'"{cell}"' for cell in header) + "\nx,1,NA,3,4,5\n", name=name)
    assert list(raw["columns"]) == header


def test_nothing_is_overwritten():
    initialised("id\n1\n")
    Path("rules/gatepost.yml").write_text("name: Mine\n")
    Path("rules/data.yml").write_text("source: ../data.csv\n")
    again = gatepost("init", "data.csv")
    assert (again.code, "exists already" in again.err) == (2, True)
    initialised("id\n1\n", name="other.csv")
    assert Path("rules/gatepost.yml").read_text() == "name: Mine\n"
    assert Path("rules/data.yml").read_text() == "source: ../data.csv\n"


@pytest.mark.parametrize(
    ("text", "proposed"),
    [
        ("2026-01-15,-42.10\n2026-01-16,5.00\n", "header=false"),
        ("a,Cur,b,Cur\nx,EUR,y,EUR\n", "names=a,Cur,b,Cur_2"),
        ("a,b\nx,10.25\ny,5.50\nSumme,15.75\n", "footer=1"),
        ("a,b,c\nx,1,p\ny,2,q\nz,9\nw,4\n", "short_rows=fill"),
        ("id,b\nA1,p\nA2,q\nA3\n", "short_rows=fill"),
        ("id,b,c,d\nA1,p,q,r\nA2,s,t,u\nA3\n", "short_rows=fill"),
        ("id,b\nA1,p\nA2,q\nSource: ledger\n", "footer=1"),
        ("a,b,c\nx,1,p\ny,2,q\nUnaudited\nSource:,ledger\n", "footer=2"),
        ("id,b,c\nA1,p,q\nA2,r,s\n,,\nSource: ledger,,\n", "footer=1"),
        ('id\tt\n1\t"Harbour" live\n', "quote=none"),
    ],
)
def test_the_options_that_it_proposes_read_the_file(text, proposed):
    Path("data.csv").write_text(text)
    assert f"--read {proposed}" in gatepost("init", "data.csv", "--json").json["message"]
    initialised(text, "--read", proposed)


def test_it_proposes_widths_and_the_control_totals_that_hold():
    Path("pos.txt").write_text("A1  Tea     5\nB22 Ox     12\nC3  Cy      4\n")
    [note] = gatepost("init", "pos.txt", "--json").json["notes"]
    assert note.endswith("--read widths=column_1:4,column_2:7,column_3:2")
    options = "--read", "widths=id:4,qty:3", "--read", "trailer=tag:1,n:2,total:3"
    raw, _ = initialised("A1    5\nB22  12\nT02017\n", *options)
    totals = {"exactly": "trailer.n", "sum": {"qty": "trailer.total"}}
    assert raw["controls"] == [{"completeness": totals}]


def test_it_registers_nothing_that_would_change_a_value():
    raw, _ = initialised('k,icd,zip,picks,n,odd\na,250.0,80331,"1,2",NA,5\nb,250.00,10001,3,4,x\n')
    assert "decimal" not in raw.get("read", {})
    assert [name for name, type_ in raw["columns"].items() if type_] == ["k"]
