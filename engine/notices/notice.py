"""Reads a notice together with the present state of its run and its problem."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from gatepost.engine.errors import Refused
from gatepost.engine.history.records import (
    Hold,
    Run,
    StepRecord,
    get_hold,
    get_run,
    is_in_sight,
    masked_text,
)
from gatepost.engine.notices.followed import owners_of_notice
from gatepost.engine.notices.post import Content, Kind, Tone
from gatepost.engine.notices.problems import OpenProblem, problem_of
from gatepost.engine.project.steps import Checkpoint
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class Notice:
    """Holds no cell values, apart from the attachment of a `send` step."""

    id: int
    kind: Kind
    project: str
    pipeline: str | None
    at: datetime
    zone: ZoneInfo
    headline: str
    """What happened, as it was said at the time. `hold` and `resolution` say what came of it."""
    lines: tuple[str, ...]
    tone: Tone
    run: Run | None
    position: int | None
    """The step, or 0 for the source."""
    hold: Hold | None
    parent: int | None
    resolution: str | None
    """How its problem ended."""
    problem: OpenProblem | None
    """That of its thread, while it is open."""
    batch: str | None
    attachment: tuple[str, Path] | None
    revision: int
    original: int | None
    """For an escalation: the notice that nobody answered."""
    owners: tuple[str, ...]
    """Who has acknowledged it."""

    @property
    def step(self) -> StepRecord | None:
        return self.run.steps[self.position - 1] if self.run and self.position else None

    @property
    def place(self) -> str | None:
        return self.run.place(self.position) if self.run and self.position is not None else None

    @property
    def checkpoint(self) -> Checkpoint | None:
        asks = self.kind in ("alert", "request", "reminder")
        if not (asks and self.run and self.position):
            return None
        return self.run.definition(self.position).checkpoint

    @property
    def open(self) -> bool:
        """Whether there is still something to do about it."""
        return self.hold.open if self.hold else self.resolution is None

    @property
    def for_outsiders(self) -> bool:
        """Whether it goes to the addresses of a `send` step, and not to members."""
        return self.kind in ("send", "withdrawal")


def get_notice(ws: Workspace, notice_id: int) -> Notice:
    settings = ws.settings()
    with ws.store.snapshot():
        row = ws.store.row("select * from notices where id = ?", [notice_id])
        if row is None or not is_in_sight(ws, row["pipeline"], row["run"]):
            raise Refused("This notice is not in Gatepost's state, or you have no access to it.")
        hold = get_hold(ws, row["hold"])
        run = get_run(ws, row["run"]) if row["run"] else None
        problem = problem_of(ws, notice_id)
    content = Content(**json.loads(row["content"]))
    file = content.attachment

    def masked(text: str) -> str:
        for quoted in content.quotes:
            text = masked_text(ws, quoted, text)
        return run.masked(text) if run else text

    return Notice(
        id=notice_id,
        kind=row["kind"],
        project=settings.name,
        pipeline=row["pipeline"],
        at=datetime.fromisoformat(row["created_at"]),
        zone=ZoneInfo(run.plan.zone if run else settings.timezone),
        headline=masked(content.headline),
        lines=tuple(map(masked, content.lines)),
        tone=content.tone,
        run=run,
        position=row["position"],
        hold=hold,
        parent=row["parent"],
        resolution=row["resolution"] and masked(row["resolution"]),
        problem=problem,
        batch=run.batch if run else content.batch,
        attachment=(file[0], ws.files.path(file[1])) if file else None,
        revision=row["revision"],
        original=content.original,
        owners=owners_of_notice(ws, notice_id),
    )
