"""Reads runs, with their steps, controls and stops, for everything that shows or decides one."""

import json
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from itertools import starmap
from typing import Any, Literal, NamedTuple

from gatepost.engine.checks.base import CheckStatus
from gatepost.engine.checks.runner import CheckResult
from gatepost.engine.config.fields import one_or_many
from gatepost.engine.controls.facts import SOURCE, ControlStatus
from gatepost.engine.english import suggestion
from gatepost.engine.errors import Refused
from gatepost.engine.history.plan import Plan, json_hash
from gatepost.engine.project.steps import Step
from gatepost.engine.store.database import Row, moment, where_clause
from gatepost.engine.tables.changes import RowChanges
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace


class RunStatus(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded"
    WITHDRAWN = "withdrawn"


UNFINISHED = (RunStatus.RUNNING, RunStatus.WAITING, RunStatus.PAUSED)
HoldKind = Literal["approval", "check", "control", "order"]
"""`order` is where Gatepost cannot tell whether the data is newer than what went out before."""
HoldStatus = Literal[
    "open", "approved", "rejected", "released", "expired", "cancelled", "superseded"
]


class Caveat(NamedTuple):
    text: str
    position: int | None = None
    """The Data Check whose failures it is about."""


class Labelled(NamedTuple):
    label: str
    value: str


@dataclass(frozen=True)
class Evidence:
    """What an approver should know, worked out when the request was made."""

    caveats: list[Caveat]
    """Whatever was flagged, released, quarantined, bypassed, switched off or overridden."""
    compared_with: int | None
    """The last approved run."""
    changes: list[Labelled]
    """Rows, columns and totals, against that run."""
    summary: dict[str, Any]
    """The figures that later requests are compared with."""
    rows: RowChanges | None = None
    """How its rows differ from that run's. None if they were not compared."""
    pairs: dict[str, Any] | None = None
    """The stored table of the places of the rows that differ."""
    files: tuple[str, ...] = ()
    """The kept files from which those rows are shown."""


@dataclass(frozen=True)
class Vote:
    member: str
    system_user: str | None
    at: datetime
    stands_for: str | None = None
    """The approver who was away, and in whose place it was given."""


@dataclass(frozen=True)
class Hold:
    """A place where a run stopped for a person: a request, a failure or a doubt."""

    id: int
    ticket: str
    """What buttons and links carry. It names this stop and no later one."""
    run: int
    position: int
    kind: HoldKind
    status: HoldStatus
    releasable: bool
    evidence: Evidence | None
    votes: tuple[Vote, ...]
    opened_at: datetime
    first_asked_at: datetime
    expires_at: datetime | None
    remind_at: datetime | None
    settled_at: datetime | None
    settled_by: str | None
    reason: str | None
    shown: str | None
    """For a request, how its sign-off stood when its notices were last written."""
    doubts: tuple[str, ...]
    """For a gate's pause at its source, the keys of the doubts that a release waives."""

    @property
    def open(self) -> bool:
        return self.status == "open"


@dataclass(frozen=True)
class StepRecord:
    position: int
    name: str
    kind: str
    status: str
    settled: bool
    """The run has got past it."""
    digest: str
    table: Table | None
    """What it passes on."""
    checks: tuple[CheckResult, ...]
    flagged: bool
    quarantine: Table | None
    hold: Hold | None
    destination: str | None
    """Where it published, or has begun to."""
    entry: int | None
    """That publication's entry in the ledger."""
    note: str | None
    """Why it is `held` or `not_written`."""
    doubts: tuple[str, ...]
    """The keys of the doubts that held it, which a release waives."""
    finished_at: datetime | None

    @property
    def rows(self) -> int | None:
        return self.table.rows if self.table else None

    @property
    def changes(self) -> RowChanges | None:
        """For an approval, how its rows differ from those of the last approved run."""
        return self.hold.evidence.rows if self.hold and self.hold.evidence else None


@dataclass(frozen=True)
class ControlRecord:
    id: str
    type: str
    position: int
    """It is judged after this step. The source is 0."""
    status: ControlStatus
    message: str | None
    judged: bool
    flagged: bool
    hold: Hold | None


@dataclass(frozen=True)
class Run:
    id: int
    pipeline: str
    batch: str | None
    period: str
    """What its data is for: the batch, or its day where the definition uses one, or else ""."""
    status: RunStatus
    flagged: bool
    message: str | None
    detail: str | None
    """The private part of a failure. It may quote cells."""
    fingerprint: str
    captured: int | None
    """The run that copied its data in, which orders data by age. None until that is done."""
    data: str | None
    """A hash of the content of all its inputs."""
    delivered: str | None
    """A hash of the content of its source alone."""
    data_rows: str | None
    delivered_rows: str | None
    """The same two of its rows in any order, once they are loaded. Either kind shows data to be the
    same, since an edit can make other rows of one file."""
    reading: str | None
    """A hash of how its files were read."""
    row_hashes: dict[str, dict[str, str]]
    """The hash of each table's rows, by reading: its own, and any that earlier runs had."""
    repeats: int | None
    """The run of an earlier date whose source had the same content."""
    trigger: str
    late: bool
    started_by: str | None
    involved: tuple[str, ...]
    """The members who started or released it, or a run that it reruns."""
    rerun_of: int | None
    pruned: bool
    created_at: datetime
    updated_at: datetime
    tables: dict[str, Table] | None
    """The source, parts and inputs, once they are loaded."""
    steps: tuple[StepRecord, ...]
    controls: tuple[ControlRecord, ...]
    hold: Hold | None
    """Where it is stopped now."""
    source_hold: Hold | None
    """Where it stopped because its batch came under other names or, in a gate, was kept back."""
    plan_json: str = field(repr=False)
    withheld: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Its messages with figures that are private today, each with what is said in its place."""

    def masked(self, text: str) -> str:
        """Returns a text about this run without those messages."""
        for message, stand_in in self.withheld:
            text = text.replace(message, stand_in)
        return text

    @cached_property
    def plan(self) -> Plan:
        return Plan.from_json(self.plan_json)

    @property
    def access(self) -> tuple[str, ...] | None:
        """Whom its own definition lets in. Reading it needs no validation of the whole."""
        written = self.plan.definition.get("access")
        return tuple(one_or_many(written)) if written else None

    @property
    def short_fingerprint(self) -> str:
        return self.fingerprint[:12]

    @property
    def holds(self) -> list[Hold]:
        """Every stop on its way, the oldest first."""
        found = (self.source_hold, *(c.hold for c in self.controls), *(s.hold for s in self.steps))
        return sorted({hold.id: hold for hold in found if hold}.values(), key=lambda hold: hold.id)

    @property
    def being_published(self) -> str | None:
        """The output that it has begun to put in place, and has not recorded as done."""
        return next((s.destination for s in self.steps if s.destination and not s.settled), None)

    @property
    def has_stored_data(self) -> bool:
        return self.captured is not None and not self.pruned

    @property
    def data_rows_as_read(self) -> list[str]:
        """Its `data_rows` by each of those readings."""
        return [json_hash(hashes) for hashes in self.row_hashes.values()]

    def hashes_of(self, table: str) -> set[str]:
        """Returns those of its files and its rows. Two tables that share one are the same data."""
        files = json_hash(sorted(file.digest for file in self.plan.inputs[table]))
        return {files, *(hashes[table] for hashes in self.row_hashes.values() if table in hashes)}

    def differs_only_in_data(self, plan: Plan, batch: str | None) -> bool:
        return replace(plan, inputs=self.plan.inputs).fingerprint(batch) == self.fingerprint

    def step_name(self, position: int) -> str:
        return self.steps[position - 1].name if position else SOURCE

    def definition(self, position: int) -> Step:
        return self.plan.pipeline.steps[position - 1]

    def place(self, position: int) -> str:
        """Names a position, as in `step 4 of 5 (sign-off)`."""
        return f"step {self.numbered(position)}" if position else "the source"

    def numbered(self, position: int) -> str:
        """Names a position, as in `4 of 5 (sign-off)`."""
        return (
            f"{position} of {len(self.steps)} ({self.step_name(position)})"
            if position
            else "The source"
        )

    def position_of(self, step: str) -> int:
        return position_in([record.name for record in self.steps], step)

    def tables_before(self, position: int) -> dict[str, Table]:
        """Returns the tables that this step can read, with the step before it as `input`."""
        tables = dict(self.tables or {})
        if tables:
            tables["input"] = tables[SOURCE]
        for step in self.steps[: position - 1]:
            if step.table:
                tables[step.name] = tables["input"] = step.table
        return tables


def position_in(names: list[str] | tuple[str, ...], step: str) -> int:
    """Returns the position of a step, given its name or number. The source is 0."""
    known = [SOURCE, *names]
    if step in known:
        return known.index(step)
    if step in map(str, range(len(known))):
        return int(step)
    raise Refused(f'There is no step "{step}". {suggestion(step, known)}')


def in_sight(ws: Workspace, run: str = "runs.id", pipeline: str = "pipeline") -> dict[str, object]:
    """Returns SQL tests, each with its value, that keep the rows which the viewer may see.

    `run` and `pipeline` are the columns that say what a row is about.
    """
    sight, listed = ws.sight, "(select value from json_each(?))"
    tests: dict[str, object] = {}
    if sight.hidden:
        tests[f"coalesce({pipeline}, '') not in {listed}"] = sorted(sight.hidden)
    if sight.only is not None:
        tests[f"+{pipeline} in {listed}"] = sorted(sight.only)
    if sight.names is not None:
        access = "json_each(own.plan, '$.definition.access')"
        shut_out = f"(select max(value in {listed}) from {access}) = 0"
        tests[f"not exists (select 1 from runs own where own.id = {run} and {shut_out})"] = (
            sight.names
        )
    return tests


def is_in_sight(ws: Workspace, pipeline: str | None, run: int | None) -> bool:
    tests = in_sight(ws, "about.run", "about.pipeline")
    sql = f"select 1 from (select ? as pipeline, ? as run) about where {' and '.join(tests)}"
    return not tests or bool(ws.store.value(sql, [pipeline, run, *tests.values()]))


def get_run(ws: Workspace, run_id: int) -> Run:
    tests = {"id = ?": str(run_id)} | in_sight(ws)
    with ws.store.snapshot():
        row = ws.store.row(f"select * from runs where {' and '.join(tests)}", [*tests.values()])
        if row is None:
            if ws.sight.hidden:
                raise Refused(f"There is no run {run_id} that you have access to.")
            raise Refused(f"There is no run {run_id}. `gatepost status` lists the latest runs.")
        return _shown(ws, _run(ws, row))


def stored_run(ws: Workspace, run_id: int) -> Run:
    """Returns a run whatever the viewer may see, and with every figure. It is not for showing."""
    with ws.store.snapshot():
        [row] = ws.store.rows("select * from runs where id = ?", [run_id])
        return _run(ws, row)


def _shown(ws: Workspace, run: Run) -> Run:
    # Marking a run's tables reads other runs, so that module imports this one.
    from gatepost.engine.history.figures import with_figures_masked

    return with_figures_masked(ws, run)


def masked_text(ws: Workspace, run: int | None, text: str) -> str:
    """Returns a stored text about a run, without the control totals that are private today."""
    sql = "select 1 from controls where run = ? and type = 'completeness'"
    has_totals = run and text and ws.store.value(sql, [run])
    return get_run(ws.unlimited, run).masked(text) if run and has_totals else text


def history(
    ws: Workspace,
    pipeline: str | None = None,
    *,
    batch: str | None = None,
    limit: int = 10,
    before: int | None = None,
) -> list[Run]:
    """Returns the latest runs, the newest first. `before` is the id of the last run seen."""
    tests = {"pipeline = ?": pipeline, "batch = ?": batch, "id < ?": before} | in_sight(ws)
    where, values = where_clause(tests)
    sql = f"select * from runs where {where} order by id desc limit ?"
    with ws.store.snapshot():
        return [_shown(ws, _run(ws, row)) for row in ws.store.rows(sql, [*values, limit])]


def latest_run(ws: Workspace, pipeline: str, batch: str | None = None) -> Run | None:
    return next(iter(history(ws, pipeline, batch=batch, limit=1)), None)


def latest_of_batch(ws: Workspace, pipeline: str, batch: str | None) -> int | None:
    """Returns the newest run of exactly this batch. The runs with no batch count as one batch."""
    sql = "select max(id) from runs indexed by runs_by_batch where pipeline = ? and batch is ?"
    return ws.store.number(sql, [pipeline, batch])


def _evidence(text: str) -> Evidence:
    stored = json.loads(text)
    caveats, changes = starmap(Caveat, stored["caveats"]), starmap(Labelled, stored["changes"])
    rows, files = stored.get("rows"), tuple(stored.get("files", ()))
    stored |= {"rows": rows and RowChanges(**rows), "files": files}
    return Evidence(**stored | {"caveats": list(caveats), "changes": list(changes)})


def get_hold(ws: Workspace, hold_id: int | None) -> Hold | None:
    hold = _stored_hold(ws, hold_id)
    if hold and hold.evidence and (hold.evidence.caveats or hold.evidence.summary.get("totals")):
        return next((h for h in get_run(ws.unlimited, hold.run).holds if h.id == hold.id), hold)
    return hold


def _stored_hold(ws: Workspace, hold_id: int | None) -> Hold | None:
    if (
        hold_id is None
        or (row := ws.store.row("select * from holds where id = ?", [hold_id])) is None
    ):
        return None
    votes = ws.store.rows("select * from votes where hold = ? order by rowid", [hold_id])
    times: Row = {key: moment(value) for key, value in row.items() if key.endswith("_at")}
    parsed: Row = {
        "releasable": bool(row["releasable"]),
        "doubts": tuple(json.loads(row["doubts"])),
        "evidence": _evidence(row["evidence"]) if row["evidence"] else None,
        "votes": tuple(
            Vote(
                vote["member"],
                vote["system_user"],
                datetime.fromisoformat(vote["at"]),
                vote["stands_for"],
            )
            for vote in votes
        ),
    }
    return Hold(**row | times | parsed)


def hold_by_ticket(ws: Workspace, ticket: str) -> Hold:
    """Refuses a ticket that is unknown, or whose run is out of the viewer's sight."""
    hold = get_hold(ws, ws.store.value("select id from holds where ticket = ?", [ticket]))
    if hold is None:
        raise Refused("This request is not in Gatepost's state. It may belong to another project.")
    get_run(ws, hold.run)
    return hold


def _run(ws: Workspace, row: Row) -> Run:
    store, key = ws.store, [row["id"]]
    tables = json.loads(row["tables"]) if row["tables"] else None
    steps = store.rows("select * from steps where run = ? order by position", key)
    controls = store.rows("select * from controls where run = ? order by rowid", key)
    holds = store.rows("select id, kind, position, status from holds where run = ?", key)
    hold = next((h["id"] for h in holds if h["status"] == "open"), None)
    at_source = next((h["id"] for h in holds if (h["kind"], h["position"]) == ("order", 0)), None)
    plain = ("id", "pipeline", "batch", "message", "detail", "fingerprint", "captured", "trigger")
    return Run(
        **{name: row[name] for name in (*plain, "started_by", "rerun_of")},
        **{name: row[name] for name in ("period", "data", "delivered", "repeats")},
        **{name: row[name] for name in ("data_rows", "delivered_rows", "reading")},
        row_hashes=json.loads(row["row_hashes"]),
        status=RunStatus(row["status"]),
        flagged=bool(row["flagged"]),
        late=bool(row["late"]),
        pruned=bool(row["pruned"]),
        involved=tuple(json.loads(row["involved"])),
        created_at=datetime.fromisoformat(row["created_at"]),
        updated_at=datetime.fromisoformat(row["updated_at"]),
        tables=tables and {name: ws.files.table(table) for name, table in tables.items()},
        steps=tuple(_step(ws, step) for step in steps),
        controls=tuple(_control(ws, control) for control in controls),
        hold=_stored_hold(ws, hold),
        source_hold=_stored_hold(ws, at_source),
        plan_json=row["plan"],
    )


def _step(ws: Workspace, row: Row) -> StepRecord:
    def table(stored: str | None) -> Table | None:
        return ws.files.table(json.loads(stored)) if stored else None

    return StepRecord(
        **{name: row[name] for name in ("position", "name", "kind", "status", "digest")},
        settled=bool(row["settled"]),
        table=table(row["data"]),
        checks=tuple(
            CheckResult(**result | {"status": CheckStatus(result["status"])})
            for result in json.loads(row["checks"])
        ),
        flagged=bool(row["flagged"]),
        quarantine=table(row["quarantine"]),
        hold=_stored_hold(ws, row["hold"]),
        **{name: row[name] for name in ("destination", "entry", "note")},
        doubts=tuple(json.loads(row["doubts"])),
        finished_at=moment(row["finished_at"]),
    )


def _control(ws: Workspace, row: Row) -> ControlRecord:
    return ControlRecord(
        **{name: row[name] for name in ("id", "type", "position", "message")},
        status=ControlStatus(row["status"]),
        judged=bool(row["judged"]),
        flagged=bool(row["flagged"]),
        hold=_stored_hold(ws, row["hold"]),
    )
