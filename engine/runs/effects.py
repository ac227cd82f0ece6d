"""Says what each act would really do to a run, for the confirmation that a person reads first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Literal

from gatepost.engine.english import count, listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.ledger import standing_entries, withdrawn_together
from gatepost.engine.history.records import Run, RunStatus
from gatepost.engine.project.step_kinds import Publication
from gatepost.engine.project.steps import Step
from gatepost.engine.runs.chains.basis import outdated
from gatepost.engine.runs.outputs.contents import dated, place_of
from gatepost.engine.runs.outputs.order import Ruling, entries_beside, rule
from gatepost.engine.runs.outputs.way_back import describe_withdrawing, held_back_by
from gatepost.engine.runs.review.open_rows import OF_DISMISSING_ROWS, open_in
from gatepost.engine.runs.sign_off import sign_off
from gatepost.engine.runs.transitions import with_what_went_out
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class Forecast:
    """What the ledger says would become of one of a run's outputs, if it got there now."""

    position: int
    place: str
    outcome: Literal["written", "left", "held"]
    why: str | None


def forecasts(ws: Workspace, run: Run) -> list[Forecast]:
    """Says what would become of each output that is still to come, if a held one is released."""
    found = []
    for step in run.steps:
        if not step.settled and run.definition(step.position).publishes:
            try:
                ruling = rule(ws.unlimited, run, step.position)
            except GatepostError:
                # The step itself will say what is wrong with its address.
                ruling = Ruling()
            why = ruling.older or " ".join(ruling.doubts.values()) or None
            outcome: Literal["written", "left", "held"] = (
                "left" if ruling.older else "held" if why else "written"
            )
            found.append(Forecast(step.position, place_of(run, step.position), outcome, why))
    return found


def _next_approval(run: Run, after: int) -> int | None:
    later = (step for step in run.steps[after:] if not step.settled)
    return next((step.position for step in later if _asks(run.definition(step.position))), None)


def _asks(step: Step) -> bool:
    return bool(step.enabled and step.checkpoint and step.checkpoint.type == "approval")


def _onward(ws: Workspace, run: Run, after: int) -> str:
    """Says what follows once the run has got past this position, up to the next approval."""
    if why := outdated(ws.unlimited, run.id, run.period):
        return f"{why} It will publish nothing."
    later = [
        (step, run.definition(step.position)) for step in run.steps[after:] if not step.settled
    ]
    stop = _next_approval(run, after)
    coming = [f for f in forecasts(ws, run) if stop is None or f.position < stop]
    said = []
    if written := [forecast for forecast in coming if forecast.outcome == "written"]:
        last = written[-1].position
        judged = any(d.data_check and d.enabled and s.position < last for s, d in later) or any(
            not control.judged and control.position <= last for control in run.controls
        )
        when = ", if the later checks pass" if judged else " now"
        said.append(f"Publishes to {listing(dict.fromkeys(f.place for f in written))}{when}.")
    said += [f"Not written: {f.why}" for f in coming if f.outcome == "left"]
    said += [f"Pauses before {f.place}: {f.why}" for f in coming if f.outcome == "held"]
    if stop:
        said.append(f"The run goes on to {run.place(stop)}, which asks for approval.")
    elif run.plan.pipeline.is_gate:
        unless = "" if run.plan.other_source else ", unless its source has changed"
        said.append(f"The run goes on and succeeds{unless}.")
    return " ".join(said) or "The run goes on."


def of_approving(ws: Workspace, run: Run) -> str:
    assert run.hold
    state = sign_off(ws, run, run.hold.position)
    if state.missing > 1:
        return (
            f"This is approval {len(state.approvals) + 1} of {state.quorum}, "
            "so nothing goes out yet. "
            f"The run waits for {count(state.missing - 1, 'more person', 'more people')}."
        )
    return _onward(ws, run, run.hold.position)


