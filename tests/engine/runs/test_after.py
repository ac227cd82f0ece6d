import pytest

from gatepost.engine.errors import Refused
from gatepost.engine.history.records import get_run
from gatepost.engine.notices.problems import open_problems
from gatepost.engine.overview import overview
from gatepost.engine.runs.acts import Act, offer
from gatepost.engine.runs.chains.dependents import follow_upstream, start_awaited
from gatepost.engine.runs.decisions import approve, cancel, reject, release, withdraw
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.schedule import due_slots, run_slot
from gatepost.engine.runs.unpublished import dismiss_pipeline
from tests.support.feeds import PUBLISH, ExampleFeed
from tests.support.projects import GOOD, LEAD

DAY = "2027-01-04"
PRICES = 'source: sales.csv\nsteps: [{name: out, output: "prices/{date}.csv"}]'
VALUATION = """
after: [prices]
source: "prices/{date}.csv"
steps:
  - {name: out, output: "values/{date}.csv"}
"""


@pytest.fixture(autouse=True)
def _pipelines(project):
    project.write("prices.yml", PRICES)
    project.write("valuation.yml", VALUATION)


def follow(project):
    """Does what the scheduler does, after a restart. Returns the runs that it made."""
    ws = project.restart()
    for name, slot in due_slots(ws, ws.project()).items():
        run_slot(ws, name, slot, ws.now())
    return [project.finish(start_awaited(ws, name)) for name in follow_upstream(ws, ws.project())]


def valuation(project):
    return next(p for p in overview(project.ws).pipelines if p.name == "valuation")


def test_yesterdays_publication_does_not_start_todays_batch(project):
    project.run("prices", batch="2027-01-03")
    assert [(run.batch, run.trigger) for run in follow(project)] == [("2027-01-03", "after")]
    idle = project.cli("run", "valuation", "--batch", DAY, "--json")
    assert (idle.code, idle.json["status"]) == (3, "idle")
    assert idle.json["message"] == f"Batch {DAY} is waiting for prices to publish it."
    assert follow(project) == []
    project.run("prices")
    assert [(run.batch, run.status) for run in follow(project)] == [(DAY, "succeeded")]
    assert follow(project) == []


def test_it_waits_for_each_and_one_with_no_batch_counts_for_its_day(project):
    project.write("rates.yml", "source: sales.csv")
    project.edit("valuation.yml", "[prices]", "[prices, rates]")
    project.run("prices")
    assert follow(project) == []
    assert valuation(project).waits_for == ("rates",)
    project.run("rates")
    assert [run.batch for run in follow(project)] == [DAY]


def test_a_slot_waits_says_so_after_a_day_and_still_runs(project):
    project.edit("valuation.yml", "steps:", 'schedule: "0 7 * * 1"\nsteps:')
    follow(project)
    project.clock.forward(hours=1)
    assert (follow(project), project.attention()) == ([], [])
    assert valuation(project).notes == (f"Batch {DAY} is waiting for prices to publish it.",)
    project.clock.forward(days=1)
    assert (follow(project), project.attention()) == ([], ["unpublished"])
    project.run("prices", batch=DAY)
    assert [run.batch for run in follow(project)] == [DAY]
    assert project.attention() == []
    for days in (6, 1):
        project.clock.forward(days=days)
        follow(project)
    dismiss_pipeline(project.ws, "valuation", None, LEAD, "No prices that week")
    assert (follow(project), project.attention(), valuation(project).notes) == ([], [], ())


