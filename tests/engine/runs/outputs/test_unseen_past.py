"""A batch whose past a restore or a new name has hidden waits for a person."""

import shutil

import pytest

from gatepost.engine.errors import Refused
from gatepost.engine.feeds.skip import skip
from gatepost.engine.feeds.suspension import resume, suspend
from gatepost.engine.maintenance.backup import back_up, restore
from gatepost.engine.notices.post import unsent_files
from gatepost.engine.runs.acts import Act, offer
from gatepost.engine.runs.decisions import release, withdraw
from tests.support.feeds import ExampleFeed
from tests.support.projects import ANALYST, LEAD, OPERATOR
from tests.support.publications import MON, TUE

FILE, MAIL = 'output: "out/{date}.csv"', "send: {to: bank@example.com}"
CHECK = "data_check: {checks: [row_count: {at_least: 1}]}"
ELSEWHERE = 'steps: [{name: out, output: "other/{date}.csv"}]'
TABLE = "output: {database: 'env:WAREHOUSE', table: claims, mode: append}"


@pytest.fixture
def feed(project):
    return ExampleFeed(project)


def define(feed, *steps, name="claims"):
    listed = ", ".join(f"{{name: s{n}, {step}}}" for n, step in enumerate(steps))
    feed.define(name=name, files="claims_{date}.csv", rest=f"steps: [{listed}]")


def deliver(feed, day, when):
    feed.deliver(f"claims_2027-05-{day}.csv", when, f"word,n\nof {day} at {when},1\n")
    return feed.tick()[0]


def decide(feed, act, run):
    return feed.project.finish(act(feed.ws, run.id, LEAD, "A reason"))


def lose_two_batches(feed, tmp_path):
    """The first of them is withdrawn, and the second is dated ahead."""
    feed.tick()
    back_up(feed.ws, tmp_path / "backup", OPERATOR)
    decide(feed, withdraw, deliver(feed, "02", "03 01:00"))
    deliver(feed, "04", "03 02:00")
    feed.move_to("03 03:00")
    shutil.rmtree(feed.ws.state)
    restore(feed.project.restart(), tmp_path / "backup", OPERATOR)


def rename(feed):
    (feed.project.folder / "claims.yml").rename(feed.project.folder / "renamed.yml")


def test_batches_of_the_gap_are_neither_written_nor_mailed_again(feed, tmp_path):
    define(feed, FILE, MAIL)
    lose_two_batches(feed, tmp_path)
    runs = feed.tick()
    assert [[s.status for s in run.steps] for run in runs] == [
        ["held", "not_run"],
        ["done", "held"],
    ]
    assert (feed.project.output("out/2027-05-02.csv"), unsent_files(feed.ws)) == (None, [])
    assert "published, corrected" in runs[0].message and "mailed, corrected" in runs[0].message
    assert [decide(feed, release, run).status for run in runs] == ["succeeded"] * 2
    assert deliver(feed, "04", "04 01:00").status == "succeeded"
    assert deliver(feed, "05", "05 01:00").status == "succeeded"


def test_a_pipeline_that_was_made_after_the_restore_does_not_pause(feed, tmp_path):
    define(feed, FILE)
    lose_two_batches(feed, tmp_path)
    define(feed, MAIL, name="later")
    assert [run.status for run in feed.tick() if run.pipeline == "later"] == ["succeeded"] * 2


def test_withdrawn_rows_are_not_appended_again_after_a_restore(feed, postgres, tmp_path):
    define(feed, TABLE)
    lose_two_batches(feed, tmp_path)
    assert [run.status for run in feed.tick()] == ["paused"] * 2
    assert postgres.execute("select count(*) from claims").fetchone() == (1,)


def test_a_renamed_feed_neither_mails_again_nor_brings_withdrawn_data_back(feed):
    define(feed, FILE, MAIL)
    decide(feed, withdraw, deliver(feed, "01", "03 01:00"))
    deliver(feed, "02", "03 02:00"), rename(feed)
    first, second = feed.tick()
    assert "and was withdrawn" in first.message and "renamed or removed" in second.message
    assert (feed.project.output("out/2027-05-01.csv"), len(unsent_files(feed.ws))) == (None, 1)
    assert deliver(feed, "03", "03 03:00").status == "succeeded"


def test_a_batch_that_was_skipped_under_the_former_name_pauses(feed):
    define(feed, FILE, MAIL), feed.define(name="other", rest=ELSEWHERE)
    deliver(feed, "01", "03 01:00")
    skip(feed.ws, "claims", "2027-05-02", LEAD, "A holiday")
    rename(feed)
    feed.deliver("claims_2027-05-02.csv", "03 02:00", "word,n\nskipped,1\n")
    feed.deliver("other_2027-05-02.csv")
    runs = {run.pipeline: run for run in feed.tick() if run.batch == "2027-05-02"}
    assert "was skipped in claims" in runs["renamed"].message
    assert (runs["other"].status, feed.project.output("out/2027-05-02.csv")) == ("succeeded", None)
    assert decide(feed, release, runs["renamed"]).status == "succeeded"


@pytest.mark.parametrize("step", [FILE, CHECK])
def test_a_suspension_of_the_former_name_pauses_runs_until_one_is_released(feed, step):
    define(feed, step)
    feed.move_to("03 00:00")
    suspend(feed.ws, "claims", "2d", LEAD, "The vendor moves")
    rename(feed)
    run = deliver(feed, "02", "03 01:00")
    assert run.status == "paused" and "`gatepost suspend renamed`" in run.message
    decide(feed, release, run)
    assert deliver(feed, "03", "03 02:00").status == "succeeded"


