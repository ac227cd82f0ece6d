"""How reading scales in each format, and what its tolerance costs a clean CSV file.

python -m tests.benchmarks.reading [ROWS]

Each reading is a process of its own, so that peak memory is its own. Times leave out start-up.
Ratios compare processor time, which other work on the machine disturbs least.
"""

import importlib
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.sax.saxutils import escape

from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import SourceFile, read_table
from gatepost.engine.tables.session import literal, session
from gatepost.engine.tables.writer import write_table

ORDERS = """
    SELECT range AS id, 'user' || range || '@example.com' AS email,
           ['US', 'DE', 'FR'][1 + range % 3] AS country,
           DATE '2026-01-01' + (range % 365)::INT AS day,
           range % 20 AS quantity, (range * 7919 % 100000 * 0.01)::DECIMAL(18, 2) AS amount,
           CASE WHEN range % 4 = 0 THEN 'Gift wrap, "no" receipt' END AS note
    FROM range({rows})
"""
TYPES = {"id": "BIGINT", "day": "DATE", "quantity": "BIGINT", "amount": "DECIMAL(18, 2)"}
NAMES = ["id", "email", "country", "day", "quantity", "amount", "note"]
WIDTHS = dict(zip(NAMES, (9, 30, 2, 10, 3, 8, 30), strict=True))
SHAPES = {"BIGINT": "0|-?[1-9][0-9]*", "DATE": "[0-9]{4}-[0-9]{2}-[0-9]{2}"}
DECIMAL_SHAPE = r"-?(0|[1-9][0-9]*)(\.[0-9]{1,2})?"
# The slower formats get fewer rows, as real files in them have.
SHARES = {
    "csv": 1,
    "parquet": 1,
    "jsonl": 0.1,
    "fixed": 0.1,
    "json": 0.1,
    "xml": 0.05,
    "xlsx": 0.05,
}
REPEATS = 3


def make(folder, form, rows):
    path, snapshot = folder / f"{rows}.{form}", folder / "made"
    with session(files=[snapshot]) as opened:
        table = opened.save(ORDERS.format(rows=rows), snapshot)
    if form not in ("json", "xml", "fixed"):
        write_table(table, path, path.name)
        return path
    write_table(table, folder / "lines", "lines.jsonl")
    lines = (folder / "lines").read_text().splitlines()
    if form == "json":
        path.write_text("[" + ",\n".join(lines) + "]")
    elif form == "fixed":
        path.write_text("".join(map(as_fixed, lines)))
    else:
        path.write_text(f"<orders>{''.join(map(as_xml, lines))}</orders>")
    return path


def as_xml(line):
    fields = json.loads(line, parse_int=str, parse_float=str).items()
    return f"<order>{''.join(f'<{k}>{escape(v)}</{k}>' for k, v in fields if v)}</order>\n"


def as_fixed(line):
    fields = json.loads(line, parse_int=str, parse_float=str)
    return "".join((fields[name] or "").ljust(width) for name, width in WIDTHS.items()) + "\n"


def gatepost(path, into):
    options = ReadOptions(widths=WIDTHS if path.suffix == ".fixed" else None)
    return read_table([SourceFile(path, path.name)], options, {}, into).rows


def told(path, into, exact):
    """DuckDB, told the layout and the types. With `exact`, it still tests each value's shape."""

    def column(name):
        if name not in TYPES:
            return name
        cast = f"{name}::{TYPES[name]}"
        shape = literal(SHAPES.get(TYPES[name], DECIMAL_SHAPE))
        guarded = f"CASE WHEN NOT regexp_full_match({name}, {shape}) THEN error('') ELSE {cast} END"
        return f"{guarded if exact else cast} AS {name}"

    with session(files=[path, into]) as opened:
        texts = dict.fromkeys(NAMES, "VARCHAR")
        scan = f"read_csv({opened.alias(path)}, auto_detect=false, header=true, columns={texts})"
        return opened.save(f"SELECT {', '.join(map(column, NAMES))} FROM {scan}", into).rows


READERS = {
    "gatepost": gatepost,
    "strict": lambda path, into: told(path, into, exact=True),
    "unchecked": lambda path, into: told(path, into, exact=False),
}


def child(reader, path):
    importlib.import_module("gatepost.engine.tables.reader.storage.stage")
    started, used = time.perf_counter(), time.process_time()
    rows = READERS[reader](path, path.with_name("snapshot"))
    seconds = time.perf_counter() - started
    print(json.dumps([rows, time.process_time() - used, peak_megabytes(), seconds]))


def peak_megabytes():
    # On Linux, getrusage would report the parent's peak if that was higher.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(reader, path, rows):
    command = [sys.executable, "-m", __spec__.name, reader, str(path)]
    read, *figures = json.loads(subprocess.check_output(command))
    assert read == rows
    return figures


def main(most):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print("| Format | Rows | Seconds | CPU | MB | At ten times the rows: time | memory |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for form, share in SHARES.items():
            rows = int(most * share)
            small, large = (
                measure("gatepost", make(folder, form, n), n) for n in (rows // 10, rows)
            )
            growth = " | ".join(f"{b / a:.1f}x" for a, b in zip(small[:2], large[:2], strict=True))
            cpu, megabytes, seconds = large
            print(f"| {form} | {rows:,} | {seconds:.2f} | {cpu:.2f} | {megabytes:.0f} | {growth} |")

        clean = folder / f"{most}.csv"
        rounds = [[measure(reader, clean, most)[0] for reader in READERS] for _ in range(REPEATS)]
        ours, strict, unchecked = map(statistics.median, zip(*rounds, strict=True))
        print(f"\nA clean CSV file of {most:,} rows, median of {REPEATS}: {ours:.2f} CPU s")
        print(f"Told the layout and types, values tested: {strict:.2f} s ({ours / strict:.2f}x)")
        print(f"The same, values not tested: {unchecked:.2f} s ({ours / unchecked:.2f}x)")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        child(sys.argv[1], Path(sys.argv[2]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 2_000_000)
