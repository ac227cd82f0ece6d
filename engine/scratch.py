"""Private folders in the system's temporary folder. One that a kill left behind goes later."""

import fcntl
import os
import shutil
import socket
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a private folder, which stays locked while it is in use and is then removed."""
    _clear_abandoned(tempfile.gettempdir())
    folder = Path(tempfile.mkdtemp(prefix="gatepost-"))
    with ExitStack() as stack:
        # A network share may be unable to lock it. It then keeps a name that nobody clears.
        with suppress(OSError):
            stack.enter_context(_locked(folder))
            folder = folder.rename(folder.with_name(_prefix() + folder.name.partition("-")[2]))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@cache
def _clear_abandoned(place: str) -> None:
    """Removes the folders that killed processes left, once in each process."""
    for folder in Path(place).glob(f"{_prefix()}*"):
        with suppress(OSError), _locked(folder):
            shutil.rmtree(folder)


def _prefix() -> str:
    """Names this user and machine, since a lock on a shared disk may not reach other machines."""
    return f"gatepost-{os.getuid()}-{zlib.crc32(socket.gethostname().encode()):08x}-"


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)
