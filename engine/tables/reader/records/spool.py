"""Nested records, from JSON or XML, as rows with dotted column names."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.cells import Cells, Spool
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.names import check_width, column_names
from gatepost.engine.tables.table import NOT_TEXT

TOO_DEEP = f"it is nested more than {limits.NESTING} levels deep, which is the limit."


class RepeatedKey(Exception):
    pass


class RecordSpool(Spool):
    """Takes records, and adds a column for each field as it first appears."""

    def __init__(self, file: SourceFile, scratch: Path, unit: str, *, marked: bool) -> None:
        """`marked` records have their numbers as text that starts with `NOT_TEXT`."""
        super().__init__(file, scratch, unit)
        self.header: dict[str, None] = {}
        self.examples: list[dict[str, Any]] = []
        """Each record that brought a new field."""
        self._marked = marked

    def add_records(self, records: Iterable[tuple[int, Any]]) -> None:
        self.add_rows(self._rows(records), empty_is_null=not self._marked)

    def _rows(self, records: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, list[str | None]]]:
        header = self.header
        for number, record in records:
            cells: dict[str, str | None] = {}
            try:
                if not isinstance(record, dict):
                    raise ValueError("it is not a record. Each row must be an object with fields.")
                _flatten(record, "", cells, NOT_TEXT * self._marked, 1)
            except RepeatedKey as key:
                place = f"{self._unit} {number:,}"
                raise self._file.repeated_field(str(key), place=place) from None
            except ValueError as problem:
                raise self._file.unreadable(str(problem), f"{self._unit} {number:,}") from None
            if not cells.keys() <= header.keys():
                header.update(dict.fromkeys(cells))
                check_width(self._file, len(header))
                self.examples.append(record)
            yield number, list(map(cells.get, header))

    def as_cells(self) -> Cells:
        # `address: null` in one record makes no column, where others have `address.city`.
        parents = {
            name[:end] for name in self.header for end in range(len(name)) if name[end] == "."
        }
        return replace(
            self.cells(column_names(self._file, list(self.header))),
            droppable=frozenset(i for i, name in enumerate(self.header) if name in parents),
            marked=self._marked,
        )


def _flatten(
    record: dict[str, Any], prefix: str, cells: dict[str, str | None], mark: str, depth: int
) -> None:
    if depth > limits.NESTING:
        raise ValueError(TOO_DEEP)
    for key, value in record.items():
        name = prefix + key
        if value is not None and type(value) is not str:
            if isinstance(value, dict) and value:
                _flatten(value, f"{name}.", cells, mark, depth + 1)
                continue
            value = None if value == {} else mark + _as_json(value, depth)
        if name in cells:
            raise RepeatedKey(name)
        cells[name] = value


def _as_json(value: Any, depth: int) -> str:
    if depth > limits.NESTING:
        raise ValueError(TOO_DEEP)
    if isinstance(value, list):
        return f"[{','.join(_as_json(item, depth + 1) for item in value)}]"
    if isinstance(value, dict):
        pairs = (f"{_as_json(k, depth)}:{_as_json(v, depth + 1)}" for k, v in value.items())
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, str) and value.startswith(NOT_TEXT):
        return value[1:]
    return json.dumps(value, ensure_ascii=False)
