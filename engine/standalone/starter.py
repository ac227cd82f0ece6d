"""Writes a first project for a user's own file."""

import os
import re
import shlex
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path, PurePath

from pydantic import ValidationError

from gatepost.engine.config.messages import complaints
from gatepost.engine.config.yaml_text import comment, flow
from gatepost.engine.connectors import filesystem
from gatepost.engine.english import count, listing
from gatepost.engine.errors import Refused, Unreadable
from gatepost.engine.project.settings import SETTINGS_FILE
from gatepost.engine.scratch import scratch_folder
from gatepost.engine.standalone.check_file import local_file
from gatepost.engine.standalone.profile import (
    MOST_EMPTY_PERCENT,
    Facts,
    FileProfile,
    profile,
    read_options,
)
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.formats import PACKED, NeedsOptions

_SETTINGS = """\
# The project. Every other .yml file in this folder is a pipeline.
name: {name}
timezone: UTC               # for schedules and deadlines, such as America/New_York
# channel: "#data-ops"      # where notices go in Slack, in quotes

# Who may run, approve and release. Add `email: you@example.com` to be found in Slack.
members:
  owner: {{role: admin}}
"""
_NEXT_STEPS = """\

  # To publish the checked table once somebody has approved it:
  # - name: sign-off
  #   checkpoint: {{type: approval}}
  # - name: publish
  #   output: out/{name}.csv
"""


@dataclass(frozen=True)
class Starter:
    pipeline: str
    written: list[Path]
    rows: int
    notes: list[str]
    """What the user should still decide."""


def write_starter(data: str, folder: Path, stated: Mapping[str, str]) -> Starter:
    """Adds a pipeline for `data`, and the settings if there are none. Overwrites nothing."""
    try:
        ReadOptions.model_validate(read_options(stated))
    except ValidationError as error:
        found = (
            f"{' '.join(['--read', *map(str, place[:1])])}: {text}"
            for place, text in complaints(error)
        )
        raise Refused("\n".join(found)) from None
    location = filesystem.locate(Path(), data)
    name = _pipeline_name(location)
    pipeline, settings = folder / f"{name}.yml", folder / SETTINGS_FILE
    if os.path.lexists(pipeline):
        raise Refused(f"{pipeline} exists already. Move it, or choose another folder with --rules.")

    with scratch_folder() as scratch:
        try:
            seen = profile(local_file(data, scratch), stated, scratch)
        except Unreadable as error:
            hint = "`init` takes any `read` option as --read NAME=VALUE"
            if isinstance(error, NeedsOptions):
                pairs = (shlex.quote(f"{k}={v}") for k, v in {**stated, **error.options}.items())
                hint += f", most likely: --read {' --read '.join(pairs)}"
            else:
                hint += "."
            raise Unreadable(f"{error.message} {hint}", detail=error.detail) from None

    texts = {pipeline: "\n".join(_pipeline(source_path(location, folder), seen)) + "\n"}
    texts[pipeline] += _NEXT_STEPS.format(name=name)
    if not os.path.lexists(settings):
        texts[settings] = first_settings(name)
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    return Starter(name, sorted(texts), seen.rows, list(_notes(seen)))


def first_settings(name: str) -> str:
    return _SETTINGS.format(name=flow(name.replace("-", " ").capitalize()))


def _pipeline_name(location: str) -> str:
    path = PurePath(location.lower())
    stem = PurePath(path.stem).stem if path.suffix in PACKED else path.stem
    name = "-".join(re.findall(r"\w+", unicodedata.normalize("NFC", stem)))[:60]
    return name if name and f"{name}.yml" != SETTINGS_FILE else "data"


def source_path(location: str, folder: Path) -> str:
    """Relative where the file is near the project, so that the two can move together."""
    if filesystem.is_remote(location):
        return location
    relative = os.path.relpath(location, folder.resolve())
    if relative.startswith("~"):
        return f"./{relative}"
    return location if relative.startswith("../../") else relative


