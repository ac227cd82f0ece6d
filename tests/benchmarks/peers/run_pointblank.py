import pointblank as pb
from suite import NULLS, RANGES, polars_conditions, polars_frame, report

frame = polars_frame()
plan, keys = pb.Validate(frame).row_count_match(count=0, inverse=True), ["rows"]
for name in NULLS:
    plan.col_vals_not_null(name, thresholds=0.01)
    keys.append(f"null:{name}")
plan.rows_distinct("order_id")
plan.rows_distinct("customer_email", pre=lambda rows: rows.select("customer_email").drop_nulls())
keys += ["unique:order_id", "unique:customer_email"]
for name, (low, high) in RANGES.items():
    plan.col_vals_between(name, low, high, na_pass=True)
    keys.append(f"range:{name}")
for name, condition in polars_conditions().items():
    plan.col_vals_expr(condition)
    keys.append(f"custom:{name}")
plan.interrogate(collect_extracts=False, collect_tbl_checked=False)
counts = dict(zip(keys, plan.n_failed().values(), strict=True))
report(counts | {"rows": frame.height}, counts_both_of_a_pair=True)
