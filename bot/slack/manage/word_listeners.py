"""`/gatepost rule`: words, draft, review, and then Apply."""

import asyncio
import json
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches

from gatepost.bot.slack.arguments import Arguments
from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block, Message
from gatepost.bot.slack.layout.rule_buttons import Click
from gatepost.bot.slack.manage import rule_book
from gatepost.bot.slack.manage import rule_screens as screens
from gatepost.bot.slack.manage.forms import new_form
from gatepost.bot.slack.manage.progress import show_done, show_when_ready
from gatepost.bot.slack.visit import Visit, refusals_under
from gatepost.bot.views.rule_drafts import why_not_drafted
from gatepost.bot.views.statuses import mark
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.editing.drafts import recall_form, remember_form
from gatepost.engine.editing.places import NewCheck, add_checks
from gatepost.engine.editing.review import review, review_again
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.history.permissions import Actor
from gatepost.engine.plain_words.book import pasted
from gatepost.engine.plain_words.draft import Doubt, RuleDraft
from gatepost.engine.plain_words.model import Model
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class TypedRule:
    pipeline: str
    words: str
    step: str | None = None
    drafted: Raw | None = None
    """What the model made of the words, so that it is not asked again."""


async def rule_command(visit: Visit, arguments: Arguments) -> None:
    await visit.open_placeholder(screens.TITLE)
    found = await visit.call(_understood, arguments.text)
    if isinstance(found, TypedRule):
        await _review(visit, found)
    else:
        await visit.show(found)


def _understood(ws: Workspace, text: str) -> TypedRule | Block:
    """A request, or else the form that asks for what is missing."""
    if not (names := list(ws.project().pipelines)):
        raise Refused("This project has no pipelines yet.")
    for name in sorted(names, key=len, reverse=True):
        head, rest = text[: len(name)], text[len(name) :]
        if head.lower() == name.lower() and rest[:1] in ("", " ", ":", "\n"):
            words = rest.removeprefix(":").strip()
            return TypedRule(name, words) if words else screens.blank_form(names, name, "", None)
    first, _, rest = text.partition(" ")
    if close := get_close_matches(first, names, n=1, cutoff=0.8):
        note = f'There is no pipeline "{first}". Did you mean "{close[0]}"?'
        return screens.blank_form(names, close[0], rest, note)
    only = names[0] if len(names) == 1 else None
    if text and only:
        return TypedRule(only, text)
    return screens.blank_form(names, only, text, "Which pipeline is it for?" if text else None)


async def _review(visit: Visit, request: TypedRule, note: str | None = None) -> None:
    screen = asyncio.ensure_future(_next_screen(visit, request, note))
    if not await show_when_ready(visit, screen, screens.drafting(request.pipeline, request.words)):
        await visit.whisper(_way_back(request, screen.result()))


async def _next_screen(visit: Visit, request: TypedRule, note: str | None) -> Block:
    try:
        if not request.drafted and (book := pasted(request.words)):
            return await rule_book.reviewed(visit, request.pipeline, book, asdict(request))
        return await visit.call(_screen, request, visit.actor, visit.model, note)
    except GatepostError as error:
        key = await visit.call(remember_form, {"request": asdict(request)}, visit.actor)
        metadata = {"pipeline": request.pipeline, "form": key}
        refusal = RuleDraft("refused", request.words, error.message)
        return screens.question_form(refusal, error.message, request.words, metadata)


def _way_back(request: TypedRule, screen: Block) -> Message:
    summary = f"You closed the window while a rule for {request.pipeline} was being drafted."
    resume = b.button("Carry on", Click.RESUME, screen["private_metadata"])
    blocks = [b.section(f"{summary} Nothing was saved."), b.quote(request.words), b.actions(resume)]
    return Message(summary, blocks)