@pytest.mark.parametrize("fate", ["withdrawn", "replaced"])
def test_what_was_built_on_changed_data_needs_attention_until_it_runs_again(project, fate):
    prices = project.run("prices", batch=DAY)
    [built] = follow(project)
    project.write("sales.csv", f"{GOOD}4,US,1.00\n")
    if fate == "withdrawn":
        project.finish(withdraw(project.ws, prices.id, LEAD, "Stale"))
    else:
        project.run("prices", batch=DAY)
    assert (follow(project), project.attention()) == ([], ["unpublished"])
    assert f"data of prices that has been {fate}" in project.notices()[-1].lines[0]
    with pytest.raises(Refused, match="fresh data"):
        rerun(project.ws, built.id, "out", LEAD)
    project.run("prices", batch=DAY)
    assert project.run("valuation", batch=DAY).status == "succeeded"
    assert (follow(project), project.attention()) == ([], [])


def test_a_request_that_was_built_on_withdrawn_data_cannot_be_approved(project):
    project.edit("valuation.yml", "steps:", "steps:\n  - {name: ask, checkpoint: {type: approval}}")
    prices = project.run("prices", batch=DAY)
    [waiting] = follow(project)
    assert project.cli("withdraw", prices.id, "--as", "controller", "--reason", "Stale").code == 1
    assert "superseded" in project.cli("approve", waiting.id, "--as", "controller").err
    assert project.attention() == ["unpublished"]


def test_a_file_that_holds_a_later_batch_is_not_taken_for_this_one(project):
    for name in ("prices.yml", "valuation.yml"):
        project.edit(name, "prices/{date}.csv", "prices.csv")
    project.run("prices", batch="2027-01-03")
    project.write("sales.csv", f"{GOOD}4,US,1.00\n")
    project.run("prices", batch=DAY)
    [older], [newer] = follow(project), follow(project)
    assert (older.status, newer.status) == ("failed", "succeeded")
    assert f"prices.csv holds the batch {DAY} of prices, not 2027-01-03" in older.message


TABLE = "{database: 'env:WAREHOUSE', table: prices}"


@pytest.mark.parametrize(
    ("mode", "source", "status"),
    [
        ("replace", TABLE, "failed"),
        ("replace", "{database: 'env:WAREHOUSE', query: select * from PRICES}", "failed"),
        ("append", TABLE, "succeeded"),
    ],
)
def test_a_table_that_holds_a_later_batch_is_not_taken_for_this_one(
    project, postgres, mode, source, status
):
    project.edit("prices.yml", '"prices/{date}.csv"', f"{TABLE[:-1]}, mode: {mode}}}")
    project.edit("valuation.yml", '"prices/{date}.csv"', source)
    project.run("prices", batch="2027-01-03"), project.run("prices", batch=DAY)
    [older], [newer] = follow(project), follow(project)
    assert (older.status, newer.status) == (status, "succeeded")
    said = f"prices holds the batch {DAY} of prices, not 2027-01-03"
    assert (said in older.message) == (status == "failed")


@pytest.mark.parametrize("place", ["prices.csv", TABLE])
def test_nor_is_a_later_batch_of_the_same_day(project, postgres, place):
    project.edit("prices.yml", '"prices/{date}.csv"', place.replace("}", ", mode: replace}"))
    project.edit("valuation.yml", '"prices/{date}.csv"', place)
    project.run("prices", batch=f"{DAY}T04:00")
    project.write("sales.csv", f"{GOOD}4,US,1.00\n")
    project.run("prices", batch=f"{DAY}T05:00")
    assert [run.status for run in follow(project) + follow(project)] == ["failed", "succeeded"]


@pytest.mark.parametrize(
    ("change", "status"), [("n = n where n = 1", "succeeded"), ("n = 3 where n = 1", "failed")]
)
def test_a_table_must_still_have_the_rows_that_its_gate_passed(project, postgres, change, status):
    postgres.execute("create table prices as select generate_series(1, 2) as n")
    project.write("prices.yml", f"source: {TABLE}")
    project.edit("valuation.yml", '"prices/{date}.csv"', TABLE)
    project.run("prices", batch=DAY)
    postgres.execute(f"update prices set {change}")
    [run] = follow(project)
    assert run.status == status
    assert ("prices has changed since run 1 judged it" in run.message) == (status == "failed")


