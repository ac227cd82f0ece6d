"""Sign-in links, sessions and API tokens: random, stored as hashes, expiring and revocable."""

import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from gatepost.engine.english import count, listing, suggestion
from gatepost.engine.errors import Refused
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import Actor, require_admin, require_member, seen_by_member
from gatepost.engine.project.access import Sight
from gatepost.engine.project.settings import Member
from gatepost.engine.store.database import Row
from gatepost.engine.workspace import Workspace

Kind = Literal["login", "session", "token"]

LOGIN_LIFETIME = timedelta(minutes=15)
SESSION_LIFETIME = timedelta(days=7)
MOST_SIGN_IN_MAILS = 3
"""For one address or name within LOGIN_LIFETIME, since anybody can ask for a member's mail."""


@dataclass(frozen=True)
class Credential:
    id: int
    kind: Kind
    member: str
    """Whose it is. For a token, the admin who made it."""
    system_user: str | None
    """Who made the sign-in link, if that was at a terminal."""
    destination: str | None
    """The page that a sign-in link leads to."""
    login_digest: str | None
    """For a session, the hash of the sign-in link that began it."""
    name: str | None
    pipelines: tuple[str, ...]
    """Those that a token is limited to. Empty means all."""
    created_at: datetime
    expires_at: datetime

    @property
    def actor(self) -> Actor:
        """Who acts with it. A token is no member, so it can decide nothing."""
        if self.kind == "token":
            return Actor(None, "api", f"token {self.name}")
        return Actor(self.member, "web", self.system_user)

    def workspace(self, ws: Workspace) -> Workspace:
        """Returns what its holder may see. A token for all pipelines sees what its maker does."""
        if self.pipelines:
            return ws.limited_to(Sight(only=frozenset(self.pipelines)))
        return seen_by_member(ws, self.member)

    def began_with(self, login: str) -> bool:
        return self.login_digest == _digest(login)

    def covers(self, pipeline: str) -> bool:
        return not self.pipelines or pipeline in self.pipelines


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _identity(member: Member) -> str:
    """Returns the person's address, so that links stop working if the name passes to another."""
    return (member.mailbox or member.slack or "").lower()


def _issue(
    ws: Workspace, kind: Kind, actor: Actor, lifetime: timedelta, secret: str = "", **more: Any
) -> str:
    settings, now = ws.settings(), ws.now()
    member = require_member(settings, actor)
    secret = secret or ("gatepost_" if kind == "token" else "") + secrets.token_hex(20)
    with ws.store.transaction():
        ws.store.execute("delete from credentials where expires_at <= ? and kind != 'token'", [now])
        ws.store.insert(
            "credentials",
            kind=kind,
            digest=_digest(secret),
            member=member,
            identity=_identity(settings.members[member]),
            system_user=actor.system_user,
            created_at=now,
            expires_at=now + lifetime,
            **more,
        )
    return secret


def _credential(row: Row) -> Credential:
    plain = ("id", "kind", "member", "system_user", "login_digest", "destination", "name")
    return Credential(
        **{key: row[key] for key in plain},
        pipelines=tuple(json.loads(row["pipelines"])),
        created_at=datetime.fromisoformat(row["created_at"]),
        expires_at=datetime.fromisoformat(row["expires_at"]),
    )


def verify(ws: Workspace, kind: Kind, secret: str) -> Credential | None:
    """Returns the credential, unless it is unknown, expired, revoked, or a former member's."""
    sql = "select * from credentials where digest = ? and kind = ? and expires_at > ?"
    row = ws.store.row(sql, [_digest(secret), kind, ws.now()])
    if row is None:
        return None
    # A token serves a scheduler, which must not stop on the day that its maker leaves.
    if kind != "token":
        member = ws.settings().members.get(row["member"])
        if member is None or _identity(member) != row["identity"]:
            return None
    return _credential(row)


def revoke(ws: Workspace, secret: str) -> None:
    ws.store.execute("delete from credentials where digest = ?", [_digest(secret)])


def old_link(ws: Workspace, secret: str) -> tuple[str, int] | None:
    """Returns the member and the notice of a link that 0.1.0 mailed. It opens nothing."""
    row = ws.store.row("select member, notice from old_links where digest = ?", [_digest(secret)])
    return (row["member"], row["notice"]) if row else None


def issue_login(ws: Workspace, actor: Actor, destination: str = "/") -> str:
    with ws.store.transaction():
        secret = _issue(ws, "login", actor, LOGIN_LIFETIME, destination=destination)
        audit.record(ws, actor, "login_link", None)
    return secret


