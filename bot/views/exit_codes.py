"""The exit codes of commands."""

from collections.abc import Mapping
from typing import Any

PASSED, STOPPED, REFUSED, WAITING = 0, 1, 2, 3


def exit_code(run: Mapping[str, Any]) -> int:
    """Returns a run's exit code.

    It reads the JSON, so that a remote run exits as a local one does.
    """
    status = run["status"]
    # Whoever asked for one batch by name would take 0 for that batch's pass.
    if status == "succeeded" or (status == "idle" and not run["batch"]):
        return PASSED
    if status in ("waiting", "running", "idle"):
        return WAITING
    judged = [step["checks"] for step in run["steps"] if step["checks"]]
    in_error = judged and any(check["status"] == "error" for check in judged[-1])
    return REFUSED if status == "failed" or (status == "paused" and in_error) else STOPPED
