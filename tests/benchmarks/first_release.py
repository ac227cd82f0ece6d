"""`gatepost check` on JSON Lines and xlsx, against version 0.1.0, as whole processes in turns.

python -m tests.benchmarks.first_release [ROUNDS]

It needs the project's git history, from which it takes that version.
"""

import json
import subprocess
import sys

from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import SourceFile, read_table
from gatepost.engine.tables.writer import write_table
from tests.benchmarks.measuring import CACHE, HERE, checks_file, counts, median, orders, timed

RELEASE = "f6ace24"
ROOT = HERE.parent.parent


def released():
    folder = CACHE / RELEASE
    if not folder.exists():
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def workbook(rows):
    path, source = CACHE / f"orders-{rows}.xlsx", orders(rows, "parquet")
    if not path.exists():
        table = read_table([SourceFile(source, source.name)], ReadOptions(), {}, CACHE / "table")
        write_table(table, draft := path.with_stem("draft"), path.name)
        draft.rename(path)
    return path


def main(rounds):
    # That version's packages were `bot` and `engine`. -P keeps out those of the working folder.
    programs = ("gatepost", ROOT / "src"), ("bot", released())

    def lap(data):
        arguments = "check", data, checks_file(), "--json"
        return [
            timed(sys.executable, "-P", "-m", package, *arguments, env={"PYTHONPATH": str(tree)})
            for package, tree in programs
        ]

    # This one only warms the caches.
    lap(orders(1_000, "jsonl"))
    print("| File | Now | Version 0.1.0 | Times as fast |")
    for data in orders(1_000_000, "jsonl"), workbook(100_000):
        now, then = map(median, zip(*(lap(data) for _ in range(rounds)), strict=True))
        assert counts(json.loads(now.out)["checks"]) == counts(json.loads(then.out)["checks"])
        print(f"| {data.name} | {now} | {then} | {then.seconds / now.seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
