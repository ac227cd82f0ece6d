"""The record of accepted rows. Entries are only added, and a key's latest one counts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from gatepost.engine.checks.base import Subject
from gatepost.engine.checks.runner import check_ids
from gatepost.engine.history.plan import json_hash
from gatepost.engine.history.records import Run
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.project.steps import Step
from gatepost.engine.tables.keys import KeyTokens
from gatepost.engine.tables.table import loose
from gatepost.engine.workspace import Workspace

_NO_PART_OF_A_RULE = ("id", "prompt", "severity", "enabled")


@dataclass(frozen=True)
class Acceptance:
    id: int
    pipeline: str
    step: str
    rule: str
    key: str
    """A cell, so it stays out of shared places."""
    digest: str | None
    """A hash of the values that broke the check when it was accepted."""
    until: date | None
    """The last day on which it holds. None if it ends an earlier acceptance."""
    run: int
    member: str
    reason: str
    at: datetime


def rules_at(run: Run, position: int) -> dict[str, str]:
    """Returns, by id, a hash of what each check demands and of the Data Check's key.

    An id will not do, since `custom-2` is another check once the list is put in a new order.
    """
    return _rules(run.definition(position), run.plan.definition["steps"][position - 1])


def rules_today(file: PipelineFile) -> set[tuple[str, str]]:
    """Returns each rule of the pipeline as it stands, after its step's name."""
    return {
        (step.name, rule)
        for step, written in zip(file.definition.steps, file.raw["steps"], strict=True)
        if step.data_check
        for rule in _rules(step, written).values()
    }


def _rules(step: Step, written: Mapping[str, Any]) -> dict[str, str]:
    rules = {}
    for id_, item in zip(check_ids(step.checks), written["data_check"]["checks"], strict=True):
        [(kind, options)] = item.items()
        terms = {k: v for k, v in (options or {}).items() if k not in _NO_PART_OF_A_RULE}
        rules[id_] = json_hash([kind, terms, [*map(loose, step.key)]])
    return rules


def _select(ws: Workspace, test: str, *arguments: object) -> list[Acceptance]:
    rows = ws.store.rows(f"select * from acceptances where {test} order by id", arguments)
    for row in rows:
        row["until"] = row["until"] and date.fromisoformat(row["until"])
        row["at"] = datetime.fromisoformat(row["at"])
    return [Acceptance(**row) for row in rows]


def today_for(ws: Workspace, run: Run) -> date:
    return ws.today(ZoneInfo(run.plan.zone))


def in_force(ws: Workspace, run: Run, position: int) -> list[Acceptance]:
    """Returns those that hold today at this step, whatever the date of the run's batch."""
    latest = "select max(id) from acceptances where pipeline = ? and step = ? group by rule, key"
    about = run.pipeline, run.step_name(position), today_for(ws, run).isoformat()
    return _select(ws, f"id in ({latest}) and until >= ?", *about)


def has_lapsed(ws: Workspace, run: Run, position: int) -> bool:
    """Whether this step's results excuse a row that is no longer accepted."""
    if not (used := _used(ws, run, position)):
        return False
    standing = {(one.rule, one.key) for one in in_force(ws, run, position)}
    return any((one.rule, one.key) not in standing for one in used)


def _used(ws: Workspace, run: Run, position: int) -> list[Acceptance]:
    ids = [id_ for result in run.steps[position - 1].checks for id_ in result.acceptances]
    return by_ids(ws, ids) if ids else []


def pipelines(ws: Workspace, only: str | None) -> list[str]:
    """Returns those in which a row has ever been accepted."""
    sql = "select distinct pipeline from acceptances where pipeline = coalesce(?, pipeline)"
    return ws.store.values(sql, [only])


def outdated(ws: Workspace, file: PipelineFile) -> list[Acceptance]:
    """Returns those that would hold today, but whose rule the pipeline no longer has."""
    latest = "select max(id) from acceptances where pipeline = ? group by step, rule, key"
    today = ws.today(file.zone).isoformat()
    found = _select(ws, f"id in ({latest}) and until >= ?", file.name, today)
    rules = rules_today(file) if found else set()
    return [one for one in found if (one.step, one.rule) not in rules]


def end(ws: Workspace, ended: Iterable[Acceptance], member: str, reason: str) -> None:
    for one in ended:
        about = {name: getattr(one, name) for name in ("pipeline", "step", "rule", "key", "run")}
        ws.store.insert("acceptances", member=member, reason=reason, at=ws.now(), **about)


def by_ids(ws: Workspace, ids: Iterable[int]) -> list[Acceptance]:
    return _select(ws, "id in (select value from json_each(?))", list(ids))


def key_tokens(ws: Workspace, run: Run, names: Sequence[str]) -> KeyTokens:
    return KeyTokens(names, f"{ws.store.value('select salt from key_salt')} {run.id} ")


def any_made_on(ws: Workspace, run: Run) -> bool:
    return bool(ws.store.value("select 1 from acceptances where run = ? limit 1", [run.id]))


def with_acceptances(
    subject: Subject, run: Run, position: int, acceptances: Sequence[Acceptance]
) -> Subject:
    step = run.definition(position)
    if not (step.data_check and step.key):
        return subject
    accepted = [
        (check, {one.key: one.id for one in acceptances if one.rule == rule})
        for check, rule in zip(step.checks, rules_at(run, position).values(), strict=True)
    ]
    return replace(subject, key=step.key, accepted=accepted)


def as_judged(ws: Workspace, subject: Subject, run: Run, position: int) -> Subject:
    """Returns the subject with the acceptances that counted when this step was judged."""
    return with_acceptances(subject, run, position, _used(ws, run, position))


def add(
    ws: Workspace,
    run: Run,
    position: int,
    check_id: str,
    keys: Mapping[str, str],
    **terms: str | None,
) -> None:
    """Records keys with their digests. `terms` are `until`, `member` and `reason`."""
    about = {"pipeline": run.pipeline, "step": run.step_name(position), "run": run.id}
    rule = rules_at(run, position)[check_id]
    for key, digest in keys.items():
        ws.store.insert(
            "acceptances", rule=rule, key=key, digest=digest, at=ws.now(), **about, **terms
        )
