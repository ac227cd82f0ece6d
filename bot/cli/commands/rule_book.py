"""`gatepost rule --from`: a rule book's drafts as one table, and applying the chosen ones."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from gatepost.bot.cli.common import actor, deliver, is_interactive, print_json, say, working
from gatepost.bot.python_api.refusals import require_new
from gatepost.bot.views.exit_codes import REFUSED
from gatepost.bot.views.rule_drafts import book_json
from gatepost.engine.english import count, listing, suggestion
from gatepost.engine.errors import Refused
from gatepost.engine.scratch import scratch_folder

if TYPE_CHECKING:
    from gatepost.engine.editing.review import Review
    from gatepost.engine.plain_words.book import BookRule
    from gatepost.engine.tables.reader import SourceFile
    from gatepost.engine.workspace import Workspace

_MOST_WITH_EXAMPLES = 50


@dataclass(frozen=True)
class Wishes:
    apply: bool
    despite_doubts: bool
    only: str | None
    save_rest: Path | None
    member: str | None
    step: str | None
    as_json: bool


@contextmanager
def data_file(target: str, rules: Path | None) -> Iterator[tuple["SourceFile", date]]:
    """Yields the file, and the day to judge it on. It also reads `.env`, as a project would."""
    from gatepost.bot.settings import load_env_file
    from gatepost.engine.standalone.check_file import local_file

    for folder in filter(None, (Path(), rules)):
        load_env_file(folder)
    with scratch_folder() as scratch:
        yield local_file(target, scratch), datetime.now().astimezone().date()


def who(ws: "Workspace", member: str | None) -> str:
    return member or str(typer.prompt(f"As ({', '.join(ws.settings().members)})"))


def draft_book(
    ws: "Workspace | None", target: str, book: Path, folder: Path | None, wishes: Wishes
) -> None:
    """Drafts, shows and perhaps applies a book. Without a workspace, the target is a data file."""
    from gatepost.engine.plain_words.book import read_book, save_book
    from gatepost.engine.tables.reader import SourceFile

    if not book.is_file():
        raise Refused(f"There is no file {book}.")
    if rest_file := wishes.save_rest:
        require_new(rest_file)
        if rest_file.suffix not in (".csv", ".txt") or not rest_file.parent.is_dir():
            raise Refused("--save-rest takes a .csv or .txt file, in a folder that exists.")
    rules = read_book(SourceFile(book, book.name))
    if wishes.only:
        wanted = _named(wishes.only, [rule.id for rule in rules])
        rules = [rule for rule in rules if rule.id in wanted]
    found = _reviewed(ws, target, rules, folder, wishes)
    if not wishes.as_json:
        _show(found)
    if rest_file and (rest := [(r.rule, r.draft.message or "") for r in found if r.trial is None]):
        save_book(rest, rest_file)
        say(f"Saved {count(len(rest), 'rule')} to {rest_file}.", errors=wishes.as_json)
    applied = _apply(ws, target, found, wishes) if ws else set()
    if wishes.as_json:
        print_json(book_json(found, applied))
    is_unchanged = any(one.is_live for one in found) and not any(one.clashes for one in found)
    if wishes.apply and not (applied or is_unchanged):
        raise typer.Exit(REFUSED)


def _reviewed(
    ws: "Workspace | None",
    target: str,
    rules: Sequence["BookRule"],
    folder: Path | None,
    wishes: Wishes,
) -> list["Review"]:
    from gatepost.engine.editing.review import review_book, review_book_on_file
    from gatepost.engine.plain_words.model import Model

    detail = wishes.as_json and len(rules) <= _MOST_WITH_EXAMPLES
    with working("Reading the data") as label:

        def progress(doing: str, done: int, total: int) -> None:
            label(f"{doing}: {done:,} of {count(total, 'rule')}")

        if ws is None:
            with data_file(target, folder) as (file, today):
                return review_book_on_file(file, rules, today, Model.configured(), progress, detail)
        asker, model = actor(wishes.member), Model.configured()
        return review_book(
            ws,
            target,
            rules,
            asker,
            step=wishes.step,
            model=model,
            progress=progress,
            with_examples=detail,
        )


def _named(typed: str, known: Sequence[str]) -> set[str]:
    ids = {id_.strip() for id_ in typed.split(",")} - {""}
    for id_ in ids.difference(known):
        raise Refused(f'There is no rule "{id_}" to choose. {suggestion(id_, known)}')
    return ids


def _show(found: Sequence["Review"]) -> None:
    from gatepost.bot.cli.display import show_table

    rows = []
    for one in found:
        if one.trial:
            doubts = [f"{'Warning: ' * doubt.is_warning}{doubt.text}" for doubt in one.doubts]
            meaning = [f"“{one.draft.words}”", one.draft.read_back or ""]
            meaning += (
                [f"It goes {one.place.label}."] * (one.place != found[0].place) if one.place else []
            )
            trial = ["It is live already."] if one.is_live else one.trial.lines
            rows.append((one.rule.id, *map("\n".join, (meaning, trial, doubts))))
    if rows:
        show_table(("id", "rule, and what it means", "trial", "doubts"), rows)
    if rest := [one for one in found if one.trial is None]:
        say("\nNot drafted", "bold")
        show_table(
            ("id", "rule", "why"), [(r.rule.id, r.rule.words, r.draft.message or "") for r in rest]
        )
    doubted = sum(bool(one.doubts) for one in found)
    say(f"\nDrafted {len(rows):,} of {count(len(found), 'rule')}, {doubted:,} with doubts.", "bold")
    if rows and (place := found[0].place):
        say(f"Unless it says otherwise, each goes {place.label}.")
    for advice in dict.fromkeys(one.draft.admin_advice for one in rest if one.draft.admin_advice):
        say(advice, "dim")


def _apply(ws: "Workspace", pipeline: str, found: Sequence["Review"], wishes: Wishes) -> set[str]:
    """Returns the ids of the rules that were made live."""
    from gatepost.engine.editing.places import add_checks

    def tell(text: str, style: str) -> None:
        say(text, style, errors=wishes.as_json)

    ready = [one for one in found if one.trial and not one.is_live]
    chosen = [one for one in ready if wishes.despite_doubts or not one.doubts]
    member = wishes.member
    if not wishes.apply:
        asks = bool(ready) and is_interactive() and not wishes.as_json
        if not (asks and (chosen := _choose(ready))):
            advice = " To add them, repeat this with --apply --as MEMBER." * (
                bool(ready) and not asks
            )
            tell(f"Nothing was applied.{advice}", "dim")
            return set()
        member = who(ws, member)
    if chosen:
        added = add_checks(ws, pipeline, [one.new_check for one in chosen], actor(member))
        deliver(ws)
        tell(f"Added {count(len(added), 'check')} to {pipeline}, as one change.", "green")
    if wishes.apply and (held := [one.rule.id for one in ready if one not in chosen]):
        advice = "To apply those that are right, add --only IDS --despite-doubts."
        tell(f"Not applied, because of doubts: {listing(held)}. {advice}", "yellow")
    elif not chosen:
        tell("There is nothing new to apply.", "yellow")
    return {one.rule.id for one in chosen}


def _choose(ready: Sequence["Review"]) -> list["Review"]:
    """Asks which drafts to apply.

    Enter alone applies none, so that nothing is applied by accident.
    """
    sure = [one for one in ready if not one.doubts]
    question = f"Apply [a]ll {len(ready)}, the {len(sure)} [w]ithout doubts, [n]one, or which ids"
    while True:
        answer = typer.prompt(question, default="n").strip()
        sets = {"a": ready, "all": ready, "w": sure, "n": [], "none": []}
        if answer.lower() in sets:
            return list(sets[answer.lower()])
        try:
            ids = _named(answer, [one.rule.id for one in ready])
            return [one for one in ready if one.rule.id in ids]
        except Refused as refusal:
            say(refusal.message, "red")