def test_a_feed_waits_for_its_upstream_and_for_its_input(project):
    feed = ExampleFeed(project)
    feed.define(rest=f'after: prices\ninputs: {{rates: "rates_{{date}}.csv"}}\n{PUBLISH}')
    feed.deliver("claims_2027-05-03.csv")
    assert feed.run() == "Batch 2027-05-03 is waiting for prices to publish it."
    project.run("prices")
    assert feed.tick("03 00:01") == []
    assert feed.status().notes == (
        "Batch 2027-05-03 is waiting for its input rates_2027-05-03.csv.",
    )
    assert feed.news("03 01:01") == ["Batch 2027-05-03 cannot start"]
    project.write("rates_2027-05-03.csv", GOOD)
    assert [run.status for run in feed.tick("03 01:02")] == ["succeeded"]
    assert feed.news("03 01:03") == ["> Batch 2027-05-03 is no longer waiting"]


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ("valuatoin", 'prices.yml:1: there is no pipeline "valuatoin". Did you mean "valuation"?'),
        ("valuation", "prices after valuation after prices"),
        ("prices", "prices after prices"),
    ],
)
def test_validate_finds_circles_and_unknown_names(project, after, words):
    project.write("prices.yml", f"after: {after}\n{PRICES}")
    outcome = project.cli("validate")
    assert outcome.code and words in outcome.out + outcome.err


UNIQUE = "{name: ids, data_check: {checks: [{unique: {column: id}}]}}"
ASK = "steps:\n  - {name: ask, checkpoint: {type: approval}}"
ONCE, TWICE = "id,px\n1,10\n", "id,px\n1,10\n1,999\n"


def words_of_idle(project, pipeline="valuation", batch=DAY):
    idle = project.cli("run", pipeline, "--batch", batch, "--json")
    assert (idle.code, idle.json["status"]) == (3, "idle")
    return idle.json["message"]


def add_report(project, steps="steps:"):
    text = VALUATION.replace("values/", "reports/").replace("prices/", "values/")
    project.write("report.yml", text.replace("[prices]", "[valuation]").replace("steps:", steps))


def test_a_resend_to_a_gate_is_not_used_until_it_has_passed(project):
    feed, day, name = ExampleFeed(project), "2027-05-03", "claims_2027-05-03.csv"
    feed.define(rest=f"steps: [{UNIQUE}]", settle_seconds=60)
    project.edit("valuation.yml", "[prices]", "[claims]")
    project.edit("valuation.yml", "prices/{date}", "landing/claims_{date}")
    feed.deliver(name, text=ONCE)
    assert [run.status for run in feed.tick() + feed.tick("03 00:02")] == ["succeeded"]
    feed.deliver(name, "03 00:03", TWICE)
    [unseen] = follow(project)
    assert unseen.status == "failed"
    assert f"landing/{name} has changed since run 1 judged it" in unseen.message
    assert feed.tick() == []
    assert "A newer delivery to claims has not been judged" in words_of_idle(project, batch=day)
    [paused] = feed.tick("03 00:05")
    assert f"run {paused.id} of claims has not succeeded" in words_of_idle(project, batch=day)
    cancel(project.ws, paused.id, LEAD, "Repeated ids")
    assert "(cancelled)" in words_of_idle(project, batch=day)
    assert project.output(f"values/{day}.csv") is None
    feed.deliver(name, "03 00:06", "id,px\n1,11\n")
    assert [run.status for run in feed.tick() + feed.tick("03 00:08")] == ["succeeded"]
    assert project.run("valuation", batch=day).status == "succeeded"
    assert project.output(f"values/{day}.csv") == [["1", "11"]]


