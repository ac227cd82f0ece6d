"""What the benchmarks share: the orders table, its 20 checks, and whole processes timed."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import duckdb

from tests.benchmarks.peers.suite import CONDITIONS, NULLS, RANGES, UNIQUE

HERE = Path(__file__).parent
CACHE = Path(tempfile.gettempdir()) / "gatepost_benchmarks"
CHECKS = [
    {"row_count": {"id": "rows", "at_least": 1}},
    *({"null_percent": {"id": f"null:{c}", "column": c, "less_than": 1}} for c in NULLS),
    *({"unique": {"id": f"unique:{c}", "column": c}} for c in UNIQUE),
    *({"value_range": {"id": f"range:{c}", "column": c, "between": b}} for c, b in RANGES.items()),
    *({"custom": {"id": f"custom:{name}", "sql": sql}} for name, sql in CONDITIONS.items()),
]
REPEATED_KEYS = """
    * REPLACE (hash(order_id % 1000003) >> 34 AS order_id,
               'user' || order_id % (getvariable('n') // 4) || '@example.com' AS customer_email)
"""
"""Each id about n / 1,000,000 times and each address four times, in no useful order."""


def orders(rows, ending, *, repeated_keys=False):
    """Made once, and kept."""
    path = CACHE / f"orders-{rows}{'-repeated' if repeated_keys else ''}.{ending}"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        draft = path.with_stem("draft")
        script = (
            f"SET enable_progress_bar = false; SET VARIABLE n = {rows}; "
            f"{(HERE / 'orders.sql').read_text()} "
            f"COPY (SELECT {REPEATED_KEYS if repeated_keys else '*'} FROM orders) TO '{draft}'"
        )
        duckdb.execute(script)
        draft.rename(path)
    return path


def checks_file():
    CACHE.mkdir(exist_ok=True)
    (path := CACHE / "checks.yml").write_text(json.dumps({"checks": CHECKS}))
    return path


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float
    out: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


# A child's peak memory starts at its parent's, so a small process stands in between.
_STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, _, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
"""


def timed(*command, env=None, before=None):
    settings = os.environ | (env or {})
    settings.pop("PYTHONDONTWRITEBYTECODE", None)
    watched = [sys.executable, "-S", "-c", _STOPWATCH, *map(str, command)]
    lines = subprocess.check_output(
        watched, env=settings, preexec_fn=before, text=True
    ).splitlines()
    return Timed(*map(float, lines[-1].split()), "\n".join(lines[:-1]))


def median(results):
    middle = statistics.median(result.seconds for result in results)
    return Timed(middle, max(result.megabytes for result in results), results[-1].out)


def counts(checks):
    return {
        check["id"]: check["measured" if check["id"] == "rows" else "violations"]
        for check in checks
    }
