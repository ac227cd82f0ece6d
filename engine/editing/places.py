"""Where in a pipeline a new check can go, and putting it there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.editing.apply import publish
from gatepost.engine.editing.changes import Change, free_step_name
from gatepost.engine.errors import Refused
from gatepost.engine.history.permissions import Actor, seen_by
from gatepost.engine.history.records import Run, position_in
from gatepost.engine.project.overlay import Address
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.project.steps import DataCheck
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class Place:
    step: str
    """The Data Check to join, or the step (or `source`) that a new one follows."""
    position: int
    """The position that the Data Check has, or will have."""
    data_check: DataCheck | None
    """None for a new one."""
    too_late: bool
    """An output or email comes before it."""
    new_quarantines: bool = False

    @property
    def on_fail(self) -> str:
        if self.data_check:
            return self.data_check.on_fail
        return "quarantine" if self.new_quarantines else "pause"

    @property
    def label(self) -> str:
        if self.data_check:
            return f"in the Data Check {self.step}"
        after = "the source" if self.step == SOURCE else self.step
        return f"in a new {'quarantining ' * self.new_quarantines}Data Check after {after}"

    @property
    def terms(self) -> list[str]:
        """What a reviewer is told about a failure here."""
        return [self.on_fail, self.caveat or ""]

    @property
    def caveat(self) -> str | None:
        """Why a check here would not stop bad data by itself."""
        if self.data_check and not self.data_check.enabled:
            return f"{self.step} is switched off, so the rule will not run until it is on again."
        if self.data_check and self.data_check.fail_if == "all":
            return f"{self.step} fails only when all of its checks do, so this one loosens it."
        return "Data has already gone out by then." if self.too_late else None


def places(pipeline: Pipeline) -> list[Place]:
    """Lists where a check can go, in order.

    No new Data Check is offered beside one that is there.
    """
    found, too_late = [], False
    for index, before in enumerate([None, *pipeline.steps]):
        too_late = too_late or bool(before and before.publishes)
        following = pipeline.steps[index] if index < len(pipeline.steps) else None
        if following and following.data_check:
            found.append(Place(following.name, index + 1, following.data_check, too_late))
        elif not (before and before.data_check):
            found.append(Place(before.name if before else SOURCE, index + 1, None, too_late))
    return found


def place_at(pipeline: Pipeline, step: str) -> Place:
    """The Data Check of that name, or else the place right after that step."""
    position = position_in(pipeline.step_names, step)
    is_check = position and pipeline.steps[position - 1].data_check
    wanted = position if is_check else position + 1
    return next(place for place in places(pipeline) if place.position == wanted)


def by_preference(pipeline: Pipeline) -> list[Place]:
    """Lists the places: first Data Checks that would stop bad data, then new ones that would."""
    return sorted(places(pipeline), key=lambda p: (p.caveat is not None, p.data_check is None))


def for_quarantine(pipeline: Pipeline, place: Place) -> Place:
    """The place itself if it sets rows aside, and else the one right after it that will."""
    if place.data_check is None:
        return replace(place, new_quarantines=True)
    if place.on_fail == "quarantine":
        return place
    following = next((p for p in places(pipeline) if p.position == place.position + 1), None)
    if following and following.on_fail == "quarantine":
        return following
    return Place(place.step, place.position + 1, None, place.too_late, new_quarantines=True)


def table_reaching(run: Run, pipeline: Pipeline, position: int) -> str | None:
    """Names the run's table that a check at this position of today's pipeline would judge."""
    # Only checks and outputs stand between the last table that was made and the position.
    since_made = [SOURCE]
    for step in pipeline.steps[: position - 1]:
        since_made = [step.name] if step.makes_table else [*since_made, step.name]
    tables = {} if run.pruned else run.tables_before(len(run.steps) + 1)
    return next(n for n in reversed(since_made) if n in tables) if since_made[0] in tables else None


@dataclass(frozen=True)
class NewCheck:
    check: Raw
    """In the YAML's shape."""
    step: str
    words: str | None = None
    id: str = ""
    """If it is empty, one is made."""
    quarantines: bool = False
    reviewed_terms: list[str] | None = None


def add_checks(ws: Workspace, pipeline: str, new: Sequence[NewCheck], actor: Actor) -> list[str]:
    """Makes checks live as one change, all or none. Returns the sentence announced for each."""
    # One transaction, so that a double click finds the first click's checks.
    with ws.store.transaction():
        file = seen_by(ws, actor).project().pipeline(pipeline)
        made: dict[tuple[str, bool], str] = {}
        steps, checks = [], []
        for one in new:
            place = place_at(file.definition, one.step)
            place = for_quarantine(file.definition, place) if one.quarantines else place
            if one.reviewed_terms not in (None, place.terms):
                raise Refused(
                    f"What a failure does {place.label} has changed since the review, so review "
                    "the rule again."
                )
            spot = place.step, place.new_quarantines
            if place.data_check is None and spot not in made:
                stem = free_step_name(file, "quarantine" if one.quarantines else "checks")
                is_taken = stem in made.values()
                made[spot] = (
                    free_step_name(file, f"{stem}-at-{place.position}") if is_taken else stem
                )
                settings = {"on_fail": "quarantine"} if one.quarantines else {}
                address = Address("step", made[spot])
                steps.append(Change(address, "data_check", settings, after=place.step))
            [(type_, options)] = one.check.items()
            address = Address("check", one.id, place.step if place.data_check else made[spot])
            checks.append(Change(address, type_, options, words=one.words))
        return publish(ws, file.name, [*steps, *checks], actor)[len(steps) :]