def test_a_chain_waits_for_a_correction_unless_that_is_rejected(project):
    add_report(project)
    project.run("prices", batch=DAY)
    project.run("valuation", batch=DAY)
    project.edit("prices.yml", "steps: [", "steps: [{name: ask, checkpoint: {type: approval}}, ")
    correction = project.run("prices", batch=DAY)
    assert follow(project) == []
    assert "A pipeline before valuation has newer data" in words_of_idle(project, "report")
    reject(project.ws, correction.id, LEAD, "The first was right")
    assert [(run.pipeline, run.status) for run in follow(project)] == [("report", "succeeded")]


def test_a_run_that_has_begun_pauses_before_it_publishes_past_a_failed_correction(project):
    project.edit("valuation.yml", "steps:", ASK)
    project.run("prices", batch=DAY)
    [waiting] = follow(project)
    (project.folder / "sales.csv").unlink()
    assert project.run("prices", batch=DAY).status == "failed"
    effect = offer(project.ws, waiting, Act.APPROVE, "finance-lead").effect
    assert effect.startswith(f"Pauses before values/{DAY}.csv: The newer run 3 of prices")
    paused = project.finish(approve(project.ws, waiting.id, LEAD))
    assert (paused.status, project.output(f"values/{DAY}.csv")) == ("paused", None)
    assert "The newer run 3 of prices has not succeeded (failed)." in paused.message
    assert project.finish(release(project.ws, paused.id, LEAD, "It stands")).status == "succeeded"


@pytest.mark.parametrize("fate", ["withdrawn", "replaced"])
@pytest.mark.parametrize("stage", ["unstarted", "waiting", "approved", "published"])
def test_a_change_reaches_every_link_of_a_chain(project, fate, stage):
    add_report(project, "steps:" if stage == "published" else ASK)
    prices = project.run("prices", batch=DAY)
    follow(project)
    reports = [] if stage == "unstarted" else follow(project)
    follow_upstream(project.ws, project.ws.project())
    if fate == "withdrawn":
        project.finish(withdraw(project.ws, prices.id, LEAD, "Wrong"))
    else:
        project.write("sales.csv", f"{GOOD}4,US,1.00\n")
        project.run("prices", batch=DAY)
    if stage == "approved":
        project.finish(approve(project.ws, reports[0].id, LEAD))
    assert follow(project) == []
    assert "What valuation published is out of date" in words_of_idle(project, "report")
    assert project.attention() == ["unpublished"] * (1 + len(reports))
    if reports:
        [item] = open_problems(project.ws, pipeline="report")
        assert f"valuation whose own basis has been {fate}" in item.message
        assert "Once valuation has published it anew, `gatepost run report" in item.message
        assert ("`gatepost withdraw 3` takes it back" in item.message) == (stage == "published")
        assert bool(project.output(f"reports/{DAY}.csv")) == (stage == "published")
        status = get_run(project.ws, reports[0].id).status
        assert status == ("succeeded" if stage == "published" else "superseded")


def rename_prices(project):
    (project.folder / "prices.yml").rename(project.folder / "quotes.yml")
    project.edit("valuation.yml", "[prices]", "[quotes]")


def out_of_date(project):
    follow(project)
    return [p.summary for p in open_problems(project.ws) if p.pipeline == "valuation"]


def test_a_correction_under_a_new_name_outdates_what_was_built_under_the_old(project):
    project.run("prices", batch=DAY), follow(project)
    rename_prices(project)
    assert project.run("quotes", batch=DAY).status == "succeeded"
    assert out_of_date(project) == []
    project.write("sales.csv", GOOD + GOOD.splitlines()[-1] + "\n")
    project.run("quotes", batch=DAY)
    [said] = out_of_date(project)
    assert "data of quotes that has been replaced" in said
    assert project.run("valuation", batch=DAY).status == "succeeded"
    assert out_of_date(project) == []


def test_a_withdrawal_under_the_old_name_does_too(project):
    prices = project.run("prices", batch=DAY)
    follow(project), rename_prices(project)
    project.finish(withdraw(project.ws, prices.id, LEAD, "Wrong"))
    [said] = out_of_date(project)
    assert "has been withdrawn" in said and "Once quotes has published it anew" in said


