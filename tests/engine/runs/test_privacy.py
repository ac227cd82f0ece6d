import json
import re
from datetime import timedelta
from random import Random

import pytest

from gatepost.engine.errors import GatepostError
from gatepost.engine.escalation import Which, acknowledge, escalate
from gatepost.engine.history.audit import trail
from gatepost.engine.history.records import get_run, history
from gatepost.engine.runs.attention import attention
from gatepost.engine.runs.decisions import approve
from gatepost.engine.runs.review.rows import Selection, view_rows
from gatepost.engine.tables.doubtful_names import with_names_masked
from gatepost.engine.tables.pages import MASK, page
from gatepost.engine.tables.query import run_query
from tests.support.markers import HEADER, MARKER, PRIVATE, RECORDS, markers_in, queries
from tests.support.projects import ANALYST, LEAD, gatepost

PEOPLE = "\n".join([HEADER, *RECORDS, ""])


def run(project, *steps, columns=PRIVATE, text=PEOPLE, more=""):
    listed = ", ".join(f"{{name: s{n}, {step}}}" for n, step in enumerate(steps, 1))
    project.write("people.csv", text)
    project.write("p.yml", f"source: people.csv\ncolumns: {columns}\nsteps: [{listed}]\n{more}")
    return project.run("p")


def in_clear(project, position, run=1):
    shown = view_rows(project.ws, Selection(run, position), ANALYST)
    return [name for name, cell in zip(shown.columns, shown.rows[0], strict=True) if cell != MASK]


def python(project, code):
    project.write("step.py", f"def step(df):\n    {code}\n    return df\n")
    return "python: 'step.py:step'"


def test_no_generated_query_unmasks_a_private_cell(project, tmp_path):
    source, carried = run(project).tables["source"], 0
    for number, sql in enumerate(queries(Random(5), 78)):
        tables, into = {"input": source, "source": source}, tmp_path / f"{number}"
        try:
            made = run_query(sql, tables, into, parameters={}, zone="UTC", timeout=timedelta(1))
        except GatepostError as error:
            assert markers_in(error.message) == [], sql
            continue
        carried += any(column.private for column in made.columns)
        assert markers_in(page(with_names_masked(made, tmp_path / f"{number}n"), 20)) == [], sql
    assert carried > 50


@pytest.mark.parametrize(
    ("sql", "public"),
    [
        ("select * from input", ["id", "name", "amount"]),
        ("select name.upper() as a, ssn.upper() as b from input", ["a"]),
        ("select name as ssn2, ssn as name from input where ssn <> ''", ["ssn2"]),
        ("select count(*) as n, sum(amount), max(pin) from input", ["n", "sum(amount)"]),
        ("with c as (select id as k, ssn from input) select c.* from c", ["k"]),
        ("select id, name from input union all select id, ssn from input", ["id"]),
        ("select id, v from input, (values (1)) t(v)", ["id", "v"]),
        ("select a.id, b.ssn from input a join source b using (id)", ["id"]),
        ("select (select max(id) from source) as top, pin from input", ["top"]),
        ("select row_number() over (order by id) as n, 'x' as k, pin from input", ["n", "k"]),
    ],
)
def test_what_is_traced_to_public_columns_stays_in_clear(project, sql, public):
    run(project, f"sql: {json.dumps(sql)}")
    assert in_clear(project, 1) == public


@pytest.mark.parametrize(
    ("code", "public"),
    [
        ("df = df[df.id > 1][::-1].reset_index(drop=True)", ["id", "name", "amount"]),
        ("df['name'] = df.ssn; df['new'] = 1", ["id", "amount"]),
        ("df['amount'] = (df.pin % 3) - 1", ["id", "name"]),
    ],
)
def test_after_python_only_what_was_left_as_it_was_is_public(project, code, public):
    run(project, python(project, code))
    assert in_clear(project, 1) == public


