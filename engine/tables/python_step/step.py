"""The `python` step. It runs in a process of its own, so whatever it does fails that run alone."""

import ast
import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.session import session
from gatepost.engine.tables.spelling import require_distinct_values
from gatepost.engine.tables.table import Table, copy_name, inherit
from gatepost.engine.waits import interruptible

_WORKER = Path(__file__).with_name("worker.py")
_KEPT_OUTPUT = 4000


def script_path(folder: Path, reference: str) -> Path:
    return folder / reference.rpartition(":")[0]


def code_files(script: Path) -> dict[str, Path]:
    """The script and the modules beside it that it imports, by name relative to its folder."""
    found: dict[str, Path] = {}
    waiting = [script]
    while waiting:
        path = waiting.pop()
        name = path.relative_to(script.parent).as_posix()
        if name in found:
            continue
        found[name] = path
        try:
            tree = ast.parse(path.read_bytes())
        except OSError as error:
            raise GatepostError(f"{path} cannot be read: {error.strerror}.") from None
        except (SyntaxError, ValueError) as error:
            raise GatepostError(f"{path} is not valid Python: {error}.") from None
        for node in ast.walk(tree):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and node.module:
                modules = [node.module]
            for top in {module.split(".")[0] for module in modules}:
                waiting += [*script.parent.glob(f"{top}.py"), *script.parent.glob(f"{top}/**/*.py")]
    return found


def run_python(
    reference: str, code: Mapping[str, Path], table: Table, into: Path, timeout: timedelta
) -> Table:
    """Calls the user's function on the table, and returns the table that it made.

    `code` is the run's own copy of what `code_files` found. `into` has its folder to itself.
    """
    require_distinct_values(table, "a `python` step")
    copies = {c.name: copy_name(c.name) for c in table.columns if c.has_copy}
    arguments = [str(table.path), str(into), copies]
    rows = call_worker(reference, code, "transform", arguments, into.parent, timeout)
    with session(files=[into]) as opened:
        made = Table(into, opened.columns(f"FROM {opened.parquet(into)}"), rows)
    return inherit(made, table.columns)


def call_worker(
    reference: str,
    code: Mapping[str, Path],
    job: str,
    arguments: Sequence[object],
    scratch: Path,
    timeout: timedelta,
) -> Any:
    """Has one of the worker's jobs call the user's function, and returns that job's result."""
    file, _, function = reference.rpartition(":")
    names = ("code", "request", "report", "output")
    folder, request, report, output = (scratch / name for name in names)
    for name, copy in code.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(copy.read_bytes())
    request.write_text(json.dumps([job, Path(file).name, function, arguments, str(report)]))
    with (
        output.open("wb") as printed,
        subprocess.Popen(
            [sys.executable, "-P", "-B", _WORKER, request],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        ) as worker,
        interruptible(worker.kill),
    ):
        try:
            exit_code = worker.wait(timeout.total_seconds())
        except subprocess.TimeoutExpired:
            raise GatepostError(
                f"{reference} ran out of time. Speed it up, or raise the pipeline's `timeout`."
            ) from None
        finally:
            worker.kill()
    outcome = json.loads(report.read_text()) if report.exists() else {}
    if "result" not in outcome:
        ending = "was killed, perhaps for lack of memory" if exit_code < 0 else "ended the process"
        problem = outcome.get("problem", f"{ending} (exit code {exit_code})")
        with output.open("rb") as printed_text:
            printed_text.seek(max(0, output.stat().st_size - _KEPT_OUTPUT))
            detail = printed_text.read().decode(errors="replace")
        raise GatepostError(f"{reference} {problem}.", detail=detail or None)
    return outcome["result"]
