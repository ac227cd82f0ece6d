import asyncio
import dataclasses
import re
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gatepost
from gatepost.bot.views.json_output import to_json
from gatepost.engine.history.audit import trail
from tests.docs.reference import DOCS
from tests.support.projects import gatepost as command

ROWS = {"id": [2**53 + 1, 2, 2, None], "code": ["007", "7", "7", "x"]}
UNIQUE = [{"unique": {"column": "id"}}]
TABLES = {
    "pandas": lambda: pd.DataFrame({"id": pd.array(ROWS["id"], "Int64"), "code": ROWS["code"]}),
    "polars": lambda: pl.DataFrame(ROWS),
    "arrow": lambda: pa.table(ROWS),
}


@pytest.mark.parametrize("library", TABLES)
def test_a_table_is_checked_and_its_failing_rows_come_back_as_the_same_kind(library):
    table = TABLES[library]()
    report = gatepost.check(table, [*UNIQUE, {"value_range": {"column": "id", "at_most": 2**53}}])
    assert (report.status, report.rows, report.checks[1].violations) == ("failed", 4, 1)
    failing = report.failing_rows()
    assert type(failing) is type(table)
    assert pa.table(failing).select(["id", "code"]).to_pydict() == {
        k: v[:2] for k, v in ROWS.items()
    }
    assert len(report.failing_rows("value_range:id")) == 1


def test_a_file_gives_the_commands_json(tmp_path):
    (data := tmp_path / "t.csv").write_text("id;amount\n1;1,5\n1;2,5\n")
    (checks := tmp_path / "c.yml").write_text("checks: [unique: {column: id}]")
    report = gatepost.check(data, checks)
    assert to_json(report) == command("check", data, checks, "--json").json
    assert list(report.failing_rows().columns)[:2] == ["id", "amount"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.status = "passed"
    data.write_text("id\n1\n")
    with pytest.raises(gatepost.Refused, match="has changed since"):
        report.failing_rows()


def test_python_values_mean_what_they_would_in_yaml():
    frame = pd.DataFrame({"day": [date(2027, 1, 4)], "rate": [1e-7]}).set_index("day")
    checks = [
        {"value_range": {"column": "day", "between": (date(2027, 1, 1), "$last")}},
        {
            "value_range": {
                "column": "rate",
                "at_least": 1e-8,
                "at_most": Decimal("0.1"),
                "id": None,
            }
        },
        {"row_count": {"exactly": 5, "enabled": False}},
    ]
    report = gatepost.check(frame, checks, parameters={"last": date(2027, 1, 31)})
    assert [check.status for check in report.checks] == ["passed", "passed"]


@pytest.mark.parametrize(
    ("data", "checks", "words"),
    [
        ("absent.csv", UNIQUE, "no such file"),
        ([{"id": 1}], UNIQUE, "not a list"),
        (pd.DataFrame({"id": pd.to_timedelta(["1D"])}), UNIQUE, "holds durations"),
        (pd.Series([1]), UNIQUE, "not a Series"),
        (pd.DataFrame({"id": [1, "s3cret"]}), UNIQUE, 'column "id" holds values'),
        (pa.table(ROWS), [*UNIQUE, {"uniqe": {}}], r"\[1\]\['uniqe'\].*Did you mean"),
    ],
)
def test_what_cannot_be_done_is_refused(data, checks, words):
    with pytest.raises(gatepost.Refused, match=words) as refusal:
        gatepost.check(data, checks)
    assert "s3cret" not in str(refusal.value)


def test_a_project_runs_a_frame_and_approves_it(project):
    api = gatepost.Project(project.folder)
    frame = pd.DataFrame({"country": ["DE", "DE", "FR"], "amount": [1, 2, 4]})
    run = api.run("sales", source=frame, batch=date(2027, 1, 4))
    assert (run.status, run.batch, run.steps[0].checks[0].status) == (
        "waiting",
        "2027-01-04",
        "passed",
    )
    assert api.run("sales", source=frame.copy(), batch=pd.Timestamp("2027-01-04")) == run
    assert to_json(run) == project.cli("show", run.id, "--json").json
    assert api.status().attention[0].kind == "request"
    with pytest.raises(gatepost.Refused, match="not a member"):
        api.approve(run.id, member="stranger")
    assert api.approve(run.id, member="finance-lead").status == "succeeded"
    assert project.output() == [["DE", "3"], ["FR", "4"]]
    assert [e.via for e in trail(project.ws) if e.action == "approve"] == ["python"]


def test_notices_are_sent_from_inside_an_event_loop(idle_team, monkeypatch):
    for name, value in idle_team.slack.env().items():
        monkeypatch.setenv(name, value)

    async def notebook():
        return gatepost.Project(idle_team.project.folder).run("sales")

    assert asyncio.run(notebook()).status == "waiting"
    assert "Approval needed" in idle_team.ops.messages[0]


UNTOUCHED = """
import csv, gc, logging, os, signal, sys, warnings
import duckdb, pandas, pyarrow, ruamel.yaml, sqlglot, sqlite_utils

def settings():
    loggers = [logging.getLogger(name) for name in (None, "sqlglot")]
    return (csv.field_size_limit(), list(warnings.filters), dict(os.environ), list(sys.path),
            gc.get_threshold(), signal.getsignal(2), [(l.level, l.handlers[:]) for l in loggers])

before, modules = settings(), dict(sys.modules)
from gatepost import *
assert settings() == before and all(sys.modules[name] is m for name, m in modules.items())
"""


def test_importing_it_changes_nothing_in_the_process():
    subprocess.run([sys.executable, "-c", UNTOUCHED], check=True)


def test_the_examples_in_the_docs_run(tmp_path):
    shutil.copytree(
        DOCS.parent / "rules", tmp_path / "rules", ignore=shutil.ignore_patterns(".gatepost", "out")
    )
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    for example in examples:
        exec(example, {})
    assert len(examples) == 2 and (tmp_path / "rules/out/revenue.csv").exists()


def test_a_mistake_in_a_trailer_is_told_in_plain_words():
    with pytest.raises(gatepost.Refused, match=r"\['trailer'\]\['count'\]: `count` takes a whole"):
        gatepost.check("in.txt", UNIQUE, read={"trailer": {"count": "wide"}})


def test_the_same_rows_are_one_run_from_any_library(project):
    api, rows = gatepost.Project(project.folder), {"country": ["DE", "FR"], "amount": [1, 4]}
    frames = (pd.DataFrame(rows), pl.DataFrame(rows), pa.table(rows))
    assert len({api.run("sales", source=frame, batch="2027-01-04").id for frame in frames}) == 1


def test_a_key_and_a_day_may_come_straight_from_a_frame(project):
    step = "{name: q, data_check: {key: id, checks: [value_range: {id: c, column: n, above: 0}]}}"
    project.write("sales.yml", f"source: data/sales.csv\nsteps: [{step}]")
    api, frame = gatepost.Project(project.folder), pd.DataFrame({"id": [7], "n": [-1]})
    run, terms = api.run("sales", source=frame), {"member": "controller", "reason": "Known"}
    api.accept(run.id, "c", frame["id"][0], until=pd.Timestamp("2099-01-01"), **terms)
    assert api.run("sales", source=frame).status == "succeeded"