@pytest.mark.parametrize("mend", ["run", "withdraw"])
def test_what_a_pipeline_built_before_its_own_rename_is_still_followed(project, mend):
    prices = project.run("prices", batch=DAY)
    [built] = follow(project)
    follow(project)
    (project.folder / "valuation.yml").rename(project.folder / "values.yml")
    project.finish(withdraw(project.ws, prices.id, LEAD, "Wrong"))
    follow(project)
    [item] = open_problems(project.ws, pipeline="values")
    assert f"`gatepost run values --batch {DAY}`" in item.summary
    assert f"`gatepost withdraw {built.id}`" in item.summary
    if mend == "run":
        project.write("sales.csv", f"{GOOD}4,US,1.00\n")
        project.run("prices", batch=DAY)
        [again] = follow(project)
        project.finish(release(project.ws, again.id, LEAD, "Corrected"))
    else:
        project.finish(withdraw(project.ws, built.id, LEAD, "Wrong"))
    assert (follow(project), project.attention()) == ([], [])


def test_a_batch_that_was_published_under_the_old_name_says_how_to_end_the_wait(project):
    project.run("prices", batch=DAY)
    rename_prices(project)
    assert follow(project) == []
    idle = project.cli("run", "valuation", "--batch", DAY, "--json")
    assert f"`gatepost run quotes --batch {DAY}`" in idle.json["message"]
    assert project.ws.store.values("select batch from awaited") == [DAY]
    project.run("quotes", batch=DAY)
    assert [run.status for run in follow(project)] == ["succeeded"]


def test_a_withdrawn_batch_is_listed_once_it_can_be_built_again(project):
    prices = project.run("prices", batch=DAY)
    [built] = follow(project)
    for run in prices, built:
        project.finish(withdraw(project.ws, run.id, LEAD, "Wrong prices"))
    assert (follow(project), project.attention()) == ([], [])
    project.write("sales.csv", GOOD + GOOD.splitlines(True)[-1])
    project.run("prices", batch=DAY)
    assert (follow(project), project.attention()) == ([], ["unpublished"])
    [problem] = open_problems(project.ws, pipeline="valuation")
    assert f"gatepost run valuation --batch {DAY}" in problem.summary
    assert project.run("valuation", batch=DAY).status == "succeeded"
    assert (follow(project), project.attention()) == ([], [])


HEADER, *ROWS = GOOD.splitlines(True)
CRLF, REORDERED = GOOD.replace("\n", "\r\n"), "".join([HEADER, *ROWS[::-1]])
FIRST_ROW = "steps:\n  - {name: first, sql: select * from input limit 1}"


def make_prices_a_gate(project):
    project.write("prices.yml", "source: sales.csv")
    project.edit("valuation.yml", '"prices/{date}.csv"', "sales.csv")


def resend(project, text):
    project.write("sales.csv", text)
    run = project.run("prices", batch=DAY)
    assert run.status == "succeeded"
    return run


@pytest.mark.parametrize("gate", [False, True])
@pytest.mark.parametrize("text", [CRLF, REORDERED], ids=["crlf", "reordered"])
def test_a_resend_of_the_same_rows_leaves_what_was_built_standing(project, gate, text):
    if gate:
        make_prices_a_gate(project)
    add_report(project, ASK)
    first = project.run("prices", batch=DAY)
    _, [waiting] = follow(project), follow(project)
    assert resend(project, text).id != first.id
    assert (follow(project), open_problems(project.ws)) == ([], [])
    assert project.finish(approve(project.ws, waiting.id, LEAD)).status == "succeeded"


