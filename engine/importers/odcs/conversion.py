"""Converts a whole contract: a pipeline for each table, and then its service levels."""

from functools import partial
from pathlib import Path

from gatepost.engine.english import listing
from gatepost.engine.errors import Refused
from gatepost.engine.importers.odcs.contract import Contract, read_contract
from gatepost.engine.importers.odcs.places import SourceOf
from gatepost.engine.importers.odcs.quality import max_age
from gatepost.engine.importers.odcs.tables import TableConverter, resolve, unknown_key
from gatepost.engine.importers.pipelines import (
    Conversion,
    NewPipeline,
    Unconvertible,
    UniqueNames,
    plain_name,
)

_ABOUT_AGE = ("latency", "ly", "freshness")


def convert_odcs(path: Path, source_of: SourceOf) -> Conversion:
    contract, names = read_contract(path), UniqueNames()
    conversion = Conversion(contract.name or path.stem, f"the contract {path.name}")
    tables: list[TableConverter] = []
    for element in contract.tables:
        if not element.stored_name:
            raise Refused(f"A table in {path} has no `name`. Give it one.")
        name = names.take(plain_name(element.name or element.stored_name))
        conversion.pipelines.append(pipeline := NewPipeline(name, source_of(contract, element)))
        tables.append(TableConverter(contract, element, pipeline, conversion, tables))
    for key in contract.unknown_keys:
        conversion.leave_out(key, None, unknown_key(key))
    for table in tables:
        table.convert()
    paths = [p.source for p in conversion.pipelines if isinstance(p.source, str)]
    if len(paths) > 1:
        conversion.notes.append(
            f"Each table has its own source. See that these are right: {listing(paths)}."
        )
    _add_service_levels(contract, tables, conversion)
    return conversion


def _add_service_levels(
    contract: Contract, tables: list[TableConverter], conversion: Conversion
) -> None:
    levels = contract.sla_properties
    for level in (level for level in levels if level.property in _ABOUT_AGE):
        try:
            table, column = resolve(level.element or contract.sla_default_element or "", tables)
            table.add(level.property, partial(table.rows.fresh, column, max_age(level)))
        except Unconvertible as error:
            conversion.leave_out(level.property, None, error.message)
    if others := dict.fromkeys(one.property for one in levels if one.property not in _ABOUT_AGE):
        conversion.notes.append(
            f"These service levels are not about rows, and were left out: {listing(others)}. "
            "For deadlines, see `schedule` and the `arrival` control."
        )
