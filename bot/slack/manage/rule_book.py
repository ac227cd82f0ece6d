"""Several rules pasted at once: their progress, one review of all, and applying the ticked ones."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block, Message, bold
from gatepost.bot.slack.layout.rule_buttons import Click, Form
from gatepost.bot.slack.manage.cards import banner
from gatepost.bot.slack.manage.progress import show_done
from gatepost.bot.slack.manage.rule_screens import doubt_lines
from gatepost.bot.slack.visit import InvalidAnswers, Visit
from gatepost.bot.views.rule_drafts import consequence
from gatepost.bot.views.statuses import mark
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.editing.drafts import recall_form, remember_form
from gatepost.engine.editing.places import NewCheck, add_checks
from gatepost.engine.editing.review import Review, review_book
from gatepost.engine.english import command, count
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.plain_words.book import BookRule, as_lines
from gatepost.engine.plain_words.draft import Doubt

TITLE = "Review the rules"
MOST_PASTED = 60
"""A modal holds 100 blocks."""
_BOXES_IN_A_GROUP = 10
_PROGRESS_SECONDS = 3.0


async def reviewed(visit: Visit, pipeline: str, rules: Sequence[BookRule], request: Raw) -> Block:
    """Drafts the rules, and shows how far it has got meanwhile."""
    if len(rules) > MOST_PASTED:
        raise Refused(
            f"Slack can show {MOST_PASTED} rules at once. Paste fewer, or use "
            f"{command('rule', pipeline, '--from', 'FILE')} on the server."
        )
    latest = "Reading the data"

    def progress(doing: str, done: int, total: int) -> None:
        nonlocal latest
        latest = f"{doing}: {done} of {count(total, 'rule')}"

    model = visit.model
    work = asyncio.ensure_future(
        visit.call(review_book, pipeline, rules, visit.actor, model=model, progress=progress)
    )
    while (await asyncio.wait([work], timeout=_PROGRESS_SECONDS))[1]:
        await visit.show(b.modal(TITLE, [b.section(f"⏳ {latest}…")]))
    found = work.result()
    content = {
        "request": request,
        "book": [_entry(one) for one in found if one.trial],
        "rest": [(asdict(one.rule), one.draft.message) for one in found if not one.trial],
        "advice": next((one.draft.admin_advice for one in found if one.draft.admin_advice), ""),
    }
    key = await visit.call(remember_form, content, visit.actor)
    return book_screen(content, {"pipeline": pipeline, "form": key})


def _entry(review: Review) -> Raw:
    draft, trial = review.draft, review.trial
    assert trial and draft.result and review.place
    sign = mark("passed" if draft.result.status == "passed" else "failed")
    return {
        "label": f"{review.rule.id}. {draft.words}",
        "lines": [
            draft.read_back,
            f"{sign} {' '.join(trial.lines)}",
            f"It goes {review.place.label}. {consequence(review)}",
        ],
        "doubts": [asdict(doubt) for doubt in review.doubts],
        "new": None if review.is_live else asdict(review.new_check),
    }


def book_screen(content: Raw, metadata: Raw, note: str | None = None) -> Block:
    entries, rest = content["book"], content["rest"]
    summary = f"Drafted {len(entries)} of {count(len(entries) + len(rest), 'rule')}."
    blocks = [*banner(note), b.lines([bold(summary)])]
    for start in range(0, len(entries), _BOXES_IN_A_GROUP):
        group = dict(enumerate(entries[start : start + _BOXES_IN_A_GROUP], start))
        for entry in group.values():
            doubts = doubt_lines([Doubt(**doubt) for doubt in entry["doubts"]])
            lines = entry["lines"] if entry["new"] else ["It is live already."]
            blocks.append(b.lines([bold(entry["label"])], *lines, *doubts))
        if open_ := {n: entry for n, entry in group.items() if entry["new"]}:
            blocks.append(_boxes(open_, metadata["form"]))
    if rest:
        reasons = (f"{rule['id']}. “{rule['words']}” {why}" for rule, why in rest)
        keep = b.button("Send them to me", Click.KEEP_REST)
        blocks += [b.divider(), b.lines([bold("Not drafted")], *reasons), b.actions(keep)]
    blocks.append(b.context(content["advice"], "Nothing is live until you apply it."))
    submit = "Apply" if any(entry["new"] for entry in entries) else None
    return b.modal(
        TITLE, blocks, callback=Form.APPLY_BOOK, submit=submit, close="Discard", metadata=metadata
    )


def _boxes(entries: dict[int, Raw], form: str) -> Block:
    """Draws a checkbox for each rule. One with a doubt starts unticked."""
    options = {n: b.option(str(n), entry["label"]) for n, entry in entries.items()}
    element: Block = {"type": "checkboxes", "action_id": "value", "options": [*options.values()]}
    if ticked := [options[n] for n, entry in entries.items() if not entry["doubts"]]:
        element["initial_options"] = ticked
    first = min(entries)
    label = "Apply these" if first < _BOXES_IN_A_GROUP else f"And these, from number {first + 1}"
    return b.field(f"{form}:{first}", label, element, optional=True)


def _rest_message(content: Raw, pipeline: str) -> Message:
    rules = [BookRule(**rule) for rule, _ in content["rest"]]
    summary = f"{count(len(rules), 'rule')} for {pipeline} could not be drafted."
    advice = f"{summary} Reword them, and paste them after /gatepost rule {pipeline}."
    return Message(summary, [b.section(advice), *map(b.preformatted, b.parts(as_lines(rules)))])


async def keep_rest(visit: Visit) -> None:
    """Sends the rules that were not drafted as a direct message, which lasts."""
    content = await visit.call(recall_form, visit.metadata["form"], visit.actor)
    message = _rest_message(content, visit.metadata["pipeline"])
    await visit.client.chat_postMessage(channel=visit.user, **message.payload())
    await visit.show(book_screen(content, visit.metadata, "They are in your direct messages."))


async def apply(visit: Visit) -> None:
    """Applies exactly what was reviewed, as one change."""
    content = await visit.call(recall_form, visit.metadata["form"], visit.actor)
    pipeline = visit.metadata["pipeline"]
    ticked = sorted(int(n) for group in visit.answers.values() for n in group or ())
    if not ticked:
        raise InvalidAnswers({next(iter(visit.answers)): "Tick the rules to apply."})
    chosen = [NewCheck(**content["book"][n]["new"]) for n in ticked]
    try:
        added = await visit.change(add_checks, pipeline, chosen, visit.actor)
    except GatepostError as error:
        note = f"{mark('warning')} Nothing was applied. {error.message}"
        await visit.show(book_screen(content, visit.metadata, note))
        return
    headline = f"{count(len(added), 'rule is', 'rules are')} live in {pipeline}"
    advice = "They apply from the next run, and the team has been told."
    await show_done(visit, pipeline, headline, added, advice)
    if content["rest"]:
        await visit.whisper(_rest_message(content, pipeline))
