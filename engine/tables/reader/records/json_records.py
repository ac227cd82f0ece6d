"""Reads JSON, and finds the list that holds its records."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gatepost.engine.english import listing, suggestion
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.cells import Cells
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.records.json_lines import read_lines
from gatepost.engine.tables.reader.records.json_text import DECODER, OPENED, Cursor
from gatepost.engine.tables.reader.records.spool import RecordSpool, RepeatedKey
from gatepost.engine.tables.reader.text import open_text

# Only its name tells a reply's data from what it says about that data.
_DATA = re.compile(r"(?i)(.*\.)?(data|records|rows|items|results?|values?|entries|features)")
_FAILURES = re.compile(r"(?i)(.*[._])?(errors?|warnings?|exceptions?|faults?)")
_ASIDES = re.compile(r"(?i)(.*[._])?(links|messages|notices|tags|included|meta(data)?(\..*)?)")


def open_json(file: SourceFile, options: ReadOptions, scratch: Path, *, by_line: bool) -> Cells:
    """Opens JSON or JSON Lines. They are so often misnamed that the content tells which."""
    if not options.records and _has_record_lines(file, options.encoding, 1 if by_line else 2):
        return read_lines(file, options.encoding, scratch)
    if file.path.stat().st_size > limits.JSON_DOCUMENT:
        raise file.unreadable(
            f"it is one JSON value of more than {limits.JSON_DOCUMENT // limits.MB} MB, which is "
            "the limit. Export JSON Lines (one record a line), which has none."
        )
    spool = RecordSpool(file, scratch, "record", marked=True)
    path = _records_path(file, options, by_line)
    spool.add_records(enumerate(_records(file, options.encoding, path), 1))
    return spool.as_cells()


def _has_record_lines(file: SourceFile, encoding: str, needed: int) -> bool:
    """Whether the file starts with so many lines, the first of which is a whole object."""
    lines: list[str] = []
    with open_text(file, encoding) as text:
        while len(lines) < needed and (line := text.readline(limits.ROW_SIZE)):
            lines += filter(None, [line.strip()])
    try:
        return len(lines) == needed and lines[0][0] == "{" and DECODER.decode(lines[0]) is not None
    except (ValueError, RecursionError, RepeatedKey):
        return False


def _records(file: SourceFile, encoding: str, path: str | None) -> Iterator[Any]:
    """The items of the list at `path` in each of the file's values, or else those values."""
    with open_text(file, encoding) as text:
        cursor = Cursor(file, text)
        while cursor.peek():
            if path is None:
                yield cursor.value()
                continue
            is_there = False
            for place, item in cursor.lists():
                if place == path and item is not OPENED:
                    yield item
                is_there = is_there or place == path
            if not is_there:
                raise file.unreadable("one of its values lacks the list of records. Get it again.")


def _records_path(file: SourceFile, options: ReadOptions, by_line: bool) -> str | None:
    lists: dict[str, bool | None] = {}
    """Whether each list holds records. None if it is empty."""
    with open_text(file, options.encoding) as text:
        cursor = Cursor(file, text)
        if not cursor.peek():
            raise file.unreadable("it is empty. Export it again.")
        if cursor.peek() == "[" and not options.records:
            return ""
        for path, item in cursor.lists():
            if not lists.get(path):
                lists[path] = None if item is OPENED else isinstance(item, dict)
        if not options.records and (by_line or cursor.peek()):
            return None
    if options.records:
        wanted = options.records.removeprefix("$").replace("/", ".").strip(".")
        if wanted not in lists:
            problem = f'`records` is "{options.records}", but there is no list there.'
            raise file.unclear_records(f"{problem} {suggestion(wanted, lists)}")
        return wanted
    return _only_list(file, {path: full for path, full in lists.items() if full is not False})


def _only_list(file: SourceFile, lists: dict[str, bool | None]) -> str:
    """Returns the path of the one list that can be the data, which may be an empty one."""
    full = [path for path, has_records in lists.items() if has_records]
    rivals = [
        path
        for path in lists
        if path in full or not (_FAILURES.fullmatch(path) or _ASIDES.fullmatch(path))
    ] or list(lists)
    if len(full) == 1 and _DATA.fullmatch(full[0]):
        rivals = [path for path in rivals if _DATA.fullmatch(path)]
    if len(rivals) == 1 and not _FAILURES.fullmatch(rivals[0]):
        return rivals[0]
    if len(rivals) == 1:
        raise file.unclear_records(
            "it lists only errors, so the export seems to have failed. If those are the rows, set "
            f"`records` under `read` to {rivals[0]}."
        )
    if rivals:
        raise file.unclear_records(
            f"it holds several lists of records. Set `records` under `read` to "
            f"{listing(rivals, 'or')}."
        )
    raise file.unreadable(
        "it holds no list of records. If its one object is the only row, set `format: jsonl` "
        "under `read`."
    )
