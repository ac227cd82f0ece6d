"""Writes a snapshot as a file for others to use."""

import codecs
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path, PurePath

from gatepost.engine.english import listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.session import Session, literal, quoted, session
from gatepost.engine.tables.spelling import (
    as_typed,
    is_marked,
    reads_as,
    spelled_sql,
    written_as_text,
)
from gatepost.engine.tables.table import Column, Kind, Table, copy_name

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
}
_JSON_NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_JSON_VALUE = rf"(?s){_JSON_NUMBER}|true|false|[\[{{].*"
_FORMULA_START = '^([ \t\r\n\u00a0";]*[-=+@＝＋－＠])'
_FORMULA_WITHIN = '([;\r\n]"*)([=@＝＠]|[-+＋－][^ ;\r\n]|[-+＋－] [^;\r\n]*[(|!])'
"""A spreadsheet that splits at semicolons ignores our quotes, so a cell may start at any of these.

A line that starts as an item of a list is left alone, unless it could call something.
"""
_ONLY_SHEET = "Data"


def output_format(name: str) -> str:
    ending = PurePath(name.lower()).suffix
    if ending not in _FORMATS:
        raise GatepostError(
            f'Gatepost cannot write a file named "{name}". End it in {listing(_FORMATS, "or")}.'
        )
    return _FORMATS[ending]


def write_table(table: Table, into: Path, name: str) -> None:
    """Writes every value as it was delivered, in the format that `name` ends in."""
    form = output_format(name)
    if form == "parquet":
        if as_typed(table, into) is table:
            shutil.copyfile(table.path, into)
    elif form == "xlsx":
        write_sheets({_ONLY_SHEET: table}, into, name)
    else:
        with session({"data": table}, files=[into], with_copies=True) as opened:
            if form == "jsonl":
                _write_json_lines(opened, table, into)
            else:
                cells = dict(zip(table.names, _texts(opened, table), strict=True))
                _write_delimited(opened, cells, into, form)


def write_sheets(
    sheets: Mapping[str, Table], into: Path, name: str, zone: str | None = None
) -> None:
    """Writes a workbook with a sheet for each table."""
    from gatepost.engine.tables.writer.xlsx import write_workbook

    write_workbook(sheets, into, name, zone)


def write_download(table: Table, into: Path, name: str, zone: str = "UTC") -> None:
    """Writes a file for a person to open, with times as the pages show them in `zone`.

    No cell or header can become a formula.
    """
    form = output_format(name)
    if form == "xlsx":
        write_sheets({_ONLY_SHEET: table}, into, name, zone)
        return
    if form not in ("csv", "tsv"):
        write_table(table, into, name)
        return
    with session({"data": table}, zone=zone, with_copies=True) as opened:
        texts = zip(table.columns, _texts(opened, table), strict=True)
        rows = opened.scratch / "rows"
        _write_delimited(opened, {defused(c.name): _defused(c, t) for c, t in texts}, rows, form)
        with rows.open("rb") as text, into.open("wb") as download:
            # Without the mark, Excel takes the file for the local code page.
            download.write(codecs.BOM_UTF8)
            shutil.copyfileobj(text, download)


def _texts(opened: Session, table: Table) -> list[str]:
    """SQL for each column's text. Alone, DuckDB writes `.5` for a type such as DECIMAL(2, 2)."""
    types = opened.db.sql(f"SELECT {', '.join(map(quoted, table.names))} FROM data").types
    return [
        f"replace({spelled_sql(column)}, '.', '0.')"
        if re.fullmatch(r"DECIMAL\((\d+),\1\)", str(type_))
        else spelled_sql(column)
        for column, type_ in zip(table.columns, types, strict=True)
    ]


def _write_delimited(opened: Session, cells: Mapping[str, str], into: Path, form: str) -> None:
    first, *others = map(quoted, cells)
    # Readers skip a row of bare delimiters, so such a row starts with "".
    empty = " AND ".join(f"{name} IS NULL" for name in others) or "true"
    texts = ", ".join(f"{text} AS {quoted(name)}" for name, text in cells.items())
    marked = f"coalesce({first}, CASE WHEN {empty} THEN '' END) AS {first}"
    rows = f"SELECT * REPLACE ({marked}) FROM (SELECT {texts} FROM data)"
    _copy(opened, rows, into, "HEADER, DELIMITER " + literal("\t" if form == "tsv" else ","))


def _write_json_lines(opened: Session, table: Table, into: Path) -> None:
    as_text = written_as_text(opened, "data", table)
    fields = ", ".join(
        f"{literal(json.dumps(column.name, ensure_ascii=False) + ':')} || "
        f"coalesce(({_json_value(column, text, column.name in as_text)})::VARCHAR, 'null')"
        for column, text in zip(table.columns, _texts(opened, table), strict=True)
    )
    rows = f"SELECT '{{' || concat_ws(',', {fields}) || '}}' FROM data"
    _copy(opened, rows, into, "HEADER false, QUOTE '', ESCAPE ''")


def _copy(opened: Session, rows: str, into: Path, options: str) -> None:
    opened.copy(rows, into, f"FORMAT csv, {options}, COMPRESSION 'none'")


def _json_value(column: Column, text: str, as_text: bool) -> str:
    """Returns SQL for a cell as JSON. DuckDB's own writer would round decimals, and write NaN."""
    name, string = quoted(column.name), f"to_json({text})::VARCHAR"
    if column.stated == "mixed" or (column.stated == "value" and column.kind is Kind.TEXT):
        stated = is_marked(quoted(copy_name(column.name))) if column.has_copy else "true"
        is_json = f"regexp_full_match({text}, {literal(_JSON_VALUE)})"
        return f"CASE WHEN {stated} AND {is_json} THEN {text} ELSE {string} END"
    if as_text or column.kind is Kind.TEXT:
        return string
    if column.kind is Kind.TIMESTAMP:
        return f"to_json(regexp_replace(replace({name}::VARCHAR, ' ', 'T'), '[+]00$', 'Z'))"
    if not column.numeric:
        return f"to_json({name})"
    number = f"{name}::VARCHAR" if column.spelling in ("copy", "comma") else text
    if column.floating:
        number = f"CASE WHEN isfinite({name}) THEN {number} ELSE '\"' || {name} || '\"' END"
    if not column.has_copy:
        return number
    is_json = f"regexp_full_match({text}, {literal(_JSON_NUMBER)})"
    return f"CASE WHEN {is_json} AND {reads_as(text, name)} THEN {text} ELSE {number} END"


def defused(text: str) -> str:
    """Returns the text with an apostrophe wherever a spreadsheet could see a formula start."""
    return re.sub(_FORMULA_WITHIN, r"\1'\2", re.sub(_FORMULA_START, r"'\1", text))


def _defused(column: Column, text: str) -> str:
    if column.kind not in (Kind.TEXT, Kind.OTHER):
        return text
    led = f"regexp_replace({text}, {literal(_FORMULA_START)}, '''\\1')"
    return f"regexp_replace({led}, {literal(_FORMULA_WITHIN)}, '\\1''\\2', 'g')"
