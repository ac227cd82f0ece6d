"""Runs' copies of their inputs and their snapshots, each stored once under its hash."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gatepost.engine.store import locks
from gatepost.engine.tables.table import Column, Kind, LeftOut, Table


class KeptFiles:
    def __init__(self, state: Path) -> None:
        self.folder = state / "files"
        self.drafts = state / "tmp"
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.drafts.mkdir(mode=0o700, exist_ok=True)

    def path(self, digest: str) -> Path:
        return self.folder / digest

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yields a private folder on the same disk, whose files `keep` can take."""
        with tempfile.TemporaryDirectory(dir=self.drafts) as folder, locks.in_use(Path(folder)):
            try:
                yield Path(folder)
            finally:
                for entry in Path(folder).iterdir():
                    if entry.is_symlink():
                        discard(entry)

    def keep(self, draft: Path) -> str:
        """Moves a file in, and returns its hash. It is on disk before anything can refer to it."""
        if draft.parent == self.folder:
            return draft.name
        digest = digest_of(draft, sync=True)
        draft.chmod(0o400)
        # A fresh time shields it from pruning until its run is recorded.
        with locks.held(self.folder.parent, locks.KEEPING):
            os.utime(draft)
            draft.replace(self.path(digest))
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return digest

    def keep_link(self, link: Path, digest: str) -> str:
        """Moves in the link to a snapshot that Spark made, unless one with this digest is there."""
        with locks.held(self.folder.parent, locks.KEEPING):
            if not self.path(digest).exists():
                link.replace(self.path(digest))
            os.utime(self.path(digest), follow_symlinks=False)
        return digest

    def keep_table(self, table: Table) -> Table:
        if table.path.parent == self.folder:
            return table
        if table.spark:
            return replace(table, path=table.path.replace(self.path(table.path.resolve().name)))
        return replace(table, path=self.path(self.keep(table.path)))

    def table(self, stored: dict[str, Any]) -> Table:
        columns = (Column(**{**c, "kind": Kind(c["kind"])}) for c in stored["columns"])
        table = Table(self.path(stored["file"]), tuple(columns), stored["rows"], stored["spark"])
        return replace(table, left_out=LeftOut(**stored.get("left_out", {})))


def digest_of(path: Path, *, sync: bool = False) -> str:
    """Returns a file's SHA-256. With `sync`, the file is on disk by then."""
    with path.open("rb") as file:
        if sync:
            os.fsync(file.fileno())
        return hashlib.file_digest(file, "sha256").hexdigest()


def stored_table(table: Table) -> dict[str, Any]:
    """Returns a table's facts for storing. They name no folder, so the state can be moved."""
    columns = [
        {key: v for key, v in asdict(c).items() if v or key == "name"} for c in table.columns
    ]
    stored = {"file": table.path.name, "rows": table.rows, "columns": columns, "spark": table.spark}
    return stored | ({"left_out": asdict(table.left_out)} if table.left_out else {})


def discard(entry: Path) -> None:
    """Removes a file, a folder of drafts, or a link together with the Spark snapshot behind it."""
    if entry.is_symlink():
        if (target := entry.resolve()).name.startswith("gatepost-"):
            shutil.rmtree(target, ignore_errors=True)
    elif entry.is_dir():
        for inner in entry.iterdir():
            discard(inner)
        entry.rmdir()
        return
    entry.unlink(missing_ok=True)
