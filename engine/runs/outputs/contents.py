"""Names what a step publishes, and makes the file that it writes or attaches."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePath

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.plan import KeptFile
from gatepost.engine.history.records import Run
from gatepost.engine.project.step_kinds import Publication
from gatepost.engine.tables.engines import as_one_file
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.formats import PACKED, format_of
from gatepost.engine.tables.table import Table
from gatepost.engine.tables.writer import write_sheets, write_table
from gatepost.engine.workspace import Workspace


def dated(template: str, run: Run) -> str:
    """Fills in `{date}`, with its time of day, so that one day's batches stay apart."""
    return template.replace("{date}", (run.batch or run.plan.day).replace(":", ""))


def filled(template: str, run: Run) -> str:
    return dated(template, run).replace("{run}", str(run.id))


def place_of(run: Run, position: int) -> str:
    """Returns where this step publishes, in words."""
    work = run.definition(position).work
    assert isinstance(work, Publication)
    return work.place(partial(filled, run=run))


def _original(run: Run) -> KeptFile:
    files = run.plan.inputs[SOURCE]
    if len(files) > 1:
        raise GatepostError(f"`original` needs one delivered file, but there are {len(files)}.")
    if files[0].from_folder:
        raise GatepostError("A folder has no original file to pass on. Remove `original`.")
    if any(step.quarantine for step in run.steps):
        raise GatepostError(
            "`original` would let the quarantined rows out. Remove it, or use `on_fail: pause`."
        )
    return files[0]


def _require_same_format(run: Run, name: str) -> None:
    """Stops the delivered bytes from going out under the ending of another format."""
    delivered = _original(run).name
    wanted = _stored_as(name, ReadOptions())
    names_a_format = wanted != "text" or name.lower().endswith((".csv", ".tsv", ".tab"))
    actual = _stored_as(delivered, run.plan.pipeline.read_options(SOURCE))
    same_ending = PurePath(name).suffix.lower() == PurePath(delivered).suffix.lower()
    if names_a_format and wanted != actual and not same_ending:
        raise GatepostError(
            f"`original` would write the delivered {actual} file as {PurePath(name).name}, whose "
            "ending names another format. Change the ending, or remove `original` to convert it."
        )


def _stored_as(name: str, options: ReadOptions) -> str:
    if (ending := PurePath(name.lower()).suffix) in PACKED:
        return ending[1:]
    form = format_of(name, options)
    return "text" if form in ("csv", "tsv", "fixed") else form


def content_of(ws: Workspace, run: Run, position: int, name: str, scratch: Path) -> Path:
    """Returns the file that goes out: the delivered one, or one that is written in `scratch`."""
    if run.definition(position).passes_original:
        _require_same_format(run, name)
        return ws.files.path(_original(run).digest)
    write_output(run, position, run.tables_before(position), scratch / "content", name)
    return scratch / "content"


def write_output(
    run: Run, position: int, tables: Mapping[str, Table], into: Path, name: str
) -> None:
    """Writes the file that this step makes of these tables."""
    if sheets := run.definition(position).sheets:
        write_sheets({title: tables[table] for title, table in sheets.items()}, into, name)
    else:
        write_table(as_one_file(tables["input"], into.with_name(f"{into.name}-whole")), into, name)


def file_name(run: Run, position: int) -> str:
    """Returns the name of the file that this step writes or attaches."""
    send = run.definition(position).send
    if send is None:
        return PurePath(place_of(run, position)).name
    ending = "xlsx" if send.sheets else "csv"
    default = _original(run).name if send.original else f"{run.pipeline}-{{date}}.{ending}"
    return PurePath(filled(send.file or default, run)).name
