"""One row for each notice, recipient and transport, kept until that copy is delivered."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from gatepost.engine.history import audit
from gatepost.engine.history.permissions import GATEPOST
from gatepost.engine.history.queries import HOLD_STATUS
from gatepost.engine.history.records import get_run, is_in_sight
from gatepost.engine.notices.post import (
    EMAIL,
    SLACK,
    Content,
    audience_of,
    current_settings,
    mailboxes,
    post_about,
    queue,
    readers,
    try_earlier_files_first,
)
from gatepost.engine.project.settings import Member
from gatepost.engine.store.database import Row, stamp
from gatepost.engine.workspace import Workspace

GIVE_UP_AFTER = timedelta(days=7)
"""How long to retry a notice before giving up. Open requests and problems are retried for ever."""
_TRIES_FOR_A_FILE = 20
"""Days on which Gatepost was not running prove nothing about an address."""
LONGEST_WAIT = timedelta(minutes=5)
_LONGEST_RETRY_AFTER = timedelta(days=1)
SLACK_NOT_SET_UP = "Slack is not set up"
_FOR_MEMBERS = f"('{SLACK}', '{EMAIL}')"
_FOR_OUTSIDERS = "('send', 'withdrawal')"

Receipt = Mapping[str, str]


class Undelivered(Exception):
    """Its message is a clause such as "Slack answered channel_not_found", with no secret in it."""

    def __init__(
        self,
        message: str,
        *,
        lasting: bool = False,
        hopeless: bool = False,
        maybe_sent: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.lasting = lasting or hopeless
        """Somebody must mend something, so email goes at once and retries are slow."""
        self.hopeless = hopeless
        """This copy is never tried again."""
        self.maybe_sent = maybe_sent
        self.retry_after = retry_after


@dataclass(frozen=True)
class Delivery:
    id: int
    key: str
    """Random, and the same on every try, so that a copy can be recognised."""
    notice: int
    recipient: str
    """A member, a channel, an outside email address, a pager's setting, or a name for a webhook."""
    member: Member | None
    why: str | None
    """Why this email stands in for Slack."""
    receipt: Receipt | None
    """What the transport gave for this copy. If there is one, update that copy."""
    thread: Receipt | None
    """The receipt of the notice that this one replies to."""
    uncertain: bool
    """An earlier try may have got through. Look before sending again."""
    first_try_at: datetime


def lease_name(transport: str) -> str:
    """Names the lock that a sender must hold to lease a transport's rows."""
    return f"outbox:{transport}"


def has_due(ws: Workspace, transport: str) -> bool:
    now, pending = ws.now(), "pending and transport = ? and next_at"
    # No wait is this long, so the time was set by a clock that has been put right since.
    beyond = [transport, now + _LONGEST_RETRY_AFTER]
    if ws.store.value(f"select 1 from outbox where {pending} > ? limit 1", beyond):
        sql = f"update outbox set next_at = ?, first_try_at = null where {pending} > ?"
        ws.store.execute(sql, [now, *beyond])
    return bool(
        ws.store.value(f"select 1 from outbox where {pending} <= ? limit 1", [transport, now])
    )


def due(ws: Workspace, transport: str, limit: int = 200) -> list[tuple[int, str]]:
    """Returns the next few copies for each recipient. Rewrites lead, since somebody is waiting."""
    rows = ws.store.rows(
        """
        select id, recipient from (
            select id, recipient, receipt,
                   row_number() over (partition by recipient order by receipt is null, id) as turn
            from outbox where pending and transport = ? and next_at <= ?)
        where turn <= 10 order by receipt is null, id limit ?
        """,
        [transport, ws.now(), limit],
    )
    return [(row["id"], row["recipient"]) for row in rows]


def lease(ws: Workspace, delivery_id: int) -> Delivery | None:
    """Marks a row as being sent. None if it should not be sent now."""
    members, now, store = ws.settings().members, ws.now(), ws.store
    with store.transaction():
        row = store.row(
            f"""
            select o.*, n.kind, n.parent, n.pipeline, n.run, {HOLD_STATUS} as hold_status,
                   p.receipt as thread, p.pending as thread_pending, p.next_at as thread_next_at
            from outbox o join notices n on n.id = o.notice
            left join outbox p
                on (p.notice, p.transport, p.recipient) = (n.parent, o.transport, o.recipient)
            where o.id = ? and o.pending and o.next_at <= ?
            """,
            [delivery_id, now],
        )
        if row is None:
            return None
        where, unsent = {"id": delivery_id}, not row["sent_at"] and not row["uncertain"]
        answered = row["hold_status"] not in (None, "open")
        is_mailed_request = row["kind"] == "request" and row["transport"] == EMAIL
        pointless = is_mailed_request or row["kind"] == "reminder"
        allowed = readers(ws, row["pipeline"], row["run"]) if row["recipient"] in members else None
        shut_out = allowed is not None and row["recipient"] not in allowed
        if shut_out or (unsent and answered and pointless and not row["leased"]):
            store.update("outbox", where, pending=False, error=None)
            return None
        first_try_at = row["first_try_at"] or stamp(now)
        if row["transport"] == SLACK and row["thread_pending"] and not row["thread"]:
            later = max(row["thread_next_at"], stamp(now + timedelta(seconds=1)))
            store.update("outbox", where, next_at=later, first_try_at=first_try_at)
            return None
        # A lease that is still there belonged to a process that died while sending.
        uncertain = bool(row["uncertain"] or row["leased"])
        store.update("outbox", where, leased=True, uncertain=uncertain, first_try_at=first_try_at)
    return Delivery(
        id=delivery_id,
        key=row["key"],
        notice=row["notice"],
        recipient=row["recipient"],
        member=members.get(row["recipient"]),
        why=row["why"],
        receipt=row["receipt"] and json.loads(row["receipt"]),
        thread=row["thread"] and json.loads(row["thread"]),
        uncertain=uncertain,
        first_try_at=datetime.fromisoformat(first_try_at),
    )


