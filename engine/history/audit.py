"""The audit trail: who did what, when, through what, why, and on which fingerprint."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from gatepost.engine.history.permissions import Actor
from gatepost.engine.history.records import Run, in_sight, masked_text
from gatepost.engine.store.database import where_clause
from gatepost.engine.workspace import Workspace

DOUBLE_CLICK = timedelta(minutes=1)
"""Within this time, the same act by the same person on the same thing is a repeat."""


@dataclass(frozen=True)
class Entry:
    id: int
    at: datetime
    member: str | None
    system_user: str | None
    via: str
    action: str
    pipeline: str | None
    run: int | None
    reason: str | None
    detail: str | None
    fingerprint: str | None


def record(
    ws: Workspace,
    actor: Actor,
    action: str,
    about: Run | str | None,
    *,
    reason: str | None = None,
    detail: str | None = None,
) -> None:
    """Adds an entry about a run or a pipeline, in the transaction that makes the change."""
    run = about if isinstance(about, Run) else None
    ws.store.insert(
        "audit",
        at=ws.now(),
        member=actor.member,
        system_user=actor.system_user,
        via=actor.via,
        action=action,
        pipeline=run.pipeline if run else about,
        run=run and run.id,
        reason=reason,
        detail=detail,
        fingerprint=run.fingerprint if run and run.captured else None,
    )


def did_lately(ws: Workspace, run: int, action: str, member: str) -> bool:
    sql = "select 1 from audit where run = ? and action = ? and member = ? and at > ?"
    return bool(ws.store.value(sql, [run, action, member, ws.now() - DOUBLE_CLICK]))


def trail(
    ws: Workspace,
    *,
    pipeline: str | None = None,
    run: int | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    newest_first: bool = False,
    after: int | None = None,
    page: int = 1000,
) -> Iterator[Entry]:
    """Yields the entries that the viewer may see. `after` is the id of the last one read."""
    onward, order = ("id < ?", "desc") if newest_first else ("id > ?", "asc")
    tests: dict[str, object] = {
        "pipeline = ?": pipeline,
        "run = ?": run,
        "+at >= ?": since,
        "+at < ?": until,
        **in_sight(ws, "audit.run"),
        # A token's entry names its pipelines.
        "action not like ?": "%_token" if ws.sight.hidden else None,
        # When another team signs in is that team's business.
        "(action not in ('login', 'login_link', 'logout') or member = ?)": (
            ws.sight.names[0] if ws.sight.hidden and ws.sight.names else None
        ),
    }
    if since or until:
        sql = "select min(id), max(id) from audit indexed by audit_by_time where at >= ? and at < ?"
        [(first, last)] = ws.store.execute(sql, [since or "", until or "~"])
        tests |= {"id >= ?": first or 0, "id <= ?": last or 0}
    while True:
        where, values = where_clause(tests | {onward: after})
        sql = f"select * from audit where {where} order by id {order} limit {page}"
        rows = ws.store.rows(sql, values)
        for row in rows:
            row["at"] = datetime.fromisoformat(row["at"])
            if row["action"] in ("pause", "flag", "dismiss", "acknowledge"):
                row["detail"] = masked_text(ws, row["run"], row["detail"])
            yield Entry(**row)
        if len(rows) < page:
            return
        after = rows[-1]["id"]
