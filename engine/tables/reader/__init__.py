"""Reads a file exactly, or refuses it with the cause.

Each format is first opened as `Cells` of text. One set of rules then types the columns, so a table
gets the same verdicts whichever format it came in.
"""

from gatepost.engine.tables.reader.formats import SourceFile, format_of
from gatepost.engine.tables.reader.load import (
    ReadResult,
    apply_columns,
    read_delivery,
    read_table,
)
from gatepost.engine.tables.reader.storage.registered import require_columns

__all__ = [
    "ReadResult",
    "SourceFile",
    "apply_columns",
    "format_of",
    "read_delivery",
    "read_table",
    "require_columns",
]
