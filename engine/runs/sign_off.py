"""Works out how far a request has come and who may take it further, for every surface alike."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gatepost.engine.config.fields import Releasable
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.controls.base import RunControl
from gatepost.engine.english import count, listing
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.history import audit
from gatepost.engine.history.absences import absences
from gatepost.engine.history.permissions import GATEPOST, members_with_access
from gatepost.engine.history.queries import open_holds, status_of
from gatepost.engine.history.records import HoldKind, Run, RunStatus, get_run, latest_of_batch
from gatepost.engine.history.updates import update_hold
from gatepost.engine.notices.post import (
    Audience,
    Content,
    current_settings,
    post_about,
)
from gatepost.engine.project.loader import LoadedProject, PipelineFile
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.project.steps import Checkpoint
from gatepost.engine.runs.outputs.around_quarantine import reaching_around
from gatepost.engine.runs.transitions import set_status
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class SignOff:
    """A request's terms: the stricter of the run's own definition and today's."""

    quorum: int
    approvals: tuple[str, ...]
    """Those whose approvals count today."""
    approvers: tuple[str, ...]
    """The members who may decide."""
    named: bool
    """A definition lists them. Otherwise they are all the members with access."""
    barred: tuple[str, ...]
    """Those who started or released the run, where that keeps them from approving."""
    obstacle: str | None
    """Why today's definition is not known, so that nobody may approve."""
    given_for: Mapping[str, str]
    """For each approval that a cover gave, the approver in whose place it stands."""
    covers: Sequence[tuple[str, str]]
    """Each cover who is no approver, with an approver who is away."""
    away: tuple[str, ...]
    """The approvers and covers who are away. They may decide, but are not counted on."""
    cautions: tuple[str, ...]
    """Why its checks vouch for less than they seem to."""

    @property
    def deciders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.approvers, *(cover for cover, _ in self.covers)]))

    @property
    def signatures(self) -> list[str]:
        """The approvals, as `controller` or `analyst for controller`."""
        return [signature(name, self.given_for.get(name)) for name in self.approvals]

    @property
    def tally(self) -> str:
        return f"{len(self.approvals)} of {self.quorum}"

    @property
    def missing(self) -> int:
        return max(self.quorum - len(self.approvals), 0)

    @property
    def _spent(self) -> tuple[str, ...]:
        """Those who cannot approve now. If the quorum was lowered, a voter may confirm it."""
        done = (*self.approvals, *self.given_for.values()) if self.missing else ()
        return (*self.barred, *done)

    @property
    def awaited(self) -> tuple[str, ...]:
        """The approvers whose approval could still be given, by them or by their cover."""
        return tuple(name for name in self.approvers if name not in self._spent)

    def stands_for(self, cover: str) -> str | None:
        """Returns the approver in whose place this member could approve now."""
        found = (away for name, away in self.covers if name == cover and away in self.awaited)
        return None if cover in self._spent else next(found, None)

    @property
    def can_approve(self) -> tuple[str, ...]:
        return tuple(n for n in self.deciders if n in self.awaited or self.stands_for(n))

    @property
    def impasse(self) -> str | None:
        """Why it can never be approved as things stand."""
        if self.obstacle or len(self.awaited) >= self.missing:
            return self.obstacle
        who = f"only {listing(self.awaited)}" if self.awaited else "nobody"
        barred = [name for name in self.barred if name in self.approvers]
        needs = f"It needs {count(self.missing, 'more approval')}, and {who} may give one"
        if barred:
            return (
                f"{needs}, since {listing(barred)} started or released the run. Cancel it and have "
                "somebody else start it, or change the approvers or the quorum and rerun it."
            )
        return f"{needs}. Rerun it, so that it asks today's approvers, once those are enough."

    @property
    def stranded(self) -> str | None:
        """Why those who are here cannot complete it, though those who are away could."""
        absent = [name for name in self.can_approve if name in self.away]
        if self.impasse or len(self.can_approve) - len(absent) >= self.missing:
            return None
        return (
            f"It needs {count(self.missing, 'more approval')}, and too few who are here may give "
            f"one while {listing(absent)} {'are' if absent[1:] else 'is'} away. "
            "Name another cover with `gatepost away`."
        )


def signature(member: str, stands_for: str | None) -> str:
    return f"{member} for {stands_for}" if stands_for else member


def covers_for(ws: Workspace, run: Run, approvers: Sequence[str]) -> list[tuple[str, str]]:
    """Returns each cover with access who is no approver, with an approver who is away."""
    found = [(a.cover, a.member) for a in absences(ws) if a.member in approvers]
    able = _named_by_all(ws, run, []) if found and current_settings(ws) else ()
    return [(cover, away) for cover, away in found if cover in able and cover not in approvers]


