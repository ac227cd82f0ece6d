"""What drafted rules find in the latest data, and what they would have done to earlier runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gatepost.engine.checks.base import CheckStatus, Subject
from gatepost.engine.checks.runner import run_checks
from gatepost.engine.checks.violations import violations_of
from gatepost.engine.editing.places import Place, table_reaching
from gatepost.engine.history.records import Run
from gatepost.engine.plain_words.draft import RuleDraft, as_check
from gatepost.engine.plain_words.examples import Example, examples
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.scratch import scratch_folder
from gatepost.engine.tables.pages import Page, page

ROWS_SHOWN = 5


@dataclass(frozen=True)
class Trial:
    rows: int
    violations: int | None
    """None for a rule about the whole table."""
    runs_tried: int
    runs_failed: int
    lines: tuple[str, ...]
    """The same in sentences, which hold no cell value."""
    warnings: tuple[str, ...]
    sample: Page | None = None
    """A few breaking rows with private columns masked, for the member who asked and nobody else."""
    examples: tuple[Example, ...] = ()


def earlier_subjects(
    runs: Sequence[Run], pipeline: Pipeline, place: Place, today: Subject
) -> list[Subject]:
    """What a check at the place would have seen in each run that got far enough."""
    subjects = []
    for run in runs:
        if seen := table_reaching(run, pipeline, place.position):
            tables, day = run.tables_before(len(run.steps) + 1), run.plan.today
            others = {name: tables[name] for name in today.others if name in tables}
            parameters = {**today.parameters, "date": day}
            then = replace(
                today, table=tables[seen], today=day, parameters=parameters, others=others
            )
            subjects.append(replace(then, started=run.created_at))
    return subjects


def trials(
    drafts: Sequence[RuleDraft],
    subject: Subject,
    origin: str,
    earlier: Sequence[Subject] = (),
    place: Place | None = None,
) -> list[Trial]:
    """Words each draft's result, and replays all of them in one scan of each earlier run."""
    checks = [as_check(draft.check, subject.parameters) for draft in drafts]
    # A check that needs history cannot be replayed on one run at a time.
    replayed = [n for n, check in enumerate(checks) if not _needs_history(drafts[n])]
    verdicts: list[list[bool]] = [[] for _ in drafts]
    for then in earlier if replayed else ():
        results = run_checks([checks[n] for n in replayed], then)
        for n, result in zip(replayed, results, strict=True):
            if result.status is not CheckStatus.ERROR:
                verdicts[n].append(result.status is not CheckStatus.PASSED)
    return [
        _trial(draft, subject.table.rows, origin, own, place)
        for draft, own in zip(drafts, verdicts, strict=True)
    ]


def _needs_history(draft: RuleDraft) -> bool:
    return "anomaly" in draft.check or "max_change" in draft.check.get("row_count", {})


def _trial(
    draft: RuleDraft, rows: int, origin: str, verdicts: Sequence[bool], place: Place | None
) -> Trial:
    result = draft.result
    assert result is not None
    lines = [f"On {origin}: {result.message}." if rows else "There are no rows to try it on."]
    if _needs_history(draft):
        lines = ["It compares each run with earlier ones, so it is first judged in a run."]
    if verdicts and place:
        stops = place.on_fail == "pause" and draft.intent != "warn" and not place.caveat
        verb = "stopped" if stops else "failed in"
        outcome = f"have {verb} {sum(verdicts)} of the last {len(verdicts)} runs"
        if len(verdicts) == 1:
            outcome = f"{'' if verdicts[0] else 'not '}have {verb} the last run"
        lines.append(f"It would {outcome} that got this far.")
    warnings = [place.caveat] if place and place.caveat else []
    # A model's draft has these among its doubts.
    broken = 0 if draft.by == "model" else result.violations or 0
    if draft.never_fails and draft.by != "model":
        warnings.append("This rule can never fail, whatever the data. Check its wording.")
    elif broken and broken == rows - (result.skipped or 0):
        warnings.append("It fails every row that it can judge. Is it the wrong way round?")
    elif 2 * broken > rows:
        warnings.append("Most rows break it. Is it the wrong way round?")
    elif result.status is CheckStatus.NO_DATA and rows:
        warnings.append("A check with nothing to judge fails, so this data would not pass.")
    judged_no_row = result.status is CheckStatus.NO_DATA and draft.sql is not None
    violations = 0 if judged_no_row else result.violations
    return Trial(rows, violations, len(verdicts), sum(verdicts), (*lines,), (*warnings,))


def with_rows(trial: Trial, draft: RuleDraft, subject: Subject) -> Trial:
    """Adds the made-up examples, and a few of the real rows that break the rule."""
    trial = replace(trial, examples=examples(draft, subject))
    if not (draft.result and draft.result.violations):
        return trial
    check = as_check(draft.check, subject.parameters)
    with scratch_folder() as scratch:
        broken = violations_of([check], [draft.result], subject, Path(scratch, "rows"))
        sample = page(broken, ROWS_SHOWN, zone=subject.zone)
    return replace(trial, sample=sample if sample.rows else None)