def test_a_step_can_vouch_for_a_column_until_today_takes_that_back(project):
    vouch = ", columns: {ssn: {private: false}}"
    run(project, f"sql: 'select md5(ssn) as ssn, pin from input'{vouch}")
    assert in_clear(project, 1) == ["ssn"]
    project.edit("p.yml", vouch, "")
    assert in_clear(project, 1) == []


def test_a_later_mark_follows_the_column_through_earlier_runs_and_a_removed_one_holds(project):
    steps = [
        "sql: 'select id, ssn as tax_id, pin from input'",
        python(project, "df['x'] = df.tax_id"),
    ]
    run(project, *steps, columns="{pin: {private: true}}")
    assert in_clear(project, 2) == ["id", "tax_id"]
    project.edit("p.yml", "{pin:", "{ssn:")
    assert in_clear(project, 1) == in_clear(project, 2) == ["id"]


@pytest.mark.parametrize("served", [True, False])
@pytest.mark.parametrize("fate", ["typo", "removed"])
def test_rows_stay_masked_while_the_definition_cannot_be_read(project, fate, served):
    project.restart(keep_last_good=served)
    run(project, "sql: 'select ssn::integer from input'", columns="{}")
    assert MARKER in project.cli("show", 1, "--detail").out
    project.edit("p.yml", "columns: {}", "columns: {ssn: {privat: true}}")
    if fate == "removed":
        (project.folder / "p.yml").unlink()
    assert in_clear(project, 0) == []
    assert "Every value is masked" in project.cli("rows", 1, "source").err
    assert "withheld" in project.cli("show", 1, "--detail").out


def test_a_private_column_that_comes_under_another_name_is_masked(project):
    columns = "{id: id, name: text, ssn: {private: true}, amount: number}"
    text = PEOPLE.replace("ssn", "social")
    found = run(project, columns=columns, text=text, more="controls: [schema_drift: {}]")
    assert '"social" and "pin" are not registered' in found.message
    assert in_clear(project, 0) == ["id", "name", "amount"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name,city,ssn,team\nA,B,C,D\n", 'The column "team" is not registered'),
        ("name,town,ssn\nA,B,C\n", 'The column "town" is not registered'),
        (f"Ann,city,{MARKER}\nA,B,C\n", "2 other columns are not registered"),
        ("name,city,ssn,k078-05-1120\nA,B,C,D\n", "1 other column is not registered"),
    ],
)
def test_schema_drift_names_only_what_is_shown_to_be_a_header(project, text, words):
    columns = "{name: text, city: text, ssn: text}"
    assert (
        words
        in run(project, columns=columns, text=text, more="controls: [schema_drift: {}]").message
    )


def test_a_misspelt_column_still_gets_its_suggestion(project):
    found = run(project, "data_check: {checks: [unique: {column: amuont}]}", columns="{}")
    assert 'Did you mean "amount"?' in found.steps[0].checks[0].message


def test_a_request_counts_the_changed_names_that_may_be_cells(project):
    ask = "checkpoint: {type: approval}"
    project.finish(
        approve(project.ws, run(project, ask, columns="{}", text="Ann,Rome\nA,B\n").id, LEAD)
    )
    changes = dict(run(project, ask, columns="{}", text="Bob,Rome\nA,B\n").hold.evidence.changes)
    assert changes["Columns"] == "1 column added; 1 column removed"


@pytest.mark.parametrize("mark", ["{pin: {private: true}}", "{pin: {privat: true}}"])
def test_a_later_mark_masks_the_figures_that_a_run_stored(project, mark):
    steps = [
        "sql: 'select pin as pay, amount from input'",
        "data_check: {checks: [anomaly: {metric: sum, column: pay}]}",
        "checkpoint: {type: approval, compare: [pay, amount]}",
    ]
    more = (
        "read: {trailer: [total]}\n"
        "controls: [completeness: {step: s1, sum: {pay: trailer.total}, on_fail: flag}]"
    )
    run(project, *steps, columns="{}", text="pin,amount\n77701,5\n77702\n", more=more)

    def places():
        ws = project.ws
        shown = {
            "show": project.cli("show", 1).out,
            "json": project.cli("show", 1, "--json").out,
            "history": history(ws),
            "notices": project.notices(),
            "attention": attention(ws, ws.project()),
            "audit": list(trail(ws)),
        }
        return [name for name, said in shown.items() if re.search("77,?70", str(said))]

    assert len(places()) == 6
    project.edit("p.yml", "columns: {}", f"columns: {mark}")
    assert places() == []
    totals = dict(get_run(project.ws, 1).hold.evidence.changes)
    assert (totals["Total pay"], totals["Total amount"]) == (
        MASK,
        "5" if "private" in mark else MASK,
    )


