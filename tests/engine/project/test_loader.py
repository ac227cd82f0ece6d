import sqlite3

import pytest

from gatepost.engine.config.yaml_reader import MAX_BYTES, parse_document
from gatepost.engine.errors import Mistakes, Refused
from gatepost.engine.project.lint import all_mistakes
from gatepost.engine.runs.mistake_notices import report_mistakes
from tests.support.projects import ANALYST, LEAD, SALES, SETTINGS


def mistakes(project):
    try:
        found = all_mistakes(project.ws.project(), project.clock.now.date())
    except Mistakes as error:
        found = error.mistakes
    return [str(mistake).removeprefix(f"{project.folder}/") for mistake in found]


def test_mistakes_are_reported_together_with_line_and_suggestion(project):
    project.write(
        "sales.yml",
        """
        schedul: "0 6 * * *"
        source: sales.csv
        steps:
          - name: first
            data_check:
              notify: [analist]
              checks:
                - null_precent: {column: a}
          - name: first
            data_check: {checks: [{row_count: {at_least: 1}}]}
        """,
    )
    assert mistakes(project) == [
        'sales.yml:1: unknown key "schedul". Did you mean "schedule"?',
        'sales.yml:6: "analist" is not a member in gatepost.yml. Did you mean "analyst"?',
        'sales.yml:8: unknown check "null_precent". Did you mean "null_percent"?',
        'sales.yml:9: two steps are called "first". Rename one.',
        "sales.yml:9: two Data Checks are in a row. Put all the checks in one.",
    ]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("checkpoint: {type: alert, notify: []}", "notify: false"),
        ("checkpoint: {type: approval, notify: false}", "can notify nobody"),
        ("checkpoint: {type: approval, quorum: 4}", "only 3 may approve"),
        ("checkpoint: {type: approval, expires_after: soon}", "like 30m"),
        ("checkpoint: {type: alert, quorum: 2}", "asks nobody"),
        ("checkpoint: {type: alert, webhook: 'http://hook.invalid/secret'}", "is an https://"),
        ("output: out/{day}.csv", "{date}"),
        ("output: out/table.docx", "csv"),
        ("output: sales.csv", "overwrite a file that it reads"),
        ("sql: delete from input", "one SELECT"),
        ("sql: select * from inptu", 'Did you mean "input"?'),
        ("sql: select $min_row", 'Did you mean "$min_rows"?'),
        ("sql: select * from read_csv('x.csv')", "cannot reach files"),
        ("python: clean.py:tidy", "clean.py cannot be read"),
        ("data_check: {checks: [{custom: {sql: 'a >'}}]}", "cannot be read"),
        ("data_check: {checks: []}", "at least one"),
        ("remove_duplicates: {only: a, except: b}", "not both"),
        ("columns: {}", "needs one of"),
    ],
)
def test_a_mistake_in_a_step(project, step, said):
    project.write("sales.yml", f"source: sales.csv\nsteps:\n  - name: one\n    {step}\n")
    [found] = mistakes(project)
    assert found.startswith(("sales.yml:3: ", "sales.yml:4: "))
    assert said in found
    assert "secret" not in found


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"#data-ops"', "#data-ops", "gatepost.yml:2: `channel` has no value. If it starts with #"),
        ("name: Finance", "timezone: Europe/Berln", 'Did you mean "Europe/Berlin"?'),
        ("name: Finance", "name: a\nname: b", 'gatepost.yml:2: "name" is given twice'),
        ("name: Finance", "name: a: b", "gatepost.yml:1: this is not YAML"),
        ("name: Finance", "%YAML 1.3\n---\nname: a", "a directive or an escape"),
        ("name: Finance", 'name: "C:\\Udeadbeef"', "a directive or an escape"),
        ("  analyst", "\tanalyst", "Indent with spaces"),
        ("U03ANALYST", "U01LEAD", "belongs to finance-lead already"),
        ("{min_rows: 50000}", "{min_row: 5}", 'Did you mean "min_rows"?'),
        ("{min_rows: 50000}", "{min_rows: lots}", "in production, `at_least` takes a whole number"),
    ],
)
def test_a_mistake_in_the_settings(project, old, new, said):
    project.edit("gatepost.yml", old, new)
    [found] = mistakes(project)
    assert said in found


def test_a_checkpoint_needs_somebody_to_tell(project):
    project.edit("gatepost.yml", 'channel: "#data-ops"\n', "")
    assert "can notify nobody" in mistakes(project)[0]


