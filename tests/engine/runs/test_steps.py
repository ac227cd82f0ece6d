import json

import pytest

from gatepost.engine.runs.decisions import approve
from gatepost.engine.runs.review.rows import Selection, view_rows
from tests.support.projects import LEAD


@pytest.fixture
def through(project):
    def run(data, *steps, head=""):
        project.write("t.csv", data)
        listed = "".join(f"  - {{name: s{n}, {step}}}\n" for n, step in enumerate(steps, 1))
        project.write(
            "t.yml",
            f"source: t.csv\n{head}\nsteps:\n{listed}  - {{name: out, output: out/revenue.csv}}\n",
        )
        return project.run("t")

    return run


def sql(text):
    return f"sql: {json.dumps(text)}"


def test_sql_sees_inputs_earlier_steps_and_parameters(project, through):
    project.write("names.csv", "id;name\n1;one\n2;two\n")
    query = """
        select name, (select count(*) from source) as n, '$min_rows' as text, $date as day
        from s1 join names using (id) where id >= $min_rows; -- the end
    """
    through(
        "id\n1\n2\n3\n",
        sql("from input limit 2"),
        sql("select 1"),
        sql(query),
        head="inputs: {names: names.csv}",
    )
    assert project.output() == [["two", "3", "$min_rows", "2027-01-04"]]


def test_sums_stay_exact(project, through):
    through("n,empty\n9007199254740993,\n0,\n", sql("select sum(n), sum(empty) from input"))
    assert project.output() == [["9007199254740993", ""]]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("select nope from input", '"nope"'),
        ("select note::int from input", "does not fit"),
        ("select error(note) from input", "could not compute"),
        ("select 1; select 2", "one SELECT"),
        ("copy input to 'x.csv'", "one SELECT"),
        ("select * from 't.csv'", "no table"),
        ("select * from read_text('t.csv')", "cannot reach files"),
        ("select note, note from input", "two columns"),
        ("select max(n) from input", "not all of its values"),
        ("select max(day) from input", "date_format"),
        ("with a as (select day as d from input) from a order by d", "date_format"),
    ],
)
def test_bad_sql_fails_the_run_and_quotes_no_cell(project, through, query, said):
    run = through("note,day,n\nhidden-cell,01/02/2026,10\nb,01/02/2026,TBD\n", sql(query))
    assert (run.status, run.steps[0].status, project.output()) == ("failed", "failed", None)
    assert said in run.message
    assert "hidden-cell" not in run.message + repr(project.notices()[0].lines)


def test_ambiguity_survives_a_step(through):
    check = "data_check: {checks: [{custom: {sql: \"d > '2026-01-01'\"}}]}"
    run = through(
        "day\n01/02/2026\n", sql("select day as d from input"), "remove_duplicates: {}", check
    )
    assert "date_format" in run.steps[2].checks[0].message


def test_a_query_has_a_time_limit(through):
    run = through("a\n1\n", sql("select sum(range) from range(1000000000000)"), head="timeout: 1s")
    assert "ran out of time" in run.message


def test_a_steps_columns_type_what_it_makes(through):
    assert '"total"' in through("a\n1\n", sql("from input") + ", columns: {total: number}").message


@pytest.mark.parametrize(
    ("query", "shown"),
    [
        ("select id, email as contact from input", ("1", "••••")),
        (
            "with a as (select id, upper(email) e from input) select id + 1 as n, e || '!' from a",
            ("2", "••••"),
        ),
        (
            "select id::text as a from input where false union all select email from input",
            ("••••",),
        ),
        ("select t from input t", ("••••",)),
        ("select b from input t(a, b)", ("••••",)),
        ("select #2 as x from input", ("••••",)),
        ("select (select max(email) from input) as x", ("••••",)),
        ("select email as id from input", ("••••",)),
        ("select * rename (email as x) from input", ("1", "••••")),
        ("select count(*) as n from input where email is not null", ("1",)),
    ],
)
def test_private_columns_stay_masked_under_any_name(project, through, query, shown):
    run = through(
        "id,email\n1,a@example.com\n", sql(query), head="columns: {email: {private: true}}"
    )
    assert view_rows(project.ws, Selection(run.id, 1), LEAD).rows == (shown,)


@pytest.mark.parametrize(
    ("options", "kept"),
    [("{}", "12345"), ("{only: [k]}", "345"), ("{except: [n]}", "1345"), ("{only: K}", "345")],
)
def test_remove_duplicates_keeps_the_last_in_file_order(project, through, options, kept):
    through("n,k,v\n1,a,x\n2,,y\n3,b,x\n4, ,y\n5,a,z\n", f"remove_duplicates: {options}")
    assert "".join(row[0] for row in project.output()) == kept


def test_remove_duplicates_over_many_row_groups(project, through):
    many = sql("select range as n, range % 1000 as k from range(400000)")
    through("a\n1\n", many, "remove_duplicates: {only: k}")
    assert [int(row[0]) for row in project.output()] == list(range(399000, 400000))


def test_python_gets_ordinary_types_and_passes_values_on_unchanged(project, through):
    project.write("code/rates.py", "VAT = 2.0")
    project.write(
        "code/tidy.py",
        """
        from rates import VAT
        def tidy(frame):
            print("chatter")
            return frame.assign(gross=frame.amount * VAT, year=frame.day.dt.year)[::-1]
        """,
    )
    data = (
        "id,n,amount,fine,day\n"
        "007,9007199254740993,10.50,0.12345678901234567891,2027-01-04\n"
        "8,,0.10,,2028-01-04\n"
    )
    through(data, "python: 'code/tidy.py:tidy'")
    assert project.output() == [
        ["8", "", "0.10", "", "2028-01-04", "0.2", "2028"],
        [
            "007",
            "9007199254740993",
            "10.50",
            "0.12345678901234567891",
            "2027-01-04",
            "21.0",
            "2027",
        ],
    ]


def test_python_runs_the_copy_that_was_approved(project, through):
    project.write("sums.py", "def sums(frame):\n    return frame.groupby('k').sum()\n")
    run = through("k,n\na,1\na,2\n", "checkpoint: {type: approval}", "python: 'sums.py:sums'")
    project.write("sums.py", "def sums(frame):\n    return frame\n")
    project.finish(approve(project.ws, run.id, LEAD))
    assert project.output() == [["a", "3"]]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise KeyError(frame.note[0])", "raised KeyError at bad.py, line 3"),
        ("return None", "must return a DataFrame"),
        ("os._exit(0)", "ended the process"),
        ("os.kill(os.getpid(), 9)", "perhaps for lack of memory"),
    ],
)
def test_python_that_goes_wrong_fails_that_run_alone(project, through, body, said):
    project.write("bad.py", f"import os\ndef bad(frame):\n    {body}\n")
    run = through("note\nhidden-cell\n", "python: 'bad.py:bad'")
    assert (run.status, said in run.message, "hidden-cell" in run.message) == (
        "failed",
        True,
        False,
    )


def test_python_has_a_time_limit(project, through):
    project.write("slow.py", "def slow(frame):\n    while True: pass\n")
    assert (
        "ran out of time" in through("a\n1\n", "python: 'slow.py:slow'", head="timeout: 1s").message
    )


def test_sql_finds_columns_by_loose_names(project, through):
    query = (
        "select upper(input.full_name), unitprice * 2 as unit_price from input order by unit_price"
    )
    through("Full Name,Unit Price\nb,2\né,1\n", sql(query))
    assert project.output() == [["É", "2"], ["B", "4"]]
