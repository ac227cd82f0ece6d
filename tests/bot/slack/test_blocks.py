import json
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.manifest import create_link, manifest
from gatepost.bot.slack.text import as_typed
from tests.support.slack.api import check_content
from tests.support.slack.validate import validate

AWKWARD = ["", " ", "<!channel>", "@here *a* `b`", "&" * 5_000, "😀" * 2_000]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(AWKWARD) | st.text())
def test_any_text_makes_valid_blocks(text):
    ask = b.button(text, "go", confirm=b.confirmation(text, text, text))
    pieces = [
        b.header(text),
        b.section(text, ask),
        b.lines([b.bold(text), text, b.code(text), b.italic(text)], text),
        b.lines([b.link("https://example.com", text)]),
        b.quote(text),
        b.preformatted(text),
        b.context(text, b.context_link("https://example.com/?a=1&b=2", "Open")),
        b.actions(b.select("pick", {"a": text}, text, "a")),
        b.field("a", text, b.text_input(placeholder=text), hint=text),
    ]
    validate(b.modal(text, pieces, submit=text or "Go", close=text))
    check_content(b.Message(text or "x", b.simplified(pieces[:2])).payload(), longest=4_000)


def test_the_plainest_layout_loses_no_words_and_no_link():
    evidence = [b.lines("x" * 2_000, "y" * 2_000), b.lines("One exception")]
    plainest = b.simplified([*evidence, b.lines([b.link("https://example.com/in", "Open")])])
    text = "".join(block["text"]["text"] for block in plainest)
    assert text == f"{'x' * 2_000}\n{'y' * 2_000}One exceptionOpen: https://example.com/in"


def test_a_message_keeps_as_many_items_as_fit():
    assert len(b.fitted(lambda n: [b.section("x" * 900)] * n, 80)) == 8
    assert len(b.fitted(lambda n: [b.divider()] * n, 80)) == 50


@pytest.mark.parametrize(
    ("received", "meant"),
    [
        ("tier must be “gold”", 'tier must be "gold"'),
        ("qty &gt; 0 &amp;&amp; qty &lt; 9", "qty > 0 && qty < 9"),
        ("&amp;lt;", "&lt;"),
        ("<http://orders.id|orders.id> is unique", "orders.id is unique"),
        ("a &lt;b|c&gt; d", "a <b|c> d"),
        ("rerun sales —from quality", "rerun sales --from quality"),
        ("\u00a0status\u00a0sales ", "status sales"),
        ("above –5", "above -5"),
    ],
)
def test_typed_text_is_read_as_it_was_meant(received, meant):
    assert as_typed(received) == meant


def test_the_create_link_carries_the_manifest():
    query = parse_qs(urlsplit(create_link(manifest(None))).query)
    assert json.loads(query["manifest_json"][0])["settings"]["socket_mode_enabled"] is True


@pytest.mark.parametrize("path", ["", "/", "/slack/events"])
def test_an_address_switches_the_manifest_to_http(path):
    app = manifest(f"https://gate.example.com{path}")
    assert app["settings"]["socket_mode_enabled"] is False
    assert {
        app["features"]["slash_commands"][0]["url"],
        app["settings"]["interactivity"]["request_url"],
        app["settings"]["event_subscriptions"]["request_url"],
    } == {"https://gate.example.com/slack/events"}
