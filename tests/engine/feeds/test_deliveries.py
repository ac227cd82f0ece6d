"""Deliveries are known by their content, and by what Gatepost itself saw."""

from dataclasses import replace
from datetime import date

import pytest

from gatepost.bot.slack.layout.status import needing
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.request import request_run
from gatepost.engine.feeds.skip import skip, skippable, unskip
from gatepost.engine.feeds.status import calendar
from gatepost.engine.history.plan import keep_copy
from gatepost.engine.overview import overview
from gatepost.engine.runs import decisions
from gatepost.engine.runs.decisions import release
from tests.support.feeds import DUE_AT_SIX, PUBLISH, ROWS
from tests.support.projects import ANALYST, LEAD, OPERATOR

DAY = "2027-05-03"
HOURLY = 'arrival: {mode: occurrence, every: "0 * * * *", grace_minutes: 10}'
APPROVED = PUBLISH.replace("[", "[{name: a, checkpoint: {type: approval}}, ", 1)


def part(feed, name, when=None, value=None):
    return feed.deliver(
        f"claims_{DAY}{name}.csv", when, f"id,total\n{value or name or 'first'},1\n"
    )


def published(feed):
    return [row[0] for row in feed.project.output(f"out/{DAY}.csv")]


def archive(feed):
    for file in feed.landing.iterdir():
        file.unlink()
    assert feed.tick() == []


def send(feed, *names, value=None):
    """Delivers these files a minute later, and returns the run that they start."""
    feed.project.clock.forward(minutes=1)
    for name in names:
        part(feed, name, value=value)
    [run] = feed.tick()
    return run


@pytest.mark.parametrize("first_look", ["tick", "run"])
def test_an_old_timestamp_does_not_settle_a_file(feed, first_look):
    feed.define(settle_seconds=30)
    feed.deliver(f"claims_{DAY}.csv", "03 06:00", stamped="01 00:00")
    assert feed.tick() == [] if first_look == "tick" else "is settling" in feed.run()
    assert len(feed.tick("03 06:00:31")) == 1


def test_a_part_that_comes_after_the_marker_needs_a_newer_one(feed):
    feed.define(done_marker="claims_{date}.done")
    part(feed, "", "03 06:00"), feed.deliver(f"claims_{DAY}.done")
    assert len(feed.tick()) == 1 and feed.tick("03 06:30") == []
    feed.deliver(f"claims_{DAY}.csv", "03 07:00", "id,tot", stamped="03 05:00")
    assert feed.tick() == []


@pytest.mark.parametrize("archived", [True, False])
@pytest.mark.parametrize(
    ("resend", "result"), [("ask", ["_3"]), ("newest", ["_3"]), ("combine", ["_1", "_2", "_3"])]
)
def test_a_published_batch_that_comes_again_under_other_names(feed, archived, resend, result):
    feed.define(files="claims_{date}*.csv", resend=resend)
    files = [part(feed, "_1", "03 01:00"), part(feed, "_2")]
    feed.tick()
    for file in files * archived:
        file.unlink()
    feed.tick("03 02:00")
    last = part(feed, "_3", "03 03:00")
    [run] = feed.tick()
    if resend == "ask":
        assert (run.status, published(feed)) == ("paused", ["_1", "_2"])
        run = feed.project.finish(release(feed.ws, run.id, LEAD, "A full resend"))
    assert (run.status, published(feed)) == ("succeeded", result)
    last.chmod(0o600)
    assert feed.tick("03 04:00") == []
    part(feed, "_3", "03 05:00", "mended")
    assert [run.status for run in feed.tick()] == ["succeeded"]
    assert published(feed) == [*result[:-1], "mended"]


@pytest.mark.parametrize("archived", [True, False])
def test_a_paused_resend_can_be_combined_instead(feed, archived):
    feed.define(files="claims_{date}*.csv")
    file = part(feed, "_1", "03 01:00")
    feed.tick(), file.unlink(), part(feed, "_2", "03 02:00")
    [paused] = feed.tick()
    assert "--resend combine" in paused.message
    assert feed.run(batch=DAY).id == paused.id
    if archived:
        archive(feed)
    assert (feed.run(batch=DAY, resend="combine").status, published(feed)) == (
        "succeeded",
        ["_1", "_2"],
    )


