"""The outbox's way into Slack, with no server running."""

import pytest

from gatepost.engine.notices.outbox import stranded
from gatepost.engine.notices.post import Audience, Content, post
from gatepost.engine.runs.decisions import approve
from tests.support.projects import BAD, LEAD


@pytest.fixture
def team(idle_team):
    return idle_team


def later(team, **length):
    team.project.clock.forward(**length)
    team.deliver()


def test_a_rate_limit_is_waited_out(team):
    team.slack.fail("chat.postMessage", retry_after=2)
    team.run()
    later(team, seconds=1)
    assert len(team.slack.calls_to("chat.postMessage")) == 1

    later(team, seconds=1)
    assert len(team.ops.messages) == 1


@pytest.mark.parametrize("recipient", ['"#data-ops"', '"#Secret"', "finance-lead"])
def test_a_lost_reply_gives_one_message_that_shows_the_current_state(team, recipient):
    secret = team.slack.add_channel("secret", private=True)
    channel = {'"#data-ops"': team.ops, '"#Secret"': secret}.get(recipient, team.lead.dm)
    team.project.edit("sales.yml", "type: approval,", f"type: approval, notify: [{recipient}],")
    team.slack.fail("chat.postMessage", lose_reply=True)
    run = team.run()
    channel.messages += [team.slack.new_message(channel, {"text": "chat"}) for _ in range(5)]
    approve(team.project.ws, run.id, LEAD)

    later(team, seconds=5)

    [request] = [message for message in channel.messages if "sales" in message]
    assert "Approved by finance-lead" in request


def test_an_answer_to_a_reply_joins_the_same_thread_once(team):
    def say(parent=None):
        with (ws := team.project.ws).store.transaction():
            content = Content("Something changed", [], "good")
            return post(ws, "announcement", content, Audience(("#data-ops",)), parent=parent)

    reply = say(say())
    later(team, seconds=5), later(team, seconds=5)
    team.slack.fail("chat.postMessage", lose_reply=True)
    say(reply)
    later(team, seconds=5), later(team, seconds=5)
    [first] = team.ops.messages
    assert len(first.replies) == 2


def test_a_lost_reply_in_a_thread_gives_one_reply(team):
    team.project.write("sales.csv", BAD)
    team.run()
    team.slack.fail("chat.postMessage", lose_reply=True)
    team.run()
    later(team, seconds=5)
    assert len(team.ops.everything) == 2


@pytest.mark.parametrize(
    "fault",
    [{"status": 502}, {"error": "internal_error"}, {"error": "service_unavailable"}],
    ids=str,
)
def test_a_passing_failure_is_tried_again(team, fault):
    team.slack.fail("chat.postMessage", **fault)
    team.run()
    assert not team.ops.messages
    later(team, seconds=5)
    assert len(team.ops.messages) == 1


def test_it_does_not_post_again_until_it_has_been_able_to_look(team):
    team.slack.fail("chat.postMessage", lose_reply=True)
    team.slack.fail("conversations.history", status=503)
    team.run()
    later(team, seconds=5)
    later(team, seconds=5)
    assert len(team.ops.messages) == 1 and not stranded(team.project.ws)


def test_without_the_right_to_look_it_posts_all_the_same(team):
    team.slack.scopes = {"chat:write"}
    team.slack.fail("chat.postMessage", status=502)
    team.run()
    later(team, seconds=5)
    assert len(team.ops.messages) == 1


def test_refused_blocks_are_sent_again_in_plain_form(team):
    team.slack.fail("chat.postMessage", "invalid_blocks")
    team.run()
    [request] = team.ops.messages
    assert {block["type"] for block in request.blocks} == {"section", "actions"}
    assert "Rows: 2" in request and "Approve" in request.buttons


def test_a_channel_without_the_app_says_how_to_invite_it(team):
    team.ops.invited = False
    team.run()
    [waiting] = stranded(team.project.ws)
    assert "/invite @Gatepost" in waiting.error

    team.ops.invited = True
    later(team, minutes=5)
    assert len(team.ops.messages) == 1


def test_a_member_whom_slack_does_not_know_is_reported(team):
    team.project.edit("gatepost.yml", "lead@example.com, slack: U01LEAD", "other@example.com")
    team.project.edit("sales.yml", "type: approval,", "type: approval, notify: [finance-lead],")
    team.run()
    assert "set their `slack` id" in stranded(team.project.ws)[0].error


def test_a_deleted_message_is_left_alone(team):
    run = team.run()
    team.ops.messages.clear()
    approve(team.project.ws, run.id, LEAD)
    team.deliver()
    later(team, minutes=10)
    assert (team.ops.messages, len(team.slack.calls_to("chat.update"))) == ([], 1)


def test_eighty_long_failures_keep_their_total_and_buttons(team):
    checks = "".join(
        f"        - custom: {{prompt: {'word ' * 80}{n}, sql: amount > {100 + n}}}\n"
        for n in range(78)
    )
    team.project.edit("sales.yml", "  - name: totals", checks + "  - name: totals")
    team.project.write("sales.csv", BAD)
    team.run(overrides={"min_rows": "9"})

    [failure] = team.ops.messages
    assert "80 of 80 checks failed" in failure and "more checks" in failure
    assert {"View rows", "Release", "Rerun"} <= set(failure.buttons)


def test_the_longest_message_and_many_exceptions_still_fit(team):
    team.project.edit("sales.yml", "Compare with the ledger.", "'" + '"é' * 1000 + "'")
    off = "".join(
        f"  - name: {'n' * 70}{n}\n    checkpoint: {{type: alert, enabled: false}}\n"
        for n in range(90)
    )
    team.project.edit("sales.yml", "  - name: totals", off + "  - name: totals")
    team.run()

    [request] = team.ops.messages
    assert "90 exceptions" in request and "Approve" in request.buttons
