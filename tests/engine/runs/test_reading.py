"""What a pipeline does with what its files hold besides the table."""

import threading

import pytest

from gatepost.engine.errors import Mistakes
from gatepost.engine.runs.steps import source
from tests.support.projects import gatepost

POSITIONS = """
source: pos.txt
read:
  format: fixed
  widths: {id: 4, qty: 6}
  trailer: {tag: 1, count: 3, total: 8}
inputs: {sales: sales.csv}
controls:
  - completeness: {exactly: trailer.count, sum: {qty: trailer.total}}
steps:
  - name: both
    sql: select id, qty, tag, (select count(*) from sales) as sales from input, trailer
  - name: publish
    output: out/pos.csv
"""


@pytest.mark.parametrize(
    ("trailer", "status", "message"),
    [
        ("T00200012.50", "succeeded", "as stated in trailer.count. qty adds up to 12.5, as stated"),
        ("T00300012.50", "paused", "2 rows against 3 stated in trailer.count."),
        ("T00200012.51", "paused", "qty adds up to 12.5 against 12.51 in trailer.total."),
        ("T002twelve  ", "paused", 'Not every value of "total" is a number.'),
    ],
)
def test_a_file_is_held_to_its_own_control_totals(project, trailer, status, message):
    project.write("pos.yml", POSITIONS)
    project.write("pos.txt", f"0001010.25\n0002002.25\n{trailer}\n")
    run = project.run("pos")
    assert (run.status, message in run.controls[0].message) == (status, True), run.message
    rows = [["0001", "010.25", "T", "3"], ["0002", "002.25", "T", "3"]]
    assert project.output("out/pos.csv") == (rows if status == "succeeded" else None)


def test_a_total_that_nothing_states_is_a_mistake(project):
    project.write("pos.yml", POSITIONS.replace("trailer.total", "traler.total"))
    with pytest.raises(Mistakes, match='Did you mean "trailer"'):
        project.run("pos")


def test_a_run_and_a_check_say_what_they_left_out(project):
    project.write("sales.csv", "Sales of today\n\norder_id,country,amount\n1,DE,5\n,,\n2,FR,7\n")
    said = "source: Left out 1 title line and 1 blank row."
    assert said in project.cli("run", "sales").out
    [left_out] = project.cli("show", "1", "--json").json["left_out"]
    assert (left_out["titles"], left_out["blank_rows"], left_out["notes"]) == (1, 1, 0)
    checks = project.write("c.yaml.txt", "checks: [row_count: {exactly: 2}]")
    assert said in gatepost("check", project.folder / "sales.csv", checks).out


def test_a_pipeline_file_with_another_ending_is_not_overlooked(project):
    project.write("p.YML", "source: sales.csv\n")
    assert "Rename it to end in .yml" in project.cli("validate").err


@pytest.mark.slow
def test_the_timeout_covers_a_reader_that_keeps_no_time_itself(project, monkeypatch):
    over = threading.Event()
    monkeypatch.setattr(source, "read_delivery", lambda *_, **__: over.wait())
    project.edit("sales.yml", "steps:", "timeout: 1s\nsteps:")
    run = project.run()
    over.set()
    assert run.message.startswith("Failed at the source: The step ran out of time")
