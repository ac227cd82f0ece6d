"""A copy of the state as it was at one moment, and the way back from it."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from gatepost.engine.connectors import filesystem
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.history import audit
from gatepost.engine.history.credentials import revoke_restored
from gatepost.engine.history.ledger import note_restore
from gatepost.engine.history.permissions import Actor
from gatepost.engine.history.queries import inventory, pipelines_on_record
from gatepost.engine.maintenance.retention import PRUNING
from gatepost.engine.runs.unpublished import hold_back_restored_mail
from gatepost.engine.store.kept_files import digest_of
from gatepost.engine.workspace import Workspace

_LABEL = "backup.json"
_DATABASE = "state.db"


@dataclass(frozen=True)
class Backup:
    folder: Path
    made_at: datetime
    runs: int
    files: int
    size: int
    revoked_tokens: tuple[str, ...] = ()
    """Those that a restore left out."""


def back_up(ws: Workspace, into: Path, actor: Actor) -> Backup:
    """Copies the state into a new folder, which appears whole or not at all. Runs may go on."""
    if not ws.has_state:
        raise Refused(f"There is no state in {ws.state} to back up. Check GATEPOST_STATE.")
    if (into := into.resolve()).is_relative_to(ws.state):
        raise Refused(f"A backup cannot go inside the state folder {ws.state}. Name another place.")
    if into.exists():
        raise Refused(f"{into} exists already. Name a new folder, such as one with today's date.")
    with ws.lock(PRUNING), _scratch_in(into.parent) as draft:
        made_at = ws.now()
        (draft / _DATABASE).touch(mode=0o600)
        # Copying the file itself would lose what is still in the write-ahead log.
        ws.store.execute("vacuum into ?", [str(draft / _DATABASE)])
        with closing(sqlite3.connect(draft / _DATABASE)) as db:
            digests, runs = inventory(db)
        _copy_files(ws.files.folder, draft / "files", digests)
        label = {
            "made_at": made_at.isoformat(),
            "database": digest_of(draft / _DATABASE, sync=True),
        }
        (draft / _LABEL).touch(mode=0o600)
        (draft / _LABEL).write_text(json.dumps(label))
        digest_of(draft / _LABEL, sync=True)
        draft.rename(into)
    # A state whose disk is full cannot note it, and is the one that most needs a backup.
    with suppress(sqlite3.OperationalError):
        audit.record(ws, actor, "backup", None, detail=f"to {filesystem.printable(str(into))}")
    return Backup(into, made_at, runs, len(digests), _size(into))


def restore(ws: Workspace, backup: Path, actor: Actor, *, keep_tokens: bool = False) -> Backup:
    """Restores a backup, but only into a folder with no state, so that nothing is lost."""
    try:
        label = json.loads((backup / _LABEL).read_text())
        made_at, expected = datetime.fromisoformat(label["made_at"]), label["database"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError):
        raise Refused(f"{backup} is no backup. Name a folder made by `gatepost backup`.") from None
    if any(ws.state.glob(f"{_DATABASE}*")):
        raise Refused(
            f"{ws.state} holds a state already. Stop Gatepost and move that folder away, or set "
            "GATEPOST_STATE to a new one."
        )
    with _scratch_in(ws.state) as draft:
        _copy_checked(backup / _DATABASE, draft / _DATABASE, expected, 0o600)
        restored = Workspace(ws.folder, draft, env=ws.env, clock=ws.now)
        store = restored.store
        store.db.enable_wal()
        digests, runs = inventory(store.db.conn)
        _copy_files(backup / "files", ws.state / "files", digests)
        detail = f"from the backup of {made_at.isoformat(timespec='seconds')}"
        audit.record(restored, actor, "restore", None, detail=detail)
        written = (file.stem for file in ws.folder.glob("*.yml"))
        note_restore(restored, made_at, sorted({*written, *pipelines_on_record(restored)}))
        hold_back_restored_mail(restored)
        revoked = revoke_restored(restored, actor, keep_tokens=keep_tokens)
        store.db.close()
        # Last, since a folder counts as a state once this file is in it.
        (draft / _DATABASE).rename(ws.state / _DATABASE)
    return Backup(ws.state, made_at, runs, len(digests), _size(ws.state), tuple(revoked))


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".gatepost-", suffix=".part", dir=folder) as name:
        yield Path(name)


def _copy_files(source: Path, target: Path, digests: list[str]) -> None:
    target.mkdir(mode=0o700, exist_ok=True)
    for digest in digests:
        (copy := target / digest).unlink(missing_ok=True)
        # A Spark snapshot is a link to a folder in the cluster's shared place.
        if (source / digest).is_symlink():
            copy.symlink_to((source / digest).readlink())
        else:
            _copy_checked(source / digest, copy, digest, 0o400)


def _copy_checked(source: Path, target: Path, digest: str, mode: int) -> None:
    if not source.is_file():
        raise GatepostError(f"{source} is missing. Bring it back from another backup.")
    shutil.copyfile(source, target)
    target.chmod(mode)
    if digest_of(target, sync=True) != digest:
        raise GatepostError(f"{source} is damaged. Bring it back from another backup.")


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