@pytest.mark.parametrize(
    ("reads", "change", "text", "stands"),
    [
        ("output", FIRST_ROW, CRLF, True),
        ("output", FIRST_ROW, REORDERED, False),
        ("source", FIRST_ROW, REORDERED, False),
        ("gate", FIRST_ROW, REORDERED, False),
        ("gate", "read: {header: false, names: [a, b, c]}\nsteps:", REORDERED, False),
    ],
    ids=["same bytes", "other bytes", "its source", "a gate's source", "read otherwise"],
)
def test_unless_it_could_have_changed_what_was_built(project, reads, change, text, stands):
    if reads != "output":
        make_prices_a_gate(project)
    if reads == "source":
        total = "steps: [{name: total, sql: select count(*) as n from input}, "
        project.write("prices.yml", PRICES.replace("steps: [", total))
    project.edit("valuation.yml", "steps:", change)
    project.run("prices", batch=DAY)
    assert [run.status for run in follow(project)] == ["succeeded"]
    resend(project, text)
    assert bool(out_of_date(project)) != stands


@pytest.mark.parametrize("gate", [False, True])
@pytest.mark.parametrize("built_after", [0, 1])
@pytest.mark.parametrize("withdrawn", [0, 1])
def test_withdrawing_either_copy_stops_what_was_built_on_that_data(
    project, gate, built_after, withdrawn
):
    if gate:
        make_prices_a_gate(project)
    project.edit("valuation.yml", "steps:", ASK)
    copies = []
    for index, text in enumerate([GOOD, CRLF]):
        copies.append(resend(project, text))
        if index == built_after:
            [waiting] = follow(project)
    project.finish(withdraw(project.ws, copies[withdrawn].id, LEAD, "Wrong"))
    follow(project)
    # Whoever withdraws only the older copy leaves the newer one standing.
    stands = (built_after, withdrawn) == (1, 0)
    assert get_run(project.ws, waiting.id).status == ("waiting" if stands else "superseded")
    if withdrawn:
        assert "was withdrawn" in words_of_idle(project)


@pytest.mark.parametrize("status", ["succeeded", "failed"])
def test_a_file_that_a_later_batch_left_as_it_was_serves_this_one(project, status):
    for name in ("prices.yml", "valuation.yml"):
        project.edit(name, "prices/{date}.csv", "prices.csv")
    project.run("prices", batch="2027-01-03")
    resend(project, GOOD if status == "succeeded" else REORDERED)
    assert project.run("valuation", batch="2027-01-03").status == status


@pytest.mark.parametrize("own_input_too", [False, True])
def test_a_chain_goes_back_unasked_only_past_data_that_was_withdrawn(project, own_input_too):
    add_report(project)
    project.edit("report.yml", "steps:", "inputs: {rates: rates.csv}\nsteps:")

    def build(rate):
        project.write("rates.csv", f"rate\n{rate}\n")
        return [project.run(name, batch=DAY).status for name in ("valuation", "report")]

    resend(project, GOOD), build(1)
    correction = resend(project, f"{GOOD}4,US,1.00\n")
    build(2 if own_input_too else 1)
    project.finish(withdraw(project.ws, correction.id, LEAD, "The first was right"))
    assert build(1) == ["succeeded", "paused" if own_input_too else "succeeded"]


CORRECTED = f"{GOOD}4,US,1.00\n"


def rename(project, old, new):
    (project.folder / f"{old}.yml").rename(project.folder / f"{new}.yml")
    for file in project.folder.glob("*.yml"):
        file.write_text(file.read_text().replace(f"after: [{old}]", f"after: [{new}]"))


def publish(project, pipeline, text):
    project.write("sales.csv", text)
    run = project.run(pipeline, batch=DAY)
    if run.status == "paused":
        run = project.finish(release(project.ws, run.id, LEAD, "Renamed"))
    assert run.status == "succeeded"
    return run


def listed(project):
    follow_upstream(project.ws, project.ws.project())
    return {problem.pipeline: problem.summary for problem in open_problems(project.ws)}


