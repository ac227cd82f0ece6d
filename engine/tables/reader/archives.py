"""Unpacks a gzip or zip file."""

import errno
import gzip
import re
import tempfile
import zipfile
import zlib
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import IO
from zipfile import BadZipFile

from gatepost.engine.english import count, listing
from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.formats import SourceFile

_BROKEN_ARCHIVE = (EOFError, OSError, ValueError, NotImplementedError, zlib.error, BadZipFile)


def new_file(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch)) / "file"


def unpack(file: SourceFile, wanted: str | None, scratch: Path) -> tuple[SourceFile, str]:
    """Returns the unpacked file, and the name that tells its format.

    `wanted` is the name of a zip file's member.
    """
    ending = PurePath(file.name.lower()).suffix
    try:
        if ending == ".gz":
            with gzip.open(file.path) as packed:
                return _spool(file, packed, scratch), file.name
        if ending == ".zip":
            with zipfile.ZipFile(file.path) as archive:
                member = _only_member(file, archive, wanted)
                check_unpacked_size(file, member.file_size)
                name = file.name if PurePath(member.filename).suffix == "" else member.filename
                with archive.open(member) as content:
                    return _spool(file, content, scratch), name
    except _BROKEN_ARCHIVE as error:
        # A damaged zip can ask for a seek before its start. A full disk is no fault of the file.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise file.unreadable(
            f"it is not a whole {ending} file. It may have been cut off: get it again.",
            detail=str(error),
        ) from None
    return file, file.name


def check_unpacked_size(file: SourceFile, size: int) -> None:
    if size > limits.UNPACKED_SIZE and size > limits.UNPACKED_RATIO * file.path.stat().st_size:
        raise file.unreadable(
            f"it unpacks to more than {limits.UNPACKED_SIZE // limits.MB:,} MB and "
            f"{limits.UNPACKED_RATIO} times its size, which is past the limit. "
            "If that is right, deliver it as plain CSV."
        )


def _only_member(file: SourceFile, archive: zipfile.ZipFile, wanted: str | None) -> zipfile.ZipInfo:
    # macOS adds hidden files of its own to every archive.
    held = [
        member
        for member in archive.infolist()
        if not (member.is_dir() or PurePath(member.filename).name.startswith("."))
    ]
    members = [member for member in held if not wanted or _fits(member.filename, wanted)]
    if len(members) != 1:
        shown = members or held
        holds = f"it holds {count(len(shown), 'file')}"
        holds += f" ({listing(member.filename for member in shown)})" if shown else ""
        if wanted:
            holds += f' that fit "{wanted}"' if members else f', and none fits "{wanted}"'
        raise file.unreadable(f"{holds}. Name the one to read with `member` under `read`.")
    if members[0].flag_bits & 1:
        raise file.unreadable("it needs a password. Deliver it without one.")
    return members[0]


def _fits(name: str, wanted: str) -> bool:
    """Whether a member's path or bare name fits a pattern, in which only `*` is a wildcard."""
    pattern = re.sub(r"[\[?]", r"[\g<0>]", wanted.lower())
    return any(fnmatchcase(own, pattern) for own in (name.lower(), PurePath(name.lower()).name))


def _spool(file: SourceFile, packed: IO[bytes] | gzip.GzipFile, scratch: Path) -> SourceFile:
    path = new_file(scratch)
    with path.open("wb") as plain:
        while chunk := packed.read(limits.MB):
            file.check_time()
            plain.write(chunk)
            check_unpacked_size(file, plain.tell())
    return replace(file, path=path)
