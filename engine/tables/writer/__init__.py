"""Writes tables as CSV, TSV, JSON Lines, Parquet or xlsx."""

from gatepost.engine.tables.writer.files import (
    defused,
    output_format,
    write_download,
    write_sheets,
    write_table,
)

__all__ = ["defused", "output_format", "write_download", "write_sheets", "write_table"]