def cover_of(ws: Workspace, run: Run, approvers: Sequence[str] | None, member: str) -> str | None:
    """Returns the one of these approvers for whom the member covers, unless they are one too."""
    covers = covers_for(ws, run, approvers or ())
    return next((away for cover, away in covers if cover == member), None)


def asked_of(ws: Workspace, run: Run) -> tuple[str, ...]:
    """Returns the named approvers, and their covers, who could let a stopped run go on."""
    if run.hold and run.hold.kind == "approval":
        state = sign_off(ws, run, run.hold.position)
        return state.can_approve if state.named else ()
    try:
        named = releasers(ws, run) or () if run.hold and run.hold.releasable else ()
    except Refused:
        return ()
    return tuple(dict.fromkeys([*named, *(cover for cover, _ in covers_for(ws, run, named))]))


def todays_pipeline(ws: Workspace, run: Run) -> Pipeline:
    """Returns the definition that a rerun would use, which may be the last good one."""
    return _todays_file(ws, run, last_good=True).definition


def _todays_file(
    ws: Workspace, run: Run, project: LoadedProject | None = None, *, last_good: bool = False
) -> PipelineFile:
    """Returns the pipeline's file. A broken one is refused, as it may take an approver off."""
    project = project or ws.project(run.pipeline)
    file = project.pipelines.get(run.pipeline)
    if file and (last_good or not file.last_good):
        return file
    if f"{run.pipeline}.yml" in project.mistakes:
        raise Refused(
            f"{run.pipeline}.yml has a mistake, so who may decide is not known. Mend it first."
        )
    raise Refused(f"The pipeline {run.pipeline} has been removed, so its runs can only be ended.")


def sign_off(
    ws: Workspace, run: Run, position: int, project: LoadedProject | None = None
) -> SignOff:
    own, hold = run.definition(position).checkpoint, run.steps[position - 1].hold
    assert own
    terms, obstacle = [own], None
    cautions = [*reaching_around(run, position), *_newer_delivery(ws, run)]
    try:
        project = project or ws.project(run.pipeline)
        today = _todays_file(ws, run, project)
        terms += _counterparts(run, position, today.definition)
        if newer := _newer_checks(run, today):
            cautions.append(
                f"It was not judged by {count(newer, 'check')} added or edited since. Rerun it "
                "to apply today's."
            )
    except GatepostError as error:
        obstacle = error.message
    approvers = _named_by_all(ws, run, terms) if project else own.approvers or ()
    barred = () if all(t.self_approval for t in terms) else run.involved
    seats: dict[str, str] = {}
    for vote in hold.votes if hold else ():
        seat = vote.member if vote.member in approvers else vote.stands_for
        if seat and seat in approvers and not {seat, vote.member} & {*barred}:
            seats.setdefault(seat, vote.member)
    covers = covers_for(ws, run, approvers)
    deciders = {*approvers, *(cover for cover, _ in covers)}
    return SignOff(
        quorum=max(t.quorum for t in terms),
        approvals=tuple(seats.values()),
        approvers=approvers,
        named=any(t.approvers for t in terms),
        barred=barred,
        obstacle=obstacle,
        given_for={name: seat for seat, name in seats.items() if seat != name},
        covers=covers,
        away=tuple(one.member for one in absences(ws) if one.member in deciders),
        cautions=tuple(cautions),
    )


def _newer_delivery(ws: Workspace, run: Run) -> Iterator[str]:
    """Warns of newer data that did not load. Had it loaded, it would have ended the request."""
    latest = latest_of_batch(ws, run.pipeline, run.batch)
    if latest and latest > run.id and status_of(ws, latest) in (RunStatus.FAILED, RunStatus.PAUSED):
        yield f"Newer data has come since, in run {latest}, and could not be loaded."


def _newer_checks(run: Run, today: PipelineFile) -> int:
    """Counts today's checks that did not judge the run, as written or with today's parameters."""

    def checks(definition: Raw, parameters: Mapping[str, str]) -> list[object]:
        steps = (step.get("data_check") or {} for step in definition.get("steps") or ())
        # An edit in Slack writes out the ids of the other checks, which demand no more for that.
        texts = (
            json.dumps([kind, {**(options or {}), "id": None, "prompt": None}], sort_keys=True)
            for step in steps
            for check in step.get("checks") or ()
            for kind, options in check.items()
        )
        return [(t, [parameters.get(name) for name in re.findall(r"\$(\w+)", t)]) for t in texts]

    plan, parameters = run.plan, run.plan.parameters
    with suppress(Refused):
        parameters = today.settings.parameter_texts(plan.env, plan.overrides)
    judged = checks(plan.definition, plan.parameters)
    return sum(check not in judged for check in checks(today.raw, parameters))


