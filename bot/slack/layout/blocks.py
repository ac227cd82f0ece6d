"""Block Kit pieces that are always within Slack's limits, and in which text stays text.

Slack cannot escape `*`, `_` or backticks, so nothing here puts a caller's words in `mrkdwn`.
Emphasis comes from rich-text spans: `lines([bold(name), " failed"], "a second line")`.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gatepost.bot.slack.text import clip, escape

Block = dict[str, Any]
Span = str | Block
Line = str | Sequence[Span]
Style = Literal["primary", "danger"]

MESSAGE_BLOCKS = 50
# Slack has an undocumented limit on a whole message, and refusals are reported from 11,341 on.
MESSAGE_BUDGET = 8_000
LONGEST_TEXT = 3_000
LONGEST_FALLBACK = 600
MOST_OPTIONS = 100
LONGEST_VALUE = 150
BLANK = "—"


@dataclass(frozen=True)
class Message:
    """A message. `summary` is for notifications and screen readers, so it holds no cell value."""

    summary: str
    blocks: Sequence[Block] = ()

    def payload(self) -> dict[str, Any]:
        return {
            "text": escape(clip(self.summary, LONGEST_FALLBACK)),
            "blocks": list(self.blocks) or [lines(self.summary)],
            "parse": "none",
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }


def plain(text: str, limit: int = LONGEST_TEXT) -> Block:
    return {"type": "plain_text", "text": _shown(text, limit), "emoji": False}


def _shown(text: str, limit: int) -> str:
    # One empty text makes Slack refuse the whole message.
    return clip(text, limit) if text.strip() else BLANK


def _styled(text: str, style: str) -> Block:
    return {"type": "text", "text": _shown(text, LONGEST_TEXT), "style": {style: True}}


def bold(text: str) -> Block:
    return _styled(text, "bold")


def italic(text: str) -> Block:
    return _styled(text, "italic")


def code(text: str) -> Block:
    return _styled(text, "code")


def mention(user: str) -> Block:
    return {"type": "user", "user_id": user}


def link(url: str, label: str) -> Block:
    return {"type": "link", "url": url, "text": _shown(label, LONGEST_TEXT)}


def _spans(rows: Iterable[Line]) -> list[Block]:
    merged: list[Span] = []
    for row in filter(None, rows):
        for span in ["\n"] * bool(merged) + ([row] if isinstance(row, str) else list(row)):
            if isinstance(span, str):
                span = clip(span, LONGEST_TEXT)
            if merged and isinstance(span, str) and isinstance(merged[-1], str):
                merged[-1] += span
            elif span:
                merged.append(span)
    return [
        {"type": "text", "text": span} if isinstance(span, str) else span
        for span in merged or [BLANK]
    ]


def _rich(kind: str, rows: Iterable[Line]) -> Block:
    return {"type": "rich_text", "elements": [{"type": kind, "elements": _spans(rows)}]}


def lines(*rows: Line) -> Block:
    """A paragraph. Each row is a text or a list of spans; empty rows are left out."""
    return _rich("rich_text_section", rows)


def quote(*rows: Line) -> Block:
    return _rich("rich_text_quote", rows)


def preformatted(text: str) -> Block:
    return _rich("rich_text_preformatted", [text])


def header(text: str) -> Block:
    return {"type": "header", "text": plain(text, 150) | {"emoji": True}}


def section(text: str, accessory: Block | None = None) -> Block:
    return _present(type="section", text=plain(text), accessory=accessory)


def context(*items: str | Block) -> Block:
    """Small grey print."""
    elements = [plain(item) if isinstance(item, str) else item for item in items if item]
    return {"type": "context", "elements": elements[:10]}


def context_link(url: str, label: str) -> Block:
    target = escape(url).replace("|", "%7C")
    return {"type": "mrkdwn", "text": f"<{target}|{escape(label)}>", "verbatim": True}


def divider() -> Block:
    return {"type": "divider"}


def actions(*elements: Block) -> Block:
    """A row of buttons and menus, whose action ids must differ."""
    return {"type": "actions", "elements": list(elements)}


def button(
    label: str,
    action: str,
    value: str | None = None,
    *,
    style: Style | None = None,
    confirm: Block | None = None,
) -> Block:
    return _present(
        type="button",
        text=plain(label, 75),
        action_id=action,
        value=value,
        style=style,
        confirm=confirm,
    )


def confirmation(title: str, question: str, yes: str) -> Block:
    return {
        "title": plain(title, 100),
        "text": plain(question, 300),
        "confirm": plain(yes, 30),
        "deny": plain("Not yet"),
    }


def option(value: str, label: str) -> Block:
    return {"text": plain(label, 75), "value": value}


def select(
    action: str, labels: Mapping[str, str], placeholder: str, initial: str | None = None
) -> Block:
    """A menu of at most `MOST_OPTIONS` labels, by their values of up to `LONGEST_VALUE`."""
    options = {value: option(value, label) for value, label in labels.items()}
    return _present(
        type="static_select",
        action_id=action,
        placeholder=plain(placeholder, 150),
        options=list(options.values()),
        initial_option=options.get(initial) if initial else None,
    )


def text_input(
    initial: str | None = None, *, placeholder: str | None = None, multiline: bool = False
) -> Block:
    return _present(
        type="plain_text_input",
        action_id="value",
        initial_value=initial or None,
        placeholder=plain(placeholder, 150) if placeholder else None,
        multiline=multiline,
    )


def field(
    name: str, label: str, element: Block, *, hint: str | None = None, optional: bool = False
) -> Block:
    """One input of a form. Its answer comes back under `name`."""
    return _present(
        type="input",
        block_id=name,
        label=plain(label, 2_000),
        element=element,
        hint=plain(hint, 2_000) if hint else None,
        optional=optional,
    )


def modal(
    title: str,
    blocks: Sequence[Block],
    *,
    callback: str | None = None,
    submit: str | None = None,
    close: str = "Close",
    metadata: Mapping[str, Any] | None = None,
) -> Block:
    return _present(
        type="modal",
        title=plain(title, 24),
        blocks=list(blocks),
        callback_id=callback,
        submit=plain(submit, 24) if submit else None,
        close=plain(close, 24),
        private_metadata=json.dumps(metadata, ensure_ascii=False) if metadata else None,
    )


def one_moment(title: str) -> Block:
    return modal(title, [section("One moment…")])


def fits(blocks: Sequence[Block]) -> bool:
    size = len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":")))
    return len(blocks) <= MESSAGE_BLOCKS and size <= MESSAGE_BUDGET


def fitted(build: Callable[[int], Sequence[Block]], most: int) -> Sequence[Block]:
    """Returns `build(n)` for the greatest `n`, up to `most`, that fits in one message."""
    return next((blocks for n in range(most, 0, -1) if fits(blocks := build(n))), None) or build(0)


def simplified(blocks: Sequence[Block]) -> list[Block]:
    """Returns the same words, inputs and buttons in the plainest blocks that Slack has."""
    plainest = []
    for block in blocks:
        if block["type"] in ("input", "actions", "section"):
            plainest.append(block)
        else:
            plainest += map(section, parts(_words(block)))
    return plainest


def parts(text: str) -> list[str]:
    """Cuts a text that must be shown whole into pieces that each fit in a block."""
    size = LONGEST_TEXT // 2
    return [text[start : start + size] for start in range(0, len(text), size)]


def _words(node: Block) -> str:
    if node["type"] == "link":
        return f"{node['text']}: {node['url']}"
    text = "" if node["type"] == "mrkdwn" else node.get("text", "")
    own = text if isinstance(text, str) else _words(text)
    return own + "".join(map(_words, node.get("elements", ())))


def _present(**keys: Any) -> Block:
    return {key: value for key, value in keys.items() if value is not None}
