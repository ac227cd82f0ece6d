"""Plants a marker in private cells and in the first record of files that have no header.

It goes through generated steps and failures of every kind, and must turn up nowhere.
"""

import json
import logging
from contextlib import suppress
from random import Random

import pytest

from gatepost.bot.views.json_output import to_json
from gatepost.bot.views.results import run_report
from gatepost.engine.editing.review import review
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.audit import trail
from gatepost.engine.runs.decisions import approve
from gatepost.engine.runs.review.privacy import error_detail
from gatepost.engine.runs.review.rows import Selection, download_rows, view_rows
from tests.support.markers import (
    HEADER,
    MARKER,
    NUMBER,
    PYTHON,
    RECORDS,
    markers_in,
    queries,
)
from tests.support.model_server import ModelServer, says
from tests.support.projects import ANALYST, LEAD

PEOPLE = "\n".join([HEADER, *RECORDS, ""])
ASK = {"checkpoint": {"type": "approval", "webhook": "env:HOOK", "email": "always"}}
CHECKS = [
    {"value_range": {"column": "pin", "at_most": 5}},
    {"value_range": {"column": "ssn", "at_most": 5}},
    {"allowed_values": {"column": "ssn", "values": ["x"]}},
    {"allowed_values": {"column": "name", "from": "source.ssn"}},
    {"pattern": {"column": "ssn", "matches": "x"}},
    {"unique": {"column": "sn"}},
    {"not_null": {"column": "name", "where": "cast(ssn as integer) > 0"}},
    {"custom": {"sql": "max(pin) < 5"}},
    {"freshness": {"column": "ssn", "max_age": "1d"}},
    {"anomaly": {"metric": "mean", "column": "pin"}},
    {"match": {"with": "source", "key": {"name": "ssn"}, "sum": {"amount": "pin"}}},
    {"query": {"sql": "select ssn.upper() as name from input"}},
    {"query": {"sql": "select * from (pivot input on ssn using sum(amount) group by id)"}},
    {"query": {"sql": "select ssn::integer from input"}},
]


def checking(*checks, **options):
    return {"data_check": {"checks": checks, "email": "always", **options}}


def step_cases():
    for sql in list(queries(Random(11), 39))[::-4]:
        yield PEOPLE, {"steps": [{"sql": sql}, ASK]}


def python_cases():
    for number in range(len(PYTHON)):
        later = checking({"unique": {"column": "nothing"}}, on_fail="flag")
        yield (
            PEOPLE,
            {"steps": [{"python": f"code.py:step{number}"}, later if number % 2 == 0 else ASK]},
        )


def failure_cases():
    yield PEOPLE, {"steps": [checking(*CHECKS)]}
    yield PEOPLE, {"steps": [checking(CHECKS[0], on_fail="quarantine")]}
    yield PEOPLE, {"steps": [{"checkpoint": {"type": "approval", "compare": ["pin"]}}]}
    yield PEOPLE, {"steps": [{"sql": "from input", "columns": {"ssn": "date"}}]}
    yield PEOPLE, {"columns": {"ssn": {"type": "integer", "private": True}}}
    for damage in (f"4,{MARKER}\n", f'4,"{MARKER},5,6\n', f"4,a,{MARKER},5,6,{MARKER}\n"):
        yield PEOPLE + damage, {"controls": [{"structure": {}}]}
    totals = {"completeness": {"exactly": "trailer.count", "sum": {"amount": "trailer.count"}}}
    using = [{"sql": "select * from trailer"}]
    widths = {"widths": {"pin": 7, "ssn": 10}, "trailer": {"count": 7, "rest": 10}}
    yield PEOPLE, {"read": {"trailer": ["a", "b", "c", "count", "d"]}, "controls": [totals]}
    yield PEOPLE, {"read": {"trailer": list("abcde")}, "steps": using}
    yield f"{NUMBER}1{MARKER}\n" * 3, {"read": widths, "controls": [totals]}
    bare = "\n".join([*RECORDS, ""])
    names = {"header": False, "names": HEADER.split(",")}
    yield bare, {"read": names | {"leader": list("abcde")}, "steps": [{"sql": "from leader"}]}
    yield bare, {"read": names, "steps": [checking(*CHECKS[:3])]}
    yield bare, {"read": {"header": False, "names": ["ssn", "pin"]}}