def delivered(ws: Workspace, delivery: Delivery, receipt: Receipt, revision: int) -> None:
    """Records that a copy was sent. It is rewritten if the notice has changed since `revision`."""
    ws.store.execute(
        """
        update outbox set leased = 0, uncertain = 0, attempts = 0, error = null, receipt = ?,
            sent_at = coalesce(sent_at, ?),
            pending = transport = ? and ? != (select revision from notices where id = notice)
        where id = ?
        """,
        [dict(receipt), ws.now(), SLACK, revision, delivery.id],
    )


def failed(ws: Workspace, delivery: Delivery, failure: Undelivered) -> None:
    with ws.store.transaction():
        sql = "select attempts + 1, pending from outbox where id = ?"
        # It may have been recalled while it was being tried.
        [(attempts, wanted)] = ws.store.execute(sql, [delivery.id])
        wait = timedelta(seconds=2 ** min(attempts - 1, 10))
        wait = LONGEST_WAIT if failure.lasting else min(wait, LONGEST_WAIT)
        if failure.retry_after is not None:
            wait = timedelta(
                seconds=min(max(failure.retry_after, 1), _LONGEST_RETRY_AFTER.total_seconds())
            )
        ws.store.update(
            "outbox",
            {"id": delivery.id},
            leased=False,
            uncertain=delivery.uncertain or failure.maybe_sent,
            attempts=attempts,
            next_at=ws.now() + wait,
            error=str(failure),
            pending=bool(wanted) and not failure.hopeless,
        )
        # Whatever queues behind this copy is held up by the same trouble.
        ws.store.execute(
            """
            update outbox set first_try_at = coalesce(first_try_at, ?), next_at = max(next_at, ?)
            where pending and (transport, recipient) =
                (select transport, recipient from outbox where id = ?)
            """,
            [ws.now(), ws.now() + wait if failure.retry_after else "", delivery.id],
        )
        try_earlier_files_first(ws, delivery.notice, delivery.recipient, ws.now() + wait)
        if failure.lasting:
            _fall_back(ws, "o.id = ?", [delivery.id])


def _fall_back(ws: Workspace, test: str, arguments: list[object], why: str | None = None) -> None:
    rows = ws.store.rows(
        "select o.*, n.audience, n.pipeline, n.run from outbox o "
        "join notices n on n.id = o.notice "
        f"where o.transport = ? and o.sent_at is null and not o.fell_back and {test} "
        "order by o.error is null, o.id",
        [SLACK, *arguments],
    )
    for row in rows:
        stand_ins = json.loads(row["audience"])["stand_ins"]
        cause = why or row["error"] or "Slack has not accepted it in time"
        with ws.store.transaction():
            allowed = readers(ws, row["pipeline"], row["run"])
            for name in mailboxes(ws.settings(), row["recipient"], stand_ins, allowed):
                queue(ws, row["notice"], EMAIL, name, f"{cause} (for {row['recipient']})")
            ws.store.update("outbox", {"id": row["id"]}, fell_back=True)


def tend(ws: Workspace, set_up: Collection[str]) -> None:
    """Turns to email where Slack is absent or late, and gives up on stale news."""
    now = ws.now()
    if SLACK in set_up:
        late = now - ws.settings().fallback_after
        _fall_back(ws, "o.pending and o.first_try_at <= ?", [late])
    elif EMAIL in set_up:
        _fall_back(ws, "o.pending", [], SLACK_NOT_SET_UP)
        if _at_the_terminal(ws):
            sql = "update outbox set error = ? where pending and transport = ? and error is null"
            ws.store.execute(sql, ["no member has an `email` in gatepost.yml", SLACK])
        mailed = "select 1 from outbox e where e.notice = o.notice and e.sent_at is not null"
        _drop(ws, f"o.transport = ? and o.sent_at is null and exists ({mailed})", [SLACK])
    give_up_stale(ws)


