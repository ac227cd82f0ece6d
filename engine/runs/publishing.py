"""The `output` and `send` steps. Old data never replaces new, and nobody sees half a file."""

from pathlib import Path, PurePath

from engine import storage
from engine.controls.facts import SOURCE
from engine.errors import GatepostError
from engine.notices.posting import Audience, Content, post
from engine.runs import audit
from engine.runs.changes import hold_files, require_running, set_step
from engine.runs.endings import got_past, supersede
from engine.runs.people import GATEPOST
from engine.runs.plan import KeptFile
from engine.runs.records import Run
from engine.store.database import Row
from engine.tables.writing import write_table
from engine.wording import count, listing
from engine.workspace import Workspace

LARGEST_ATTACHMENT = 18_000_000
"""Encoded for mail, this stays under the 25 MB that most servers take."""


def _filled(template: str, run: Run) -> str:
    return template.replace("{date}", run.plan.day).replace("{run}", str(run.id))


def destination_of(run: Run, position: int) -> str | None:
    step = run.definition(position)
    if step.send:
        return f"{listing(step.send.to)} by email"
    return _filled(step.output.path, run) if step.output else None


def _original(run: Run) -> KeptFile:
    files = run.plan.inputs[SOURCE]
    if len(files) > 1:
        raise GatepostError(f"`original` needs one delivered file, but there are {len(files)}.")
    if any(step.quarantine for step in run.steps):
        raise GatepostError(
            "`original` would let the quarantined rows out. Remove it, or use `on_fail: pause`."
        )
    return files[0]


def _content(ws: Workspace, run: Run, position: int, original: bool, name: str, into: Path) -> Path:
    if original:
        return ws.files.path(_original(run).digest)
    write_table(run.tables_before(position)["input"], into, name)
    return into


def _is_older(run: Run, held: Row) -> bool:
    if run.batch and held["batch"] and run.batch != held["batch"]:
        return bool(run.batch < held["batch"])
    return bool(run.captured < held["captured"])


def publish(ws: Workspace, run: Run, position: int) -> None:
    output, path = run.definition(position).output, destination_of(run, position)
    assert output and path
    location, store = storage.locate(ws.folder, path), ws.store
    with ws.files.scratch() as scratch, ws.lock(f"destination:{location}"):
        key = _key(ws, location)
        held = store.row("select * from destinations where location = ?", [key])
        if held and _is_older(run, held):
            with store.transaction():
                require_running(ws, run)
                newer = f"run {held['run']}" + (f", batch {held['batch']}" if held["batch"] else "")
                supersede(ws, run, f"{path} holds newer data ({newer}), so nothing was written.")
            return
        file = _content(ws, run, position, output.original, path, scratch / "output")
        with storage.staged(file, location) as reveal:
            # Recorded first: after a crash the record may be ahead of the file, never behind it.
            with store.transaction():
                require_running(ws, run)
                store.put(
                    "destinations", location=key, batch=run.batch, captured=run.captured, run=run.id
                )
                store.update("steps", {"run": run.id, "position": position}, destination=path)
            try:
                reveal()
            except GatepostError:
                store.update("steps", {"run": run.id, "position": position}, destination=None)
                raise
    with store.transaction():
        _finish(ws, run, position, "publish", path)


def _key(ws: Workspace, location: str) -> str:
    """Relative inside the project, so that what it holds is remembered when the project moves."""
    return location.removeprefix(f"{ws.folder.resolve()}/")


def send(ws: Workspace, run: Run, position: int) -> None:
    step, to = run.definition(position).send, destination_of(run, position)
    assert step and to
    default = _original(run).name if step.original else f"{run.pipeline}-{{date}}.csv"
    name = PurePath(_filled(step.file or default, run)).name
    with ws.files.scratch() as scratch:
        file = _content(ws, run, position, step.original, name, scratch / "attachment")
        if (size := file.stat().st_size) > LARGEST_ATTACHMENT:
            raise GatepostError(
                f"{name} has {size:,} bytes, and email takes {LARGEST_ATTACHMENT:,}. "
                "Publish it with an `output` step instead."
            )
        digest = ws.files.keep(file)
    content = Content(name, [step.message] if step.message else [], attachment=(name, digest))
    with ws.store.transaction():
        require_running(ws, run)
        hold_files(ws, run.id, digest)
        audience = Audience(addresses=step.to)
        post(ws, "send", content, audience, pipeline=run.pipeline, run=run.id, position=position)
        _finish(ws, run, position, "send", to)


def _finish(ws: Workspace, run: Run, position: int, action: str, destination: str) -> None:
    table = run.tables_before(position)["input"]
    set_step(ws, run, position, status="done", settled=True, data=table, destination=destination)
    audit.record(ws, GATEPOST, action, run, detail=f"{count(table.rows, 'row')} to {destination}")
    got_past(ws, run, position)