@pytest.mark.parametrize(
    ("files", "step"),
    [("claims", FILE), ("claims", CHECK), ("moved", FILE), ("moved", MAIL)],
)
def test_a_skip_outlives_a_pipeline_that_ran_beside_its_successor(feed, files, step):
    define(feed, FILE, MAIL)
    feed.define(name="copy", files=f"{files}_{{date}}.csv", rest=f"steps: [{{name: s, {step}}}]")
    feed.deliver("moved_2027-05-01.csv"), deliver(feed, "01", "03 01:00")
    skip(feed.ws, "claims", "2027-05-02", LEAD, "A holiday")
    (feed.project.folder / "claims.yml").unlink()
    feed.deliver(f"{files}_2027-05-02.csv", "03 02:00", "word,n\nskipped,1\n")
    [run] = feed.tick()
    assert run.status == "paused" and "was skipped in claims" in run.message


def test_each_suspension_under_a_passing_name_holds_once_the_first_name_is_back(feed):
    first, passing = (feed.project.folder / f"{name}.yml" for name in ("claims", "renamed"))
    define(feed, FILE), deliver(feed, "01", "03 01:00")
    for day in "02", "03":
        first.rename(passing)
        suspend(feed.ws, "renamed", "2d", LEAD, "The vendor moves")
        passing.rename(first)
        run = deliver(feed, day, f"03 {day}:00")
        assert run.status == "paused" and "is suspended" in run.message
        decide(feed, release, run)


@pytest.mark.parametrize("has_run", [True, False])
def test_a_removed_pipeline_holds_back_none_with_other_places(feed, has_run):
    define(feed, FILE)
    if has_run:
        deliver(feed, "01", "03 01:00")
    skip(feed.ws, "claims", "2027-05-02", LEAD, "A holiday")
    suspend(feed.ws, "claims", "90d", LEAD, "The vendor has gone")
    (feed.project.folder / "claims.yml").unlink()
    feed.define(name="other", rest=ELSEWHERE)
    feed.define(name="gate", rest=f"steps: [{{name: s, {CHECK}}}]")
    feed.deliver("other_2027-05-02.csv"), feed.deliver("gate_2027-05-02.csv")
    assert [run.status for run in feed.tick()] == ["succeeded"] * 2


def test_withdrawn_data_is_known_though_the_name_and_every_place_have_changed(feed):
    define(feed, FILE)
    feed.deliver("claims_2027-05-01.csv")
    decide(feed, withdraw, feed.tick()[0])
    (feed.project.folder / "claims.yml").unlink()
    feed.define(name="other", rest=ELSEWHERE), feed.deliver("other_2027-05-01.csv")
    [run] = feed.tick()
    assert run.status == "paused" and "withdrawn in run 1" in run.message


def test_an_admin_can_resume_a_former_name(feed):
    define(feed, FILE)
    suspend(feed.ws, "claims", "2d", LEAD, "The vendor moves")
    rename(feed)
    with pytest.raises(Refused, match="no pipeline"):
        resume(feed.ws, "claims", ANALYST)
    assert resume(feed.ws, "claims", LEAD) == "Resumed claims."
    assert deliver(feed, "02", "03 01:00").status == "succeeded"


def test_a_renamed_gate_pauses_on_a_skipped_batch(feed):
    define(feed, CHECK)
    deliver(feed, "01", "03 01:00")
    skip(feed.ws, "claims", "2027-05-02", LEAD, "A holiday")
    rename(feed)
    feed.deliver("claims_2027-05-02.csv", "03 02:00", "word,n\nskipped,1\n")
    other, skipped = feed.tick()
    assert (other.status, skipped.status) == ("succeeded", "paused")
    assert "was skipped in claims" in skipped.message
    assert offer(feed.ws, skipped, Act.RELEASE, "finance-lead").effect.startswith("The run goes on")
    assert decide(feed, release, skipped).status == "succeeded"
    assert deliver(feed, "02", "03 03:00").status == "succeeded"


def test_a_renamed_feed_does_not_double_its_table_but_two_feeds_may_share_one(feed, postgres):
    def labels():
        return sorted(label for (label,) in postgres.execute("select gatepost_batch from claims"))

    define(feed, TABLE), define(feed, TABLE, name="other")
    old = deliver(feed, "02", "03 01:00")
    rename(feed)
    [new] = feed.tick()
    assert f"Run {old.id} of claims" in new.message and "withdraw it first" in new.message
    said = offer(feed.ws, new, Act.RELEASE, "finance-lead").effect
    assert f"added beside the rows of run {old.id}, which stay unless" in said
    assert labels() == ["claims 2027-05-02", "other 2027-05-02"]
    decide(feed, withdraw, old), decide(feed, release, new)
    assert labels() == ["other 2027-05-02", "renamed 2027-05-02"]


def test_a_correction_is_not_appended_beside_the_rows_that_it_corrects(words, postgres):
    words.define(TABLE.replace("append", "replace"))
    first = words.run("wrong", MON)
    words.define(TABLE)
    assert words.run("next", TUE).status == "succeeded"
    fix = words.run("right", MON)
    assert words.effect("release", fix).startswith("This data is added beside")
    words.act("withdraw", first), words.act("release", fix)
    assert sorted(postgres.execute("select word from claims")) == [("next",), ("right",)]