def test_a_resend_that_an_exact_name_leaves_out_is_said_once(feed):
    feed.define()
    part(feed, "", "03 01:00")
    feed.news()
    resend = part(feed, "_v2", "03 02:00")
    feed.deliver(f"claims_{DAY}.csv.md5"), feed.deliver(f"claims_{DAY}_v3.csv.part")
    assert feed.news() + feed.news("03 03:00") == ["A file looks like a resend"]
    assert feed.project.attention() == ["feed"]
    request_run(feed.ws, "claims", OPERATOR, batch=DAY, source=keep_copy(feed.ws, str(resend)))
    assert "feed" not in feed.project.attention()


def test_a_correction_is_not_undone_by_touching_the_delivery(feed):
    feed.define()
    wrong = part(feed, "", "03 01:00")
    feed.tick()
    mended = keep_copy(feed.ws, str(feed.project.write("mended.csv", "id,total\nmended,1\n")))
    feed.project.run("claims", batch=DAY, source=mended)
    wrong.chmod(0o600)
    assert feed.tick("03 02:00") == []
    part(feed, "", "03 03:00")
    assert (feed.tick(), published(feed)) == ([], ["mended"])


@pytest.mark.parametrize(("text", "flagged"), [(ROWS, True), ("id,total\n", False)])
def test_yesterdays_bytes_under_todays_name_are_flagged(feed, text, flagged):
    feed.define()
    (
        feed.deliver("claims_2027-05-02.csv", "03 01:00", text),
        feed.deliver(f"claims_{DAY}.csv", text=text),
    )
    assert [run.flagged for run in feed.tick()] == [False, flagged]
    assert feed.project.attention() == ["control"] * flagged


def test_an_undated_file_that_was_away_for_a_look_is_not_todays(feed):
    feed.define(DUE_AT_SIX, files="claims.csv")
    file = feed.deliver("claims.csv", "03 05:00")
    feed.tick()
    file.rename(away := feed.project.folder / "away")
    feed.tick("04 05:00")
    away.rename(file)
    assert feed.tick("04 05:30") == feed.tick("04 07:00") == []
    assert feed.status().arrival.state == "breached"


@pytest.mark.parametrize(
    "edited",
    [
        'expected: "04:00", days: mon-fri',
        'expected: "23:00", days: mon-fri',
        'expected: "06:00", days: mon-sat',
        'mode: occurrence, every: "0 3 * * *"',
    ],
)
def test_past_days_keep_their_state_when_the_control_is_edited(feed, edited):
    feed.define('arrival: {expected: "06:00", days: mon-fri}', rest="")
    feed.tick()
    for day, time in (("03", "05:00"), ("04", "07:00"), ("07", "05:00"), ("10", "05:00")):
        feed.deliver(f"claims_2027-05-{day}.csv", f"{day} {time}")
        feed.tick()

    def past():
        days = calendar(
            feed.ws, feed.ws.project().pipeline("claims"), date(2027, 5, 1), date(2027, 5, 10)
        )
        return [(day.batch, day.due, day.state) for day in days], feed.status().rate

    feed.tick("10 12:00")
    before = past()
    feed.define(f"arrival: {{{edited}}}", rest="")
    assert past() == before
    feed.tick("10 12:01")
    assert past() == before and before[1] == "50% on time (3 of 6)"
    assert f"{feed.status('11 00:00').arrival.due:%H}:00" in edited.replace("0 3", "03:00")


def test_lateness_within_grace_is_a_warning_and_not_all_clear(feed):
    feed.define(DUE_AT_SIX)
    feed.tick(), feed.tick("03 06:10")
    view = overview(feed.ws)
    assert "is delayed" in view.warnings[0].message and "Nothing needs" not in needing(
        replace(view, attention=[])
    )
    assert overview(feed.ws, feed.time("03 07:00")).warnings == []


def test_late_notices_carry_on_after_the_clock_was_ahead(feed):
    feed.define(DUE_AT_SIX)
    feed.tick()
    feed.deliver(f"claims_{DAY}.csv", "03 05:00")
    feed.news()
    feed.project.clock.forward(days=365)
    feed.news()
    feed.project.restart()
    feed.news("03 05:01")
    assert not feed.status().attention
    assert feed.news("04 06:10") == ["Batch 2027-05-04 is delayed"]
    feed.deliver("claims_2027-05-04.csv", "04 06:20")
    assert len(feed.tick()) == 1


