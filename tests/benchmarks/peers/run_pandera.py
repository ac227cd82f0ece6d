import pandera.polars as pa
import polars as pl
from suite import (
    COLUMNS,
    CONDITIONS,
    NULLS,
    RANGES,
    UNIQUE,
    polars_conditions,
    polars_frame,
    report,
)


def check(expression, name):
    return pa.Check(lambda data: data.lazyframe.select(expression), error=name)


def column(name):
    checks = [pa.Check.in_range(*RANGES[name], error=f"range:{name}")] if name in RANGES else []
    if name == "customer_email":
        # Its own `unique` would count missing values as duplicates of each other.
        checks.append(check(pl.col(name).is_null() | pl.col(name).is_unique(), f"unique:{name}"))
    return pa.Column(nullable=name not in NULLS, unique=name == "order_id", checks=checks)


frame = polars_frame()
whole = [check(pl.len() > 0, "rows")]
whole += [check(condition, f"custom:{name}") for name, condition in polars_conditions().items()]
groups = {"null": NULLS, "unique": UNIQUE, "range": RANGES, "custom": CONDITIONS}
counts = {f"{kind}:{name}": 0 for kind, names in groups.items() for name in names}
try:
    pa.DataFrameSchema({name: column(name) for name in COLUMNS}, checks=whole).validate(
        frame, lazy=True
    )
except pa.errors.SchemaErrors as errors:
    for name, failed, rows in errors.failure_cases.group_by("column", "check").len().rows():
        built_in = {"not_nullable": f"null:{name}", "field_uniqueness": f"unique:{name}"}
        counts[built_in.get(failed, failed)] = rows
report(counts | {"rows": frame.height}, counts_both_of_a_pair=True)
