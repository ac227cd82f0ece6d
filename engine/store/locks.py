"""Operating-system locks, which end with the process that holds them."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

LOCKS = "locks"
KEEPING = "keep"
"""Held to put a stored file in place, and to remove one."""


@contextmanager
def held(state: Path, name: str, *, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock was taken. Threads exclude each other as processes do."""
    folder = state / LOCKS
    folder.mkdir(mode=0o700, exist_ok=True)
    file = folder / hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]
    while True:
        with _locked(file, os.O_RDWR | os.O_CREAT, wait) as handle:
            # Retention removes unused lock files, and a lock on a removed file excludes nobody.
            if handle is None or _is_at(handle, file):
                yield handle is not None
                return


def is_held(state: Path, name: str) -> bool:
    with held(state, name, wait=False) as taken:
        return not taken


def in_use(folder: Path) -> AbstractContextManager[object]:
    """Keeps retention away from a scratch folder."""
    return _locked(folder, os.O_RDONLY, wait=True)


@contextmanager
def unused(path: Path) -> Iterator[bool]:
    """Yields whether nobody holds this lock file or scratch folder. If so, it may be removed."""
    with _locked(path, os.O_RDONLY, wait=False) as handle:
        yield handle is not None and _is_at(handle, path)


@contextmanager
def _locked(path: Path, flags: int, wait: bool) -> Iterator[int | None]:
    handle = os.open(path, flags, 0o600)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            taken = True
        except BlockingIOError:
            taken = False
        yield handle if taken else None
    finally:
        os.close(handle)


def _is_at(handle: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(handle), path.stat())
    except FileNotFoundError:
        return False