def test_a_dead_hourly_feed_is_one_thread_and_one_item(feed):
    feed.define(HOURLY, date_format="%Y%m%d%H")
    feed.tick("03 00:30")
    heard = [
        news
        for hour in range(1, 9)
        for minute in ("05", "30")
        for news in feed.news(f"03 0{hour}:{minute}")
    ]
    assert heard == [
        "Batch 2027-05-03T01:00 is delayed",
        "> Batch 2027-05-03T01:00 has breached its deadline",
    ]
    [item] = feed.status().attention
    assert "Earlier deliveries outstanding: 7" in item.message
    assert len(skippable(feed.ws, "claims")) == 8
    skip(feed.ws, "claims", DAY, ANALYST, "An outage")
    assert (
        not feed.status().attention
        and feed.news("03 09:05")[-1] == "Batch 2027-05-03T09:00 is delayed"
    )


@pytest.mark.parametrize(
    ("batch", "words"),
    [
        ("2027-05-09", "No batch 2027-05-09 is due"),
        ("1999-05-03", "nothing before"),
        ("2028-05-03", "Check the year"),
    ],
)
def test_a_skip_that_cannot_be_meant_is_refused(feed, batch, words):
    feed.define('arrival: {expected: "06:00", days: mon-fri}')
    with pytest.raises(Refused, match=words):
        skip(feed.ws, "claims", batch, ANALYST, "Closed")


@pytest.mark.parametrize("resend", ["ask", "newest", "combine"])
@pytest.mark.parametrize("act", ["withdraw", "reject", "cancel"])
def test_files_that_were_turned_down_do_not_join_the_next_delivery(feed, act, resend):
    steps = PUBLISH if act == "withdraw" else APPROVED
    feed.define(files="claims_{date}*.csv", resend=resend, rest=steps)
    part(feed, "", "03 01:00", "bad")
    feed.project.finish(getattr(decisions, act)(feed.ws, feed.tick()[0].id, LEAD, "It is wrong"))
    part(feed, "_v2", "03 02:00")
    [run] = feed.tick()
    assert [file.name for file in run.plan.inputs["source"]] == [f"claims_{DAY}_v2.csv"]
    assert (run.status == "paused") is (resend != "newest")


def decide(feed, act, run):
    return feed.project.finish(getattr(decisions, act)(feed.ws, run.id, LEAD, "A reason"))


@pytest.mark.parametrize("resend", ["combine", "ask"])
def test_a_further_part_does_not_bring_a_withdrawn_correction_back(feed, resend):
    feed.define(files="claims_{date}*.csv", resend=resend)
    part(feed, "", "03 01:00"), feed.tick(), part(feed, "", "03 02:00", "bad")
    decide(feed, "withdraw", *feed.tick())
    part(feed, "_2", "03 03:00"), feed.tick()
    if resend == "ask":
        feed.run(batch=DAY, resend="combine")
    assert published(feed) == ["first", "_2"]


@pytest.mark.parametrize("resend", ["ask", "newest", "combine"])
def test_a_withdrawn_file_does_not_go_out_with_a_correction_of_the_one_beside_it(feed, resend):
    feed.define(files="claims_{date}*.csv", resend=resend)
    part(feed, "_1", "03 01:00"), part(feed, "_2")
    decide(feed, "withdraw", *feed.tick())
    part(feed, "_2", "03 02:00", "mended")
    [run] = feed.tick()
    assert run.status == "paused" and f"still has claims_{DAY}_1.csv" in run.message


@pytest.mark.parametrize("archived", [True, False])
@pytest.mark.parametrize("name", ["mended.csv", f"claims_{DAY}.csv"])
def test_a_further_part_does_not_undo_a_correction_that_was_handed_over(feed, name, archived):
    feed.define(files="claims_{date}*.csv", resend="combine")
    wrong = part(feed, "", "03 01:00")
    feed.tick()
    mended = keep_copy(feed.ws, str(feed.project.write(name, "id,total\nmended,1\n")))
    feed.project.run("claims", batch=DAY, source=mended)
    if archived:
        wrong.unlink()
    part(feed, "_2", "03 02:00")
    assert ([run.status for run in feed.tick()], published(feed)) == (["paused"], ["mended"])
    feed.run(batch=DAY, resend="combine"), part(feed, "_3", "03 03:00"), feed.tick()
    assert sorted(published(feed)) == ["_2", "_3", "mended"]
    part(feed, "", "03 04:00", "theirs"), feed.tick()
    assert not {"mended", "theirs"} <= set(published(feed))


