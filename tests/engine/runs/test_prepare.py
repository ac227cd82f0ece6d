import pytest

from gatepost.engine.runs.rerun import rerun
from tests.support.feeds import PUBLISH, ROWS, ExampleFeed
from tests.support.pgp import example
from tests.support.projects import ANALYST

PIPELINE = "source: sales.csv\nprepare: open.py:it\nsteps: [{name: out, output: out.csv}]"
UPPER = """
def it(path, folder):
    (folder / "plain.csv").write_text(path.read_text().replace("DE", "{}"))
    path.write_text("spoilt")
    return folder / "plain.csv"
"""


def test_the_manuals_example_decrypts_and_refuses_a_file_that_was_cut_off(project, encrypt):
    feed = ExampleFeed(project)
    project.write("pgp.py", example("python", "pgp.py"))
    rest = 'prepare: pgp.py:decrypt\nsteps: [{name: out, output: "out/{date}.csv"}]'
    feed.define(files="claims_{date}.csv.gpg", rest=rest)
    (feed.landing / "claims_2027-05-02.csv.gpg").write_bytes(encrypt(ROWS))
    (feed.landing / "claims_2027-05-03.csv.gpg").write_bytes(encrypt(ROWS * 50)[:-10])
    whole, cut = feed.tick()
    assert (whole.status, project.output("out/2027-05-02.csv")) == (
        "succeeded",
        [["1", "10"], ["2", "20"]],
    )
    assert (cut.status, project.output("out/2027-05-03.csv")) == ("failed", None)
    assert "pgp.py:decrypt raised CalledProcessError at pgp.py, line" in cut.message
    assert "gpg:" in cut.detail


def test_the_same_rows_encrypted_anew_are_flagged_as_a_repeat(project, encrypt):
    feed = ExampleFeed(project)
    project.write("pgp.py", example("python", "pgp.py"))
    feed.define(files="claims_{date}.csv.gpg", rest=f"prepare: pgp.py:decrypt\n{PUBLISH}")
    for day, rows in ((1, ROWS), (2, ROWS), (3, f"{ROWS}3,30\n")):
        (feed.landing / f"claims_2027-05-0{day}.csv.gpg").write_bytes(encrypt(rows))
    assert [run.repeats for run in feed.tick()] == [None, 1, None]


def test_the_code_is_part_of_the_fingerprint_and_a_rerun_reads_the_delivered_file(project):
    project.write("open.yml", PIPELINE)
    project.write("open.py", UPPER.format("AT"))
    first = project.run("open")
    assert project.output("out.csv")[0][1] == "AT"
    project.write("open.py", UPPER.format("CH"))
    second = project.finish(rerun(project.ws, first.id, "out", ANALYST))
    assert second.fingerprint != first.fingerprint
    assert project.output("out.csv")[0][1] == "CH"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "(folder / 'x.csv').touch(); return folder / 'x.csv'",
            "sales.csv: open.py:it made an empty file of it",
        ),
        ("return None", "must return the path of a file"),
        ("raise ValueError(path.read_text())", "raised ValueError at open.py, line 2"),
    ],
)
def test_a_function_that_goes_wrong_fails_the_run_and_quotes_no_cell(project, body, words):
    project.write("open.yml", PIPELINE)
    project.write("open.py", f"def it(path, folder):\n    {body}\n")
    run = project.run("open")
    assert run.status == "failed" and words in run.message and "10.50" not in run.message


def test_validate_finds_a_missing_file(project):
    project.write("open.yml", PIPELINE)
    outcome = project.cli("validate")
    assert outcome.code and "open.yml:2" in outcome.out + outcome.err
