"""Makes the `source` of each table in a contract, from `--database` or `--source`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePath

from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.connectors import filesystem
from gatepost.engine.importers.odcs.contract import Contract, Element
from gatepost.engine.standalone.starter import source_path
from gatepost.engine.tables.reader.formats import PACKED
from gatepost.engine.tables.session import quoted

SourceOf = Callable[[Contract, Element], Raw | str]
_TABLE = "{table}"


def in_database(setting: str) -> SourceOf:
    def source_of(contract: Contract, table: Element) -> Raw:
        names = contract.dotted_names(table)
        spelt = (
            name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) else quoted(name) for name in names
        )
        return {"database": setting, "table": ".".join(spelt)}

    return source_of


@dataclass(frozen=True)
class Files:
    """Finds each table's file.

    If one file is named for several tables, it belongs to the table that it is named after, or
    else to the first. The others are looked for beside it.
    """

    path: str
    project: Path

    def __call__(self, contract: Contract, table: Element) -> str:
        path = self.path
        if _TABLE not in path and len(contract.tables) > 1:
            folder, slash, file = path.rpartition("/")
            named = (t for t in contract.tables if _is_file_of(file, t.name, t.stored_name))
            if Path(path).is_dir() or not file:
                found = sorted(
                    p for p in Path(path).glob("*") if _is_file_of(p.name, table.stored_name)
                )
                path = str(found[0]) if found else f"{path.rstrip('/')}/{_TABLE}"
            elif table is not next(named, contract.tables[0]):
                ending = "".join(PurePath(file).suffixes[-2 if file.endswith(PACKED) else -1 :])
                path = folder + slash + _TABLE + ending
        return source_path(
            filesystem.locate(Path(), path.replace(_TABLE, table.stored_name)), self.project
        )


def _is_file_of(file: str, *tables: str) -> bool:
    return any(f"{file}.".startswith(f"{table}.") for table in tables)
