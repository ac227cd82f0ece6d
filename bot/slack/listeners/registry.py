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
from gatepost.bot.slack.manage import controls, rule_book, rules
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
    Click.EDIT_CHECK: controls.edit_check,
    Click.EDIT_FAILED: controls.edit_failed,
    Click.OPEN_RULES: controls.open_rules,
    Click.LIST: controls.turn,
    Click.CARD: controls.card,
    Click.SUGGESTION: controls.open_suggestion,
    Click.CATALOGUE: controls.catalogue,
    Click.NEW: controls.new,
    Click.MODE: controls.switch_mode,
    Click.REVIEW: controls.review,
    Click.UNDO: controls.undo,
    Click.SETTLE: controls.settle,
    Click.DISCARD: controls.discard,
    Click.WORDS: rules.start,
    Click.RESUME: rules.resume,
    Click.PLACE: rules.move,
    Click.ANSWER: rules.answer,
    Click.REWRITE: rules.rewrite,
    Click.NEAREST: rules.open_nearest,
    Click.KEEP_REST: rule_book.keep_rest,
}
FORMS: dict[str, Listener] = {
    **dict.fromkeys(_WITH_A_REASON, decisions.on_reason),
    Action.DISMISS_ITEM: decisions.on_dismiss_form,
    Action.ACCEPT: row_acts.on_accept_form,
    Action.DISMISS_ROWS: row_acts.on_dismiss_rows_form,
    Action.RERUN: run_requests.on_rerun_form,
    Action.SKIP: run_requests.on_skip_form,
    Form.PIPELINE: controls.choose_pipeline,
    Form.SAVE: controls.save,
    Form.PUBLISH: controls.publish,
    Form.WORDS: rules.submit_words,
    Form.APPLY: rules.apply,
    Form.APPLY_BOOK: rule_book.apply,
}
