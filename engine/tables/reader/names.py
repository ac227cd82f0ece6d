"""The names of a file's columns."""

import re
from collections.abc import Iterable, Sequence

from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.table import NOT_TEXT

HALF_CHARACTER = "it holds half of a Unicode character. Export the file again."


def has_half_character(texts: Iterable[str]) -> bool:
    return bool(re.search("[\ud800-\udfff]", "".join(texts)))


def check_width(file: SourceFile, width: int) -> None:
    if width > limits.COLUMNS:
        raise file.unreadable(
            f"it has more than {limits.COLUMNS:,} columns, which is the limit. "
            "Export only the columns that are needed."
        )


def column_names(file: SourceFile, header: Sequence[str], *, renamable: bool = False) -> list[str]:
    """Trims the names, gives one to each column that has none, and refuses a repeated one."""
    check_width(file, len(header))
    if has_half_character(header):
        raise file.unreadable(HALF_CHARACTER)
    names = [
        cell.replace("\0", "").removeprefix(NOT_TEXT).strip() or f"column_{position}"
        for position, cell in enumerate(header, 1)
    ]
    seen: dict[str, str] = {}
    for name in names:
        if twin := seen.get(name.lower()):
            also = "" if twin == name else f' (once as "{name}")'
            problem = f'the column "{twin}" appears twice{also}. Rename one of them'
            if renamable:
                problem += ", or name all the columns with `names` under `read`."
                error = file.unreadable(problem, names=",".join(_numbered(names)))
            else:
                error = file.unreadable(f"{problem}.")
            error.header = names
            raise error
        seen[name.lower()] = name
    return names


def _numbered(names: Sequence[str]) -> Iterable[str]:
    times: dict[str, int] = {}
    for name in names:
        times[name.lower()] = nth = times.get(name.lower(), 0) + 1
        yield name.replace(",", " ") + (f"_{nth}" if nth > 1 else "")
