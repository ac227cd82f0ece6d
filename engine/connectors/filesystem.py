"""Reads and writes files wherever they are. A location is an absolute path or a URL."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gatepost.engine.connectors.storage.base import (
    FileStorage,
    Reveal,
    Unusable,
    is_absence,
    is_denial,
)
from gatepost.engine.connectors.storage.base import Stamp as Stamp
from gatepost.engine.connectors.storage.cloud import S3, Azure, GoogleCloud
from gatepost.engine.connectors.storage.local import Local
from gatepost.engine.connectors.storage.sftp import Sftp
from gatepost.engine.english import missing_extra, suggestion
from gatepost.engine.errors import Absent, GatepostError
from gatepost.engine.waits import Abandoned

_BY_SCHEME: dict[str, type[FileStorage]] = {
    "s3": S3,
    "az": Azure,
    "abfs": Azure,
    "abfss": Azure,
    "gs": GoogleCloud,
    "sftp": Sftp,
}


class Changed(GatepostError):
    """A file was written to while it was being copied."""


def is_remote(location: str) -> bool:
    return "://" in location


def holds_password(path: str) -> bool:
    return bool(re.match(r"\w+://[^/:]*:(?!\d+/).*@", path))


def printable(name: str) -> str:
    """Replaces the bytes in a file's name that are not text, so that it can be stored and sent."""
    return name.encode(errors="replace").decode()


def _storage(location: str) -> FileStorage:
    if not is_remote(location):
        return Local(location)
    scheme = location.split("://", 1)[0].lower()
    if scheme not in _BY_SCHEME:
        known = suggestion(f"{scheme}://", (f"{name}://" for name in _BY_SCHEME))
        raise GatepostError(f"Files cannot be reached through {scheme}://. {known}")
    return _BY_SCHEME[scheme](location)


def locate(base: Path, path: str) -> str:
    """Turns `path` into a location. A link keeps its own name, which gives the file's format."""
    if is_remote(path):
        scheme, rest = path.split("://", 1)
        return _storage(f"{scheme.lower()}://{rest.rstrip('/')}").location
    if "\0" in path:
        raise GatepostError("The path holds a NUL character. In YAML, put it in single quotes.")
    try:
        full = base / Path(path).expanduser()
    except RuntimeError:
        raise GatepostError(f"{path} starts with no user's home folder. Write ./{path}.") from None
    return os.path.realpath(full.parent) + os.sep + full.name if full.name else str(full)


def identity(location: str) -> str:
    """Returns one name for all the locations that lead to the same file."""
    return _storage(location).identity


def unchanged_for(location: str, found: Stamp) -> float:
    """Returns for how many seconds a file has not changed, by a time that no sender can set."""
    return max(_storage(location).unchanged_for(found), 0)


def remove(location: str) -> None:
    with _opened("remove", location) as storage:
        storage.remove()


def list_folder(location: str, depth: int = 1) -> dict[str, Stamp]:
    """Returns the files down to `depth` levels, by relative name. A missing folder is an error."""
    with _opened("list", location) as storage:
        return storage.files(depth)


def is_folder(location: str) -> bool:
    """False if nothing is there or it may not be looked at. Any other trouble is an error."""
    with _opened("read", location) as storage:
        try:
            storage.stamp()
        except IsADirectoryError:
            return True
        except OSError as error:
            if not (is_absence(error) or is_denial(error) or isinstance(error, NotADirectoryError)):
                raise
    return False


def stamp(location: str) -> Stamp:
    with _opened("read", location) as storage:
        return storage.stamp()


def fetch(location: str, into: Path) -> None:
    """Copies a file, and raises `Changed` if it was written to meanwhile."""
    try:
        with _opened("read", location) as storage:
            before = storage.stamp()
            storage.download(into)
            if storage.stamp() != before:
                name = printable(location)
                raise Changed(f"{name} changed while it was being copied. Try again.")
    except GatepostError:
        with suppress(OSError):
            into.unlink()
        raise


@contextmanager
def staged(file: Path, location: str) -> Iterator[Reveal]:
    """Uploads `file` where readers cannot see it, and yields a function that publishes it whole."""
    storage = _storage(location)
    with storage.cleanup, ExitStack() as stack:
        with _explained("write", storage):
            reveal = stack.enter_context(storage.stage(stack.enter_context(file.open("rb"))))

        def commit() -> None:
            with _explained("write", storage):
                reveal()

        yield commit


@contextmanager
def _opened(verb: str, location: str) -> Iterator[FileStorage]:
    storage = _storage(location)
    with _explained(verb, storage), storage.cleanup:
        yield storage


@contextmanager
def _explained(verb: str, storage: FileStorage) -> Iterator[None]:
    try:
        yield
    except (GatepostError, Abandoned):
        raise
    except Exception as error:
        # The libraries for remote storage share no base class for their errors.
        if not (isinstance(error, OSError) or storage.extra):
            raise
        raise (Absent if is_absence(error) else GatepostError)(
            printable(f"Cannot {verb} {storage.location}: {_cause(error, verb, storage)}"),
            detail=printable(str(error)),
        ) from None


def _cause(error: Exception, verb: str, storage: FileStorage) -> str:
    if isinstance(error, Unusable):
        return str(error)
    if storage.extra and isinstance(error, ImportError):
        return missing_extra("it", storage.extra)
    if verb == "read" and getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return "the disk that Gatepost copies it to is full. Free some room."
    if is_absence(error):
        return f"there is no such {'file' if verb == 'read' else storage.top}. Check the path."
    if is_denial(error):
        return f"permission denied. Check {storage.credentials}."
    if isinstance(error, IsADirectoryError):
        return "it is a folder. Name a file."
    if isinstance(error, NotADirectoryError | FileExistsError):
        return "a file stands where the path needs a folder. Check the path."
    return storage.other_cause(error)
