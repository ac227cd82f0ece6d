import json
import struct
import sys
import zlib

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from gatepost.engine.connectors.lakes import reader
from gatepost.engine.runs import start
from gatepost.engine.runs.decisions import approve
from tests.support.projects import LEAD, gatepost
from tests.support.sources import LAKE_ROWS, failure_of, put, rows_of, run_on


def test_a_folder_keeps_its_partition_columns(project, lake):
    run = run_on(project, lake.name)
    assert (rows_of(run), run.tables["source"].names) == (
        LAKE_ROWS,
        ["n", "extra", "day", "month", "shop"],
    )


def test_a_folder_never_overwrites_a_column_of_its_files(project):
    put(project.folder / "lake", "shop=A/1.parquet", Shop=["B"])
    assert rows_of(run_on(project, "lake/")) == [("B",)]


def test_narrow_types_widen_and_others_are_refused(project):
    put(lake := project.folder / "lake", "1.parquet", n=pa.array([1], pa.int8()))
    put(lake, "2.parquet", n=[2**53 + 1])
    assert rows_of(run_on(project, "lake")) == [(1,), (2**53 + 1,)]
    put(lake, "3.parquet", n=[0.5])
    assert '3.parquet: the column "n" is double, but int64' in failure_of(run_on(project, "lake"))


def test_rewriting_the_same_rows_is_the_same_run(project):
    put(lake := project.folder / "lake", "a.parquet", n=range(20_000))
    first = run_on(project, "lake", "2027-01-04")
    put(lake, "a.parquet", n=range(9_000))
    put(lake, "b.parquet", n=range(9_000, 20_000))
    assert run_on(project, "lake", "2027-01-04").id == first.id