def _screen(
    ws: Workspace, request: TypedRule, actor: Actor, model: Model | None, note: str | None
) -> Block:
    def remembered(**facts: object) -> Raw:
        key = remember_form(ws, {"request": asdict(request), **facts}, actor)
        return {"pipeline": request.pipeline, "form": key}

    pipeline, step = request.pipeline, request.step
    if request.drafted:
        found = review_again(ws, pipeline, _restored(request.drafted), actor, step)
    else:
        found = review(ws, pipeline, request.words, actor, step=step, model=model)
    draft = found.draft
    assert found.place
    if draft.status != "drafted":
        offered = draft.candidates[: screens.MOST_CANDIDATES] if draft.unclear else ()
        answers = [asdict(replace(request, words=draft.reworded(c), drafted=None)) for c in offered]
        metadata = remembered(answers=answers, nearest=draft.nearest, step=found.place.step)
        return screens.question_form(draft, why_not_drafted(found), request.words, metadata)
    if draft.by == "model":
        request = replace(request, drafted=asdict(replace(draft, result=None)))
    metadata = remembered(new=asdict(found.new_check), sql=draft.sql, words=draft.words)
    definition = ws.project().pipeline(request.pipeline).definition
    return screens.review_screen(found, definition, metadata, note)


def _restored(stored: Raw) -> RuleDraft:
    return replace(RuleDraft(**stored), doubts=tuple(Doubt(**one) for one in stored["doubts"]))


async def _recall(visit: Visit, key: str | None = None) -> tuple[TypedRule, Raw]:
    content = await visit.call(recall_form, key or visit.metadata["form"], visit.actor)
    return TypedRule(**content["request"]), content


async def start(visit: Visit) -> None:
    """Opens the blank form, from the list of a pipeline's rules."""
    names = list((await visit.call(Workspace.project)).pipelines)
    await visit.show(screens.blank_form(names, visit.metadata["pipeline"], "", None))


async def submit_words(visit: Visit) -> None:
    answers = visit.answers
    [words] = [(text or "").strip() for name, text in answers.items() if name != "pipeline"]
    if "pipeline" in answers:
        with refusals_under("pipeline"):
            file = (await visit.call(Workspace.project)).pipeline(answers["pipeline"].strip())
        await _review(visit, TypedRule(file.name, words))
    else:
        await _review(visit, replace((await _recall(visit))[0], words=words, drafted=None))


async def resume(visit: Visit) -> None:
    await visit.open_placeholder(screens.TITLE)
    metadata = json.loads(visit.value)
    request, content = await _recall(visit, metadata["form"])
    if "book" in content:
        await visit.show(rule_book.book_screen(content, metadata))
    else:
        await _review(visit, request)


async def open_nearest(visit: Visit) -> None:
    request, content = await _recall(visit)
    [(type_, options)] = content["nearest"].items()
    step, actor = content["step"], visit.actor
    await visit.show(await visit.call(new_form, request.pipeline, actor, type_, step, options))


async def answer(visit: Visit) -> None:
    _, content = await _recall(visit)
    await _review(visit, TypedRule(**content["answers"][int(visit.value)]))


async def move(visit: Visit) -> None:
    await _review(visit, replace((await _recall(visit))[0], step=visit.value))


async def rewrite(visit: Visit) -> None:
    _, content = await _recall(visit)
    label = "The SQL condition" if visit.value == "sql" else "The rule"
    await visit.show(screens.rewrite_form(content[visit.value], label, visit.metadata))


async def apply(visit: Visit) -> None:
    """Applies exactly what was reviewed, with no new draft."""
    request, content = await _recall(visit)
    pipeline = request.pipeline
    try:
        [added] = await visit.change(
            add_checks, pipeline, [NewCheck(**content["new"])], visit.actor
        )
    except GatepostError as error:
        await _review(visit, request, f"{mark('warning')} Not applied. {error.message}")
        return
    headline = f"The rule is live in {pipeline}"
    advice = "It applies from the next run, and the team has been told."
    await show_done(visit, pipeline, headline, [added], advice)
