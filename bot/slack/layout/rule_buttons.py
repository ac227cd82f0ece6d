"""The ids of the buttons and forms that manage rules, and the buttons that lead to them."""

import hashlib
from enum import StrEnum

from gatepost.bot.slack.layout.blocks import Block, button
from gatepost.bot.slack.layout.buttons import packed


class Click(StrEnum):
    OPEN_RULES = "rules_open"
    LIST = "rules_list"
    CARD = "rules_card"
    EDIT_CHECK = "rules_edit_check"
    EDIT_FAILED = "rules_edit_failed"
    SUGGESTION = "rules_suggestion"
    CATALOGUE = "rules_catalogue"
    NEW = "rules_new"
    MODE = "rules_mode"
    REVIEW = "rules_review"
    UNDO = "rules_undo"
    SETTLE = "rules_settle"
    DISCARD = "rules_discard"
    WORDS = "rule_words"
    RESUME = "rule_resume"
    PLACE = "rule_place"
    ANSWER = "rule_answer"
    REWRITE = "rule_rewrite"
    NEAREST = "rule_nearest"
    KEEP_REST = "rule_keep_rest"


class Form(StrEnum):
    PIPELINE = "rules_pipeline"
    SAVE = "rules_save"
    PUBLISH = "rules_publish"
    WORDS = "rule_words"
    APPLY = "rule_apply"
    APPLY_BOOK = "rule_apply_book"


def tag(thing: object) -> str:
    """Returns a short hash, to stand for something that may be too long for a menu's value."""
    return hashlib.sha256(repr(thing).encode()).hexdigest()[:16]


def edit_button(kind: str, run: int, position: int) -> Block:
    """Draws Edit check for a `failed_check` notice, or Edit control for a `control` one."""
    label = "Edit control" if kind == "control" else "Edit check"
    return button(label, Click.EDIT_CHECK, packed(run, position))


def rules_button(pipeline: str) -> Block:
    return button("Rules", Click.OPEN_RULES, pipeline)