@pytest.mark.parametrize(
    ("stray", "said"),
    [
        ("notes.csv", "notes.csv: it is not a whole Parquet file"),
        ("_temporary/0/part-1.parquet", "still being written"),
        ("old/_delta_log/00000000000000000000.json", "holds a Delta table"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_a_folder_that_is_not_just_its_files_is_refused(project, lake, stray, said):
    project.write(f"{lake.name}/{stray}", "a,b\n")
    assert said in failure_of(run_on(project, lake.name))


def test_a_folder_that_changes_while_it_is_read_is_refused(project, lake, monkeypatch):
    merge = reader.merge
    monkeypatch.setattr(
        reader, "merge", lambda *given: (merge(*given), put(lake, "late.parquet", n=[5]))
    )
    assert "changed while it was being copied" in failure_of(run_on(project, lake.name))


def test_a_folder_is_no_original_file_and_takes_no_output(project, lake):
    step = {"name": "out", "output": {"path": "out.parquet", "original": True}}
    assert "no original file" in failure_of(run_on(project, lake.name, steps=[step]))
    project.edit("sales.yml", '"out.parquet", "original": true', f'"{lake.name}/out.parquet"')
    assert "a file that it reads" in project.cli("validate").err + project.cli("validate").out


def test_a_gate_on_a_folder_looks_at_it_again(project, lake):
    run = run_on(project, lake.name, steps=[{"name": "ok", "checkpoint": {"type": "approval"}}])
    put(lake, "late.parquet", n=[5])
    assert project.finish(approve(project.ws, run.id, LEAD)).status == "superseded"


def test_check_and_init_take_a_folder(project, lake, tmp_path):
    checks = project.write(
        "../checks.yml", "checks: [allowed_values: {column: shop, values: ['007']}]"
    )
    assert gatepost("check", lake, checks, "--json").json["checks"][0]["violations"] == 1
    assert gatepost("init", lake, "--rules", tmp_path / "new").code == 0


def test_a_delta_table_is_its_latest_version_and_says_which(project, delta):
    assert rows_of(run_on(project, "delta")) == [(4, "007")]
    run = run_on(project, "delta", steps=[{"name": "ok", "checkpoint": {"type": "approval"}}])
    assert ("Delta version of source", "2") in run.hold.evidence.changes
    assert "source at Delta version 2" in project.cli("audit", "--json").out


def test_an_emptied_delta_table_keeps_its_columns(project, delta):
    DeltaTable(delta).delete()
    run = run_on(project, "delta")
    assert (rows_of(run), run.tables["source"].names) == ([], ["n", "shop"])


def write_log(project, protocol, configuration=None, metadata=None, **more):
    """For features that `deltalake` reads and cannot write. The table is `n` in a.parquet."""
    field = {"name": "n", "type": "long", "nullable": True, "metadata": metadata or {}}
    table = {
        "id": "1", "format": {"provider": "parquet", "options": {}}, "partitionColumns": [],
        "schemaString": json.dumps({"type": "struct", "fields": [field]}),
        "configuration": configuration or {},
    }  # fmt: skip
    added = {
        "path": "a.parquet",
        "partitionValues": {},
        "size": (project.folder / "delta/a.parquet").stat().st_size,
        "modificationTime": 1,
        "dataChange": True,
    }
    actions = [{"protocol": protocol}, {"metaData": table}, {"add": added | more}]
    project.write(f"delta/_delta_log/{0:020}.json", "\n".join(map(json.dumps, actions)))


def features(*names):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return versions | {"readerFeatures": names, "writerFeatures": names}


def test_a_delta_table_with_other_names_in_its_files(project):
    put(project.folder / "delta", "a.parquet", **{"col-1": [2, 1]})
    mapped = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"}
    protocol = {"minReaderVersion": 2, "minWriterVersion": 5}
    write_log(project, protocol, {"delta.columnMapping.mode": "name"}, mapped)
    assert rows_of(run_on(project, "delta")) == [(1,), (2,)]


def test_rows_under_a_deletion_vector_are_not_read(project):
    put(path := project.folder / "delta", "a.parquet", n=[10, 11, 12, 13])
    # Delta's magic number, then a roaring bitmap with one container, of the rows 1 and 3.
    vector = struct.pack("<IQI IIHHI HH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 3)
    framed = struct.pack(">BI", 1, len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))
    (path / "deletion_vector_00000000-0000-0000-0000-000000000000.bin").write_bytes(framed)
    place = {"storageType": "u", "pathOrInlineDv": "0" * 20}
    size = {"offset": 1, "sizeInBytes": len(vector), "cardinality": 2}
    stats = json.dumps({"numRecords": 4})
    write_log(project, features("deletionVectors"), deletionVector=place | size, stats=stats)
    assert rows_of(run_on(project, "delta")) == [(10,), (12,)]


@pytest.mark.parametrize("feature", ["catalogManaged", "notYetInvented"])
def test_a_delta_table_whose_log_is_not_the_whole_truth_is_refused(project, feature):
    put(project.folder / "delta", "a.parquet", n=[1])
    write_log(project, features(feature))
    assert "uses a feature" in failure_of(run_on(project, "delta"))


def test_a_delta_folder_is_never_read_as_plain_parquet(project, delta, monkeypatch):
    assert "is a Delta table" in failure_of(run_on(project, "delta/shop=007"))
    project.write("sales.yml", "feed: {folder: delta, files: '*/*.parquet', settle_seconds: 0}")
    assert "is a Delta table" in project.cli("run", "sales").err
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "[delta]" in failure_of(run_on(project, "delta"))


def test_a_damaged_delta_log_is_refused(project, delta):
    (delta / f"_delta_log/{2:020}.json").write_text('{"add": ')
    assert "it is damaged" in failure_of(run_on(project, "delta"))


@pytest.mark.slow
def test_lakes_in_a_bucket(project, lake, delta, bucket):
    DeltaTable(delta).create_checkpoint()
    write_deltalake(delta, pa.table({"n": [5], "shop": ["a b"]}), mode="append")
    for name, folder in (("lake", lake), ("delta", delta)):
        for path in folder.rglob("*"):
            if path.is_file():
                # The emulator of Cloud Storage cannot take an empty file, such as `_SUCCESS`.
                bucket.put(f"{name}/{path.relative_to(folder)}", path.read_bytes() or b"\n")
    assert rows_of(run_on(project, f"{bucket.url}/lake")) == LAKE_ROWS
    assert rows_of(run_on(project, f"{bucket.url}/delta/")) == [(4, "007"), (5, "a b")]
    assert "is a Delta table" in failure_of(run_on(project, f"{bucket.url}/delta/shop=007"))


def test_a_feed_keeps_its_partition_columns(project):
    put(inbox := project.folder / "inbox", "day=2026-12-30/shop=007/part-0.parquet", n=[1])
    put(inbox, "day=2026-12-30/shop=7/part-0.parquet", n=[2])
    feed = {
        "folder": "inbox",
        "files": "day={date}/*/*.parquet",
        "settle_seconds": 0,
        "since": "2026-12-30",
    }
    project.write(
        "sales.yml", json.dumps({"feed": feed, "steps": [{"name": "out", "output": "out.csv"}]})
    )
    assert project.cli("run", "sales").code == 0
    assert project.output("out.csv") == [["1", "2026-12-30", "007"], ["2", "2026-12-30", "7"]]
    # The same bytes in another partition are other data.
    (inbox / "day=2026-12-30/shop=7").rename(inbox / "day=2026-12-30/shop=8")
    assert project.cli("run", "sales", "--json").json["id"] == 2


def lake_feed(project, files="day={date}/*/*.parquet", **more):
    feed = {"folder": "inbox", "files": files, "settle_seconds": 0, "since": "2026-12-30"}
    steps = [{"name": "out", "output": "out.jsonl"}]
    project.write("sales.yml", json.dumps({"feed": feed, "steps": steps, **more}))
    put(project.folder / "inbox", "day=2026-12-30/c=1/a.parquet", n=[1])
    return project.folder / "inbox"


@pytest.mark.parametrize(
    ("files", "other"),
    [
        ("day={date}/*/*.parquet", "day=2026-12-30/c=1/_old.parquet"),
        ("day={date}/*/*.parquet", "day=2026-12-30/_staging/a.parquet"),
        ("day={date}/*/*", "day=2026-12-30/c=1/_SUCCESS"),
        ("day={date}/*/*.parquet", "day=2026-12-30/manifest.json"),
        ("day={date}/*/*.parquet", "day=2026-12-31/c=1/_temporary/0/a.parquet"),
        ("day={date}/c=1/*.parquet", "day=2026-12-30/c=2/a.parquet"),
        ("day={date}/*/a*.parquet", "day=2026-12-30/c=1/b.parquet"),
        ("day=*/*/*.parquet", "archive/day=2026-12-29/c=1/a.parquet"),
    ],
)
def test_a_feed_passes_over_what_is_not_its_rows(project, files, other):
    put(lake_feed(project, files, columns={"c": "text"}), other, n=[666])
    assert project.cli("run", "sales").code == 0
    assert json.loads((project.folder / "out.jsonl").read_text()) == {
        "n": 1, "day": "2026-12-30", "c": "1",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ("day=2026-12-30/c=2/_temporary/0/a.parquet", "still being written"),
        ("day=2026-12-30/_temporary/0/a.parquet", "still being written"),
        ("day=2026-12-30/c=2/h=1/a.parquet", "such as day=2026-12-30/c=2/h=1/a.parquet"),
        ("day=2026-12-30/c=3/000000_0", "rows would be lost"),
        ("day=2026-12-30/c=3/a.parquet.gzip", "rows would be lost"),
        ("day=2026-12-30/a.parquet", "rows would be lost"),
        ("_spark_metadata/0", "a Spark stream"),
    ],
)
def test_a_feed_never_publishes_part_of_a_partition(project, other, said):
    put(inbox := lake_feed(project), other, n=[2])
    assert said in project.cli("run", "sales").err
    assert not (project.folder / "out.jsonl").exists()
    (inbox / other).unlink()
    assert project.cli("run", "sales", "--batch", "2026-12-30").code == 0


def test_a_slow_copy_leaves_its_delta_version_in_the_audit_trail(project, delta, monkeypatch):
    capture = start._capture
    monkeypatch.setattr(start, "_SHOWN_AFTER_SECONDS", -1)
    monkeypatch.setattr(start, "_capture", lambda *given: given[-1]() or capture(*given))
    run_on(project, "delta")
    assert "source at Delta version 2" in project.cli("audit", "--run", 1).out