def request_sign_in_mail(ws: Workspace, who: str) -> timedelta | None:
    """Counts a request for an address or a name, or returns how long it must wait after too many.

    Members and strangers are counted alike, so the answer tells nobody which is which.
    """
    key, now = _digest(who.strip().lower()), ws.now()
    with ws.store.transaction():
        sql = "delete from sign_in_requests where at <= ? or at > ?"
        ws.store.execute(sql, [now - LOGIN_LIFETIME, now])
        times = ws.store.values("select at from sign_in_requests where digest = ?", [key])
        if len(times) >= MOST_SIGN_IN_MAILS:
            return datetime.fromisoformat(min(times)) + LOGIN_LIFETIME - now
        ws.store.insert("sign_in_requests", digest=key, at=now)
    return None


def issue_login_by_mail(ws: Workspace, who: str, destination: str) -> tuple[str, str] | None:
    """Returns the mailbox of the member with this address or name, and a secret to send there."""
    who = who.strip()
    for name, member in ws.settings().members.items():
        if member.mailbox and (who == name or who.lower() == member.mailbox.lower()):
            # Not audited until it is used: whoever asked is not known.
            actor = Actor(name, "email")
            secret = _issue(ws, "login", actor, LOGIN_LIFETIME, destination=destination)
            return member.mailbox, secret
    return None


def sign_in(ws: Workspace, secret: str, form: str = "") -> str | None:
    """Trades a sign-in link, once, for a session's secret.

    `form` is a random value that only the page with the button knows. A double tap sends it
    twice and gets the same session, since a browser may drop the first answer with its cookie.
    """
    session = hmac.new(
        secret.encode(errors="replace"), (form or secrets.token_hex()).encode(), "sha256"
    ).hexdigest()
    with ws.store.transaction():
        login = verify(ws, "login", secret)
        if login is None:
            begun = verify(ws, "session", session)
            return session if begun and ws.now() - begun.created_at < audit.DOUBLE_CLICK else None
        revoke(ws, secret)
        audit.record(ws, login.actor, "login", None)
        origin = {"destination": login.destination, "login_digest": _digest(secret)}
        return _issue(ws, "session", login.actor, SESSION_LIFETIME, session, **origin)


def sign_out_everywhere(ws: Workspace, actor: Actor, member: str) -> int:
    """Ends a member's sessions and links, and returns how many there were."""
    if require_member(ws.settings(), actor) != member:
        require_admin(ws.settings(), actor, "sign somebody else out")
    with ws.store.transaction():
        sql = "delete from credentials where kind != 'token' and member = ?"
        ended = ws.store.execute(sql, [member]).rowcount
        if not ended:
            require_member(ws.settings(), Actor(member, actor.via))
        detail = f"{member}: {count(ended, 'session or link', 'sessions and links')}"
        audit.record(ws, actor, "logout", None, detail=detail)
    return ended


def create_token(
    ws: Workspace, actor: Actor, name: str, pipelines: Sequence[str], lifetime: timedelta
) -> str:
    require_admin(ws.settings(), actor, "make an API token")
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise Refused("Name a token with up to 60 letters, digits, dots and dashes, as in airflow.")
    names = sorted({ws.project().pipeline(pipeline).name for pipeline in pipelines})
    with ws.store.transaction():
        if any(token.name == name for token in tokens(ws)):
            raise Refused(f'There is a token "{name}" already. Revoke it, or choose another name.')
        detail = f"{name}, for {listing(names) or 'every pipeline'}"
        audit.record(ws, actor, "create_token", None, detail=detail)
        return _issue(ws, "token", actor, lifetime, name=name, pipelines=names)


def tokens(ws: Workspace) -> list[Credential]:
    """Returns every token. Expired ones show their owners why a job has stopped."""
    rows = ws.store.rows("select * from credentials where kind = 'token' order by name")
    return [_credential(row) for row in rows]


def revoke_token(ws: Workspace, actor: Actor, name: str) -> None:
    require_admin(ws.settings(), actor, "revoke an API token")
    with ws.store.transaction():
        if not ws.store.execute("delete from credentials where name = ?", [name]).rowcount:
            known = [token.name or "" for token in tokens(ws)]
            raise Refused(f'There is no token "{name}". {suggestion(name, known)}')
        audit.record(ws, actor, "revoke_token", None, detail=name)


def revoke_restored(ws: Workspace, actor: Actor, *, keep_tokens: bool) -> list[str]:
    """Ends a backup's credentials, which may have been revoked since. Returns the tokens' names."""
    names = [] if keep_tokens else [token.name or "" for token in tokens(ws)]
    with ws.store.transaction():
        ws.store.execute("delete from credentials where kind != 'token' or not ?", [keep_tokens])
        for name in names:
            audit.record(ws, actor, "revoke_token", None, detail=name)
    return names
