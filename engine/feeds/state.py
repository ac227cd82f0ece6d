"""Holds a feed's definition, or that of a pipeline with milestones, beside its stored state."""

import hashlib
import json
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import TypeVar

from gatepost.engine.controls.arrival import Arrival
from gatepost.engine.controls.base import Control, RunControl
from gatepost.engine.controls.feed import Feed
from gatepost.engine.controls.milestone import Milestone
from gatepost.engine.controls.named_times import wall_clock
from gatepost.engine.controls.timetable import Daily, Timetable, arrival_timetable
from gatepost.engine.history.suspensions import Suspension, covering, suspensions_of
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.store.database import Row, moment, stamp
from gatepost.engine.workspace import CLOCK_DRIFT, Workspace

DEFAULT_REACH = timedelta(days=7)
"""How far before the first look a feed without `since` begins."""
FURTHEST_AHEAD = timedelta(days=180)
"""For skips and suspensions: enough for a planned closure, yet it catches a mistyped year."""
C = TypeVar("C", bound=Control)


@dataclass
class FeedState:
    """A pipeline that is watched, and what its scans have stored."""

    ws: Workspace
    file: PipelineFile
    row: Row
    """Its row in `watches`, as last read. Empty before the first scan."""

    @classmethod
    def read(cls, ws: Workspace, file: PipelineFile) -> "FeedState":
        return cls(ws.unlimited, file, {}).reread()

    def reread(self) -> "FeedState":
        self.row = self.ws.store.row("select * from watches where pipeline = ?", [self.name]) or {}
        return self

    def remember(self, **values: object) -> None:
        self.ws.store.update("watches", {"pipeline": self.name}, **values)
        self.reread()

    def begin(self, now: datetime) -> None:
        """Records the first scan, unless there has been one."""
        if not self.reread().row:
            since = self.default_since(now)
            self.ws.store.insert("watches", pipeline=self.name, first_look=now, default_since=since)
            self.reread()

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def feed(self) -> Feed | None:
        return self.file.definition.feed

    def enabled(self, kind: type[C]) -> list[C]:
        return [c for c in self.file.definition.controls if c.enabled and isinstance(c, kind)]

    @cached_property
    def arrival(self) -> Arrival | None:
        """The `arrival` control whose calendar the feed follows."""
        return next(iter(self.enabled(Arrival)), None)

    @cached_property
    def timetable(self) -> Timetable:
        zone = self.file.zone
        return arrival_timetable(self.arrival, self.feed, zone) if self.feed else Daily(zone)

    @cached_property
    def definition_digest(self) -> str:
        written = [self.file.raw.get(key) for key in ("feed", "controls", "schedule")]
        text = json.dumps([written, self.file.zone.key])
        text += repr(self.file.definition.controls) if "$" in text else ""
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def is_judged(self) -> bool:
        """Whether a tick has judged it by today's definition."""
        return bool(self.row.get("judged_definition") == self.definition_digest)

    @cached_property
    def runs_by_itself(self) -> bool:
        """False for a feed with nothing to do to its files, which is simply watched."""
        controls = self.file.definition.controls
        loads = any(c.enabled and isinstance(c, RunControl | Milestone) for c in controls)
        return bool(self.file.definition.steps) or loads

    @cached_property
    def suspensions(self) -> list[Suspension]:
        return suspensions_of(self.ws, self.name)

    @property
    def suspension(self) -> Suspension | None:
        """The suspension that is in force now."""
        return covering(self.suspensions, self.ws.now())

    @property
    def stated_since(self) -> str:
        return self.feed.since.isoformat() if self.feed and self.feed.since else ""

    @property
    def since(self) -> str:
        """The first business date that runs."""
        default = self.row.get("default_since") or self.default_since(self.ws.now())
        return self.stated_since or default

    @property
    def is_ahead_of_clock(self) -> bool:
        latest = max(self.row.get(name) or "" for name in ("judged_at", "listed_at"))
        return latest > stamp(self.ws.now() + CLOCK_DRIFT)

    @property
    def first_look(self) -> datetime | None:
        return moment(self.row.get("first_look"))

    @property
    def listed_at(self) -> datetime | None:
        return moment(self.row.get("listed_at"))

    @property
    def error(self) -> str | None:
        """Why the latest scan could not list the folder."""
        return self.row.get("error") if self.feed else None

    def clock(self, instant: datetime) -> str:
        return wall_clock(instant, self.file.zone)

    def default_since(self, now: datetime) -> str:
        return (date.fromisoformat(self.timetable.landing(now)[:10]) - DEFAULT_REACH).isoformat()