def test_a_file_that_would_be_ignored_is_a_mistake(project):
    project.write("other.yaml", SALES)
    assert mistakes(project) == ["other.yaml: it is not read. Rename it to end in .yml."]


def test_values_stay_as_they_were_typed():
    raw = parse_document(
        "x", "\n".join(["a: [NO, 010, 16:30, 1.10, ~]", "b: &b {c: 1}", "d: {<<: *b, e: 2}"])
    ).raw
    assert raw == {
        "a": ["NO", "010", "16:30", "1.10", "~"],
        "b": {"c": "1"},
        "d": {"c": "1", "e": "2"},
    }


def test_yaml_as_windows_saves_it(project):
    (project.folder / "sales.yml").write_bytes(SALES.replace("\n", "\r\n").encode("utf-8-sig"))
    assert project.run().status == "waiting"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#" * MAX_BYTES + "\n", "larger than"),
        ("a: " + "[" * 5000, "nests more than"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "values",
        ),
    ],
    ids=["size", "depth", "aliases"],
)
def test_yaml_past_a_limit_is_refused(project, text, said):
    project.write("sales.yml", text)
    assert said in mistakes(project)[0]


def test_set_beats_the_environment_which_beats_the_project(project):
    assert project.run().status == "waiting"
    project.restart(env="production")
    assert project.run().status == "paused"
    assert project.run(overrides={"min_rows": "3"}).status == "waiting"
    with pytest.raises(Refused, match='Did you mean "min_rows"'):
        project.run(overrides={"min_row": "3"})
    with pytest.raises(Mistakes, match="whole number"):
        project.run(overrides={"min_rows": "few"})


def test_only_an_admin_changes_a_runs_parameters(project):
    with pytest.raises(Refused, match="only an admin"):
        project.run(actor=ANALYST, overrides={"min_rows": "0"})
    assert project.run(actor=LEAD, overrides={"min_rows": "0"}).status == "waiting"


def test_an_edit_is_picked_up(project):
    assert project.run().status == "waiting"
    project.edit("sales.yml", "$min_rows", "99")
    assert project.run().status == "paused"


@pytest.mark.parametrize(
    ("file", "broken", "whole"),
    [
        ("sales.yml", "steps: [", SALES),
        ("gatepost.yml", "members: [", SETTINGS),
        ("gatepost.yml", SETTINGS.replace("min_rows", "fewest"), SETTINGS),
    ],
    ids=["pipeline", "settings", "a parameter in use is removed"],
)
def test_a_broken_edit_is_reported_once_and_the_last_good_stays(project, file, broken, whole):
    ws = project.restart(keep_last_good=True)
    ws.project()
    ws.last_good.save()
    project.write(file, broken)
    ws = project.restart(keep_last_good=True)
    assert len(report_mistakes(ws, ws.project())) == 1
    assert report_mistakes(ws, ws.project()) == []
    assert project.run().status == "waiting"
    project.write(file, whole)
    report_mistakes(ws, ws.project())
    # While the pipeline's own definition is in doubt, the admins hear that nobody can approve.
    impasse = [] if broken == "members: [" else ["announcement"]
    assert project.notice_kinds() == ["mistake", "request", *impasse, "recovery"]


def test_a_last_good_definition_is_saved_once_the_state_can_be_written_again(project):
    ws = project.restart(keep_last_good=True)
    ws.project()
    ws.store.execute("pragma max_page_count = 1")
    ws.last_good.put("sales.yml", SALES + "#" * 100_000, SETTINGS)
    with pytest.raises(sqlite3.OperationalError, match="full"):
        ws.last_good.save()
    ws.store.execute("pragma max_page_count = 100000")
    ws.last_good.save()
    assert project.restart().last_good.files() == {"gatepost.yml", "sales.yml"}


@pytest.mark.parametrize("path", ["~no-such-user/out.csv", '"out\\0.csv"'])
def test_a_path_that_cannot_exist_is_a_mistake_in_its_own_file(project, path):
    project.write("other.yml", f"source: sales.csv\nsteps: [{{name: out, output: {path}}}]")
    assert [found.partition(":")[0] for found in mistakes(project)] == ["other.yml"]


def test_a_broken_pipeline_stops_no_other(project):
    project.write("other.yml", "steps: [")
    assert project.run().status == "waiting"
    with pytest.raises(Mistakes, match=r"other\.yml:1"):
        project.run("other")
