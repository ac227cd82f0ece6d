"""Who is acting, and what they may see and do."""

import os
import pwd
from contextlib import suppress
from dataclasses import dataclass

from gatepost.engine.config.yaml_reader import read_text
from gatepost.engine.english import listing, suggestion
from gatepost.engine.errors import Mistakes, Refused
from gatepost.engine.history.records import Run, stored_run
from gatepost.engine.project.access import Access, Sight, access_in, pipeline_of
from gatepost.engine.project.settings import SETTINGS_FILE, Settings
from gatepost.engine.workspace import Workspace

TERMINAL, PYTHON = "terminal", "python"
LONGEST_REASON = 2000


@dataclass(frozen=True)
class Actor:
    member: str | None
    via: str
    """Such as `terminal`, `slack`, `web`, `api`, `schedule` or `feed`."""
    system_user: str | None = None

    @property
    def name(self) -> str:
        return self.member or self.system_user or self.via

    @property
    def is_local(self) -> bool:
        """Whether they act on the state folder itself, where nothing proves who they are."""
        return self.via in (TERMINAL, PYTHON)


def local_actor(member: str | None, via: str = TERMINAL) -> Actor:
    """Returns the actor for this process, with the system user who runs it."""
    # Not from $USER, which anybody can set.
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        user = f"uid {os.getuid()}"
    return Actor(member, via, user)


GATEPOST = Actor(None, "gatepost")
"""For what follows from the definition and the clock."""


def require_member(settings: Settings, actor: Actor) -> str:
    if actor.member is not None and actor.member in settings.members:
        return actor.member
    if not actor.is_local:
        raise Refused(
            f"Sorry, only members of {settings.name} can do that. "
            "An admin can add you under `members` in gatepost.yml."
        )
    if actor.member is None:
        option = "--as" if actor.via == TERMINAL else "member="
        raise Refused(f"Say who you are with {option}. {suggestion('', settings.members)}")
    raise Refused(
        f'"{actor.member}" is not a member of {settings.name}. '
        f"{suggestion(actor.member, settings.members)}"
    )


def require_admin(settings: Settings, actor: Actor, act: str) -> str:
    """Refuses anybody but an admin. `act` completes "only an admin can …"."""
    member = require_member(settings, actor)
    if member not in settings.admins:
        ask = f"Ask {listing(settings.admins, 'or')}." if settings.admins else "There is none yet."
        raise Refused(f"Sorry, only an admin can {act}. {ask}")
    return member


def is_trusted(actor: Actor) -> bool:
    """Whether this is the terminal, a token or the scheduler, which need not name a member."""
    return actor.member is None and (
        actor.is_local or actor.via in ("api", "schedule", "feed", "after")
    )


def seen_by(ws: Workspace, actor: Actor) -> Workspace:
    """Returns the workspace as this actor may see it, and refuses one who is not a member.

    Pipelines, runs, notices and audit entries that `access` hides from them are not in it, so
    they can be neither read nor acted on. Surfaces give their handlers no other workspace.
    """
    if is_trusted(actor):
        return ws
    return seen_by_member(ws, require_member(ws.settings(), actor))


def seen_by_member(ws: Workspace, member: str | None) -> Workspace:
    """Returns what a member may see. With none, as for a channel, that is what has no `access`."""
    settings = ws.settings()
    if member in settings.admins:
        return ws.unlimited
    names: tuple[str, ...] = ()
    if member in settings.members:
        names = (member, *(g for g in settings.groups if member in settings.expanded([g])))
    viewer = Sight(names=names)
    files = [file for file, lists in _access(ws).items() if not all(map(viewer.admits, lists))]
    return ws.limited_to(Sight(frozenset({*files, *map(pipeline_of, files)}), names=names))


def members_with_access(ws: Workspace, pipeline: str | None, run: Run | None) -> list[str] | None:
    """Returns those whom both today's definition and the run's own let in. None means all."""
    found = _access(ws, pipeline_of(pipeline)) if pipeline else {}
    lists = [access for own in found.values() for access in own]
    lists += [run.access] if run and run.access else []
    return ws.settings().let_in(lists) if lists else None


def lets_in_only_readers_of(ws: Workspace, access: Access | None, run: Run) -> bool:
    """Whether everybody whom this `access` lets in may open that run of another pipeline."""
    allowed = members_with_access(ws, run.pipeline, run)
    return allowed is None or bool(access and {*ws.settings().let_in([access])} <= {*allowed})


def is_as_open(ws: Workspace, earlier: int, run: Run) -> bool:
    """Whether all who may open this run may open that earlier one of its pipeline."""
    if (before := stored_run(ws, earlier).access) in (None, run.access):
        return True
    let_in = ws.settings().let_in
    return bool(before and run.access and {*let_in([run.access])} <= {*let_in([before])})


def _access(ws: Workspace, only: str | None = None) -> dict[str, list[Access]]:
    """Returns today's lists by file. Breaking or removing a file opens nothing up."""
    project = ws.unlimited.project(only)
    sound = {f"{name}.yml": file for name, file in project.pipelines.items() if not file.last_good}
    found = {name: [f.definition.access] for name, f in sound.items() if f.definition.access}
    others = {f"{only}.yml"} if only else {*project.mistakes, *ws.last_good.files()}
    for name in others - {*sound, SETTINGS_FILE}:
        text, last_good = None, ws.last_good.get(name)
        with suppress(Mistakes):
            text = read_text(ws.folder / name)
        found[name] = access_in(text, last_good[0] if last_good else None)
    return found


def require_reason(reason: str | None, act: str) -> str:
    reason = (reason or "").strip()
    if not reason:
        raise Refused(f"Give a reason to {act}. It goes into the audit trail.")
    if len(reason) > LONGEST_REASON:
        raise Refused(f"A reason may have at most {LONGEST_REASON:,} characters.")
    return reason
