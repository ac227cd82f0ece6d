"""How a delimited file is written and where its table starts, going by its first lines."""

import importlib.util
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from gatepost.engine.english import count
from gatepost.engine.errors import Unreadable
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.cells import Row
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.layout.body import stated_header
from gatepost.engine.tables.reader.layout.header import (
    HEAD_ROWS,
    find_header,
    is_blank,
    is_figure,
    require_header,
)
from gatepost.engine.tables.reader.names import check_width
from gatepost.engine.tables.reader.text import bounded_lines, open_text, too_long

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
OTHER_QUOTING = "If quotes are plain text in this file, set `quote: none` under `read`."
_HEAD_LINES = 1_000
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]+')
_OTHER_FORMAT = re.compile(r'\s*(<[?!]|<html|<table|\{\s*"|\[\s*[{\]])', re.IGNORECASE)


def _own_csv_parser() -> Any:
    """A second instance of Python's parser, since its limit on a field holds for all its users."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.ROW_SIZE)
    return module


CSV = _own_csv_parser()


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str
    quote: str | None
    escape: str | None
    spaced: bool = False
    """Every delimiter has a space after it, which is no part of the value."""
    padded: bool = False
    """Every line ends in spaces, likewise."""
    quotes_all: bool = False
    above: list[list[str]] = field(default_factory=list)
    """The rows between the top, or the leader, and the header."""
    titles: int = 0
    leader: Row | None = None
    header: list[str] = field(default_factory=list)
    header_line: int = 0
    names: list[str] = field(default_factory=list)
    body: list[list[str]] = field(default_factory=list)
    """The first rows of data."""
    start: int = 0
    """How many lines are above them."""
    offset: int = 0
    """How many bytes those lines have, as UTF-8."""

    @property
    def first(self) -> list[str] | None:
        return self.body[0] if self.body else None

    @property
    def width(self) -> int:
        """How many fields a row has. Some programs end all but the header with a delimiter."""
        named = len(self.names)
        return named + (len(self.body) > 1 and all(row[named:] == [""] for row in self.body))

    @property
    def is_regular(self) -> bool:
        marks = self.delimiter + (self.quote or "")
        return marks.isascii() and not (self.spaced or self.padded or self.escape)

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        if self.escape:
            # Python would drop the backslash of C:\temp too.
            mark, special = re.escape(self.escape), re.escape(self.delimiter + (self.quote or ""))
            escapes = re.compile(f"({mark}[{mark}{special}\r\n])|{mark}")
            twice = self.escape * 2
            lines = (escapes.sub(lambda found: found[1] or twice, line) for line in lines)
        return CSV.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=CSV.QUOTE_MINIMAL if self.quote else CSV.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=self.spaced,
            strict=strict,
        )

    def marks_a_record(self, line: str) -> bool:
        """Whether a line of empty cells has a quote that its writer did not give every cell."""
        if not self.quote or self.quote not in line:
            return False
        cells = line.split(self.delimiter)
        return len(cells) == 1 or not (self.quotes_all and all(self.quote in c for c in cells))


def swallows_rows(cells: Sequence[str], dialect: CsvDialect) -> bool:
    """Whether a row's lines would each be a row like it, if its quotes were plain text."""
    delimiter = dialect.delimiter
    spans = (c if "\n" in c or "\r" in c else c.replace(delimiter, "") for c in cells)
    first, *others = (line.split(delimiter) for line in re.split("[\r\n]+", delimiter.join(spans)))

    def is_like(row: list[str]) -> bool:
        if len(row) != len(first) or any(cell[:1] == " " for cell in row[1:]):
            return False
        pairs = zip(first, row, strict=True)
        return all(is_figure(b) for a, b in islice(pairs, 1) if is_figure(a))

    return len(first) == len(cells) > 1 and bool(others) and all(map(is_like, others))


def misquoted(file: SourceFile, error: Exception, text: str, line: int) -> Unreadable:
    """Explains the error that the parser met in that text."""
    place = f"line {line:,}"
    if "field limit" in str(error):
        return file.unreadable(too_long("quoted value"), place)
    if "end of data" in str(error):
        problem = (
            "a quote is opened and never closed. The file may have been cut off: get it again."
        )
        return file.unreadable(f"{problem} {OTHER_QUOTING}", place)
    problem = 'text follows a closing quote. Inside a quoted value, write a quote twice (""). '
    if '\\"' in text:
        problem += "If a backslash marks such a quote, set `escape: '\\'` under `read`."
        return file.unreadable(problem, place, escape="\\")
    return file.unreadable(problem + OTHER_QUOTING, place, quote="none")


