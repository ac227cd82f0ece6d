"""A project folder, its state and a clock: what nearly every engine function takes first."""

import copy
import json
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property
from pathlib import Path

from gatepost.engine.errors import GatepostError
from gatepost.engine.project.access import Sight, pipeline_of
from gatepost.engine.project.loader import LoadedProject, Loader
from gatepost.engine.project.overlay import Address, Edit
from gatepost.engine.project.settings import Settings
from gatepost.engine.store import locks
from gatepost.engine.store.database import Store
from gatepost.engine.store.kept_files import KeptFiles

SERVER_LOCK = "serve"
CLOCK_DRIFT = timedelta(minutes=5)
"""A stored time that is further ahead than this was written while the clock was wrong."""


def system_clock() -> datetime:
    return datetime.now(UTC)


class Workspace:
    """A project, its state and a clock. Threads may share it, but its methods block.

    With `keep_last_good`, a file that breaks leaves its last good definition in force.
    One that is `limited_to` a viewer reads as if what is hidden from them did not exist.
    """

    def __init__(
        self,
        folder: Path,
        state: Path | None = None,
        *,
        env: str | None = None,
        clock: Callable[[], datetime] = system_clock,
        keep_last_good: bool = False,
    ) -> None:
        self.folder = folder
        self.state = (state or folder / ".gatepost").resolve()
        self.env = env
        self.now = clock
        self.last_good = _LastGood(self)
        self._loader = Loader(folder, env, self.last_good if keep_last_good else None)
        self._loading = threading.RLock()
        self.sight = Sight()
        self.unlimited = self
        """For the engine's own bookkeeping, which must count the runs that a viewer cannot see."""

    def limited_to(self, sight: Sight) -> "Workspace":
        limited = copy.copy(self.unlimited)
        limited.sight = sight
        return limited

    def today(self, zone: tzinfo) -> date:
        return self.now().astimezone(zone).date()

    @property
    def has_state(self) -> bool:
        return (self.state / "state.db").exists()

    @cached_property
    def store(self) -> Store:
        if self.unlimited is not self:
            return self.unlimited.store
        try:
            self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
            return Store(self.state / "state.db")
        except OSError as error:
            raise GatepostError(
                f"The state folder {self.state} cannot be written: {error.strerror}. "
                "Set GATEPOST_STATE to one that can."
            ) from None

    @cached_property
    def files(self) -> KeptFiles:
        return KeptFiles(self.store.path.parent)

    def edits(self) -> defaultdict[str, list[Edit]]:
        """Returns the edits made from Slack or the terminal, by pipeline and oldest first."""
        edits = defaultdict(list)
        if self.has_state:
            for row in self.store.rows("select pipeline, edit from edits order by id"):
                fields = json.loads(row["edit"])
                edit = Edit(**{**fields, "address": Address(**fields["address"])})
                edits[row["pipeline"]].append(edit)
        return edits

    def project(self, only: str | None = None) -> LoadedProject:
        """Loads the project as the files and edits stand now: every pipeline, or `only` one."""
        edits = self.edits()
        with self._loading:
            project = self._loader.load(edits, self.now().date(), only)
        shows = self.sight.shows
        return replace(
            project,
            pipelines={name: file for name, file in project.pipelines.items() if shows(name)},
            mistakes={file: m for file, m in project.mistakes.items() if shows(pipeline_of(file))},
        )

    def settings(self) -> Settings:
        """Returns gatepost.yml as it stands now, without the edits of its parameters."""
        with self._loading:
            return self._loader.settings()[0]

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[bool]:
        return locks.held(self.store.path.parent, name, wait=wait)

    def is_served(self) -> bool:
        return self.has_state and locks.is_held(self.state, SERVER_LOCK)


class _LastGood:
    """The last valid text of each file.

    Writes wait for `save`, since a loader that waited for the database could deadlock with it.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._texts: dict[str, tuple[str, str]] = {}
        self._saved: dict[str, tuple[str, str]] = {}

    def get(self, file: str) -> tuple[str, str] | None:
        if file not in self._texts and self._workspace.has_state:
            sql = "select text, settings_text from last_good where file = ?"
            if row := self._workspace.store.row(sql, [file]):
                self._texts[file] = (row["text"], row["settings_text"])
        return self._texts.get(file)

    def put(self, file: str, text: str, settings_text: str) -> None:
        self._texts[file] = (text, settings_text)

    def files(self) -> set[str]:
        """Returns the files that were ever in force on a server, including any that are gone."""
        workspace = self._workspace
        saved = workspace.store.values("select file from last_good") if workspace.has_state else []
        return {*saved, *self._texts}

    def any_saved(self) -> bool:
        """Whether a server has run on this state before."""
        workspace = self._workspace
        return workspace.has_state and bool(
            workspace.store.value("select 1 from last_good limit 1")
        )

    def save(self) -> None:
        store, texts = self._workspace.store, self._texts.copy()
        if unsaved := texts.items() - self._saved.items():
            with store.transaction():
                for file, (text, settings_text) in unsaved:
                    store.put("last_good", file=file, text=text, settings_text=settings_text)
            self._saved = texts
