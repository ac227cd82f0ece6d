"""Tells whether a pipeline may be another whose file was renamed. Nothing records a rename."""

from gatepost.engine.workspace import Workspace

_ACTS = (
    "select id from audit indexed by audit_by_pipeline where pipeline = ? "
    "and action in ('run', 'rerun', 'skip', 'suspend') order by id {} limit 1"
)


def is_gone(ws: Workspace, pipeline: str) -> bool:
    return not (ws.folder / f"{pipeline}.yml").exists()


def may_be_former_name(ws: Workspace, old: str, new: str) -> bool:
    """Whether `old` no longer exists, and was last used before `new` was first used."""
    if old == new or not is_gone(ws, old):
        return False
    first = ws.store.value(_ACTS.format("asc"), [new])
    return first is None or (ws.store.value(_ACTS.format("desc"), [old]) or 0) < first
