"""Messages and views as a person sees them. Each is live: it changes when the app updates it."""

import re
from dataclasses import dataclass, field

from tests.support.slack.validate import walk

MENUS = ("static_select", "overflow", "radio_buttons", "checkboxes", "multi_static_select")


def unmarked(markup):
    text = re.sub(r"<([^<>|]+)(?:\|([^<>]*))?>", lambda found: found[2] or found[1], markup)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def options_of(element):
    groups = element.get("option_groups") or [element]
    return {o["text"]["text"]: o for group in groups for o in group.get("options", [])}


def read(node):
    """The words of a block or an element. Buttons are in [brackets], menus in <angles>."""
    match node["type"]:
        case "mrkdwn":
            return unmarked(node["text"])
        case "plain_text" | "raw_text" | "text":
            return node["text"]
        case "link":
            return node.get("text", node["url"])
        case "user":
            return f"@{node['user_id']}"
        case "button":
            return f"[{read(node['text'])}]"
        case "table":
            return "\n".join(" | ".join(map(read, row)) for row in node["rows"])
        case kind if kind in MENUS:
            return f"<{' / '.join(options_of(node))}>"
        case "rich_text_section" | "rich_text_quote" | "rich_text_preformatted":
            return "".join(map(read, node["elements"]))
        case "actions" | "context":
            return " ".join(map(read, node["elements"]))
    parts = [node.get(key) for key in ("label", "text", "element", "hint", "accessory")]
    parts += node.get("fields", []) + node.get("elements", [])
    return "\n".join(filter(None, (read(part) for part in parts if part)))


class Screen:
    blocks: list

    @property
    def text(self):
        return "\n".join(filter(None, map(read, self.blocks)))

    @property
    def buttons(self):
        return [read(node["text"]) for node in walk(self.blocks) if node.get("type") == "button"]

    @property
    def links(self):
        found = []
        for node in walk(self.blocks):
            if node.get("type") == "mrkdwn":
                found += map(unmarked, re.findall(r"<(https?://[^|>]+)", node["text"]))
            elif "url" in node:
                found.append(node["url"])
        return found

    def find(self, wanted, what, near=None):
        """The one element that is `wanted` or, given `near`, the first at or after those words."""
        start = 0
        if near is not None:
            start = next((i for i, b in enumerate(self.blocks) if near in read(b)), None)
            assert start is not None, f"Nothing says {near!r} in:\n{self.text}"
        found = [
            (block.get("block_id", f"auto{index}"), node)
            for index, block in enumerate(self.blocks)
            for node in walk(block)
            if index >= start and wanted(node)
        ]
        assert found, f"There is no {what} in:\n{self.text}"
        assert near or len(found) == 1, f"Use near= to pick one {what} in:\n{self.text}"
        return found[0]

    def __contains__(self, words):
        return words in self.text

    def __repr__(self):
        return f"<{type(self).__name__}\n{self.text}\n>"


@dataclass(eq=False, repr=False)
class Message(Screen):
    channel: str
    ts: str
    fallback: str
    blocks: list
    thread_ts: str | None = None
    only_for: str | None = None
    metadata: dict | None = None
    broadcast: bool = False
    edits: int = 0
    answers: str | None = None
    """For a post to a response URL, the command or the button's id that led to it."""
    replies: list = field(default_factory=list)

    @property
    def text(self):
        return super().text or unmarked(self.fallback)


@dataclass(eq=False, repr=False)
class View(Screen):
    id: str
    user: str
    body: dict
    version: int = 1
    typed: dict = field(default_factory=dict)

    @property
    def blocks(self):
        return self.body["blocks"]

    @property
    def title(self):
        return read(self.body["title"]) if "title" in self.body else "Home"

    @property
    def text(self):
        return f"{self.title}\n{super().text}"

    @property
    def hash(self):
        return f"{self.id}.{self.version}"

    @property
    def inputs(self):
        return {read(b["label"]): b for b in self.blocks if b["type"] == "input"}

    @property
    def values(self):
        """What each input holds, by its label: a text, a menu's label, or a list of labels."""
        shown = {}
        for label, block in self.inputs.items():
            held = self.held(block)
            if isinstance(held, list):
                shown[label] = [read(option["text"]) for option in held]
            else:
                shown[label] = read(held["text"]) if isinstance(held, dict) else held
        return shown

    def held(self, block):
        element = block["element"]
        initial = next((v for k, v in element.items() if k.startswith("initial_")), None)
        return self.typed.get(block["block_id"], initial)

    def type_in(self, block, value):
        self.typed[block["block_id"]] = value

    def replace(self, body):
        """As in Slack, what was typed under a block id comes back in any later view that has it."""
        self.body, self.version = body, self.version + 1

    def payload(self):
        state = {
            block_id: {action_id: answer(block["element"], self.held(block))}
            for block in self.blocks
            if block["type"] == "input"
            for block_id, action_id in [_ids(block)]
        }
        defaults = {"private_metadata": "", "callback_id": ""}
        return defaults | self.body | {"id": self.id, "hash": self.hash, "state": {"values": state}}


def _ids(block):
    return block["block_id"], block["element"]["action_id"]


def answer(element, value):
    """An element's value, under the key that Slack uses for its type."""
    kind = element["type"]
    if kind in ("checkboxes", "multi_static_select"):
        return {"type": kind, "selected_options": value or []}
    other = {"datepicker": "selected_date", "timepicker": "selected_time"}.get(kind, "value")
    return {"type": kind, "selected_option" if kind in MENUS else other: value or None}