def headerless_cases():
    random = Random(3)
    rest = "Bob,Paris,x-2\nCy,Oslo,x-3\n"
    texts = [
        f"Ann,Rome,{MARKER}\n{rest}",
        f"{MARKER.lower()},city,{MARKER}-1\n{rest}",
        f"{MARKER},Rome,{MARKER}\n{rest}",
        f"Ann,Rome,{MARKER}\nBob,Paris,2\nCy,Oslo,3\n",
        f'Ann,"Rome ""{MARKER}"". So",{NUMBER}\n{rest}',
        f"Ann  Rome  {MARKER}\nBob  Paris x-2\n",
    ]
    registered = {"name": "text", "city": "text", "ssn": {"private": True}}
    drift = [{"schema_drift": {"on_fail": "flag"}}, {"structure": {}}]
    uses = [
        checking({"unique": {"column": "ssn"}}, {"custom": {"sql": "name <> ''"}}),
        checking({"query": {"sql": "select ssn from input"}}),
        {"sql": "select input.ssn, name from input"},
        {"remove_duplicates": {"only": ["ssn"]}},
        {"checkpoint": {"type": "approval", "compare": ["amount"]}},
    ]
    for text in texts:
        yield text, {"columns": registered}
        yield text, {"columns": registered, "controls": drift, "steps": [random.choice(uses)]}
        for use in random.sample(uses, 2):
            yield text, {"columns": {}, "steps": [use]}


def masked_views(project, run, scratch):
    """What a member can see of the run, where its pipeline has private columns."""
    yield error_detail(project.ws, run)
    selections = [Selection(run.id, position) for position in range(len(run.steps) + 1)]
    for step in run.steps:
        selections += [Selection(run.id, step.position, c.id) for c in step.checks if c.violations]
        selections += [Selection(run.id, step.position, quarantined=True)]
    for selection in selections:
        with suppress(GatepostError):
            yield view_rows(project.ws, selection, ANALYST)
            last = selection
    if run.tables:
        download_rows(project.ws, last, ANALYST, scratch / f"{run.id}.csv", "rows.csv")
        yield (scratch / f"{run.id}.csv").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("cases", [step_cases, python_cases, failure_cases, headerless_cases])
def test_the_marker_turns_up_nowhere(idle_site, receiver, monkeypatch, caplog, tmp_path, cases):
    site, project, said = idle_site, idle_site.project, []
    monkeypatch.setenv("HOOK", receiver.url)
    caplog.set_level(logging.DEBUG, "gatepost")
    functions = (f"def step{n}(df):\n    {code}\n    return df\n" for n, code in enumerate(PYTHON))
    project.write("code.py", "".join(functions))
    private = {name: {"private": True} for name in ("ssn", "pin")}
    with ModelServer(answer=lambda _: says("nothing > 0")) as model:
        for number, (text, definition) in enumerate(cases()):
            steps = [
                {"name": f"s{n}", **step} for n, step in enumerate(definition.get("steps", ()))
            ]
            definition = {"source": f"{number}.csv", "columns": private, **definition}
            project.write(f"{number}.csv", text)
            project.write(f"p{number}.yml", json.dumps(definition | {"steps": steps}))
            run = project.run(f"p{number}")
            said += [to_json(run_report(run))]
            said += masked_views(project, run, tmp_path) if definition["columns"] else ()
            if cases is not step_cases and number % 3 == 0:
                with suppress(GatepostError):
                    words = "whatever seems odd to an actuary should be stopped"
                    found = review(project.ws, run.pipeline, words, ANALYST, model=model.model())
                    said += [found.draft] if definition["columns"] else []
    site.start("http", **site.mailbox.env()).deliver()
    site.slack.wait(lambda: not project.ws.store.value("select count(*) from outbox where pending"))
    site.lead.open_home()
    places = {
        "Slack": [call.arguments for call in site.slack.calls],
        "mail": [mail.subject + mail.text + mail.html for mail in site.mailbox.mails],
        "webhook": [post.body for post in receiver.posts],
        "log": caplog.messages,
        "audit trail": list(trail(project.ws)),
        "model": model.requests,
        "views": said,
    }
    assert [
        (place, m) for place, texts in places.items() for t in texts for m in markers_in(t)
    ] == []
    unused = {step_cases: {"model"}, python_cases: set()}.get(cases, {"webhook"})
    assert {place for place, texts in places.items() if not texts} == unused


def test_slack_and_the_pages_withhold_an_errors_own_words(idle_site):
    site, project = idle_site.start("http"), idle_site.project
    project.write("sales.csv", PEOPLE)
    project.write("sales.yml", "source: sales.csv\ncolumns: {ssn: {type: integer, private: true}}")
    site.run()
    site.analyst.click(site.ops.wait_for("The run failed"), "Show error")
    for text in (site.analyst.wait_for_modal("withheld").text, site.member().get("/runs/1").text):
        assert "withheld" in text and markers_in(text) == []


def test_names_made_from_values_stay_out_of_a_request(idle_team):
    project = idle_team.project
    project.write("sales.csv", "k,v\na,1\n")
    project.write("code.py", "def wide(df):\n    return df.set_index('k').T\n")
    pivot = {"name": "wide", "python": "code.py:wide"}
    steps = [pivot, {"name": "ask", "checkpoint": {"type": "approval"}}]
    project.write("sales.yml", json.dumps({"source": "sales.csv", "steps": steps}))
    project.finish(approve(project.ws, project.run().id, LEAD))
    project.write("sales.csv", f"k,v\na,1\n{MARKER},2\n")
    idle_team.run()
    assert markers_in(idle_team.ops.wait_for("1 column added").text) == []
