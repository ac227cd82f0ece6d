"""Turns results into the JSON that commands and the HTTP API give."""

from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from typing import Any

Json = dict[str, Any]


def to_json(result: Any) -> Any:
    """A result's fields, apart from those whose names start with an underscore."""
    if names := _public_fields(type(result)):  # type: ignore[arg-type]
        return {name: to_json(getattr(result, name)) for name in names}
    if isinstance(result, tuple):
        return [to_json(item) for item in result]
    return result.isoformat() if isinstance(result, datetime) else result


@cache
def _public_fields(kind: type) -> list[str]:
    names = [field.name for field in fields(kind)] if is_dataclass(kind) else []
    return [name for name in names if not name.startswith("_")]


def refusal_json(message: str) -> Json:
    return {"status": "refused", "message": message}