def find_dialect(file: SourceFile, options: ReadOptions, usual: str) -> CsvDialect:
    head = _head(file, options)
    start, stated = options.skip or 0, options.delimiter
    if head and (hint := _EXCEL_HINT.fullmatch(head[0])):
        start, stated = max(start, 1), stated or hint[1]
    quote = None if options.quote == "none" else options.quote or '"'
    tried = [stated] if stated else dict.fromkeys([usual, *_DELIMITERS])
    found = [
        _laid_out(file, CsvDialect(delimiter, quote, options.escape), head, start, options)
        for delimiter in tried
        if delimiter not in (quote, options.escape)
    ]
    best, *others = sorted(found, key=_fitness, reverse=True)
    tied = others and len(best.header or best.names) > 1 and _fitness(others[0]) == _fitness(best)
    if tied and best.delimiter != "\t" and (best.header or best.body):
        raise file.unreadable(
            f"its fields could be separated by {_DELIMITERS[best.delimiter]} or by "
            f"{_DELIMITERS[others[0].delimiter]}. Set `delimiter` under `read`."
        )
    check_width(file, best.width)
    padded = len(head) > 1 and all(line.rstrip("\r\n")[-1:] in ("", " ") for line in head)
    header_lines = head[best.header_line - 1 : best.start] if best.header else []
    try:
        list(best.reader((line.rstrip() for line in header_lines), strict=True))
    except CSV.Error as error:
        raise misquoted(file, error, "".join(header_lines), best.header_line) from None
    if options.header and options.skip is None:
        require_header(file, best.above, best.header, best.body, "line", best.header_line)
    return replace(best, padded=padded and bool(best.header))


def _head(file: SourceFile, options: ReadOptions) -> list[str]:
    head, size = [], 0
    with open_text(file, options.encoding) as text:
        for line in islice(bounded_lines(file, text), (options.skip or 0) + _HEAD_LINES):
            head.append(line)
            size += len(line)
            if size > limits.ROW_SIZE and len(head) > (options.skip or 0) + 1:
                break
    if head and "\0" in head[0]:
        raise file.unreadable(
            f"it is not {options.encoding} text. Set `encoding` under `read` (such as "
            "utf-16-le), or `format` if it is not a CSV file."
        )
    if not options.delimiter and _OTHER_FORMAT.match("".join(head[:3])):
        raise file.unreadable(
            "it looks like JSON, XML or a web page, and not like CSV. "
            "Check the export, or set `format` under `read`."
        )
    return head


def _laid_out(
    file: SourceFile, dialect: CsvDialect, head: list[str], start: int, options: ReadOptions
) -> CsvDialect:
    """The layout that the first lines have, if this is their delimiter."""
    reader = replace(dialect, spaced=dialect.delimiter != " ").reader(head[start:])
    rows, starts = [], [start]
    with suppress(CSV.Error):
        for cells in reader:
            rows.append(cells)
            starts.append(start + reader.line_num)
            if len(rows) > HEAD_ROWS and not is_blank(cells):
                break
    used = [index for index, cells in enumerate(rows) if not is_blank(cells)]
    leader = None
    if options.leader and used:
        leader = (starts[used[0]] + 1, rows[used.pop(0)])
    top = starts.index(leader[0] - 1) + 1 if leader else 0
    if not used and (options.header or not (options.names and leader)):
        below = f" below the {count(start, 'line')} that `skip` leaves out" if options.skip else ""
        raise file.unreadable(f"it is empty{below}: there is not even a header.")
    index = used[0] if used else top
    if options.header and options.skip is None:
        index += find_header(rows[index:])
    first = rows[index] if used else []
    below_header = index + 1 if options.header else top
    body = [rows[other] for other in used if other >= below_header]
    body = body[: len(body) - (options.footer or 0) - bool(options.trailer)] if body else body
    as_typed: list[str] = next(dialect.reader(head[starts[index] :]), [])[1:]
    return replace(
        dialect,
        spaced=bool(as_typed) and all(name.startswith(" ") for name in as_typed),
        quotes_all=bool(used) and head[starts[index]][:1] == dialect.quote,
        above=rows[used[0] : index] if used else [],
        titles=sum(other < index for other in used)
        + sum(bool(line.strip()) for line in head[: options.skip or 0]),
        leader=leader,
        header=first if options.header else [],
        header_line=starts[index] + 1,
        names=_without_closing_delimiter(stated_header(options, first), body),
        body=body,
        start=starts[below_header],
        offset=len("".join(head[: starts[below_header]]).encode(errors="replace")),
    )


def _without_closing_delimiter(names: list[str], body: Sequence[Sequence[str]]) -> list[str]:
    """Drops the empty names of a header that ends in delimiters, if the rows do not."""
    width = len(body[0]) if body else len(names)
    return names[:width] if is_blank(names[width:]) else names


def _fitness(dialect: CsvDialect) -> tuple[bool, bool, int, float, int]:
    top = dialect.header or dialect.first or (dialect.leader[1] if dialect.leader else [])
    even = [len(cells) == dialect.width for cells in dialect.body] or [True]
    share = sum(even) / len(even)
    splits = len(top) > 1
    holds = splits and even[0] and share >= 0.5
    return splits, holds, -dialect.header_line, share if splits else 0, len(top)
