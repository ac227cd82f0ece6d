"""Fixed-width text. Widths count characters, and padding is no part of a value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path

from gatepost.engine.english import count
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.cells import Cells, Row
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.layout.body import Body, LeaderAndTrailer, spooled
from gatepost.engine.tables.reader.layout.header import HEAD_ROWS, is_figure
from gatepost.engine.tables.reader.text import bounded_lines, open_text
from gatepost.engine.tables.table import LeftOut


def open_fixed(file: SourceFile, options: ReadOptions, scratch: Path) -> Cells:
    assert options.widths
    with open_text(file, options.encoding) as text:
        lines = (
            (number, [line.rstrip("\r\n")] if line.strip("\r\n\x1a") else [])
            for number, line in enumerate(bounded_lines(file, text), 1)
        )
        titles = sum(bool(cells) for _, cells in islice(lines, options.skip or 0))
        leader = next((row for row in lines if row[1]), None) if options.leader else None
        body = Body(file, lines, options, "line", one_column=len(options.widths) == 1)
        rows = iter(body)
        head = list(islice(rows, HEAD_ROWS))
        split = _split(file, chain(head, rows), options.widths, [cells for _, cells in head])
        cells = spooled(file, split, list(options.widths), "line", scratch)
    records = LeaderAndTrailer(file, options, "line", scratch)
    for kind, row, neighbour in (
        ("leader", leader, head[0] if head else None),
        ("trailer", body.trailer, body.last),
    ):
        if isinstance(widths := getattr(options, kind), dict):
            record = row and _record(file, kind, row, widths)
            # Cut as the record is, a row of data shows whether the two start alike.
            records.add(kind, record, neighbour and (0, _cut(neighbour[1], widths)), cells)
    left_out = body.left_out + LeftOut(titles=titles)
    return replace(cells, has_layout=True, left_out=left_out, records=records.found)


def _bounds(widths: Mapping[str, int]) -> list[tuple[int, int]]:
    return list(pairwise([0, *accumulate(widths.values())]))


def _cut(line: Sequence[str], widths: Mapping[str, int]) -> list[str]:
    return ["".join(line)[start:end].strip(" ") for start, end in _bounds(widths)]


def _record(file: SourceFile, kind: str, row: Row, widths: Mapping[str, int]) -> Row:
    number, (line,) = row
    length, (last_start, total) = len(line.rstrip(" ")), _bounds(widths)[-1]
    if length > total or len(line) <= last_start:
        raise file.unreadable(
            f"its {kind} is missing: the record has {count(length, 'character')}, and `{kind}` "
            f"adds up to {total:,}. If the file was cut off, get it again.",
            f"line {number:,}",
        )
    return number, _cut([line], widths)


def _split(
    file: SourceFile, rows: Iterable[Row], widths: Mapping[str, int], head: Sequence[Sequence[str]]
) -> Iterator[Row]:
    bounds = _bounds(widths)
    total, slices = bounds[-1][1], [slice(*pair) for pair in bounds]
    shortest = _shortest_line([line for cells in head for line in cells], bounds)
    for number, cells in rows:
        line = cells[0] if cells else ""
        if len(line) != total:
            is_long = len(line.rstrip(" ")) > total
            if is_long or (len(line) < shortest and line.strip()):
                advice = (
                    "Correct `widths` or `encoding` under `read`."
                    if is_long
                    else "If the file was cut off, get it again. If this line has fields of its "
                    "own, set `leader` or `trailer` under `read`."
                )
                raise file.unreadable(
                    f"the line has {count(len(line), 'character')}, but `widths` adds up to "
                    f"{total:,}. {advice}",
                    f"line {number:,}",
                )
        reached = slices if len(line) >= total else _reached(slices, len(line))
        yield number, [line[part].strip(" ") for part in reached]


def _reached(slices: Sequence[slice], length: int) -> Iterator[slice]:
    for part in slices:
        if part.start >= length:
            return
        yield part


def _shortest_line(lines: Sequence[str], bounds: Sequence[tuple[int, int]]) -> int:
    """Returns the least length of a whole line.

    Some programs trim the spaces at a line's end, which never cuts into a column of figures.
    """
    total = bounds[-1][1]
    if any(len(line) >= total and line[total - 1] == " " for line in lines):
        return total
    for start, end in reversed(bounds):
        full = sum(
            line[end - 1 : end].isdigit() and is_figure(line[start:end].lstrip()) for line in lines
        )
        if 2 * full >= len(lines):
            return end
    return 0
