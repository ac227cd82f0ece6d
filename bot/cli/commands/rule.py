"""`gatepost rule`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatepost.bot.cli.commands import rule_book
from gatepost.bot.cli.common import (
    As,
    AsJson,
    Rules,
    actor,
    deliver,
    is_interactive,
    open_workspace,
    print_json,
    say,
    working,
)
from gatepost.bot.views.exit_codes import REFUSED
from gatepost.bot.views.rule_drafts import consequence, draft_json, why_not_drafted
from gatepost.engine.errors import Refused

if TYPE_CHECKING:
    from gatepost.engine.editing.review import Review
    from gatepost.engine.workspace import Workspace

_WIDEST_SAMPLE = 8
_HAS_DOUBTS = "Not applied, because of its doubts. If it is right, add --despite-doubts."


def rule(
    target: Annotated[str, typer.Argument(help="A pipeline, or a data file.")],
    words: Annotated[
        list[str] | None, typer.Argument(help='The rule, such as "no negative prices".')
    ] = None,
    book: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="FILE", help="A rule book: a rule a line, or `id` and `rule`."
        ),
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Add it to the pipeline.")] = False,
    despite_doubts: Annotated[
        bool, typer.Option("--despite-doubts", help="Also apply a draft that has doubts.")
    ] = False,
    only: Annotated[
        str | None, typer.Option("--only", metavar="IDS", help="Only these rules of the book.")
    ] = None,
    save_rest: Annotated[
        Path | None,
        typer.Option("--save-rest", metavar="FILE", help="Save the book's undrafted rules here."),
    ] = None,
    member: As = None,
    step: Annotated[
        str | None,
        typer.Option("--step", help="The Data Check to join, or the step that a new one follows."),
    ] = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Draft a check from plain words or SQL, or a book of them, and try it on real data."""
    from gatepost.engine.editing.review import review, review_file
    from gatepost.engine.history.permissions import require_member
    from gatepost.engine.plain_words.model import Model

    if bool(words) == bool(book):
        raise Refused("Give a rule in words, or else a rule book with --from FILE.")
    if (only or save_rest) and not book:
        raise Refused("--only and --save-rest are for a rule book. Name one with --from FILE.")
    ws = None if _is_data_file(target) else open_workspace(rules)
    if ws is None and (apply or step):
        raise Refused("A rule can be applied only to a pipeline. Name one, in place of a file.")
    if ws and apply:
        require_member(ws.settings(), actor(member))
    if book:
        wishes = rule_book.Wishes(apply, despite_doubts, only, save_rest, member, step, as_json)
        rule_book.draft_book(ws, target, book, rules, wishes)
        return
    typed = " ".join(words or ())
    if ws is None:
        with working("Trying the rule"), rule_book.data_file(target, rules) as (file, today):
            found = review_file(file, typed, today, Model.configured())
        _finish(found, as_json)
        return

    def reviewed(words: str, step: str | None) -> "Review":
        with working("Trying the rule"):
            return review(ws, target, words, actor(member), step=step, model=Model.configured())

    found = reviewed(typed, step)
    if is_interactive() and not (apply or as_json):
        _converse(ws, target, found, member, reviewed)
    elif apply and found.trial and (despite_doubts or not found.draft.doubts):
        _finish(found, as_json, _apply(ws, target, found, member))
    else:
        _finish(found, as_json, unapplied=apply)


def _is_data_file(target: str) -> bool:
    """Returns whether the target names a file of data.

    A pipeline is named after its YAML file, and has no other ending and no folder.
    """
    path = Path(target)
    return path.suffix != ".yml" and ("/" in target or (bool(path.suffix) and path.is_file()))


def _apply(ws: "Workspace", pipeline: str, found: "Review", member: str | None) -> str:
    from gatepost.engine.editing.places import add_checks

    [sentence] = add_checks(ws, pipeline, [found.new_check], actor(member))
    deliver(ws)
    return sentence


