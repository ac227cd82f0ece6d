"""Reads a file as text, as lines or as blocks of lines."""

import codecs
import io
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from gatepost.engine.errors import Unreadable
from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.archives import new_file
from gatepost.engine.tables.reader.formats import SourceFile

FIRST_BLOCK = 2**18
"""The first block is small, because the others wait for what it shows."""


@contextmanager
def open_text(file: SourceFile, encoding: str) -> Iterator[TextIO]:
    """The file's text, without a byte-order mark and with its line ends as they are."""
    try:
        with io.TextIOWrapper(file.open(), encoding, newline="") as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
    except UnicodeError as error:
        raise undecodable(file, encoding, str(error)) from None


def undecodable(file: SourceFile, encoding: str, detail: str) -> Unreadable:
    return file.unreadable(
        f"it is not {encoding} text. Set `encoding` under `read` to the one it was saved in. Excel "
        "writes cp1252 for Western European languages only, cp1250 for Central European ones, "
        "cp1251 for Cyrillic, and utf-16 as Unicode text.",
        _undecodable_line(file, encoding),
        detail,
    )


def _undecodable_line(file: SourceFile, encoding: str) -> str:
    line = 1
    with suppress(UnicodeError), io.TextIOWrapper(file.open(), encoding, "replace") as text:
        while chunk := text.read(limits.MB):
            good, bad, _ = chunk.partition("\ufffd")
            line += good.count("\n")
            if bad:
                return f"line {line:,}"
    return ""


def bounded_lines(file: SourceFile, text: TextIO) -> Iterator[str]:
    """The lines, without ever holding one that is past the limit."""
    number = 0
    while line := text.readline(limits.ROW_SIZE + 1):
        number += 1
        if len(line) > limits.ROW_SIZE:
            raise file.unreadable(too_long("line"), f"line {number:,}")
        yield line


def too_long(thing: str) -> str:
    return (
        f"the {thing} is longer than the limit of {limits.ROW_SIZE // limits.MB} MB. "
        "Check the file's format, or leave the long values out."
    )


def as_utf8(file: SourceFile, encoding: str, scratch: Path) -> SourceFile:
    if encoding == "utf-8":
        return file
    path = new_file(scratch)
    with open_text(file, encoding) as text, path.open("w", encoding="utf-8", newline="") as utf8:
        shutil.copyfileobj(text, utf8)
    return replace(file, path=path)


def blocks(file: SourceFile, start: int, last_end: Callable[[bytes], int]) -> Iterator[memoryview]:
    """Yields a UTF-8 file, from byte `start` of its text, in blocks of whole records.

    `last_end` says where the last whole record in some bytes ends, or 0. The block of a record
    that is past the limit is empty, and the last.
    """
    with file.open() as stream:
        start += len(codecs.BOM_UTF8) * (stream.read(3) == codecs.BOM_UTF8)
        size, total = FIRST_BLOCK, file.path.stat().st_size
        while start < total:
            stream.seek(start)
            data = stream.read(size)
            end = len(data) if start + size >= total else last_end(data)
            if end or size == limits.ROW_SIZE:
                yield memoryview(data)[:end]
                if not end:
                    return
            start, size = start + end, limits.ROW_SIZE
