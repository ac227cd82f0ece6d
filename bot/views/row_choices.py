"""The sets of rows that there are to see at one step, for Slack and the pages alike."""

from dataclasses import dataclass, replace

from gatepost.engine.history.quarantines import open_at
from gatepost.engine.history.records import Run
from gatepost.engine.runs.review.rows import Selection
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class RowChoice:
    selection: Selection
    label: str


def row_choices(ws: Workspace, run: Run, position: int) -> dict[str, RowChoice]:
    """Returns them by a name that links can carry. The most telling comes first."""
    step = run.steps[position - 1] if position else None
    whole, checks, choices = Selection(run.id, position), step.checks if step else (), {}
    broken = [check for check in checks if check.violations]
    failing = [check for check in broken if check.objects]
    if step and step.changes and step.changes.total:
        choices["changes"] = RowChoice(replace(whole, changed=True), "Changes")
    if step and step.quarantine:
        aside = replace(whole, quarantined=True)
        if (still := open_at(ws, run, position)) and still.cleared:
            choices["open"] = RowChoice(replace(aside, still_open=True), "Still open")
        choices["quarantined"] = RowChoice(aside, "Set aside")
    elif failing:
        choices["failing"] = RowChoice(replace(whole, failing=True), "Failing rows")
    choices["all"] = RowChoice(whole, "Rows that go on" if "quarantined" in choices else "All rows")
    for check in broken if broken != failing[:1] else ():
        choices[f"check:{check.id}"] = RowChoice(replace(whole, check=check.id), check.words)
    for check in (check for check in checks if check.accepted):
        accepted = replace(whole, check=check.id, accepted=True)
        choices[f"accepted:{check.id}"] = RowChoice(accepted, f"Accepted: {check.words}")
    return choices


def file_stem(run: Run, selection: Selection) -> str:
    """Returns a download's name, without its ending."""
    parts = {
        "-changes": selection.changed,
        "-accepted": selection.accepted,
        "-quarantined": selection.quarantined,
        "-failing": selection.failing or selection.check,
    }
    which = next((part for part, applies in parts.items() if applies), "")
    return f"{run.pipeline}-run-{run.id}-{run.step_name(selection.position)}{which}"
