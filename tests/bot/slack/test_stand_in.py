"""The stand-in for Slack is only worth something if it refuses what Slack refuses."""

import pytest
from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError

from gatepost.bot.slack.layout import blocks as b
from tests.support.slack import FakeSlack
from tests.support.slack.state import BOT_TOKEN, Ticket
from tests.support.slack.validate import Invalid, validate

GO = b.button("Go", "go")


def markup(text, verbatim=True):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": verbatim}}


def cells(*rows):
    return {"type": "table", "rows": [[{"type": "raw_text", "text": c} for c in r] for r in rows]}


@pytest.fixture
def bare():
    with FakeSlack() as slack:
        yield slack, WebClient(BOT_TOKEN, f"{slack.url}/api/", retry_handlers=[])


def error_of(call, **arguments):
    with pytest.raises(SlackApiError) as caught:
        call(**arguments)
    return caught.value.response["error"]


@pytest.mark.parametrize(
    "blocks",
    [
        pytest.param([b.divider()] * 51, id="51 blocks"),
        pytest.param([markup("x" * 3001)], id="long section"),
        pytest.param([b.section("x" * 3000)] * 4, id="long message"),
        pytest.param([markup("")], id="empty text"),
        pytest.param([markup("hello", verbatim=False)], id="not verbatim"),
        pytest.param([markup("<!channel>")], id="ping"),
        pytest.param([markup("a < b")], id="unescaped"),
        pytest.param([b.actions()], id="no actions"),
        pytest.param([b.actions(GO, GO)], id="same action id"),
        pytest.param([b.divider() | {"block_id": "a"}] * 2, id="same block id"),
        pytest.param([b.divider() | {"colour": "red"}], id="unknown key"),
        pytest.param([b.actions(b.button("Go", "go", "x" * 2001))], id="long value"),
        pytest.param([cells(["a"], [""])], id="empty cell"),
        pytest.param([cells(["a"] * 21)], id="21 columns"),
        pytest.param([cells(["a"]), cells(["b"])], id="two tables"),
    ],
)
def test_bad_messages_are_invalid(blocks):
    with pytest.raises(Invalid):
        validate({"type": "message", "blocks": blocks})


@pytest.mark.parametrize(
    "view",
    [
        pytest.param(b.modal("Title", [b.field("a", "A", b.text_input())]), id="no submit"),
        pytest.param(b.modal("Title", [cells(["a"])]), id="table"),
        pytest.param(b.modal("Title", [b.divider()] * 101), id="101 blocks"),
        pytest.param(b.modal("T", [b.divider()], metadata={"a": "x" * 3000}), id="long metadata"),
    ],
)
def test_bad_modals_are_invalid(view):
    with pytest.raises(Invalid):
        validate(view)


def test_a_bad_payload_fails_the_test_even_if_the_app_swallows_the_error():
    with pytest.raises(AssertionError, match="duplicate action_id"), FakeSlack() as slack:
        client = WebClient(BOT_TOKEN, f"{slack.url}/api/")
        payload = b.Message("Hello", [b.actions(GO, GO)]).payload()
        error_of(client.chat_postMessage, channel=slack.add_channel("ops").id, **payload)


def test_tokens_scopes_and_membership_count(bare):
    slack, client = bare
    slack.add_channel("open", invited=False)
    secret = slack.add_channel("secret", private=True)
    post, hello = client.chat_postMessage, b.Message("Hello").payload()

    assert error_of(post, channel=secret.id, token="xoxb-wrong", **hello) == "invalid_auth"
    assert error_of(post, channel="#open", **hello) == "not_in_channel"
    assert error_of(post, channel="#secret", **hello) == "channel_not_found"
    assert post(channel=secret.id, **hello)["ok"]
    slack.scopes.remove("chat:write")
    assert error_of(post, channel=secret.id, **hello) == "missing_scope"


def test_a_lost_reply_leaves_a_post_that_only_full_metadata_identifies(bare):
    slack, client = bare
    channel, metadata = slack.add_channel("ops"), {"event_type": "a", "event_payload": {"id": 1}}
    slack.fail("chat.postMessage", lose_reply=True)
    with pytest.raises(ConnectionError):
        client.chat_postMessage(channel="#ops", metadata=metadata, **b.Message("Hello").payload())

    [brief] = client.conversations_history(channel=channel.id)["messages"]
    [full] = client.conversations_history(channel=channel.id, include_all_metadata=True)["messages"]
    assert (brief["metadata"], full["metadata"]) == ({"event_type": "a"}, metadata)


def test_a_trigger_works_once_and_briefly(bare):
    slack, client = bare
    person, view = slack.add_person("U01"), b.modal("Title", [b.divider()])
    slack.tickets |= {"fresh": Ticket(person, None, None), "old": Ticket(person, None, None, -9)}

    assert client.views_open(trigger_id="fresh", view=view)["ok"]
    assert error_of(client.views_open, trigger_id="fresh", view=view) == "exchanged_trigger_id"
    assert error_of(client.views_open, trigger_id="old", view=view) == "expired_trigger_id"
    slack.violations.clear()


def test_a_careless_reply_to_a_click_overwrites_the_message(bare):
    slack, client = bare
    channel = slack.add_channel("ops")
    client.chat_postMessage(channel="#ops", **b.Message("Alert").payload())
    slack.tickets["click"] = Ticket(slack.add_person("U01"), channel, channel.messages[0])

    WebhookClient(f"{slack.url}/respond/click").send_dict(b.Message("Thanks").payload())

    assert channel.messages[0].text == "Thanks"