def _named_by_all(
    ws: Workspace, run: Run, terms: Sequence[Checkpoint | Releasable]
) -> tuple[str, ...]:
    """Returns the members with access who are among the `approvers` of each that has any."""
    settings, inside = ws.settings(), members_with_access(ws, run.pipeline, run)
    lists = [settings.expanded(term.approvers) for term in terms if term.approvers]
    members = settings.members if inside is None else inside
    return tuple(name for name in members if all(name in names for names in lists))


def releasers(ws: Workspace, run: Run) -> tuple[str, ...] | None:
    """Returns who may release a paused run, by both its definition and today's. None means any.

    A Data Check or control that today's definition lacks may have been renamed, so then the terms
    of every new one count.
    """
    hold, today = run.hold, _todays_file(ws, run).definition
    assert hold
    if hold.kind == "order":
        return None
    names = [control.id for control in run.controls if control.hold == hold]
    names = [run.step_name(hold.position)] if hold.kind == "check" else names
    terms = _terms(run, today, hold.kind, names)
    return _named_by_all(ws, run, terms) if any(term.approvers for term in terms) else None


def accepters(ws: Workspace, run: Run, position: int) -> tuple[str, ...]:
    """Returns who may accept rows at a Data Check: its approvers or, with none, the admins."""
    terms = _terms(run, _todays_file(ws, run).definition, "check", [run.step_name(position)])
    allowed, admins = _named_by_all(ws, run, terms), ws.settings().admins
    are_named = all(term.approvers for term in terms)
    return allowed if are_named else tuple(name for name in allowed if name in admins)


def _terms(run: Run, today: Pipeline, kind: HoldKind, names: Sequence[str]) -> list[Releasable]:
    then, now = _releasable(run.plan.pipeline, kind), _releasable(today, kind)
    terms = [found[name] for name in names for found in (then, now) if name in found]
    if any(name not in now for name in names):
        terms += [new for name, new in now.items() if name not in then]
    return terms


def _releasable(pipeline: Pipeline, kind: HoldKind) -> dict[str, Releasable]:
    if kind == "check":
        return {step.name: step.data_check for step in pipeline.steps if step.data_check}
    return {c.key: c for c in pipeline.controls if isinstance(c, RunControl)}


def _counterparts(run: Run, position: int, today: Pipeline) -> list[Checkpoint]:
    """Returns today's approval of the same name or, as it may have been renamed, any new one."""
    asking = {
        s.name: s.checkpoint
        for s in today.steps
        if s.checkpoint and s.checkpoint.type == "approval"
    }
    if (name := run.step_name(position)) in asking:
        return [asking[name]]
    return [new for name, new in asking.items() if name not in run.plan.pipeline.step_names]


def waiting_message(run: Run, position: int, state: SignOff) -> str:
    so_far = f": {state.tally}, by {listing(state.signatures)}" if state.approvals else ""
    waiting = f"Waiting for approval at {run.place(position)}{so_far}."
    return " ".join(filter(None, [waiting, state.impasse, state.stranded, *state.cautions]))


def review_request(ws: Workspace, run: Run, project: LoadedProject | None = None) -> None:
    """Brings a waiting run's message and notices up to date, and tells the admins of an impasse."""
    assert run.hold
    state = sign_off(ws, run, run.hold.position, project)
    if (shown := repr(state)) == run.hold.shown:
        return
    message = waiting_message(run, run.hold.position, state)
    with ws.store.transaction():
        if get_run(ws, run.id).hold != run.hold:
            return
        update_hold(ws, run.hold.id, shown=shown)
        set_status(ws, run, RunStatus.WAITING, message)
        why = state.impasse or state.stranded
        if why and message != run.message and (settings := current_settings(ws)):
            audit.record(ws, GATEPOST, "impasse", run, detail=why)
            who = "Nobody" if state.impasse else "Nobody who is here"
            content = Content(f"{who} can approve this request", [why], "bad")
            admins = Audience(settings.responsible)
            post_about(ws, run, run.hold.position, "announcement", content, admins)


def review_requests(ws: Workspace, project: LoadedProject) -> None:
    """Brings every open request up to date, after the definitions may have changed."""
    for hold in open_holds(ws):
        if hold.kind == "approval" and (run := get_run(ws, hold.run)).status is RunStatus.WAITING:
            review_request(ws, run, project)