@pytest.mark.parametrize("first", [DAY, "2027-05-02"])
def test_two_versions_that_wait_together_are_not_joined(feed, first):
    feed.define(files="claims_{date}*.csv", resend="newest")
    feed.deliver(f"claims_{first}.csv", "03 01:00"), feed.tick()
    outdated, _ = part(feed, "_v2", "03 02:00"), part(feed, "_v3")
    [run] = feed.tick()
    assert run.status == "paused" and "take the outdated one out" in run.message
    assert feed.run(batch=DAY).id == run.id
    outdated.unlink(), feed.tick("03 03:00")
    assert published(feed) == ["_v3"]


@pytest.mark.parametrize("resend", ["ask", "newest"])
@pytest.mark.parametrize("names", [("", "_v2"), ("_v1", "_v2"), ("", " (1)")])
@pytest.mark.parametrize("are_parts", [True, False])
def test_nor_are_versions_that_the_first_look_finds(feed, resend, names, are_parts):
    feed.define(files="claims_{date}*.csv", resend=resend)
    run = send(feed, *names)
    assert run.status == "paused" and "look like versions" in run.message
    if are_parts:
        decide(feed, "release", run)
    else:
        (feed.landing / f"claims_{DAY}{names[0]}.csv").unlink(), feed.tick("03 03:00")
    assert {*published(feed)} == {name or "first" for name in names[0 if are_parts else 1 :]}


def test_combine_does_not_add_a_copy_that_comes_with_its_file(feed):
    feed.define(files="claims_{date}*.csv", resend="combine")
    assert send(feed, "", " (1)", value="same").status == "paused"


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("is_part", [True, False])
def test_nor_one_that_was_sorted_and_saved_again(feed, together, is_part):
    feed.define(files="claims_{date}*.csv", resend="combine")
    feed.deliver(f"claims_{DAY}_a.csv", "03 01:00", "id,total\nx,1\ny,2\n")
    assert together or feed.tick()
    copy = feed.deliver(f"claims_{DAY}_b.csv", "03 02:00", "total,id\r\n2,y\r\n1,x\r\n")
    [run] = feed.tick()
    assert run.status == "paused" and "_b.csv have the same rows" in run.message
    if is_part:
        decide(feed, "release", run)
    else:
        copy.unlink(), feed.tick("03 03:00")
    assert send(feed, "_c").status == "succeeded"
    assert sorted(published(feed)) == sorted(["_c", *["x", "y"] * (1 + is_part)])


def test_combine_adds_a_file_that_shares_only_some_rows(feed):
    feed.define(files="claims_{date}*.csv", resend="combine")
    feed.deliver(f"claims_{DAY}_a.csv", "03 01:00", "id,total\nx,1\ny,2\n")
    feed.deliver(f"claims_{DAY}_b.csv", text="id,total\nx,1\nz,2\n")
    assert [run.status for run in feed.tick()] == ["succeeded"]


@pytest.mark.parametrize(("days", "status"), [(2, "succeeded"), (3, "paused")])
def test_two_files_pause_a_feed_that_has_always_had_one(feed, days, status):
    feed.define(files="claims_{date}*.csv")
    for day in range(days):
        feed.deliver(f"claims_2027-04-{28 + day}_0900.csv", text=f"id,total\n{day},1\n")
    assert [run.status for run in feed.tick()] == ["succeeded"] * days
    assert send(feed, "_0900", "_1400").status == status


@pytest.mark.parametrize("resend", ["ask", "combine"])
def test_unskipping_brings_back_the_file_that_was_waiting(feed, resend):
    feed.define(files="claims_{date}*.csv", resend=resend, rest=APPROVED)
    decide(feed, "approve", send(feed, ""))
    before = send(feed, "_b")
    skip(feed.ws, "claims", DAY, ANALYST, "Closed")
    unskip(feed.ws, "claims", DAY, ANALYST, None)
    [again] = feed.tick()
    assert (again.status, again.plan.inputs) == (before.status, before.plan.inputs)


def test_unskipping_does_not_bring_back_a_file_that_a_person_cancelled(feed):
    feed.define(files="claims_{date}*.csv", resend="combine", rest=APPROVED)
    decide(feed, "approve", send(feed, ""))
    decide(feed, "cancel", send(feed, "_b"))
    skip(feed.ws, "claims", DAY, ANALYST, "Closed")
    unskip(feed.ws, "claims", DAY, ANALYST, None)
    decide(feed, "approve", send(feed, "_c"))
    assert published(feed) == ["first", "_c"]