def _finish(
    found: "Review", as_json: bool, applied: str | None = None, *, unapplied: bool = False
) -> None:
    held_back = unapplied and found.trial is not None
    if as_json:
        print_json(draft_json(found, applied, _HAS_DOUBTS if held_back else None))
    else:
        _show(found)
        if applied:
            say(applied, "green")
        elif held_back:
            say(_HAS_DOUBTS, "yellow")
        elif found.trial and found.place:
            flags = "--apply --despite-doubts" if found.draft.doubts else "--apply"
            say(f"Nothing was saved. To add it, repeat this with {flags} --as MEMBER.", "dim")
    if unapplied or found.draft.status == "refused":
        raise typer.Exit(REFUSED)


def _show(found: "Review") -> None:
    from gatepost.bot.cli.display import show_table

    draft, trial = found.draft, found.trial
    if trial is None:
        say(why_not_drafted(found), "red" if draft.status == "refused" else "yellow")
        say(f"Your words: {draft.words[:500]}", "dim")
        for type_, options in (draft.nearest or {}).items():
            start = f"- {type_}: {json.dumps(options, ensure_ascii=False)}"
            say(f"The nearest check, to complete in the pipeline's YAML: {start}", "dim")
        return
    facts = [("SQL", draft.sql)] if draft.sql else [("Check", json.dumps(draft.check))]
    facts += [("Means", draft.read_back or "")]
    facts += [("Drafted", "by the model, so read it with care")] if draft.by == "model" else []
    facts += [("Goes", f"{found.place.label}. {consequence(found)}")] if found.place else []
    facts += [("Trial" if line is trial.lines[0] else "", line) for line in trial.lines]
    for label, text in facts:
        say(f"{label:8}{text}")
    for doubt in draft.doubts:
        label, colour = ("Warning", "yellow") if doubt.is_warning else ("Note", None)
        say(f"{label:8}{doubt.text}", colour)
    for warning in trial.warnings:
        say(warning, "yellow")
    if trial.examples:
        say("\nMade-up examples", "bold")
        made_up = (
            [e.verdict, *(value or "(empty)" for _, value in e.cells)] for e in trial.examples
        )
        show_table(["", *(name for name, _ in trial.examples[0].cells)], made_up)
    if sample := trial.sample:
        columns = list(sample.columns)
        wanted = dict.fromkeys(c for c in (columns[0], *draft.columns, *columns) if c in columns)
        shown = sorted(map(columns.index, list(wanted)[:_WIDEST_SAMPLE]))
        say("\nRows that break it", "bold")
        show_table([columns[i] for i in shown], ([row[i] for i in shown] for row in sample.rows))
    say()


def _converse(
    ws: "Workspace",
    pipeline: str,
    found: "Review",
    member: str | None,
    reviewed: Callable[[str, str | None], "Review"],
) -> None:
    from gatepost.engine.editing.review import review_again

    step = None
    while True:
        _show(found)
        options = ["Apply", "Edit", "Move", "Discard"] if found.trial else ["Edit", "Discard"]
        choice = _choose(options)
        step = found.place.step if found.trial and found.place else step
        try:
            if choice == "Discard":
                say("Discarded. Nothing was saved.")
                return
            if choice == "Apply":
                say(_apply(ws, pipeline, found, rule_book.who(ws, member)), "green")
                return
            if choice == "Edit":
                words = typer.prompt("The rule, in words or SQL", default=found.draft.words)
                found = reviewed(words, step)
                continue
            for place in found.places:
                say(f"  {place.step}: {place.label}")
            step = typer.prompt("Which", default=step)
            found = review_again(ws, pipeline, found.draft, actor(member), step)
        except Refused as refusal:
            say(refusal.message, "red")


def _choose(options: list[str]) -> str:
    """Asks for an option by its first letter.

    Enter alone discards, so nothing is applied by accident.
    """
    question = ", ".join(f"[{option[0].lower()}]{option[1:]}" for option in options)
    while True:
        answer = typer.prompt(question, default="d").strip().lower()
        for option in options:
            if answer and option.lower().startswith(answer):
                return option
