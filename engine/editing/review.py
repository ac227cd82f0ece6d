"""Drafts one rule or a whole book of them, finds each its place, and tries it there."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from gatepost.engine.checks.base import Subject
from gatepost.engine.editing.changes import items
from gatepost.engine.editing.latest_data import LatestData
from gatepost.engine.editing.places import (
    NewCheck,
    Place,
    by_preference,
    for_quarantine,
    place_at,
    places,
)
from gatepost.engine.editing.rule_trials import Trial, earlier_subjects, trials, with_rows
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.permissions import Actor, seen_by
from gatepost.engine.history.records import history
from gatepost.engine.plain_words.book import BookRule, Progress, with_model
from gatepost.engine.plain_words.draft import Doubt, RuleDraft, tried
from gatepost.engine.plain_words.drafter import Drafter
from gatepost.engine.plain_words.examples import examples
from gatepost.engine.plain_words.intent import intent_of
from gatepost.engine.plain_words.model import Model
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.scratch import scratch_folder
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import SourceFile, read_table
from gatepost.engine.tables.table import matching_names
from gatepost.engine.workspace import Workspace

RUNS_TRIED = 10


@dataclass(frozen=True)
class Review:
    rule: BookRule
    draft: RuleDraft
    trial: Trial | None = None
    """None unless the rule was drafted."""
    place: Place | None = None
    """None for a file."""
    places: tuple[Place, ...] = ()
    is_live: bool = False
    """The pipeline has this very check under this id already."""
    clashes: bool = False
    """The pipeline has another check under this id."""

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        """All that keeps it from being applied unread with the rest of a book."""
        return (*self.draft.doubts, *map(Doubt, self.trial.warnings)) if self.trial else ()

    @property
    def new_check(self) -> NewCheck:
        """What `add_checks` takes to make it live."""
        assert self.trial and self.place
        draft, id_ = self.draft, self.rule.id if self.rule.has_own_id else ""
        place, quarantines = self.place, draft.intent == "quarantine"
        return NewCheck(draft.check, place.step, draft.words, id_, quarantines, place.terms)


class _OnFile:
    """Drafts rules about one file, which have no place to go."""

    def __init__(self, subject: Subject, name: str) -> None:
        self._drafter, self._name = Drafter(subject, name.partition(".")[0]), name

    def read(self, words: str) -> tuple[Place | None, RuleDraft]:
        return None, self._drafter.read(words)

    def drafter(self, place: Place | None) -> Drafter:
        return self._drafter

    def reviews(self, found: Sequence[Review]) -> list[Review]:
        tried = trials([one.draft for one in found], self._drafter.subject, self._name)
        return [replace(one, trial=trial) for one, trial in zip(found, tried, strict=True)]


class _OnPipeline:
    """Drafts rules for a pipeline.

    Without a `step`, each goes to the first place with its columns.
    """

    def __init__(self, ws: Workspace, pipeline: str, actor: Actor, step: str | None) -> None:
        ws = seen_by(ws, actor)
        self._file = ws.project().pipeline(pipeline)
        self._definition = definition = self._file.definition
        self._runs = history(ws, self._file.name, limit=RUNS_TRIED)
        self._latest = LatestData(ws, self._file, self._runs)
        self._places = [place_at(definition, step)] if step else by_preference(definition)
        self._drafters: dict[int, Drafter] = {}

    def read(self, words: str) -> tuple[Place | None, RuleDraft]:
        candidates = self._places
        if intent_of(words) == "quarantine":
            ready = sorted(candidates, key=lambda p: (bool(p.caveat), p.on_fail != "quarantine"))
            candidates = [for_quarantine(self._definition, place) for place in ready]
        first, *others = candidates
        found, seen = self.drafter(first).read(words), {self.drafter(first).subject.table.columns}
        for other in others if found.lacks_column else ():
            with suppress(GatepostError):
                if (columns := self.drafter(other).subject.table.columns) not in seen:
                    seen.add(columns)
                    if not (there := self.drafter(other).read(words)).lacks_column:
                        return other, there
        return first, found

    def drafter(self, place: Place | None) -> Drafter:
        assert place is not None
        if place.position not in self._drafters:
            subject = self._latest.at(place.position)
            self._drafters[place.position] = Drafter(
                subject,
                self._file.name,
                _percentages(self._definition, subject.table.names),
                self._definition.share_values or (),
            )
        return self._drafters[place.position]

    def reviews(self, found: Sequence[Review]) -> list[Review]:
        """Tries drafted rules that share a place."""
        place = found[0].place
        assert place is not None
        subject, every = self.drafter(place).subject, tuple(places(self._definition))
        earlier = earlier_subjects(self._runs, self._definition, place, subject)
        tried = trials([one.draft for one in found], subject, self._latest.origin, earlier, place)
        live = {
            item.address.id: {item.type: item.options}
            for item in items(self._file)
            if item.address.part == "check"
        }
        return [
            _beside(live.get(one.rule.id), replace(one, trial=trial, places=every))
            for one, trial in zip(found, tried, strict=True)
        ]


def _beside(namesake: object, found: Review) -> Review:
    """Compares a rule with the live check that has its id. A book never changes such a check."""
    if namesake is None or not found.rule.has_own_id:
        return found
    if namesake == found.draft.check:
        return replace(found, is_live=True)
    message = (
        f'Another check has the id "{found.rule.id}". Give this rule a new id, or first remove '
        "that check: in Slack with `/gatepost rules`, or from the YAML after `gatepost export`."
    )
    refusal = RuleDraft("refused", found.draft.words, message)
    return replace(found, draft=refusal, trial=None, clashes=True)


def _finished(drafter: Drafter, found: Review, model: Model | None) -> Review:
    """Adds what the book says of a rule beyond its words, and whether its lines were joined."""
    rule, draft, data = found.rule, drafter.finished(found.draft, model), drafter.data
    doubts = [
        f"The book also says “{said}”, which the draft does not obey." for said in rule.unread
    ]
    if rule.id_is_guessed and (data.names.is_header(rule.id) or data.holders(rule.id)):
        doubts.append(f'I took "{rule.id}" for the id of the rule, but the data has it too.')
    if draft.status == "drafted":
        draft = replace(draft, doubts=(*map(Doubt, doubts), *draft.doubts))
    elif rule.joining:
        draft = replace(draft, message=f"{draft.message} {rule.joining}")
    return replace(found, draft=draft)


def _percentages(pipeline: Pipeline, names: Sequence[str]) -> list[str]:
    return [
        name
        for schema in (pipeline.columns, *(step.columns for step in pipeline.steps))
        for registered, spec in schema.items()
        if spec.type == "percentage"
        for name in matching_names(registered, names)
    ]


def _silent(_doing: str, _done: int, _total: int) -> None:
    pass


def _grouped(found: Sequence[Review]) -> list[list[int]]:
    """The indices of the drafted ones, by their place."""
    groups: dict[object, list[int]] = {}
    for n, one in enumerate(found):
        if one.draft.status == "drafted":
            spot = one.place and (one.place.step, one.place.position, one.place.new_quarantines)
            groups.setdefault(spot, []).append(n)
    return list(groups.values())


def _review_all(
    target: _OnFile | _OnPipeline,
    rules: Sequence[BookRule],
    model: Model | None,
    progress: Progress,
    with_examples: bool = False,
) -> list[Review]:
    found: list[Review] = []
    for rule in rules:
        progress("Reading", len(found), len(rules))
        place, draft = target.read(rule.words)
        found.append(Review(rule, draft, place=place))
    progress("Trying", 0, len(rules))
    for group in _grouped(found):
        subject = target.drafter(found[group[0]].place).subject
        for n, draft in zip(group, tried([found[n].draft for n in group], subject), strict=True):
            found[n] = replace(found[n], draft=draft)
    if model and len(rules) > 1:
        open_ = [n for n, one in enumerate(found) if one.draft.wants_model]
        unread = [(target.drafter(found[n].place), found[n].draft) for n in open_]
        for n, draft in zip(open_, with_model(unread, model, progress), strict=True):
            found[n] = replace(found[n], draft=draft)
    found = [_finished(target.drafter(one.place), one, model) for one in found]
    for group in _grouped(found):
        for n, one in zip(group, target.reviews([found[n] for n in group]), strict=True):
            if with_examples and one.trial:
                shown = examples(one.draft, target.drafter(one.place).subject)
                one = replace(one, trial=replace(one.trial, examples=shown))
            found[n] = one
    return found


def _in_detail(target: _OnFile | _OnPipeline, found: Review) -> Review:
    if found.trial is None:
        return found
    subject = target.drafter(found.place).subject
    return replace(found, trial=with_rows(found.trial, found.draft, subject))


def _for(ws: Workspace, actor: Actor, found: Review) -> Review:
    """Takes the advice for admins out for other members.

    With no member it is the server's terminal.
    """
    if actor.member is None or actor.member in ws.settings().admins:
        return found
    return replace(found, draft=replace(found.draft, admin_advice=""))


def review(
    ws: Workspace,
    pipeline: str,
    words: str,
    actor: Actor,
    *,
    step: str | None = None,
    model: Model | None = None,
) -> Review:
    """Drafts and tries a rule. Nothing is live until `add_checks`."""
    target = _OnPipeline(ws, pipeline, actor, step)
    [found] = _review_all(target, [BookRule("1", words)], model, _silent)
    return _for(ws, actor, _in_detail(target, found))


def review_again(
    ws: Workspace, pipeline: str, draft: RuleDraft, actor: Actor, step: str | None
) -> Review:
    """Tries a draft anew, perhaps at another place, without asking a model a second time."""
    target = _OnPipeline(ws, pipeline, actor, step)
    place, _ = target.read(draft.words)
    [draft] = tried([replace(draft, result=None)], target.drafter(place).subject)
    found = Review(BookRule("1", draft.words), draft, place=place)
    return _in_detail(target, target.reviews([found])[0]) if draft.result else found


def review_book(
    ws: Workspace,
    pipeline: str,
    rules: Sequence[BookRule],
    actor: Actor,
    *,
    step: str | None = None,
    model: Model | None = None,
    progress: Progress = _silent,
    with_examples: bool = False,
) -> list[Review]:
    """Drafts and tries each rule, with no rows to show.

    Examples take time, so they are optional.
    """
    found = _review_all(
        _OnPipeline(ws, pipeline, actor, step), rules, model, progress, with_examples
    )
    return [_for(ws, actor, one) for one in found]


@contextmanager
def _on_file(file: SourceFile, today: date) -> Iterator[_OnFile]:
    with scratch_folder() as scratch:
        table = read_table([file], ReadOptions(), {}, Path(scratch, "table"))
        yield _OnFile(Subject(table, today), file.name)


def review_file(file: SourceFile, words: str, today: date, model: Model | None = None) -> Review:
    with _on_file(file, today) as target:
        return _in_detail(target, _review_all(target, [BookRule("1", words)], model, _silent)[0])


def review_book_on_file(
    file: SourceFile,
    rules: Sequence[BookRule],
    today: date,
    model: Model | None = None,
    progress: Progress = _silent,
    with_examples: bool = False,
) -> list[Review]:
    with _on_file(file, today) as target:
        return _review_all(target, rules, model, progress, with_examples)
