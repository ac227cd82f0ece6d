"""Accepts known exceptions: until a date, the rows with these keys do not break one check."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from gatepost.engine.checks.runner import CheckResult, checks_by_id
from gatepost.engine.checks.violations import all_violations
from gatepost.engine.english import count, full_stop, listing, suggestion
from gatepost.engine.errors import Refused
from gatepost.engine.history import acceptances, audit
from gatepost.engine.history.permissions import Actor, require_member, require_reason, seen_by
from gatepost.engine.history.records import Run, get_run, is_in_sight
from gatepost.engine.history.todays_marks import with_todays_marks
from gatepost.engine.notices.post import Content, audience_of, post_about
from gatepost.engine.runs import acts
from gatepost.engine.runs.acts import Act, Offer, may, require_as_promised
from gatepost.engine.runs.review.accepted_rows import digest_sql
from gatepost.engine.runs.review.lapses import end_lapsed
from gatepost.engine.runs.review.rows import judged_subject
from gatepost.engine.runs.sign_off import accepters, cover_of, signature
from gatepost.engine.tables.keys import (
    has_columns,
    is_empty_key,
    key_columns,
    key_sql,
    parse_key,
    shown_key,
)
from gatepost.engine.tables.pages import MASK
from gatepost.engine.tables.session import literal, session
from gatepost.engine.workspace import Workspace

MOST_KEYS = 1000


@dataclass(frozen=True)
class NamedRows:
    """Some of the rows that break a check: by their keys, or by the tokens that stand for those."""

    run: int
    check: str
    keys: Sequence[str] = ()
    tokens: Sequence[str] = ()
    step: str | None = None
    """Needed only where several Data Checks have a failing check with this id."""


@dataclass(frozen=True)
class AcceptOffer:
    """What a person reads before accepting rows."""

    run: Run
    position: int
    check: CheckResult
    keys: Mapping[str, str]
    """Each with the digest of its rows."""
    rows: int
    shown_keys: str
    """For that person alone, and masked if the key is private."""
    today: date
    accepted_until: date | None
    has_changed: bool
    """Some of these rows are accepted already, with other values."""
    rerun: Offer | None
    """What a rerun would do, if this person may start one."""

    @property
    def effect(self) -> str:
        rerun = f" {self.rerun.effect}" if self.rerun else ""
        return (
            f'Through the last day, no row with this key breaks "{self.check.words}", unless its '
            f"values change. {count(self.rows, 'row has', 'rows have')} it now. Requests "
            f"list it among their exceptions. Run {self.run.id} keeps its result, unless it is "
            f"rerun.{rerun}"
        )


def require_may_accept(ws: Workspace, run: Run, position: int, member: str | None) -> None:
    if not run.definition(position).key:
        raise Refused(
            f"Rows are accepted by their key, and {run.place(position)} has none. "
            "Give its Data Check a `key`, then rerun."
        )
    if run.pruned:
        raise Refused(
            f"The rows of run {run.id} are past their retention. Accept them in a later run."
        )
    if not (allowed := accepters(ws, run, position)):
        raise Refused(
            "Only this Data Check's approvers, or else an admin, can accept a row. There is none."
        )
    if member not in allowed and not (member and cover_of(ws, run, allowed, member)):
        raise Refused(f"Sorry, only {listing(allowed, 'or')} can accept a row here.")


def may_accept(ws: Workspace, run: Run, position: int, member: str | None) -> bool:
    with suppress(Refused):
        require_may_accept(ws, run, position, member)
        return True
    return False


def offer_to_accept(ws: Workspace, named: NamedRows, actor: Actor) -> AcceptOffer:
    """Refuses unless this member may accept these rows, and each of them breaks the check."""
    member = require_member(ws.settings(), actor)
    run = get_run(seen_by(ws, actor), named.run)
    position, result = _find_check(run, named)
    require_may_accept(ws, run, position, member)
    rule, today = acceptances.rules_at(run, position)[result.id], ws.project(run.pipeline)
    if (run.step_name(position), rule) not in acceptances.rules_today(today.pipeline(run.pipeline)):
        raise Refused(
            f'"{result.words}", its key or its step has been edited since run {run.id}, so nothing '
            "is accepted against it. Rerun, and accept the rows in the new run."
        )
    digests, rows, private = _find_keys(ws, run, position, named)
    standing = {a.key: a for a in acceptances.in_force(ws, run, position) if a.rule == rule}
    ends = [standing[key].until if key in standing else None for key in digests]
    return AcceptOffer(
        run,
        position,
        result,
        keys=digests,
        rows=rows,
        shown_keys=MASK if private else listing(map(shown_key, digests)),
        today=acceptances.today_for(ws, run),
        accepted_until=min(filter(None, ends)) if all(ends) else None,
        has_changed=any(standing[k].digest != d for k, d in digests.items() if k in standing),
        rerun=acts.offer(ws, run, Act.RERUN, member) if may(ws, run, Act.RERUN, member) else None,
    )


def accept(
    ws: Workspace,
    named: NamedRows,
    actor: Actor,
    until: str | None,
    reason: str | None,
    promise: str | None = None,
) -> str:
    """Accepts rows through the day `until`, in the pipeline's time zone. Says what was done.

    `promise` is that of a rerun which is to follow.
    """
    offer = offer_to_accept(ws, named, actor)
    require_as_promised(ws, offer.run, Act.RERUN, promise)
    last_day, reason = _last_day(until, offer.today), require_reason(reason, "accept it")
    what = f'{count(len(offer.keys), "key")} against "{offer.check.words}" until {last_day}'
    if offer.accepted_until != last_day or offer.has_changed:
        _record(ws, offer, actor, last_day, reason, what)
    again = " A rerun judges its data again." if offer.check.violations else ""
    return f"Accepted {what}. Run {offer.run.id} keeps its result.{again}"


def stop_accepting(ws: Workspace, named: NamedRows, actor: Actor, reason: str | None) -> str:
    offer = offer_to_accept(ws, named, actor)
    if offer.accepted_until is None:
        raise Refused("Not every one of these keys is accepted at present, so nothing was changed.")
    what = f'{count(len(offer.keys), "key")} against "{offer.check.words}"'
    with ws.store.transaction():
        _record(ws, offer, actor, None, require_reason(reason, "stop accepting it"), what)
        ended = end_lapsed(ws, offer.run.pipeline)
    runs = (run for run in ended if is_in_sight(seen_by(ws, actor), offer.run.pipeline, run))
    said = (f" Run {run} relied on an acceptance, so it is superseded." for run in runs)
    return f"No longer accepted: {what}.{''.join(said)}"


def _record(
    ws: Workspace, offer: AcceptOffer, actor: Actor, until: date | None, reason: str, what: str
) -> None:
    run, position = offer.run, offer.position
    member = require_member(ws.settings(), actor)
    away = cover_of(ws, run, accepters(ws, run, position), member)
    by, detail = (
        signature(member, away),
        f"{run.place(position)}: {what}" + f", for {away}" * bool(away),
    )
    terms = {"until": until.isoformat() if until else None, "member": by, "reason": reason}
    action, verb = ("accept", "accepted") if until else ("stop_accepting", "stopped accepting")
    content = Content(f"{by} {verb} an exception", [full_stop(f"{what}: {reason}")])
    with ws.store.transaction():
        acceptances.add(ws, run, position, offer.check.id, offer.keys, **terms)
        audit.record(ws, actor, action, run, reason=reason, detail=detail)
        audience = audience_of(ws, run.definition(position).data_check)
        post_about(ws, run, position, "announcement", content, audience)


def _last_day(until: str | None, today: date) -> date:
    try:
        day = date.fromisoformat((until or "").strip())
    except ValueError:
        raise Refused(f"Give the last day on which it is accepted, such as {today}.") from None
    if day < today:
        raise Refused(f"{day} is over. Give today, {today}, or a later day.")
    return day


def _find_check(run: Run, named: NamedRows) -> tuple[int, CheckResult]:
    position = run.position_of(named.step) if named.step else None
    results = [
        (s.position, r) for s in run.steps if position in (None, s.position) for r in s.checks
    ]
    found = [(at, result) for at, result in results if result.id == named.check]
    if not found:
        hint = suggestion(named.check, (result.id for _, result in results))
        raise Refused(f'Run {run.id} has judged no check "{named.check}". {hint}')
    broken = [(at, result) for at, result in found if result.violations or result.accepted]
    if not broken:
        raise Refused(f'"{named.check}" names no rows in run {run.id}, so none can be accepted.')
    if broken[1:]:
        steps = listing(run.step_name(at) for at, _ in broken)
        raise Refused(f'{steps} each have a check "{named.check}". Say which, with --step.')
    return broken[0]


def _find_keys(
    ws: Workspace, run: Run, position: int, named: NamedRows
) -> tuple[dict[str, str], int, bool]:
    """Returns each key's digest, how many violations have those keys, and if they are private."""
    if not 0 < len(named.keys) + len(named.tokens) <= MOST_KEYS:
        raise Refused(f"Give the keys of the rows to accept, up to {MOST_KEYS:,} at a time.")
    subject = judged_subject(ws, with_todays_marks(ws, run, position), position)
    check = checks_by_id(run.definition(position).checks)[named.check]
    with ws.files.scratch() as scratch:
        table = all_violations(check, subject, scratch / "rows", run.plan.pipeline.timeout)
        if not has_columns(table, names := check.row_key(subject.key)):
            raise Refused(f'What "{named.check}" finds has no key, so it cannot be accepted.')
        columns, tokens = key_columns(table, names), acceptances.key_tokens(ws, run, names)
        typed = [parse_key(key, columns) for key in named.keys]
        if any(map(is_empty_key, typed)):
            raise Refused("An empty key names no row, so it cannot be accepted.")
        wanted = [*map(tokens.of, typed), *named.tokens]
        listed = ", ".join(literal(token) for token in wanted if token.isalnum()) or "NULL"
        with session({"t": table}, zone=subject.zone, with_copies=True) as opened:
            found = opened.fetch(
                f"SELECT {key_sql(columns)}, {digest_sql(check, table)}, count(*) FROM t "
                f"WHERE {tokens.sql(table)} IN ({listed}) GROUP BY 1 ORDER BY 1"
            )
    known = {tokens.of(key) for key, _, _ in found}
    if missing := [str(n) for n, token in enumerate(wanted, 1) if token not in known]:
        which = f"key number {listing(missing, 'or')} of those given" if wanted[1:] else "that key"
        raise Refused(
            f'No row of run {run.id} that breaks "{named.check}" has {which}, so nothing was '
            f"accepted. Write a key ({listing(c.name for c in columns)}) just as its row shows it."
        )
    digests = {key: digest for key, digest, _ in found}
    return digests, sum(rows for _, _, rows in found), any(column.private for column in columns)
