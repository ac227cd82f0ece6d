"""Stores notices and queues them. Call these in the transaction that makes the change."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from gatepost.engine.config.fields import Notifying, Releasable, is_channel
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.absences import absences
from gatepost.engine.history.permissions import members_with_access
from gatepost.engine.history.records import Run, stored_run
from gatepost.engine.project.settings import Settings
from gatepost.engine.workspace import Workspace

SLACK, EMAIL, WEBHOOK, PAGER = "slack", "email", "webhook", "pager"

Kind = Literal[
    "alert", "request", "reminder", "failed_check", "control", "failed_run", "recovery", "feed",
    "mistake", "announcement", "send", "unpublished", "withdrawal", "escalation",
]  # fmt: skip
Tone = Literal["good", "info", "warning", "bad"]


@dataclass(frozen=True)
class Content:
    """The part of a notice that is written down rather than read from its run. No cell values."""

    headline: str
    lines: Sequence[str] = ()
    tone: Tone = "info"
    attachment: Sequence[str] | None = None
    """A file's name, and its hash among the state's files."""
    batch: str | None = None
    """For a notice about no run: the one batch that it is about."""
    original: int | None = None
    """For an escalation: the notice that nobody answered."""
    quotes: Sequence[int] = ()
    """The runs whose messages it repeats. Their figures may become private later."""


@dataclass(frozen=True)
class Audience:
    recipients: Sequence[str] = ()
    """Members, groups and channels."""
    always_email: bool = False
    stand_ins: Sequence[str] = ()
    """Who gets a channel's email. Default: the admins."""
    webhook: bool = False
    addresses: Sequence[str] = ()
    """Email addresses outside the team."""
    by_default: bool = False
    """No `notify` names them, so for a pipeline with `access` its own people hear instead."""
    elsewhere: Sequence[tuple[str, str]] = ()
    """Other transports, each with a recipient in its own terms. They get no replies."""


def current_settings(ws: Workspace) -> Settings | None:
    """Returns the settings, or None while gatepost.yml is broken. Runs can still stop then."""
    try:
        return ws.settings()
    except GatepostError:
        return None


def audience_of(ws: Workspace, notifying: Notifying | None = None) -> Audience:
    """Returns whom `notify` names, or else the project's channel, its admins or all its members."""
    always = notifying is not None and notifying.email == "always"
    deciders = notifying.approvers or () if isinstance(notifying, Releasable) else ()
    if notifying is not None and notifying.notify is not None:
        told = [*notifying.notify, *deciders] if notifying.notify else []
        return Audience(told, always, deciders)
    settings = current_settings(ws)
    if settings is None:
        return Audience((), always)
    told = [*([settings.channel] if settings.channel else settings.responsible), *deciders]
    return Audience(told, always, deciders, by_default=True)


def readers(ws: Workspace, pipeline: str | None, run: int | None) -> list[str] | None:
    """Returns the members who may be told of this pipeline or run. None means all."""
    return members_with_access(ws, pipeline, stored_run(ws, run) if run else None)


def mailboxes(
    settings: Settings, recipient: str, stand_ins: Sequence[str], allowed: Sequence[str] | None
) -> list[str]:
    """Returns the members, among those `allowed`, who get the email for a member or channel."""
    own = settings.expanded(stand_ins) if is_channel(recipient) else [recipient]
    everybody = settings.members if allowed is None else allowed
    for names in (own, settings.admins, everybody):
        reachable = [n for n in names if n in everybody and settings.members[n].mailbox]
        if reachable or recipient in settings.members:
            return reachable
    return []


def post(
    ws: Workspace,
    kind: Kind,
    content: Content,
    audience: Audience,
    *,
    pipeline: str | None = None,
    run: int | None = None,
    position: int | None = None,
    hold: int | None = None,
    parent: int | None = None,
) -> int:
    notice = ws.store.insert(
        "notices",
        kind=kind,
        pipeline=pipeline,
        run=run,
        position=position,
        hold=hold,
        parent=parent,
        content=asdict(content),
        audience=asdict(audience),
        created_at=ws.now(),
    )
    settings = current_settings(ws)
    allowed = readers(ws, pipeline, run) if settings else None
    told = _present(settings, audience, allowed)
    covers = [absence.cover for absence in absences(ws) if absence.member in told]
    for recipient in (*told, *(name for name in covers if allowed is None or name in allowed)):
        _queue_for(ws, notice, recipient, audience, allowed)
    for transport, recipient in audience.elsewhere:
        queue(ws, notice, transport, recipient)
    for address in audience.addresses:
        queue(ws, notice, EMAIL, address)
        try_earlier_files_first(ws, notice, address, ws.now())
    if audience.webhook:
        queue(ws, notice, WEBHOOK, f"{pipeline}, step {position}")
    return notice


def post_about(
    ws: Workspace,
    run: Run,
    position: int | None,
    kind: Kind,
    content: Content,
    audience: Audience,
    *,
    hold: int | None = None,
    parent: int | None = None,
) -> None:
    """Posts a notice about a run, or about one of its steps."""
    about: dict[str, Any] = {"pipeline": run.pipeline, "run": run.id, "position": position}
    post(ws, kind, content, audience, hold=hold, parent=parent, **about)


def _queue_for(
    ws: Workspace, notice: int, recipient: str, audience: Audience, allowed: Sequence[str] | None
) -> None:
    queue(ws, notice, SLACK, recipient)
    if settings := current_settings(ws):
        for name in mailboxes(settings, recipient, audience.stand_ins, allowed):
            if audience.always_email or settings.members[name].always_email:
                queue(ws, notice, EMAIL, name)


