"""Totals of number columns, to the last cent."""

from collections.abc import Sequence
from decimal import Context, Decimal

from gatepost.engine.tables.session import Session, quoted
from gatepost.engine.tables.table import Column

_DIGITS = 15
_WIDE = Context(prec=400)


def written_decimal(value: str) -> str:
    """Returns SQL for a float as the decimal that it is written as, so that 0.1 + 0.2 is 0.3."""
    return f"TRY_CAST(CAST({value} AS TEXT) AS DECIMAL(38, 10))"


def sum_columns(
    opened: Session, rows: str, columns: Sequence[Column], *, quickly: bool = False
) -> dict[str, Decimal]:
    """Totals the columns of `rows`, which follows FROM. `quickly`, floats have 15 digits."""
    if not columns:
        return {}
    sums = ", ".join(_sum_sql(column, quickly) for column in columns)
    [found] = opened.fetch(f"SELECT {sums} FROM {rows}")
    return {column.name: _total(value) for column, value in zip(columns, found, strict=True)}


def _sum_sql(column: Column, quickly: bool) -> str:
    name = quoted(column.name)
    if not column.floating:
        return "0" if column.untyped else f"coalesce(sum({name}), 0)"
    value = f"CASE WHEN NOT isnan({name}) THEN {name} END"
    exact = "NULL" if quickly else f"sum({written_decimal(f'if(abs({name}) < 1e18, {name}, 0)')})"
    fits = f"max(abs({value})) < 1e18"
    return f"(if({fits}, {exact}, NULL), fsum({value}), sum(abs({value})))"


def _total(found: int | Decimal | tuple[Decimal | None, float | None, float | None]) -> Decimal:
    if not isinstance(found, tuple):
        return Decimal(found)
    exact, rough, size = found
    total = Decimal(rough or 0) if exact is None else exact
    if exact is None and size and Decimal(size).is_finite():
        total = total.quantize(Decimal(10) ** (Decimal(size).adjusted() + 1 - _DIGITS), None, _WIDE)
    return Decimal(f"{total.normalize(_WIDE) or 0:f}") if total else Decimal(0)