def test_a_later_mark_masks_a_total_wherever_another_notice_or_entry_repeats_it(project):
    project.edit("gatepost.yml", "members:", "escalate: [{after: 1m, notify: analyst}]\nmembers:")
    more = "read: {trailer: [total]}\ncontrols: [completeness: {sum: {pin: trailer.total}}]"
    project.write("p.yml", f"source: people.csv\ncolumns: {{}}\n{more}")

    def deliver(day):
        project.write("people.csv", f"pin,amount\n7770{day},5\n77703\n")
        project.run("p", batch=f"2027-01-0{day}")

    def is_said_once_private():
        project.edit("p.yml", "{}", "{pin: {private: true}}")
        said = str([project.notices(), list(trail(project.ws))])
        project.edit("p.yml", "{pin: {private: true}}", "{}")
        return re.search("77,?70", said)

    deliver(1), deliver(2)
    project.clock.forward(minutes=2)
    escalate(project.ws, project.ws.project())
    acknowledge(project.ws, Which(run=1), LEAD)
    assert not is_said_once_private()
    deliver(3)
    assert project.notice_kinds() == ["control", "control", "escalation", "recovery"]
    assert not is_said_once_private()


@pytest.mark.parametrize(
    "step",
    [
        "checkpoint: {type: approval, compare: [pin]}",
        "data_check: {checks: [anomaly: {metric: mean, column: pin}]}",
    ],
)
def test_validate_finds_a_figure_that_is_asked_of_a_private_column(project, step):
    run(project, step)
    assert '"pin" is private' in str(project.cli("validate"))
    run(project, "sql: 'select pin from input', columns: {pin: {private: false}}", step)
    assert project.cli("validate").code == 0


@pytest.mark.parametrize(
    ("last", "more", "public"),
    [
        ("", "", ["id"]),
        ("k078-05-1120", "", ["id"]),
        ("team", "controls: [schema_drift: {}]", ["id"]),
        ("team", "", ["id", "team"]),
    ],
)
def test_a_column_that_nobody_expected_is_masked_beside_private_ones(project, last, more, public):
    columns = "{id: id, ssn: {private: true}}"
    run(project, columns=columns, text=f"id,ssn,{last}\n1,a,{MARKER}\n", more=more)
    assert in_clear(project, 0) == public


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("k.json", '{"KEY": [{"id": 1}], "b": [{"id": 2}]}', PRIVATE),
        ("k.json", '{"KEY@example.com": [{"id": 1}], "b": [{"id": 2}]}', "{}"),
        ("k.xml", "<r><KEY><id>1</id></KEY><b><id>2</id></b></r>", PRIVATE),
        ("k.json", '[{"id": {"KEY": 1, "KEY": 2}}]', "{}"),
        ("k.jsonl", '{"id": 1}\n{"KEY.a": 1, "KEY": {"a": 2}}\n', "{}"),
    ],
)
def test_a_refusal_quotes_no_key_that_may_be_a_cell(project, name, text, columns):
    file = project.write(name, text.replace("KEY", MARKER))
    project.write("p.yml", f"source: {name}\ncolumns: {columns}")
    found = project.run("p")
    assert (found.status, markers_in(found.message)) == ("failed", [])
    assert MARKER in str(
        gatepost("check", file, project.write("c/checks.yml", "checks: [unique: {column: id}]"))
    )
