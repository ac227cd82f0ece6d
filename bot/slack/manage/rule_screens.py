"""The screens of a rule in words: typing it, a question about it, and its review."""

from collections.abc import Iterator, Sequence

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block, bold
from gatepost.bot.slack.layout.rows import page_blocks
from gatepost.bot.slack.layout.rule_buttons import Click, Form, tag
from gatepost.bot.slack.manage.cards import banner, kind, pipeline_field
from gatepost.bot.slack.manage.forms import place_chooser
from gatepost.bot.slack.text import clip
from gatepost.bot.views.rule_drafts import consequence
from gatepost.bot.views.statuses import mark
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.editing.review import Review
from gatepost.engine.english import count
from gatepost.engine.plain_words.draft import Doubt, RuleDraft
from gatepost.engine.project.pipeline import Pipeline

TITLE = "Add a rule"
TEXT = "text"
MOST_CANDIDATES = 20
_AUTHORS = {
    "sql": "As you typed it.",
    "grammar": "Read by Gatepost itself, without a language model.",
    "model": "Drafted by the language model. The meaning above comes from the SQL, not the model.",
}


def _text_field(text: str, label: str = "The rule") -> Block:
    example = "the discount should never exceed 100"
    element = b.text_input(clip(text, b.LONGEST_TEXT), placeholder=example, multiline=True)
    hint = "Say what must be true of good data, in words or as SQL. Give each rule a line."
    # Slack would keep the earlier text in an input that kept its id.
    return b.field(f"{TEXT}:{tag(text)}", label, element, hint=hint)


def _form(blocks: Sequence[Block], metadata: Raw, submit: str = "Review") -> Block:
    return b.modal(
        TITLE, blocks, callback=Form.WORDS, submit=submit, close="Discard", metadata=metadata
    )


def blank_form(names: Sequence[str], chosen: str | None, words: str, note: str | None) -> Block:
    small_print = b.context("Next you see what it means, and what it finds in your data.")
    blocks = [*banner(note), pipeline_field(names, chosen), _text_field(words), small_print]
    return _form(blocks, {})


def rewrite_form(text: str, label: str, metadata: Raw) -> Block:
    return _form([_text_field(text, label)], metadata)


def drafting(pipeline: str, words: str) -> Block:
    blocks = [b.quote(words), b.context(f"⏳ Drafting this, and trying it on {pipeline}…")]
    return b.modal(TITLE, blocks)


def question_form(draft: RuleDraft, why: str, words: str, metadata: Raw) -> Block:
    """Says why there is no draft, with the person's words there to change."""
    sign = "❓" if draft.status == "question" else mark("warning")
    blocks = [b.section(f"{sign} {why}")]
    if answers := list(draft.candidates[:MOST_CANDIDATES]) if draft.unclear else []:
        offered = (b.button(a, f"{Click.ANSWER}:{n}", str(n)) for n, a in enumerate(answers))
        blocks.append(b.actions(*offered))
    blocks.append(_text_field(words))
    for type_, options in (draft.nearest or {}).items():
        about = f" on {options['column']}" if options else ""
        offer = f"Or fill in a form. The nearest check is {kind(type_)}{about}."
        blocks.append(b.section(offer, b.button("Open the form", Click.NEAREST)))
    return _form([*blocks, b.context("Nothing has been saved.")], metadata, "Try again")


def review_screen(
    review: Review, pipeline: Pipeline, metadata: Raw, note: str | None = None
) -> Block:
    draft, place = review.draft, review.place
    assert draft.read_back and draft.by and place
    meaning, *more = b.parts(draft.read_back)
    typed_sql = draft.words == draft.sql
    edits = {} if typed_sql else {"words": "Edit the words"}
    [(type_, options)] = draft.check.items()
    # SQL alone would lose which rows are judged, and what a failure does.
    if type_ in ("custom", "unique") and draft.intent == "stop" and "where" not in options:
        edits["sql"] = "Edit the SQL"
    blocks = [
        *banner(note),
        *([] if typed_sql else [b.lines([bold("You said")], f"“{draft.words}”")]),
        b.lines([bold("What it means")], meaning),
        *map(b.lines, more),
        *map(b.preformatted, b.parts(draft.sql or "")),
        b.context(_AUTHORS[draft.by]),
        *([b.quote(*doubt_lines(draft.doubts))] if draft.doubts else []),
        b.actions(*(b.button(edits[key], f"{Click.REWRITE}:{key}", key) for key in edits)),
        b.divider(),
        *_examples(review),
        *_trial(review),
        b.divider(),
        place_chooser(Click.PLACE, pipeline, place, f"In {metadata['pipeline']}, it"),
        b.context(f"{consequence(review)} Nothing is live until you apply it."),
    ]
    return b.modal(
        "Review the rule",
        blocks,
        callback=Form.APPLY,
        submit="Apply",
        close="Discard",
        metadata=metadata,
    )


def doubt_lines(doubts: Sequence[Doubt]) -> list[b.Line]:
    return [
        [bold(f"{mark('warning')} {doubt.text}")] if doubt.is_warning else doubt.text
        for doubt in doubts
    ]


def _examples(review: Review) -> Iterator[Block]:
    assert review.trial
    signs = {"passes": mark("passed"), "fails": mark("failed"), "skipped": "➖"}
    if examples := review.trial.examples:
        rows = (f"{signs[one.verdict]} {one.verdict.capitalize()}: {one}" for one in examples)
        yield b.lines([bold("Made-up examples")], *rows)


def _trial(review: Review) -> Iterator[Block]:
    trial, result = review.trial, review.draft.result
    assert trial and result
    [latest, *earlier] = trial.lines
    sign = mark("passed" if result.status == "passed" else "failed")
    yield b.lines([bold("What it finds")], f"{sign} {latest}", *earlier)
    if trial.warnings:
        yield b.quote(*([bold(f"{mark('warning')} {warning}")] for warning in trial.warnings))
    if sample := trial.sample:
        yield from page_blocks(sample)
        shown = "The rows that break it" if sample.total > 1 else "The row that breaks it"
        if len(sample.rows) < sample.total:
            shown = f"The first {len(sample.rows)} of {count(sample.total, 'row')} that break it"
        yield b.context(f"{shown}. Only you see this.")
