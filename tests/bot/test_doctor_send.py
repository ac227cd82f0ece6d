"""`gatepost doctor --send`."""

import asyncio
from typing import get_args

import pytest

from gatepost.bot.doctor import send
from gatepost.bot.doctor.samples import draw_samples
from gatepost.bot.slack.listeners.registry import CLICKS, FORMS
from gatepost.bot.slack.sample_buttons import elements_in
from gatepost.engine.checks.registry import CHECKS
from gatepost.engine.controls.registry import CONTROLS
from gatepost.engine.notices.post import Kind
from tests.support.model_server import ModelServer

ONLY_BY_MAIL = {"send", "withdrawal"}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    with ModelServer() as model, pytest.MonkeyPatch.context() as patch:
        for name, value in model.env().items():
            patch.setenv(name, value)
        patch.setenv("GATEPOST_STATE", str(real := tmp_path_factory.mktemp("real") / "state"))
        drawn = asyncio.run(draw_samples(tmp_path_factory.mktemp("samples")))
    assert (model.requests, real.exists()) == ([], False)
    return drawn


def test_every_kind_of_notice_form_and_button_has_a_sample(samples):
    names = {sample.name.removesuffix(", settled") for sample in samples}
    kinds = {kind.replace("_", " ") for kind in get_args(Kind)} - ONLY_BY_MAIL
    assert {f"the {kind} notice" for kind in kinds} - names == set()
    assert {f"the form for {type_}" for type_ in (*CHECKS, *CONTROLS)} - names == set()
    forms = {sample.view.get("callback_id") for sample in samples if sample.view}
    assert FORMS.keys() - forms == set()
    buttons = (button for sample in samples for button in elements_in(sample.blocks))
    assert CLICKS.keys() - {button["action_id"].partition(":")[0] for button in buttons} == set()


@pytest.fixture
def doctor(team, samples, monkeypatch):
    async def drawn_once(_):
        return samples

    monkeypatch.setattr(send, "draw_samples", drawn_once)
    monkeypatch.setattr(send, "_SECONDS_A_POST", 0)
    team.slack.rate_tiers = False
    for name, value in team.slack.env().items():
        monkeypatch.setenv(name, value)

    def run():
        outcome = team.project.cli("doctor", "--send", "--as", "analyst", "--json")
        return outcome.code, [f for f in outcome.json["findings"] if f["topic"] == "slack samples"]

    return run


def test_one_of_each_goes_to_the_asker_alone_and_its_buttons_do_nothing(team, doctor, samples):
    team.project.write("sales.csv", "order_id,country,amount\n1,DE,-1\n2,DE,2\n")
    team.run()
    before = team.audit()
    team.slack.fail("chat.postMessage", retry_after=0)

    code, [finding] = doctor()

    assert (code, finding["status"]) == (0, "passed")
    [thread] = team.analyst.dm.messages
    posted = {reply.fallback.removeprefix("Sample: "): reply for reply in thread.replies}
    assert list(posted) == [sample.name for sample in samples]
    assert f"took {len(samples)} of {len(samples)} samples" in finding["message"]
    assert not any("Finance" in reply for reply in thread.replies)
    assert (len(team.ops.everything), team.lead.dm.messages) == (1, [])

    team.analyst.click(posted["the request notice"], "Cancel run")
    assert team.analyst.wait_for_reply("only a sample")
    assert team.audit() == before and team.wait_for_run("paused")


def test_each_refused_sample_is_named_with_the_place_of_its_fault(team, doctor):
    team.slack.refused_types = {"radio_buttons", "rich_text_preformatted"}
    code, findings = doctor()
    refused = [finding["message"] for finding in findings if finding["status"] == "failed"]
    assert code == 1
    assert "Rerun: Slack answered invalid_view at /view/blocks/1/element/type." in refused
    assert team.analyst.dm.wait_for("the review of a draft")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [([], "with --as"), (["--as", "analist"], "analyst"), (["--as", "analyst"], "SLACK_BOT")],
)
def test_it_needs_a_member_and_slack(project, arguments, said):
    outcome = project.cli("doctor", "--send", *arguments)
    assert outcome.code == 2 and said in outcome.err
