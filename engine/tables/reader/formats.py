"""A delivered file, and which format it has."""

import io
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from gatepost.engine.errors import GatepostError, Unreadable
from gatepost.engine.tables.options import Format, ReadOptions

PACKED = (".gz", ".zip")
WITHOUT_LAYOUT = ("parquet", "json", "jsonl", "xml")
"""The formats that hold only records, with no rows for titles, a header or totals."""
_ENDINGS: dict[str, Format] = {
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xml": "xml",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xls",
    ".ods": "ods",
}
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_OWN_SIGNATURES = {"parquet": b"PAR1", "xlsx": _ZIP, "ods": _ZIP, "xls": _OLD_OFFICE}
_EXPORT = "Export the table as CSV or Parquet."
_SIGNATURES = {
    rb"PAR1\x15": "a Parquet file. Set `format: parquet` under `read`.",
    _ZIP: "a workbook or a zip file. End its name in .xlsx, .ods or .zip.",
    rb"\x1f\x8b": "gzipped. End its name in .gz.",
    _OLD_OFFICE: "an old or password-protected Office file. Set `format: xls` under `read`, or "
    "save it without a password.",
    rb"%PDF-": "a PDF file. Export the table as CSV or xlsx.",
    rb"SQLite format 3\0": f"a SQLite database. {_EXPORT}",
    rb".{8}DUCK.\0": f"a DuckDB database. {_EXPORT}",
    rb"\s*-----BEGIN PGP |(\x84.|\x85..|\xc1..?)[\x03\x06]|[\x8c\xc3].[\x04-\x06]": "encrypted or "
    "signed with PGP. Decrypt it first.",
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "packed with bzip2, xz, zstd, "
    "7-Zip or RAR. Deliver it plain, gzipped or zipped.",
    rb"Obj\x01|ARROW1\0": f"an Avro or Arrow file. {_EXPORT}",
}


class NeedsOptions(Unreadable):
    """The file can be read, if the user confirms these `read` options."""

    def __init__(self, message: str, options: Mapping[str, str], detail: str | None) -> None:
        super().__init__(message, detail=detail)
        self.options = options


@dataclass(frozen=True)
class SourceFile:
    path: Path
    """Where the bytes are."""
    name: str
    """What the user calls the file. It gives the format, and appears in messages."""
    deadline: float = float("inf")
    """The `time.monotonic` at which reading it is given up."""

    def unreadable(
        self, problem: str, place: str = "", detail: str | None = None, **options: str
    ) -> Unreadable:
        """Returns the error that refuses it. `options` are those that would most likely read it."""
        message = f"{self.name}, {place}: {problem}" if place else f"{self.name}: {problem}"
        if options:
            return NeedsOptions(message, options, detail)
        return Unreadable(message, detail=detail)

    def unclear_records(self, problem: str) -> Unreadable:
        """Returns the error for a `problem` that names the places where records could be."""
        error = self.unreadable(problem)
        error.paths = problem
        error.without_paths = (
            f"{self.name}: it is unclear where its records are. Set `records` under `read`. Its "
            "keys may be cells, so they are left out here: `gatepost check` lists them."
        )
        return error

    def repeated_field(self, name: str, within: str = "", place: str = "") -> Unreadable:
        problem = f'the field "{name}" appears twice{within}. Rename one of them.'
        error = self.unreadable(problem, place)
        error.header = [name]
        return error

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise GatepostError(
                f"Reading {self.name} ran out of time. Raise the pipeline's `timeout`."
            )

    def open(self) -> io.BufferedReader:
        """The bytes, as a stream that stops any parser at the deadline."""
        return io.BufferedReader(_TimedBytes(self))


class _TimedBytes(io.FileIO):
    def __init__(self, file: SourceFile) -> None:
        super().__init__(file.path)
        self._file = file

    def readinto(self, buffer: Any) -> int | None:
        self._file.check_time()
        return super().readinto(buffer)


def format_of(name: str, options: ReadOptions) -> Format:
    """The stated format, or else the ending's. Delimited text goes by many endings."""
    path = PurePath(name.lower())
    ending = PurePath(path.stem).suffix if path.suffix in PACKED else path.suffix
    return options.format or ("fixed" if options.widths else _ENDINGS.get(ending, "csv"))


def confirmed_format(file: SourceFile, form: Format) -> Format:
    """Returns the format to read a file in, or refuses it if its first bytes show another."""
    with file.open() as stream:
        start = stream.read(32)
    if form in _OWN_SIGNATURES and start.startswith(_OWN_SIGNATURES[form]):
        return form
    # Many programs call whatever Excel opens an .xls file.
    if form == "xls" and start.startswith(_ZIP):
        return "xlsx"
    for signature, problem in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            raise file.unreadable(f"{form} was expected, but it is {problem}")
    return "csv" if form == "xls" else form