def test_a_correction_that_is_archived_during_a_pause_is_not_forgotten(feed):
    feed.define(files="claims_{date}*.csv", resend="combine")
    send(feed, "_1", "_2"), send(feed, "_1", value="mended")
    part(feed, "_2", value="corrected")
    assert send(feed, "_1").status == "paused"
    archive(feed)
    run = send(feed, "_3")
    assert run.status == "paused" and f"old version of claims_{DAY}_2.csv" in run.message


def test_a_published_part_is_not_taken_for_a_new_resend(feed):
    feed.define(files="claims_{date}*.csv", resend="newest", rest=APPROVED)
    decide(feed, "approve", send(feed, "_1", "_2"))
    assert send(feed, "_3").status == "waiting"
    assert send(feed, "_1", value="mended").status == "paused"


def is_listed(feed):
    return "feed" in [item.kind for item in overview(feed.ws).attention]


def test_a_correction_that_lacks_its_marker_is_said_after_an_hour(feed):
    feed.define(DUE_AT_SIX, done_marker="claims_{date}.done")
    part(feed, "", "03 01:00"), feed.deliver(f"claims_{DAY}.done"), feed.news()
    part(feed, "", "03 02:00", "mended")
    assert feed.news() + feed.news("03 02:59") == []
    said = feed.news("03 03:01") + feed.news("03 04:00")
    assert said == [f"Batch {DAY} has new files that cannot run"]
    assert is_listed(feed)
    feed.deliver(f"claims_{DAY}.done", "03 05:00"), feed.tick()
    assert published(feed) == ["mended"] and not is_listed(feed)


def test_a_batch_in_part_with_no_deadline_is_said_after_a_day(feed):
    feed.define(done_marker="claims_{date}.done")
    part(feed, "", "03 01:00")
    assert feed.news() + feed.news("04 00:59") == []
    assert feed.news("04 01:01") == [f"Batch {DAY} has new files that cannot run"]
    skip(feed.ws, "claims", DAY, ANALYST, "It will not come")
    assert not is_listed(feed)


def test_a_feed_that_always_comes_in_parts_does_not_pause(feed):
    feed.define(files="claims_{date}*.csv", resend="newest")
    for hour, names in enumerate(("01_a 01_b", "02_a 02_b 02_c", "02_d 02_e 02_f"), 1):
        for name in names.split():
            feed.deliver(f"claims_2027-05-{name}.csv", f"03 0{hour}:00", f"id,total\n{name},1\n")
        assert [run.status for run in feed.tick()] == ["succeeded"]


@pytest.mark.parametrize("removed", [True, False])
@pytest.mark.parametrize("resend", ["ask", "newest"])
def test_a_file_that_failed_is_not_joined_to_its_fix(feed, resend, removed):
    fails = "[{name: a, sql: \"from input where if(id = 'bad', error('no'), true)\"}, "
    feed.define(files="claims_{date}*.csv", resend=resend, rest=PUBLISH.replace("[", fails, 1))
    bad = part(feed, "", "03 01:00", "bad")
    assert [run.status for run in feed.tick()] == ["failed"]
    if removed:
        bad.unlink()
    part(feed, "_v2", "03 02:00")
    [run] = feed.tick()
    if resend == "ask" and not removed:
        assert feed.run(batch=DAY).id == run.id
        decide(feed, "release", run)
    assert published(feed) == ["_v2"]


def test_a_request_says_when_a_file_has_joined_those_that_were_waiting(feed):
    feed.define(files="claims_{date}*.csv", rest="steps: [{name: a, checkpoint: {type: approval}}]")
    part(feed, "_1", "03 01:00"), feed.tick(), part(feed, "_2", "03 02:00")
    [caveat] = feed.tick()[0].hold.evidence.caveats
    assert caveat.text == f"It adds the rows of claims_{DAY}_2.csv to the files of run 1"


def test_files_that_a_resend_replaced_do_not_come_back_when_it_is_archived(feed):
    feed.define(files="claims_{date}*.csv", resend="newest")
    for hour, name in enumerate(("_A", "_B", "_C"), 1):
        last = part(feed, name, f"03 0{hour}:00")
        [run] = feed.tick()
    last.unlink()
    assert (feed.run(batch=DAY).id, published(feed)) == (run.id, ["_C"])


