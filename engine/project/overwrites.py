"""Finds outputs that would wipe out what their own pipeline reads, or has just published."""

from collections.abc import Iterator
from pathlib import Path

from gatepost.engine.connectors import filesystem
from gatepost.engine.connectors.definition import Source, table_parts
from gatepost.engine.controls.file_names import holds_time
from gatepost.engine.errors import GatepostError
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.project.steps import Output


def overwrites(folder: Path, pipeline: Pipeline) -> Iterator[tuple[int, str]]:
    """Yields the index of each such step, and the complaint."""
    sources = [source for source in (pipeline.source, *pipeline.inputs.values()) if source]
    read = {place_of(folder, source) for source in sources}
    written: dict[str, str] = {}
    for index, step in enumerate(pipeline.steps):
        if not (output := step.output):
            continue
        place = place_of(folder, output)
        # A folder is read with all that is inside it.
        is_read = any(f"{place}/".startswith(f"{source}/") for source in read)
        if output.path and (is_read or is_delivery(folder, pipeline, output.path)):
            yield index, "this would overwrite a file that it reads. Write to another place."
        elif place in written and output.mode != "append":
            yield (
                index,
                f'this would wipe out what "{written[place]}" writes. Give each its own place.',
            )
        written.setdefault(place, step.name)


def _file(folder: Path, path: str) -> str:
    """Returns one text for all the paths that lead to the same file."""
    try:
        return filesystem.identity(filesystem.locate(folder, path))
    except GatepostError:
        return path


def place_of(folder: Path, where: Source | Output) -> str:
    if where.path:
        return _file(folder, where.path)
    return table_place(where.database, where.table)


def table_place(database: str | None, table: str | None) -> str:
    """Returns one text for all the spellings of a table, with or without its database's name."""
    parts = [part if exact else part.lower() for part, exact in table_parts(table or "")]
    return f"{database} {['public', *parts][-2:]}"


def is_delivery(folder: Path, pipeline: Pipeline, path: str) -> bool:
    """Whether the feed would take this output for a delivered file."""
    if not (feed := pipeline.feed):
        return False
    root = _file(folder, feed.folder).rstrip("/") + "/"
    batch = "2027-01-04T0600" if holds_time(feed.date_format) else "2027-01-04"
    name = _file(folder, path.replace("{date}", batch).replace("{run}", "1"))
    return name.startswith(root) and any(
        pattern.batch_of(name.removeprefix(root)) is not None for pattern in feed.patterns.values()
    )
