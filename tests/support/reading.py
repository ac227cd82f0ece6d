"""Reads a file as the engine does, and shows the outcome as plain Python values."""

import io
import itertools
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
from openpyxl import Workbook

from gatepost.engine.tables.options import ColumnSpec, ReadOptions
from gatepost.engine.tables.pages import page
from gatepost.engine.tables.reader import SourceFile, read_delivery
from gatepost.engine.tables.table import Table

FILES = Path(__file__).parent.parent / "files"


def workbook(formats=(), **sheets):
    book, saved = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cell, number_format in dict(formats).items():
        book.worksheets[0][cell].number_format = number_format
    book.save(saved)
    return saved.getvalue()


def rewritten(content, old, new):
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(changed, "w") as target:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return changed.getvalue()


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return packed.getvalue()


def specs(columns):
    return {name: ColumnSpec.model_validate(spec) for name, spec in (columns or {}).items()}


@dataclass
class Loaded:
    table: Table

    @property
    def rows(self):
        columns = pq.read_table(self.table.path).to_pydict()
        return list(zip(*(columns[name] for name in self.table.names), strict=True))

    @property
    def texts(self):
        """The rows as people and text outputs see them."""
        return [list(row) for row in page(self.table, self.table.rows).rows]

    def __getitem__(self, name):
        return pq.read_table(self.table.path).to_pydict()[name]


class Reader:
    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()

    def new_path(self):
        """Like a stored copy, it has no ending."""
        return self.folder / f"file{next(self.numbers)}"

    def file(self, content, name="data.csv"):
        if isinstance(content, Path):
            return SourceFile(content, content.name)
        path = self.new_path()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return SourceFile(path, name)

    def __call__(self, content, name="data.csv", *, columns=None, only=None, **options):
        files = content if isinstance(content, list) else [self.file(content, name)]
        into = self.new_path()
        found = read_delivery(files, ReadOptions(**options), specs(columns), into, only=only)
        return Loaded(found.table)

    def column(self, values, type_=None, delimiter=",", **options):
        """A file whose column `x` holds these texts."""
        lines = [f"n{delimiter}x", *(f'1{delimiter}"{value}"' for value in values)]
        return self("\n".join(lines), columns=type_ and {"x": type_}, **options)
