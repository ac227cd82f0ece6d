"""Runs a user's Python in a process of its own, for a `python` step or for `prepare`."""

from gatepost.engine.tables.python_step.lineage import passed_on
from gatepost.engine.tables.python_step.prepare import prepared
from gatepost.engine.tables.python_step.step import code_files, run_python, script_path

__all__ = ["code_files", "passed_on", "prepared", "run_python", "script_path"]
