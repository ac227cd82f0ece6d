"""Files on this machine, or on a mounted share."""

import fcntl
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from gatepost.engine.connectors.storage.base import (
    FileStorage,
    Reveal,
    Stamp,
    draft_prefix,
    require_regular,
)


class Local(FileStorage):
    @property
    def identity(self) -> str:
        return os.path.realpath(self.location)

    def unchanged_for(self, found: Stamp) -> float:
        return time.time() - int(found[2]) / 1e9

    def files(self, depth: int) -> dict[str, Stamp]:
        return _list(self.location, depth)

    def stamp(self) -> Stamp:
        return _stamp(_regular(Path(self.location).stat()))

    def download(self, into: Path) -> None:
        shutil.copyfile(self.location, into)

    def remove(self) -> None:
        Path(self.identity).unlink()

    @contextmanager
    def stage(self, content: BinaryIO) -> Iterator[Reveal]:
        target = Path(os.path.realpath(self.location))
        target.parent.mkdir(parents=True, exist_ok=True)
        existing = _regular(target.stat()) if target.exists() else None
        draft = target.with_name(f"{draft_prefix(target.name)}.part")
        with _claim(draft) as out:

            def reveal() -> None:
                draft.replace(target)
                folder = os.open(target.parent, os.O_RDONLY)
                with suppress(OSError):  # Network shares cannot sync a folder.
                    os.fsync(folder)
                os.close(folder)

            try:
                if existing:
                    with suppress(PermissionError):
                        os.fchown(out.fileno(), -1, existing.st_gid)
                    os.fchmod(out.fileno(), stat.S_IMODE(existing.st_mode))
                shutil.copyfileobj(content, out)
                out.flush()
                os.fsync(out.fileno())
                yield reveal
            finally:
                if _is_at(out, draft):
                    draft.unlink()


def _regular(facts: os.stat_result) -> os.stat_result:
    require_regular(facts.st_mode)
    return facts


def _stamp(facts: os.stat_result) -> Stamp:
    # A sender can keep the size and set the modification time, but cannot set the change time.
    return facts.st_size, facts.st_mtime, str(facts.st_ctime_ns)


def _list(folder: str, depth: int) -> dict[str, Stamp]:
    found = {}
    # Names are looked up from the open folder, which spares a walk down its path for each file.
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as entries:
            for entry in entries:
                try:
                    if entry.is_file():
                        found[entry.name] = _stamp(entry.stat())
                    elif depth > 1 and entry.is_dir() and entry.name != "lost+found":
                        below = _list(f"{folder}/{entry.name}", depth - 1)
                        found.update({f"{entry.name}/{name}": below[name] for name in below})
                except FileNotFoundError:
                    continue  # Renamed since it was listed, as uploads are when they finish.
    finally:
        os.close(descriptor)
    return found


def _claim(draft: Path) -> BinaryIO:
    """Creates `draft` and locks it. It waits for a live writer, and removes a dead one's draft."""
    while True:
        try:
            handle: BinaryIO = draft.open("xb")
            ours = True
        except FileExistsError:
            try:
                handle = os.fdopen(os.open(draft, os.O_RDONLY | os.O_NOFOLLOW), "rb")
            except FileNotFoundError:
                continue
            ours = False
        fcntl.flock(handle, fcntl.LOCK_EX)
        if _is_at(handle, draft):
            if ours:
                return handle
            draft.unlink()
        handle.close()


def _is_at(handle: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(handle.fileno()), path.lstat())
    except FileNotFoundError:
        return False
