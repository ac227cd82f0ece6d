"""Awkward tables and small lakes, and a way to run a pipeline on a source and see its rows."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

WAREHOUSE = {"database": "env:WAREHOUSE"}
AWKWARD = [
    (
        2**53 + 1,
        Decimal("123456.123456789012345678"),
        "",
        "007",
        datetime(2027, 1, 3, 21, 0, 0, 1, UTC),
    ),
    (
        -(2**63),
        Decimal("-0.000000000000000001"),
        None,
        "7",
        datetime(2027, 7, 4, 10, 0, tzinfo=UTC),
    ),
    (None, None, 'a,"b"\r\n\\N 😀 ', "007", None),
]
_AWKWARD_RECORDS = [
    dict(zip(("id", "amount", "words", "code", "seen"), row, strict=True)) for row in AWKWARD
]


def run_on(project, source, batch=None, **more):
    project.write("sales.yml", json.dumps({"source": source, **more}))
    return project.run(batch=batch)


def rows_of(run, table="source"):
    assert run.status == "succeeded", (run.message, run.detail)
    snapshot = run.tables[table]
    rows = [row for part in snapshot.parts for row in pq.read_table(part).to_pylist()]
    return [tuple(row[name] for name in snapshot.names) for row in rows]


def failure_of(run):
    assert run.status == "failed", run.message
    return run.message


def put(folder, name, **columns):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.fixture
def lake(project):
    lake = project.folder / "lake [1]"
    put(lake, "day=2027-01-04/month=10/shop=Z%C3%BCrich %2F+1/part-0.parquet", n=[3])
    put(lake, "day=2027-01-04/month=2/shop=007/000000_0", n=[1, 2])
    put(
        lake,
        "day=2027-01-05/month=2/shop=__HIVE_DEFAULT_PARTITION__/part-0.parquet",
        n=[4],
        extra=["x"],
    )
    for name in ("_SUCCESS", "day=2027-01-05/.part-0.parquet.crc"):
        (lake / name).touch()
    return lake


LAKE_ROWS = [
    (1, None, date(2027, 1, 4), 2, "007"),
    (2, None, date(2027, 1, 4), 2, "007"),
    (3, None, date(2027, 1, 4), 10, "Zürich /+1"),
    (4, "x", date(2027, 1, 5), 2, None),
]


@pytest.fixture
def delta(project):
    """Its files hold four rows, of which one counts."""
    from deltalake import DeltaTable, write_deltalake

    path = project.folder / "delta"
    write_deltalake(path, pa.table({"n": [1, 2], "shop": ["007", "a b"]}), partition_by=["shop"])
    write_deltalake(path, pa.table({"n": [3], "shop": ["007"]}), mode="overwrite")
    DeltaTable(path).update({"n": "4"})
    return path


def awkward_rows_from(project, kind, **options):
    """Writes the awkward table as a `folder` or as `delta`, partitioned, and reads it."""
    from deltalake import write_deltalake

    table, path = pa.Table.from_pylist(_AWKWARD_RECORDS), project.folder / f"awkward-{kind}"
    if kind == "delta":
        write_deltalake(path, table, partition_by=["code"])
    else:
        pq.write_to_dataset(table, path, partition_cols=["code"])
    run = run_on(project, path.name, **options)
    places = [run.tables["source"].names.index(name) for name in table.column_names]
    rows = [tuple(row[place] for place in places) for row in rows_of(run)]
    return sorted(rows, key=lambda row: [known[0] for known in AWKWARD].index(row[0]))


def verdicts_on(project, conditions, **more):
    """Each condition finds rows as a `query`, and as a `custom` check's `where`."""
    checks = [{"query": {"sql": f"select * from input where {sql}"}} for sql in conditions]
    checks += [{"row_count": {"at_most": 0, "where": sql}} for sql in conditions]
    steps = [{"name": "quality", "data_check": {"checks": checks}}]
    run = run_on(project, WAREHOUSE | {"table": "t"}, steps=steps, **more)
    shown = project.cli("show", run.id, "--json").json
    return [check["standing"] for check in shown["steps"][0]["checks"]]
