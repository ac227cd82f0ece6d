import json
import sys
import tempfile

import duckdb
from soda_core.contracts import verify_contract_locally
from soda_duckdb import DuckDBDataSource
from suite import COLUMNS, CONDITIONS, NULLS, RANGES, UNIQUE, report

METRICS = {
    "null": "missing_count",
    "unique": "duplicate_count",
    "range": "invalid_count",
    "custom": "failed_rows_count",
}


def column_checks(name):
    if name in NULLS:
        threshold = {"metric": "percent", "must_be_less_than": 1}
        yield {"missing": {"name": f"null:{name}", "threshold": threshold}}
    if name in UNIQUE:
        yield {"duplicate": {"name": f"unique:{name}"}}
    if name in RANGES:
        low, high = RANGES[name]
        yield {"invalid": {"name": f"range:{name}", "valid_min": low, "valid_max": high}}


db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.execute(
    "SET enable_progress_bar = false; CREATE VIEW orders AS SELECT * EXCLUDE (note) "
    f"REPLACE (nullif(customer_email, '') AS customer_email) FROM '{sys.argv[1]}'"
)
conditions = [
    {"failed_rows": {"name": f"custom:{name}", "qualifier": name, "expression": f"NOT ({sql})"}}
    for name, sql in CONDITIONS.items()
]
contract = {
    "dataset": "duck/main/orders",
    "columns": [{"name": name, "checks": list(column_checks(name))} for name in COLUMNS],
    "checks": [{"row_count": {"name": "rows"}}, *conditions],
}
with tempfile.NamedTemporaryFile("w", suffix=".yml") as file:
    json.dump(contract, file)
    file.flush()
    source = DuckDBDataSource.from_existing_cursor(db, name="duck")
    outcome = verify_contract_locally(data_sources=[source], contract_file_path=file.name)
assert not outcome.has_errors, outcome.get_errors_str()
report(
    {
        result.check.name: result.threshold_value
        if result.check.name == "rows"
        else result.diagnostic_metric_values[METRICS[result.check.name.split(":")[0]]]
        for result in outcome.contract_verification_results[0].check_results
    }
)