def of_releasing(ws: Workspace, run: Run) -> str:
    assert run.hold
    position, said = run.hold.position, []
    if run.hold.kind == "check" and (set_aside := run.steps[position - 1].quarantine):
        stay = "stays" if set_aside.rows == 1 else "stay"
        said.append(f"The {count(set_aside.rows, 'row')} set aside {stay} out.")
    if run.hold.kind == "order" and position:
        return f"{_beside_or_over(ws, run)} {_onward(ws, run, position - 1)}"
    if run.hold.kind == "order" and run.plan.resent:
        names = listing(file.name for files in run.plan.delivered_files.values() for file in files)
        said.append(f"The batch will be {names}, and no other file.")
    return " ".join([*said, _onward(ws, run, position), *_too_few_left(ws, run, position)])


def _beside_or_over(ws: Workspace, run: Run) -> str:
    others = entries_beside(ws, run)
    if staying := listing(dict.fromkeys(str(other.run) for other in others if other.stands)):
        return (
            f"This data is added beside the rows of run {staying}, "
            "which stay unless you withdraw it first."
        )
    if others:
        return "This data is added beside any rows that are there."
    # The ledger cannot know of a file that somebody else has put there, or taken away.
    return "If anything is already in its place, this data replaces it."


def _too_few_left(ws: Workspace, run: Run, position: int) -> Iterator[str]:
    """Warns if the next approval needs the very people whom a release would bar from it."""
    if (stop := _next_approval(run, position)) and not (now := sign_off(ws, run, stop)).impasse:
        released = replace(run, involved=(*run.involved, *now.awaited[:1]))
        if sign_off(ws, released, stop).impasse:
            yield (
                f"If {listing(now.awaited, 'or')} releases it, too few are left to approve it, "
                "since nobody may approve a run that they released."
            )


def of_ending(ws: Workspace, run: Run) -> str:
    return with_what_went_out(f"Run {run.id} ends here, and its data goes no further.", run)


def of_rerunning(ws: Workspace, run: Run) -> str:
    data = f"the stored data of run {run.id}" if run.has_stored_data else "fresh data"
    definition = "today's definition"
    if ws.project(run.pipeline).pipeline(run.pipeline).last_good:
        definition = f"the last good definition, since {run.pipeline}.yml has a mistake"
    said = [f"A new run takes {data} through {definition}."]
    said += ["What paused it is judged again."] if run.status is RunStatus.PAUSED else []
    if any(step.status == "approved" for step in run.steps) and run.hold:
        said.append("If it starts after the approval and nothing was edited, that still counts.")
    return " ".join(filter(None, [*said, of_publishing_unasked(ws, run)]))


def of_publishing_unasked(ws: Workspace, run: Run) -> str:
    """Says where a rerun would publish before any approval, if anywhere."""
    steps = ws.project(run.pipeline).pipeline(run.pipeline).definition.steps
    places = listing(
        dict.fromkeys(
            step.work.place(partial(dated, run=run))
            for step in takewhile(lambda step: not _asks(step), steps)
            if step.enabled and isinstance(step.work, Publication)
        )
    )
    return (
        places and f"It publishes to {places} if its checks pass, and asks for no approval first."
    )


OF_DISMISSING = "It leaves the list of what needs attention. Nothing is published."


def of_dismissing(ws: Workspace, run: Run) -> str:
    return OF_DISMISSING_ROWS if open_in(ws, run) else OF_DISMISSING


def of_withdrawing(ws: Workspace, run: Run) -> str:
    runs = withdrawn_together(ws, run)
    entries = list(dict.fromkeys(entry for one in runs for entry in standing_entries(ws, one)))
    said = [describe_withdrawing(ws, entry) for entry in entries]
    said += [held.message for held in held_back_by(ws, entries)]
    said += [f"Run {one.id} shares an output with it, and is withdrawn too." for one in runs[1:]]
    return " ".join([*dict.fromkeys(said), f"Later runs are no longer compared with run {run.id}."])