def give_up_stale(ws: Workspace) -> None:
    # A problem is said once, so its first notice must get through for as long as it lasts.
    lasts = (
        "n.parent is null and n.closed_at is null "
        "and n.kind in ('failed_check', 'control', 'failed_run', 'feed', 'mistake', 'unpublished')"
    )
    stale = (
        f"n.created_at < ? and n.kind not in {_FOR_OUTSIDERS} "
        f"and {HOLD_STATUS} is not 'open' and not ({lasts})"
    )
    _drop(ws, f"{stale} and o.sent_at is null", [ws.now() - GIVE_UP_AFTER])
    if _refused_files(ws):
        with ws.store.transaction():
            for row in _refused_files(ws):
                _give_up_file(ws, row)


def _refused_files(ws: Workspace) -> list[Row]:
    return ws.store.rows(
        "select o.id, o.recipient, o.error, n.kind, n.run, n.position "
        "from outbox o indexed by outbox_pending join notices n on n.id = o.notice "
        f"where o.pending and n.kind in {_FOR_OUTSIDERS} and o.attempts >= ? and "
        "o.first_try_at < ?",
        [_TRIES_FOR_A_FILE, ws.now() - GIVE_UP_AFTER],
    )


def _give_up_file(ws: Workspace, row: Row) -> None:
    """The run said that it was sent, so the trail and the team must hear otherwise."""
    ws.store.update("outbox", {"id": row["id"]}, pending=False)
    line = f"Given up on {row['recipient']} after {GIVE_UP_AFTER.days} days: {row['error']}."
    audit.record(ws, GATEPOST, "give_up", run := get_run(ws, row["run"]), detail=line)
    what = "file" if row["kind"] == "send" else "withdrawal"
    content = Content(f"A {what} was never sent", [line], "bad")
    post_about(ws, run, row["position"], "announcement", content, audience_of(ws))


def _drop(ws: Workspace, test: str, arguments: list[object]) -> None:
    ids = ws.store.values(
        "select o.id from outbox o indexed by outbox_pending join notices n on n.id = o.notice "
        f"where o.pending and {test}",
        arguments,
    )
    if ids:
        sql = "update outbox set pending = 0 where id in (select value from json_each(?))"
        ws.store.execute(sql, [ids])


def discard_unsent(ws: Workspace) -> None:
    """Drops every unsent notice, so that the demo reaches no real channel."""
    ws.store.execute("update outbox set pending = 0 where pending")


def retry_now(ws: Workspace) -> None:
    """Makes every failed copy due, since a restart may have mended a token or an address."""
    ws.store.execute("update outbox set next_at = ? where pending and attempts > 0", [ws.now()])


@dataclass(frozen=True)
class Stranded:
    """A notice that still matters and has reached nobody, or a file, webhook or page not taken."""

    notice: int
    pipeline: str | None
    run: int | None
    since: datetime
    error: str | None
    """None where nothing has been tried."""


def _at_the_terminal(ws: Workspace) -> list[str]:
    """Returns the members of a project in which nobody has an address."""
    settings = current_settings(ws)
    return list(settings.members) if settings and settings.is_terminal_only else []


def stranded(ws: Workspace) -> list[Stranded]:
    """Leaves out the notices of a terminal-only project, unless something tried to send them."""
    rows = ws.store.rows(
        f"""
        select n.id, n.pipeline, n.run, n.created_at, max(o.error) as error
        from outbox o indexed by outbox_pending join notices n on n.id = o.notice
        where o.pending and o.sent_at is null and n.closed_at is null
          and n.kind not in ('reminder', 'recovery', 'announcement')
          and coalesce({HOLD_STATUS}, 'open') = 'open'
          and not (o.transport = '{SLACK}' and o.error is null
                   and o.recipient in (select value from json_each(?)))
          and (o.transport not in {_FOR_MEMBERS} or n.kind in {_FOR_OUTSIDERS} or not exists (
              select 1 from outbox s
              where s.notice = n.id and s.sent_at is not null and s.transport in {_FOR_MEMBERS}))
        group by n.id order by n.id
        """,
        [_at_the_terminal(ws)],
    )
    return [
        Stranded(
            r["id"], r["pipeline"], r["run"], datetime.fromisoformat(r["created_at"]), r["error"]
        )
        for r in rows
        if is_in_sight(ws, r["pipeline"], r["run"])
    ]


def notice_counts(ws: Workspace) -> tuple[int, ...]:
    """Returns figures that change whenever a notice is made, sent or resolved."""
    [counts] = ws.store.execute(
        """
        select (select coalesce(max(id), 0) from notices), (select count(*) from problems),
               (select count(*) from outbox where pending)
        """
    )
    return tuple(counts)