def tell_too(ws: Workspace, notice: int, member: str) -> None:
    """Sends a notice that has gone out to one more member, unless it was meant for nobody."""
    stored = ws.store.value("select audience from notices where id = ?", [notice])
    if (audience := Audience(**json.loads(stored))).recipients:
        _queue_for(ws, notice, member, audience, None)


def _present(
    settings: Settings | None, audience: Audience, allowed: Sequence[str] | None
) -> Sequence[str]:
    """Returns the recipients, less any who have left or lost their access since the run began."""
    if settings is None or not audience.recipients:
        return audience.recipients
    if allowed is not None and audience.by_default:
        return allowed
    everybody = settings.members if allowed is None else allowed
    named = settings.expanded(audience.recipients)
    present = [name for name in named if is_channel(name) or name in everybody]
    return present or settings.admins or list(everybody)


def reply(ws: Workspace, parent: int, kind: Kind, content: Content, **about: Any) -> int:
    """Posts in a notice's thread, to the people it went to. `about` is as for `post`."""
    [row] = ws.store.rows("select pipeline, audience from notices where id = ?", [parent])
    audience = Audience(**json.loads(row["audience"]) | {"webhook": False, "elsewhere": ()})
    return post(ws, kind, content, audience, parent=parent, **{"pipeline": row["pipeline"]} | about)


def queue(
    ws: Workspace, notice: int, transport: str, recipient: str, why: str | None = None
) -> None:
    ws.store.execute(
        "insert into outbox (key, notice, transport, recipient, why, next_at) "
        "values (?, ?, ?, ?, ?, ?) on conflict do nothing",
        [secrets.token_hex(16), notice, transport, recipient, why, ws.now()],
    )


def try_earlier_files_first(ws: Workspace, notice: int, address: str, at: datetime) -> None:
    """Has the files that wait for an address tried no later than a newer mail to it.

    They have failed more often, so their waits are longer, and they would arrive behind it.
    """
    ws.store.execute(
        "update outbox indexed by outbox_pending set next_at = min(next_at, ?) "
        "where pending and transport = ? and recipient = ? and notice < ? "
        "and (select kind from notices where id = notice) = 'send'",
        [at, EMAIL, address, notice],
    )


def refresh(ws: Workspace, *notices: int) -> None:
    """Has the posted copies of these notices rewritten from current state."""
    for notice in notices:
        ws.store.execute("update notices set revision = revision + 1 where id = ?", [notice])
        ws.store.execute(
            "update outbox set pending = 1, attempts = 0, next_at = ? "
            "where notice = ? and transport = ? and receipt is not null and not pending",
            [ws.now(), notice, SLACK],
        )


def revise(ws: Workspace, notice: int, content: Content) -> None:
    ws.store.update("notices", {"id": notice}, content=asdict(content))
    refresh(ws, notice)


def close(ws: Workspace, notice: int, resolution: str) -> None:
    """Marks a notice and its thread as over. `resolution` is a sentence that says how."""
    ws.store.execute(
        "update notices set closed_at = ?, resolution = ? "
        "where (id = ? or parent = ?) and closed_at is null",
        [ws.now(), resolution, notice, notice],
    )
    refresh(ws, notice)


def notice_of(ws: Workspace, hold: int) -> int | None:
    """Returns the notice that told of this stop."""
    return ws.store.number("select min(id) from notices where hold = ?", [hold])


def refresh_stops(ws: Workspace, holds: Sequence[int]) -> None:
    sql = "select id from notices where hold in (select value from json_each(?))"
    refresh(ws, *ws.store.values(sql, [list(holds)]))


def move_stop(ws: Workspace, old: int, new: int, run: int) -> None:
    """Has a stop's notices speak of the one that a rerun has put in its place."""
    ws.store.update("notices", {"hold": old}, hold=new, run=run)


def recall(
    ws: Workspace, notices: Sequence[int], recipients: Sequence[str] | None = None
) -> list[str]:
    """Stops the copies that have not gone out, and returns whom they were for."""
    return ws.store.values(
        """
        update outbox set pending = 0 where pending and sent_at is null
        and notice in (select value from json_each(?))
        and (? is null or lower(recipient) in (select lower(value) from json_each(?)))
        returning recipient
        """,
        [list(notices), recipients, recipients],
    )


def send_after_all(ws: Workspace, notices: Sequence[int], recipients: Sequence[str]) -> None:
    """Queues again the copies that `recall` stopped."""
    ws.store.execute(
        "update outbox set pending = 1, attempts = 0, first_try_at = null, next_at = ? "
        "where sent_at is null and notice in (select value from json_each(?)) "
        "and recipient in (select value from json_each(?))",
        [ws.now(), list(notices), list(recipients)],
    )


def notices_of(ws: Workspace, run: int, position: int, kind: Kind) -> list[int]:
    sql = "select id from notices where run = ? and position = ? and kind = ?"
    return ws.store.values(sql, [run, position, kind])


def reached(ws: Workspace, notices: Sequence[int]) -> list[str]:
    """Returns those who got a copy of these notices, or may have."""
    return ws.store.values(
        "select distinct recipient from outbox where notice in (select value from json_each(?)) "
        "and (sent_at is not null or uncertain or leased)",
        [list(notices)],
    )


class UnsentFile(NamedTuple):
    notice: int
    run: int
    position: int


def unsent_files(ws: Workspace, pipeline: str | None = None) -> list[UnsentFile]:
    sql = """
        select distinct n.id, n.run, n.position
        from outbox o indexed by outbox_pending join notices n on n.id = o.notice
        where o.pending and n.kind = 'send' and n.pipeline = coalesce(?, n.pipeline)
        order by n.run, n.position
    """
    return [UnsentFile(*row) for row in ws.store.execute(sql, [pipeline])]
