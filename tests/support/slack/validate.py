"""Checks Block Kit with two independent validators, then for what both of them miss."""

import json
import re
from collections import Counter

import blockkit.core as kit
import slackblocks as sb

LONGEST_MESSAGE = 11_000
LARGEST_VIEW = 250_000
LONGEST_TABLE = 10_000


class Invalid(Exception):
    def __init__(self, why, code="invalid_blocks"):
        super().__init__(why)
        self.code = code


def _sb_text(kind):
    return lambda **keys: sb.Text(type_=kind, **keys)


def _sb_styled(cls):
    return lambda style=None, **keys: cls(**keys, **(style or {}))


def _kit_styled(cls):
    return lambda style=None, **keys: cls(**keys, style=style and kit.RichStyle(**style))


# Neither library reads JSON, so a payload is built again from each one's own classes.
CLASSES = {
    "plain_text": (lambda **k: kit.Text(type="plain_text", **k), _sb_text(sb.TextType.PLAINTEXT)),
    "mrkdwn": (lambda **k: kit.Text(type="mrkdwn", **k), _sb_text(sb.TextType.MARKDOWN)),
    "raw_text": (kit.RawText, sb.RawText),
    "confirm": (kit.Confirm, sb.ConfirmationDialogue),
    "option": (kit.Option, sb.Option),
    "option_group": (kit.OptionGroup, sb.OptionGroup),
    "dispatch": (kit.DispatchActionConfig, sb.DispatchActionConfiguration),
    "column": (kit.ColumnSettings, sb.ColumnSettings),
    "button": (kit.Button, sb.Button),
    "checkboxes": (kit.Checkboxes, sb.CheckboxGroup),
    "radio_buttons": (kit.RadioButtons, sb.RadioButtonGroup),
    "datepicker": (kit.DatePicker, sb.DatePicker),
    "timepicker": (kit.TimePicker, sb.TimePicker),
    "static_select": (kit.StaticSelect, sb.StaticSelectMenu),
    "multi_static_select": (kit.MultiStaticSelect, sb.StaticMultiSelectMenu),
    "overflow": (kit.Overflow, sb.OverflowMenu),
    "plain_text_input": (kit.PlainTextInput, sb.PlainTextInput),
    "number_input": (kit.NumberInput, sb.NumberInput),
    "actions": (kit.Actions, sb.ActionsBlock),
    "context": (kit.Context, sb.ContextBlock),
    "divider": (kit.Divider, sb.DividerBlock),
    "header": (kit.Header, sb.HeaderBlock),
    "input": (kit.Input, sb.InputBlock),
    "section": (kit.Section, sb.SectionBlock),
    "table": (kit.Table, sb.TableBlock),
    "rich_text": (kit.RichText, sb.RichTextBlock),
    "rich_text_section": (kit.RichTextSection, sb.RichTextSection),
    "rich_text_list": (kit.RichTextList, sb.RichTextList),
    "rich_text_quote": (kit.RichTextQuote, sb.RichTextQuote),
    "rich_text_preformatted": (kit.RichTextPreformatted, sb.RichTextCodeBlock),
    "text": (_kit_styled(kit.RichTextEl), _sb_styled(sb.RichText)),
    "link": (_kit_styled(kit.RichLinkEl), _sb_styled(sb.RichTextLink)),
    "user": (_kit_styled(kit.RichUserEl), _sb_styled(sb.RichTextUser)),
    "message": (kit.Message, lambda blocks: sb.Message("C0", blocks=blocks)),
    "modal": (kit.Modal, sb.ModalView),
    "home": (kit.Home, sb.HomeTabView),
}
UNTYPED = {
    "confirm": "confirm",
    "options": "option",
    "initial_option": "option",
    "initial_options": "option",
    "option_groups": "option_group",
    "dispatch_action_config": "dispatch",
    "column_settings": "column",
}


def _rebuild(value, library, key=None):
    if isinstance(value, list):
        return [_rebuild(item, library, key) for item in value]
    if not isinstance(value, dict) or key == "style":
        return value
    kind = value.get("type") or UNTYPED.get(key)
    if kind not in CLASSES:
        raise Invalid(f"no validator is known for {kind or key!r}")
    keys = {name: _rebuild(item, library, name) for name, item in value.items() if name != "type"}
    return CLASSES[kind][library](**keys)


def walk(value):
    """Every object within a payload, in reading order."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from walk(item)


def check_markup(text):
    if found := re.search(r"<!(?!date\^)[^>]*>", text):
        raise Invalid(f"{found[0]} would ping people")
    if re.search("[<>]", re.sub(r"<(https?://|mailto:|[@#!])[^<>]+>", "", text)):
        raise Invalid(f"unescaped angle bracket in {text!r}")


def _unique(what, values):
    if repeated := [value for value, n in Counter(values).items() if value and n > 1]:
        raise Invalid(f"duplicate {what} {repeated}")


def _check_node(node):
    kind = node.get("type")
    if None in node.values():
        raise Invalid(f"null in {node}")
    if any(node.get(key) in ("", []) for key in ("text", "elements", "options", "value")):
        raise Invalid(f"something is empty in {node}")
    if kind == "mrkdwn":
        check_markup(node["text"])
        if node.get("verbatim") is not True:
            raise Invalid(f"without verbatim, a bare @here would ping: {node}")
    if "options" in node:
        _unique("option", (option["value"] for option in node["options"]))
        chosen = node.get("initial_options") or [node.get("initial_option")]
        if any(option and option not in node["options"] for option in chosen):
            raise Invalid(f"the initial option is not on offer: {chosen}")
    if kind == "table":
        if len({len(row) for row in node["rows"]}) > 1:
            raise Invalid("the table's rows differ in length")
        if sum(len(cell.get("text", "")) for cell in walk(node["rows"])) > LONGEST_TABLE:
            raise Invalid("the table has too many characters")


def validate(surface):
    """Raises `Invalid` for a bad view, or a bad `{"type": "message", "blocks": [...]}`."""
    for library, name in enumerate(("blockkit", "slackblocks")):
        try:
            built = _rebuild(surface, library)
            built.build() if library == 0 else built.to_dict()
        except Invalid:
            raise
        except Exception as error:
            raise Invalid(f"{name}: {error}") from error
    blocks = surface["blocks"]
    kinds = Counter(block["type"] for block in blocks)
    _unique("block_id", (block.get("block_id") for block in blocks))
    for block in blocks:
        _unique("action_id", (node.get("action_id") for node in walk(block)))
    for node in walk(surface):
        _check_node(node)
    if kinds["table"] > 1:
        raise Invalid("more than one table")
    if surface["type"] == "modal" and kinds["input"] and "submit" not in surface:
        raise Invalid("a modal with inputs needs a submit button")
    compact = json.dumps(surface, ensure_ascii=False, separators=(",", ":"))
    if surface["type"] == "message" and len(compact) > LONGEST_MESSAGE:
        raise Invalid(f"the message has {len(compact):,} characters", "msg_blocks_too_long")
    if len(compact.encode()) > LARGEST_VIEW:
        raise Invalid("the view is over 250 kB", "view_too_large")
