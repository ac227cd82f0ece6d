import shutil
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest

from gatepost.bot.views.pack.archive import write_pack
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.audit import trail
from gatepost.engine.maintenance.backup import back_up, restore
from gatepost.engine.maintenance.retention import prune
from tests.support.feeds import DUE_AT_SIX, ExampleFeed
from tests.support.month_end import CLOSE, close_november
from tests.support.projects import ANALYST, LEAD


def pack(project, pipeline="close", since=None, until=None, actor=LEAD):
    """Returns the report, and the text of every file, with workbooks unpacked."""
    report = write_pack(project.ws, pipeline, since, until, actor, Path("pack.zip"))

    def texts(zipped, folder=""):
        for name in zipped.namelist():
            yield folder + name, zipped.read(name).decode(errors="replace")
            if name.endswith(".xlsx"):
                yield from texts(zipfile.ZipFile(zipped.open(name)), f"{name}/")

    return report, dict(texts(zipfile.ZipFile("pack.zip")))


def test_a_column_made_private_since_is_in_no_file(project):
    close_november(project)
    assert sum("Birchwood" in text for text in pack(project)[1].values()) >= 3
    project.edit("close.yml", "steps:", "columns: {payee: {private: true}}\nsteps:")
    report, files = pack(project)
    assert not [name for name, text in files.items() if "Birchwood" in text]
    assert (report.masked, report.withheld) == (3, 1) and "not the originals" in files["index.html"]
    assert "INV-2,••••" in files["runs/1/inputs/source.masked.csv"]
    assert files["runs/1/inputs/bank.csv"] == (project.folder / "bank.csv").read_text()
    assert report.sha256 in list(trail(project.ws))[-1].detail


def test_it_says_that_a_restore_has_left_a_gap(project, tmp_path):
    project.run()
    back_up(project.ws, tmp_path / "backup", LEAD)
    project.clock.forward(days=2)
    shutil.rmtree(project.ws.state)
    restore(project.restart(), tmp_path / "backup", LEAD)
    project.clock.forward(days=2)
    for day, said in (("03", False), ("05", True), ("07", False)):
        index = pack(project, "sales", f"2027-01-{day}", f"2027-01-{day}")[1]["index.html"]
        assert ("This pack has a gap" in index) is said


def test_it_obeys_access(project):
    close_november(project)
    project.edit("close.yml", "steps:", "access: [controller]\nsteps:")
    with pytest.raises(GatepostError):
        pack(project, actor=ANALYST)


@pytest.mark.parametrize(("own", "removed"), [("", True), ("retention: 400d\n", False)])
def test_it_says_what_retention_removed_and_how_the_rules_changed(project, own, removed):
    close_november(project, CLOSE.partition("  - name: mail")[0])
    project.edit("close.yml", "steps:", f"{own}steps:")
    project.edit("close.yml", "quorum: 2", "quorum: 1, webhook: 'https://127.0.0.1/s3cret'")
    project.run("close", batch="2026-12-31")
    project.clock.forward(days=40)
    prune(project.ws, timedelta(0))
    _, files = pack(project)
    assert ("Retention has removed 3 files" in files["index.html"]) is removed
    assert ("runs/1/outputs/close-2026-11-30.xlsx" in files) is not removed
    assert "Between run 1 and run 2" in files["index.html"] and "s3cret" not in str(files)
    assert pack(project, since="2026-12-01", until="2026-12-31")[0].runs == 1


def test_it_lists_missed_deadlines(project):
    feed = ExampleFeed(project)
    feed.define(DUE_AT_SIX, name="claims")
    feed.tick()
    feed.tick("03 11:00")
    assert ">Missing<" in pack(project, "claims")[1]["index.html"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("slaes", "--output", "a.zip"),
        ("sales", "--output", "a.csv"),
        ("sales", "--output", "nowhere/a.zip"),
        ("sales", "--output", "a.zip", "--since", "Q1"),
        ("sales", "--output", "a.zip", "--since", "2027-02-01", "--until", "2027-01-01"),
    ],
)
def test_a_refusal_leaves_no_file(project, arguments):
    assert project.cli("evidence", *arguments, "--json").json["status"] == "refused"
    assert [path.name for path in Path().iterdir()] == ["project"]


@pytest.mark.parametrize(
    ("before", "other"),
    [
        ("", "bank"),
        ("{name: b, sql: select upper(x) as who from bank}, {name: s, sql: from source},", "b"),
    ],
)
def test_a_column_that_is_matched_with_a_private_one_is_masked_too(project, before, other):
    project.write("pay.csv", "emp,note\nSECRET,=1+2\n")
    project.write("bank.csv", f"{'x' if before else 'who'},n\nSECRET,1\n")
    project.write(
        "pay.yml",
        "source: pay.csv\ninputs: {bank: bank.csv}\ncolumns: {emp: {private: true}}\n"
        f"steps: [{before} {{name: c, data_check: {{checks: [match: {{with: {other}, "
        "key: {emp: who}}]}}, {name: out, output: out/pay.csv}]",
    )
    assert project.run("pay").status == "succeeded"
    _, files = pack(project, "pay")
    assert not [name for name, text in files.items() if "SECRET" in text]
    assert "••••,'=1+2" in files["runs/1/outputs/pay.masked.csv"]
