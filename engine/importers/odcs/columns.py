"""Converts a contract's properties into registered columns."""

import re
from collections.abc import Iterator

from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.importers.odcs.contract import Element
from gatepost.engine.importers.pipelines import Unconvertible

_TYPES = {"string": "text", "time": "text"} | {
    t: t for t in ("integer", "number", "date", "timestamp", "boolean")
}
_NOT_PRIVATE = re.compile(
    r"|public|open|general|internal|none|un(classified|restricted)|no[nt]?[-_ ]?(sensitive|pii)",
    re.IGNORECASE,
)
"""Each company has its own classifications, so one that is not known here is private."""
_DATE_CODES = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "mm": "%M", "ss": "%S",
}  # fmt: skip


def registered(name: str, column: Element) -> Raw:
    spec: Raw = {"type": type_} if (type_ := type_of(column)) else {}
    spec |= {"private": "true"} if is_private(column) else {}
    # The fields of a nested object are columns, and one that is never filled is not there.
    if (
        column.logical_type == "object"
        or column.properties
        or ("." in name and not column.required)
    ):
        spec["optional"] = "true"
    return spec


def is_private(column: Element) -> bool:
    """Whether its classification, or that of anything in its list, makes it private."""
    inside = [column.items, *column.items.properties] if column.items else []
    return not _NOT_PRIVATE.fullmatch(column.classification.strip()) or any(map(is_private, inside))


def unchecked(column: Element) -> Iterator[str]:
    """Yields each thing that the column's stated types promise and no check enforces."""
    if re.search(r"\(\s*[0-9]", column.physical_type):
        yield "the size in its `physicalType` is not checked"
    if column.logical_type == "time":
        yield "its values are not checked to be times of day"
    elif column.logical_type == "array":
        yield "it is not checked to be a list, nor are the types of its items"
    elif column.logical_type not in (None, "object", *_TYPES):
        yield f"the standard has no `logicalType: {column.logical_type}`, so any value passes"
    elif column.physical_type and not (column.logical_type or column.properties):
        yield "it has no `logicalType`, and its `physicalType` is not checked"


def date_format(written: str) -> str:
    """Turns a format as Java writes it into a `date_format`."""
    words = re.split(r"(y+|M+|d+|[A-Za-z]+)", written.replace("'T'", "\0"))
    if any(word.isalpha() and word not in _DATE_CODES for word in words) or "yy" not in written:
        raise Unconvertible(f"its format, {written}, cannot be written as a `date_format`")
    return "".join(_DATE_CODES.get(word, word) for word in words).replace("\0", "T")


def flattened(parent: Element, prefix: str) -> Iterator[tuple[str, Element]]:
    """Gives each column by the name that a run knows it by, such as `address.zip`."""
    for column in parent.properties:
        name = prefix + column.stored_name
        if is_private(parent):
            column = column.model_copy(update={"classification": "private"})
        if column.properties:
            yield from flattened(column, f"{name}.")
        if not column.properties or has_constraints(column.model_copy(update={"properties": []})):
            yield name, column


def has_constraints(element: Element) -> bool:
    """Whether the contract asks anything of its values, beyond their type."""
    stated = element.required or element.unique or element.quality or element.logical_type_options
    related = element.primary_key or element.relationships or element.unknown_keys
    inside = [*element.properties, *filter(None, [element.items])]
    return bool(stated or related) or any(map(has_constraints, inside))


def type_of(column: Element) -> str | None:
    # Version 3.0 had no timestamps, and called them dates.
    stated = column.physical_type + str(column.logical_type_options.get("format", ""))
    if column.logical_type == "date" and re.search("(?i:time)|HH", stated):
        return (
            "text"
            if re.fullmatch(r"time( .*|\(.*)?", column.physical_type.lower())
            else "timestamp"
        )
    return _TYPES.get(column.logical_type or "")
