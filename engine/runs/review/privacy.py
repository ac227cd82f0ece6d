"""What members are told in place of cells that cannot be masked one by one."""

from gatepost.engine.history.records import Run
from gatepost.engine.history.todays_marks import Privacy
from gatepost.engine.workspace import Workspace


def why_all_masked(ws: Workspace, run: Run) -> str | None:
    if Privacy.of(ws, run.pipeline, run.plan).today:
        return None
    return (
        f"Every value is masked, because {run.pipeline}.yml has a mistake or is gone, so it is "
        "not known which columns are private."
    )


def error_detail(ws: Workspace, run: Run) -> str | None:
    """Returns a failure's own words, unless a column is private: they cannot be masked."""
    if not run.detail:
        return None
    privacy = Privacy.of(ws, run.pipeline, run.plan)
    if not privacy.has_private:
        return run.detail
    why = "has private columns" if privacy.today else "cannot be read, and may have private columns"
    return f"The error's own words are withheld: they may quote a cell, and {run.pipeline} {why}."
