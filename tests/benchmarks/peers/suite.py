"""The 20 checks, for each tool to put in its own words. Empty text counts as missing."""

import json
import sys

NULLS = [
    "order_id", "customer_id", "customer_email", "country", "status", "order_date",
    "shipped_date", "amount",
]  # fmt: skip
UNIQUE = ["order_id", "customer_email"]
RANGES = {
    "order_id": (1, 10**9),
    "customer_id": (1, 200000),
    "quantity": (1, 100),
    "unit_price": (0.01, 10000.0),
    "discount_pct": (0, 100),
    "amount": (0.0, 20000.0),
}
CONDITIONS = {
    "ship_after_order": "shipped_date >= order_date",
    "delivered_has_date": "status <> 'delivered' OR shipped_date IS NOT NULL",
    "amount_matches": "abs(amount - quantity * unit_price * (100 - discount_pct) / 100) <= 0.02",
}
COLUMNS = list(dict.fromkeys([*NULLS, *RANGES]))


def polars_frame():
    import polars as pl

    path, dates = sys.argv[1], {"order_date": pl.Date, "shipped_date": pl.Date}
    scan = (
        pl.scan_csv(path, schema_overrides=dates)
        if path.endswith(".csv")
        else pl.scan_parquet(path)
    )
    email = pl.col("customer_email")
    return scan.drop("note").with_columns(pl.when(email != "").then(email)).collect()


def polars_conditions():
    from polars import col

    price = col("quantity") * col("unit_price") * (100 - col("discount_pct")) / 100
    return {
        "ship_after_order": (col("shipped_date") >= col("order_date")).fill_null(True),
        "delivered_has_date": (col("status") != "delivered") | col("shipped_date").is_not_null(),
        "amount_matches": (col("amount") - price).abs() <= 0.02,
    }


def report(counts, *, counts_both_of_a_pair=False):
    """Every planted duplicate is a pair, and the suite counts the surplus row."""
    for column in UNIQUE if counts_both_of_a_pair else ():
        counts[f"unique:{column}"] /= 2
    print(json.dumps({key: int(count) for key, count in counts.items()}))
