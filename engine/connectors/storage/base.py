"""What a kind of storage must be able to do."""

import errno
import hashlib
import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import BinaryIO, ClassVar

Stamp = tuple[int, float, str]
"""A file's size, its modification time in epoch seconds, and any tag that changes with a write."""
_STATUS_NAMES = ("status_code", "code")
Reveal = Callable[[], None]
"""Makes a staged file appear, whole."""


class Unusable(Exception):
    """A storage cannot be used. The message completes "Cannot read PLACE: …", with no secret."""


class FileStorage(ABC):
    """One file or folder in some kind of storage. It connects only when it is first used."""

    extra: ClassVar[str | None] = None
    """The extra that installs its libraries."""
    top: ClassVar[str] = "folder"
    """What must exist for a folder to be listed or written to."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.cleanup = ExitStack()
        """Closes the connection after each use."""

    @property
    @abstractmethod
    def identity(self) -> str:
        """One name for all the locations that lead to the same file."""

    @abstractmethod
    def unchanged_for(self, found: Stamp) -> float:
        """Returns for how many seconds a file has not changed, by a time that no sender can set."""

    @abstractmethod
    def files(self, depth: int) -> dict[str, Stamp]: ...

    @abstractmethod
    def stamp(self) -> Stamp: ...

    @abstractmethod
    def download(self, into: Path) -> None: ...

    @abstractmethod
    def stage(self, content: BinaryIO) -> AbstractContextManager[Reveal]: ...

    @abstractmethod
    def remove(self) -> None: ...

    @property
    def credentials(self) -> str:
        """Completes "permission denied. Check …"."""
        return "its permissions"

    def other_cause(self, error: Exception) -> str:
        """Explains an error other than a missing file, a refusal or a folder in the way."""
        return f"{(getattr(error, 'strerror', None) or 'the system refused').lower()}."


def require_regular(mode: int) -> None:
    if stat.S_ISDIR(mode):
        raise IsADirectoryError
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "It is not an ordinary file")


def draft_prefix(name: str) -> str:
    """Returns how a file's hidden drafts begin, so that a later publish can find old ones."""
    return f".gatepost-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}"


def _status(error: Exception) -> object:
    """Returns an error's HTTP status, which each cloud's library keeps under another name."""
    codes = (getattr(e, name, None) for e in (error, error.__cause__) for name in _STATUS_NAMES)
    return next(filter(None, codes), None)


def is_absence(error: Exception) -> bool:
    return isinstance(error, FileNotFoundError) or _status(error) == 404


def is_denial(error: Exception) -> bool:
    # gcsfs gives a 403 no type or code of its own.
    forbidden = type(error) is OSError and str(error).startswith("Forbidden")
    return forbidden or isinstance(error, PermissionError) or _status(error) in (401, 403)
