"""Operating-system locks, which end with the process that holds them."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def held(state: Path, name: str, *, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock was taken. Threads exclude each other as processes do."""
    folder = state / "locks"
    folder.mkdir(mode=0o700, exist_ok=True)
    file = folder / hashlib.sha256(name.encode()).hexdigest()[:32]
    handle = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            taken = True
        except BlockingIOError:
            taken = False
        yield taken
    finally:
        os.close(handle)


def is_held(state: Path, name: str) -> bool:
    with held(state, name, wait=False) as taken:
        return not taken
