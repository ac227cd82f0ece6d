"""Which listener answers each button and each form. Commands are listed in `commands`."""

from gatepost.bot.slack.layout.buttons import Action
from gatepost.bot.slack.layout.rule_buttons import Click, Form
from gatepost.bot.slack.listeners import (
    commands,
    decisions,
    downloads,
    duty,
    row_acts,
    rows,
    run_requests,
)
from gatepost.bot.slack.manage import draft_listeners, rule_book, word_listeners
from gatepost.bot.slack.visit import Listener

_WITH_A_REASON = (Action.REJECT, Action.RELEASE, Action.CANCEL, Action.WITHDRAW, Action.DISMISS)

CLICKS: dict[str, Listener] = {
    Action.APPROVE: decisions.on_approve,
    **dict.fromkeys(_WITH_A_REASON, decisions.on_act),
    Action.DISMISS_ITEM: decisions.on_dismiss_item,
    Action.SNOOZE: decisions.on_snooze,
    Action.ACKNOWLEDGE: duty.on_acknowledge,
    Action.RESUME: duty.on_resume,
    Action.REVIEW: decisions.on_review,
    Action.RUN: run_requests.on_run,
    Action.RERUN: run_requests.on_rerun,
    Action.SKIP: run_requests.on_skip,
    Action.VIEW_ROWS: rows.on_view_rows,
    Action.TURN_ROWS: rows.on_turn_rows,
    Action.DOWNLOAD: downloads.on_download,
    Action.ACCEPT: row_acts.on_accept,
    Action.DISMISS_ROWS: row_acts.on_dismiss_rows,
    Action.DETAIL: rows.on_detail,
    Action.STATUS: commands.on_status,
    Action.SHARE: commands.on_share,
    Click.EDIT_CHECK: draft_listeners.edit_check,
    Click.EDIT_FAILED: draft_listeners.edit_failed,
    Click.OPEN_RULES: draft_listeners.open_rules,
    Click.LIST: draft_listeners.turn,
    Click.CARD: draft_listeners.card,
    Click.SUGGESTION: draft_listeners.open_suggestion,
    Click.CATALOGUE: draft_listeners.catalogue,
    Click.NEW: draft_listeners.new,
    Click.MODE: draft_listeners.switch_mode,
    Click.REVIEW: draft_listeners.review,
    Click.UNDO: draft_listeners.undo,
    Click.SETTLE: draft_listeners.settle,
    Click.DISCARD: draft_listeners.discard,
    Click.WORDS: word_listeners.start,
    Click.RESUME: word_listeners.resume,
    Click.PLACE: word_listeners.move,
    Click.ANSWER: word_listeners.answer,
    Click.REWRITE: word_listeners.rewrite,
    Click.NEAREST: word_listeners.open_nearest,
    Click.KEEP_REST: rule_book.keep_rest,
}
FORMS: dict[str, Listener] = {
    **dict.fromkeys(_WITH_A_REASON, decisions.on_reason),
    Action.DISMISS_ITEM: decisions.on_dismiss_form,
    Action.ACCEPT: row_acts.on_accept_form,
    Action.DISMISS_ROWS: row_acts.on_dismiss_rows_form,
    Action.RERUN: run_requests.on_rerun_form,
    Action.SKIP: run_requests.on_skip_form,
    Form.PIPELINE: draft_listeners.choose_pipeline,
    Form.SAVE: draft_listeners.save,
    Form.PUBLISH: draft_listeners.publish,
    Form.WORDS: word_listeners.submit_words,
    Form.APPLY: word_listeners.apply,
    Form.APPLY_BOOK: rule_book.apply,
}