def _notes(seen: FileProfile) -> Iterator[str]:
    if not seen.rows:
        yield "The file has no rows, so its types are unknown and the row count will fail."
    yield from (facts.column.ambiguity for facts in seen.columns if facts.column.ambiguity)
    if proposal := _placeholder_note(seen):
        yield proposal
    if seen.left_out:
        yield str(seen.left_out)
    if seen.widths:
        widths = ",".join(f"column_{n}:{width}" for n, width in enumerate(seen.widths, 1))
        yield (
            "Its lines are read as one column, and they look fixed-width. If they are, name the "
            f"columns and run `init` again with: --read widths={widths}"
        )


def _placeholders(seen: FileProfile) -> list[str]:
    return sorted({text for facts in seen.columns for text in facts.placeholders})


def _placeholder_note(seen: FileProfile) -> str | None:
    names = [facts.name for facts in seen.columns if facts.placeholders]
    if not names:
        return None
    texts = listing((f'"{text}"' for text in _placeholders(seen)), "or")
    return (
        f"In {listing(names)}, {texts} counts as text, as NA does for Namibia. "
        "If it means empty, list it in `empty_values` under `read`."
    )


def _pipeline(source: str, seen: FileProfile) -> Iterator[str]:
    yield f"# A first pipeline, made from a file of {count(seen.rows, 'row')}. Edit it freely."
    yield '# schedule: "0 6 * * 1-5"   # for `gatepost serve`: at 06:00, Monday to Friday'
    yield f"source: {flow(source)}"
    yield from _read(seen)
    yield "\n# The registered schema. A missing column or a value that does not fit fails the run."
    yield "columns:"
    for facts in seen.columns:
        if facts.column.ambiguity:
            yield from comment(facts.column.ambiguity, "  ")
        type_ = "id" if facts is seen.key and seen.key_is_unique else facts.type
        entry = f"  {flow(facts.name)}: "
        yield entry + (type_ or "{}   # must be there; its values decide its type")
    yield from _control_totals(seen)
    yield "\nsteps:"
    yield "  - name: quality"
    yield "    data_check:"
    yield "      on_fail: pause        # or flag, or quarantine"
    yield "      checks:"
    yield "        - row_count: {at_least: 1}"
    if seen.key:
        column = flow(seen.key.name)
        yield f"        - null_percent: {{column: {column}, less_than: {MOST_EMPTY_PERCENT}}}"
    if seen.main_number:
        column, (low, high) = flow(seen.main_number.name), _bounds(seen.main_number)
        yield "        # Wide bounds around what the file holds. Tighten them to what is plausible."
        yield f"        - value_range: {{column: {column}, between: [{low}, {high}]}}"


def _control_totals(seen: FileProfile) -> Iterator[str]:
    if seen.control_totals:
        yield "\n# The file states these figures about itself, and they hold for it."
        yield "controls:"
        yield f"  - completeness: {flow(seen.control_totals)}"


def _read(seen: FileProfile) -> Iterator[str]:
    options, note = read_options(seen.read), _placeholder_note(seen)
    if not (options or note):
        return
    yield ""
    if options:
        yield "# How to read it. These hold for later files too, which may not show them."
        yield "read:"
        yield from (f"  {key}: {flow(value)}" for key, value in options.items())
    if note:
        yield from comment(note, "  " if options else "")
        proposal = f"empty_values: {flow([*options.get('empty_values', ()), *_placeholders(seen)])}"
        yield f"  # {proposal}" if options else f"# read: {{{proposal}}}"


def _bounds(facts: Facts) -> tuple[int, int]:
    """Zero, or the first power of ten that is at least twice as far out as any value."""
    assert facts.span
    low, high = facts.span
    if facts.type == "percentage" and low >= 0 and high <= 100:
        return 0, 100

    def beyond(value: Decimal) -> int:
        return int(10 ** max((2 * abs(value)).adjusted() + 1, 1))

    return -beyond(low) if low < 0 else 0, beyond(high) if high >= 0 else 0
