"""Every write to the tables of runs. `runs.transitions` adds the notices that go with them."""

import secrets
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from gatepost.engine.controls.base import RunControl
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.history.permissions import Actor
from gatepost.engine.history.plan import Plan, json_hash
from gatepost.engine.history.records import (
    Hold,
    HoldKind,
    HoldStatus,
    Run,
    RunStatus,
    Vote,
    position_in,
)
from gatepost.engine.workspace import Workspace


def insert_run(
    ws: Workspace, pipeline: str, batch: str | None, plan: Plan, actor: Actor, **more: object
) -> int:
    """Stores a `running` run with its steps and controls. `set_plan` then marks it as captured."""
    now, definition = ws.now(), plan.pipeline
    run = ws.store.insert(
        "runs",
        pipeline=pipeline,
        batch=batch,
        period=batch or (plan.day if plan.uses_date else ""),
        status=RunStatus.RUNNING,
        fingerprint=plan.fingerprint(batch),
        plan=plan.to_json(),
        trigger=actor.via,
        started_by=actor.member,
        created_at=now,
        updated_at=now,
        **{"involved": [actor.member] if actor.member else []} | more,
    )
    hold_files(ws, run, *plan.files)
    for position, step in enumerate(definition.steps, 1):
        ws.store.insert(
            "steps", run=run, position=position, name=step.name, kind=step.kind, digest=""
        )
    names = definition.step_names
    for control in definition.controls:
        if isinstance(control, RunControl):
            ws.store.insert(
                "controls",
                run=run,
                id=control.key,
                type=control.type,
                position=position_in(names, control.judged_after(names)),
                judged=not control.enabled,
            )
    return run


def set_plan(ws: Workspace, run: int, batch: str | None, plan: Plan, captured: int) -> None:
    """Records a plan whose inputs have all been copied, by the run `captured`."""
    data, delivered = plan.data_digests()
    facts = {"plan": plan.to_json(), "fingerprint": plan.fingerprint(batch), "captured": captured}
    update_run(ws, run, data=data, delivered=delivered, **facts)
    hold_files(ws, run, *plan.files)
    for index in range(len(plan.pipeline.steps)):
        update_step(ws, run, index + 1, digest=plan.step_digest(index))


def set_row_hashes(ws: Workspace, run: Run, hashes: dict[str, str], source_rows: int) -> None:
    """Records the hash of each table's rows, as the run itself read them."""
    reading = run.plan.reading()
    digests = {"data_rows": json_hash(hashes), "delivered_rows": hashes[SOURCE]}
    facts = {"reading": reading, "row_hashes": {reading: hashes}, "source_rows": source_rows}
    update_run(ws, run.id, **digests, **facts)


def update_run(ws: Workspace, run: int, **values: Any) -> None:
    ws.store.update("runs", {"id": run}, **values)


def update_step(ws: Workspace, run: int, position: int, **values: Any) -> None:
    ws.store.update("steps", {"run": run, "position": position}, **values)


def update_control(ws: Workspace, run: int, control: str, **values: Any) -> None:
    ws.store.update("controls", {"run": run, "id": control}, **values)
    if values.get("flagged"):
        update_run(ws, run, flagged=True)


def update_hold(ws: Workspace, hold: int, **values: Any) -> None:
    ws.store.update("holds", {"id": hold}, **values)


def set_executing(ws: Workspace, run: int, executing: bool, **more: Any) -> None:
    ws.store.update("runs", {"id": run, "status": RunStatus.RUNNING}, executing=executing, **more)


def forgive_interruptions(ws: Workspace, pipelines: Iterable[str]) -> None:
    """Keeps an orderly stop in the middle of a step from counting as a crash of its run."""
    for pipeline in pipelines:
        ws.store.update(
            "runs", {"status": RunStatus.RUNNING, "pipeline": pipeline}, executing=False
        )


def open_hold(ws: Workspace, run: Run, position: int, kind: HoldKind, **more: Any) -> int:
    now = ws.now()
    values = {"status": "open", "releasable": kind != "approval", "first_asked_at": now} | more
    ticket = secrets.token_urlsafe(12)
    return ws.store.insert(
        "holds", ticket=ticket, run=run.id, position=position, kind=kind, opened_at=now, **values
    )


def settle_hold(
    ws: Workspace, hold: Hold, status: HoldStatus, by: str | None = None, reason: str | None = None
) -> None:
    update_hold(ws, hold.id, status=status, settled_at=ws.now(), settled_by=by, reason=reason)


def add_vote(ws: Workspace, hold: int, vote: Vote) -> None:
    ws.store.insert("votes", hold=hold, **asdict(vote))


def hold_files(ws: Workspace, run: int, *digests: str) -> None:
    """Keeps these files from being pruned for as long as the run's data is kept."""
    for digest in digests:
        ws.store.put("run_files", file=digest, run=run)


def mark_pruned(ws: Workspace, runs: list[int]) -> None:
    """Marks these runs as pruned. An error's own words may quote cells, so they go too."""
    these = "in (select value from json_each(?))"
    ws.store.execute(f"update runs set pruned = 1, detail = null where id {these}", [runs])


def let_files_go(ws: Workspace, still_needed: Iterable[str]) -> None:
    """Lets go of the files of pruned runs, apart from those that outlast retention."""
    ws.store.execute(
        "delete from run_files where (select pruned from runs where id = run) "
        "and file not in (select value from json_each(?))",
        [list(still_needed)],
    )
