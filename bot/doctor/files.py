"""The project's files, the state folder, and the places that data is read from and written to."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path

from gatepost.bot.doctor.findings import Diagnosis
from gatepost.engine import waits
from gatepost.engine.connectors import filesystem
from gatepost.engine.connectors.sources import stamps
from gatepost.engine.english import count
from gatepost.engine.errors import Absent, GatepostError
from gatepost.engine.project.lint import all_mistakes
from gatepost.engine.project.loader import LoadedProject
from gatepost.engine.workspace import Workspace

_LEAST_FREE_BYTES = 500_000_000
_AT_ONCE = 8
_PATIENCE = timedelta(minutes=1)
Probe = Callable[[str], object]


def definitions(ws: Workspace, project: LoadedProject) -> list[Diagnosis]:
    if mistakes := all_mistakes(project, ws.now().date()):
        return [Diagnosis("project", "failed", str(mistake)) for mistake in mistakes]
    settings = project.settings
    size = f"{count(len(project.pipelines), 'pipeline')}, {count(len(settings.members), 'member')}"
    found = [Diagnosis("project", "passed", f"{settings.name} has no mistakes: {size}.")]
    if not settings.admins:
        mend = "Give a member `role: admin` in gatepost.yml."
        found.append(Diagnosis("project", "warning", "Nobody can edit a rule from Slack.", mend))
    return found


def state(ws: Workspace) -> list[Diagnosis]:
    try:
        with ws.store.transaction(), ws.files.scratch() as scratch:
            (scratch / "trial").write_text("written")
        verdict = ws.store.value("pragma quick_check(1)")
    except GatepostError as error:
        return [Diagnosis("state", "failed", error.message)]
    except (sqlite3.Error, OSError) as error:
        mend = "Check its permissions and the disk, or set GATEPOST_STATE to another folder."
        return [Diagnosis("state", "failed", f"{ws.state} cannot be used: {error}.", mend)]
    if verdict != "ok":
        mend = "Stop Gatepost, and restore the state from a backup."
        return [Diagnosis("state", "failed", f"The database in {ws.state} is damaged.", mend)]
    free = shutil.disk_usage(ws.state).free
    server = "A server is using it" if ws.is_served() else "No server is running"
    message = f"{ws.state} can be written, with {free / 1e9:,.1f} GB free. {server}."
    found = [Diagnosis("state", "passed", message)]
    if free < _LEAST_FREE_BYTES:
        mend = "Free some space, or lower `retention` in gatepost.yml."
        found.append(Diagnosis("state", "warning", "The disk is nearly full.", mend))
    if ws.state.stat().st_mode & 0o007:
        message = "Every user of this machine can open the state folder, which holds rows."
        found.append(Diagnosis("state", "warning", message, f"Run: chmod o-rwx {ws.state}"))
    return found


def locations(ws: Workspace, project: LoadedProject) -> list[Diagnosis]:
    users: dict[tuple[Probe, str], str] = {}
    for pipeline, probe, path in _paths(project):
        users.setdefault((probe, path), pipeline)

    def is_an_output(location: str) -> bool:
        written = (filesystem.locate(ws.folder, path) for probe, path in users if probe is _write)
        return any(location.rstrip("/") in (one, _fixed_folder(one)) for one in written)

    def attempt(probe: Probe, path: str) -> Diagnosis | None:
        try:
            location = filesystem.locate(ws.folder, path)
            waits.bounded(partial(probe, location), _PATIENCE, f"Trying {location}")
        except GatepostError as error:
            if isinstance(error, Absent) and probe is not _write and is_an_output(location):
                message = f"{users[probe, path]} reads {path}, which has not been published yet."
                return Diagnosis("storage", "warning", message)
            return Diagnosis("storage", "failed", f"{users[probe, path]}: {error.message}")
        return None

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        failures = list(filter(None, threads.map(lambda key: attempt(*key), users)))
    if not (reached := len(users) - len(failures)):
        return failures
    message = f"{count(reached, 'file or folder', 'files and folders')} can be reached."
    if any(probe is _write and filesystem.is_remote(path) for probe, path in users):
        message += " Writing to remote storage was not tried."
    return [Diagnosis("storage", "passed", message), *failures]


def _paths(project: LoadedProject) -> Iterator[tuple[str, Probe, str]]:
    for name, file in project.pipelines.items():
        pipeline = file.definition
        sources = filter(None, (pipeline.source, *pipeline.inputs.values()))
        yield from ((name, _read, source.path) for source in sources if source.path)
        if pipeline.feed:
            yield name, filesystem.list_folder, pipeline.feed.folder
        outputs = (step.output for step in pipeline.steps if step.output)
        yield from ((name, _write, output.path) for output in outputs if output.path)


def _fixed_folder(location: str) -> str:
    """The part of a path that is the same on every date."""
    return location.partition("{")[0].rpartition("/")[0]


def _read(location: str) -> None:
    if "{date}" in location:
        filesystem.list_folder(_fixed_folder(location))
        return
    stamps(location)
    if not (filesystem.is_remote(location) or os.access(location, os.R_OK)):
        raise GatepostError(f"Cannot read {location}: permission denied. Check its permissions.")


def _write(location: str) -> None:
    if filesystem.is_remote(location):
        try:
            filesystem.list_folder(_fixed_folder(location))
        except Absent:
            # On an SFTP server, as on a disk, the first output makes its folder.
            if not location.startswith("sftp://"):
                raise
        return
    folder = Path(_fixed_folder(location) or "/")
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise GatepostError(
            f"Cannot write {location}: {nearest} is no folder that can be written to. "
            "Check the path and its permissions."
        )