@pytest.fixture(params=["publisher", "gate"])
def built(project, request):
    if request.param == "gate":
        make_prices_a_gate(project)
    publish(project, "prices", GOOD)
    run = publish(project, "valuation", GOOD)
    assert listed(project) == {}
    return run


@pytest.mark.parametrize("then", [CORRECTED, GOOD], ids=["corrected", "put back"])
def test_a_correction_still_counts_after_a_rename_there_and_back(project, built, then):
    rename(project, "prices", "quotes")
    publish(project, "quotes", CORRECTED)
    rename(project, "quotes", "prices")
    assert "Once prices has published it anew" in listed(project)["valuation"]
    with pytest.raises(Refused, match="has been replaced"):
        rerun(project.ws, built.id, "source", LEAD)
    assert f"`gatepost run prices --batch {DAY}`" in words_of_idle(project)
    publish(project, "prices", then), publish(project, "valuation", then)
    assert listed(project) == {}


def test_so_does_the_withdrawal_of_the_same_data_under_the_other_name(project, built):
    rename(project, "prices", "quotes")
    twin = publish(project, "quotes", CRLF)
    rename(project, "quotes", "prices")
    assert listed(project) == {}
    project.finish(withdraw(project.ws, twin.id, LEAD, "Wrong"))
    assert "has been withdrawn" in listed(project)["valuation"]


@pytest.mark.parametrize("resent", [False, True])
def test_a_correction_is_listed_when_the_whole_chain_was_renamed(project, built, resent):
    add_report(project)
    publish(project, "report", GOOD)
    if resent:
        publish(project, "prices", CRLF)
    rename(project, "prices", "quotes"), rename(project, "valuation", "values")
    publish(project, "quotes", CORRECTED)
    items = listed(project)
    assert "data of quotes that has been replaced" in items["values"]
    assert "Once values has published it anew" in items["report"]
    publish(project, "values", CORRECTED), publish(project, "report", CORRECTED)
    assert listed(project) == {}


def test_what_was_built_under_a_passing_name_is_followed(project, built):
    rename(project, "valuation", "values")
    correction = publish(project, "prices", CORRECTED)
    rebuilt = publish(project, "values", CORRECTED)
    rename(project, "values", "valuation")
    project.finish(withdraw(project.ws, correction.id, LEAD, "The first was right"))
    assert f"Run {rebuilt.id} was built on data" in listed(project)["valuation"]


def test_a_deleted_pipeline_that_read_the_same_file_replaces_nothing(project, built):
    project.write("archive.yml", PRICES.replace("prices/", "archive/"))
    publish(project, "archive", GOOD)
    (project.folder / "archive.yml").unlink()
    assert listed(project) == {}
    assert project.finish(rerun(project.ws, built.id, "source", LEAD)).status == "succeeded"


def test_a_resend_with_its_columns_in_another_order_is_a_replacement(project, built):
    resend(project, "".join(",".join(line.split(",")[::-1]) + "\n" for line in GOOD.splitlines()))
    assert "has been replaced" in listed(project)["valuation"]


def test_an_item_waits_for_the_pipeline_by_the_name_that_it_has_now(project, built):
    rename(project, "prices", "quotes"), rename(project, "valuation", "values")
    project.finish(withdraw(project.ws, 1, LEAD, "Wrong"))
    assert "Once quotes has published it anew" in listed(project)["values"]


def test_an_open_item_follows_each_rename_until_it_is_dismissed(project, built):
    project.finish(withdraw(project.ws, 1, LEAD, "Wrong"))
    assert "Once prices has" in listed(project)["valuation"]
    rename(project, "prices", "quotes")
    assert "Once quotes has" in listed(project)["valuation"]
    rename(project, "valuation", "values")
    assert [*listed(project)] == ["values"]
    rename(project, "values", "valuation")
    assert [*listed(project)] == ["valuation"]
    dismiss_pipeline(project.ws, "valuation", None, LEAD, "Known")
    assert listed(project) == {}
