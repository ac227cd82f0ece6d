"""Converts pandas columns to Arrow without changing what their values mean."""

import re
from datetime import date, datetime
from typing import Any

import pyarrow as pa

_OPAQUE = re.compile(r"\bextension<(?!arrow\.(uuid|json))")


class UnfitColumn(Exception):
    """Its text says what the column holds and what to do, and quotes no cell."""


def header_of(frame: Any) -> list[str]:
    """Returns the columns' names. The levels of a MultiIndex are joined as nested fields are."""
    return [
        ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
        for label in frame.columns
    ]


def column_array(values: Any) -> Any:
    """Periods and intervals become the text that pandas shows, such as 2026-01."""
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        raise UnfitColumn(
            'values that no one type fits. Convert it, for instance with .astype("string").'
        ) from None
    if "extension<pandas." in str(array.type):
        texts = values.astype(object).map(str, na_action="ignore")
        return pa.array(texts, pa.string(), from_pandas=True)
    # Arrow gives every value the type of the first, and drops a time or a zone to do so.
    is_loose = values.dtype == object and pa.types.is_temporal(array.type)
    if is_loose and len(kinds := set(map(_kind_of_time, values.dropna()))) > 1:
        raise UnfitColumn(
            f"{' and '.join(sorted(kinds))}. Convert it to one of them, as pd.to_datetime does."
        )
    return array


def _kind_of_time(value: object) -> str:
    if isinstance(value, datetime):
        return "times with a zone" if value.tzinfo else "times with no zone"
    return "dates" if isinstance(value, date) else "other values"


def require_plain_type(field: Any) -> None:
    """Stops a library's own type, of which a file would hold only the numbers that store it."""
    name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    if _OPAQUE.search(f"extension<{name}>" if name else str(field.type)):
        raise UnfitColumn(
            "periods or another extension type, which a file cannot hold. "
            "Convert it to text, dates or numbers."
        )