def test_combine_keeps_a_part_that_was_archived_while_it_awaited_approval(feed):
    feed.define(files="claims_{date}*.csv", resend="combine", rest=APPROVED)
    decide(feed, "approve", send(feed, "_1"))
    send(feed, "_2"), archive(feed)
    decide(feed, "approve", send(feed, "_3"))
    assert published(feed) == ["_1", "_2", "_3"]


@pytest.mark.parametrize("stop", ["paused", "failed"])
@pytest.mark.parametrize("wanted", [True, False])
def test_combine_asks_about_a_part_that_is_gone_from_a_stopped_run(feed, stop, wanted):
    fails = "[{name: a, sql: \"from input qualify if(count(*) over () = 2, error('no'), true)\"}, "
    rest = PUBLISH.replace("[", fails, 1) if stop == "failed" else PUBLISH
    options = {"files": "claims_{date}*.csv", "resend": "combine"}
    feed.define(**options), send(feed, "_1")
    feed.define(*["completeness: {at_least: 3}"] * (stop == "paused"), rest=rest, **options)
    assert send(feed, "_2").status == stop
    archive(feed), feed.define(**options)
    run = send(feed, "_3")
    assert run.status == "paused" and f"claims_{DAY}_2.csv" in run.message
    feed.run(batch=DAY, resend="combine") if wanted else decide(feed, "release", run)
    assert published(feed) == ["_1", *["_2"] * wanted, "_3"]


@pytest.mark.parametrize("resend", ["ask", "newest"])
def test_a_correction_of_one_archived_part_does_not_drop_the_other(feed, resend):
    feed.define(files="claims_{date}*.csv", resend=resend)
    send(feed, "_1", "_2"), archive(feed)
    assert (send(feed, "_2", value="mended").status, published(feed)) == ("paused", ["_1", "_2"])
    feed.run(batch=DAY, resend="combine")
    assert published(feed) == ["_1", "mended"]


def test_an_old_part_beside_a_new_one_does_not_undo_its_correction(feed):
    feed.define(files="claims_{date}*.csv", resend="combine")
    send(feed, "_1", "_2"), send(feed, "_1", value="mended")
    run = send(feed, "_1", "_3")
    assert run.status == "paused" and f"still has claims_{DAY}_1.csv" in run.message
    archive(feed)
    assert f"claims_{DAY}_3.csv, which came too" in send(feed, "_4").message
    assert published(feed) == ["mended", "_2"]


def test_an_old_file_does_not_come_back_because_another_input_has_changed(feed):
    feed.define(rest=f"inputs: {{rates: rates.csv}}\n{PUBLISH}")
    feed.project.write("rates.csv", "rate\n1\n")
    send(feed, ""), send(feed, "", value="mended")
    feed.project.write("rates.csv", "rate\n2\n")
    assert (send(feed, "").status, published(feed)) == ("paused", ["mended"])


@pytest.mark.parametrize(
    ("yesterday", "today", "joined"),
    [
        ([], ["", "_v2"], False),
        (["_a"], ["_a", "_b"], False),
        (["_1", "_2"], ["_1", "_1_v2"], False),
        ([], ["_1", "_10"], True),
        (["_1", "_2"], ["_1", "_2"], True),
        (["", "_2"], ["", "_2"], True),
    ],
)
def test_a_file_joins_a_waiting_run_unless_it_may_be_a_version(feed, yesterday, today, joined):
    feed.define(files="claims_{date}*.csv", rest=APPROVED)
    for name in yesterday:
        feed.deliver(f"claims_2027-05-02{name}.csv", text=f"id,total\nold{name},1\n")
    for run in feed.tick():
        decide(feed, "approve", decide(feed, "release", run) if run.status == "paused" else run)
    _, run = [send(feed, name) for name in today]
    assert run.status == ("waiting" if joined else "paused")
    decide(feed, "approve", run if joined else decide(feed, "release", run))
    assert published(feed) == [name or "first" for name in (today if joined else today[1:])]


def test_a_new_delivery_with_last_years_date_is_said(feed):
    feed.define()
    feed.deliver("claims_2025-01-01.csv")
    assert feed.news() == []
    feed.deliver("claims_2026-05-03.csv", "03 01:00", "id\n1\n")
    assert feed.news() + feed.news("03 02:00") == ["A delivery is too old to run"]
    assert (feed.run(batch="2026-05-03").status, feed.project.attention()) == ("succeeded", [])
