"""What users can say about a feed."""

import re
from datetime import date
from functools import cached_property
from os.path import commonprefix
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gatepost.engine.config.fields import Count, Definition, Text, bind
from gatepost.engine.controls.file_names import (
    DATE,
    FileNamePattern,
    check_date_format,
    check_pattern,
)
from gatepost.engine.tables.options import ReadOptions

DATA = "data"
"""The part that becomes the source."""
MARKER = ""
"""Stands for the done marker where a part's name is expected."""
Resend = Literal["ask", "newest", "combine"]

FilePattern = Annotated[Text, AfterValidator(check_pattern)]


def _iso_date(value: Any) -> Any:
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(f'"{value}" is not a date. Write it like 2027-01-04.') from None


Day = Annotated[
    date,
    Field(ge=date(1900, 1, 1), le=date(2200, 1, 1)),
    BeforeValidator(_iso_date),
    BeforeValidator(bind),
]


def _check_folder(folder: str) -> str:
    if DATE in folder or "*" in folder:
        raise ValueError(
            'put {date} and * in `files`, which may hold folders: "{date}/claims.csv".'
        )
    return folder


class Part(Definition):
    """One kind of file in a batch. A bare pattern is short for `{path: pattern}`."""

    path: FilePattern = Field(description="The files' name, with `{date}` and `*` allowed.")
    read: ReadOptions | None = Field(None, description="Default: the pipeline's `read`.")

    @model_validator(mode="before")
    @classmethod
    def _from_pattern(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Feed(Definition):
    """Files that somebody delivers to a folder."""

    folder: Annotated[Text, AfterValidator(_check_folder)] = Field(
        description="A local folder, or an `s3://`, `az://`, `gs://` or `sftp://` one."
    )
    files: Part | None = Field(None, description="The files' name, such as `claims_{date}.csv`.")
    parts: dict[Text, Part] | None = Field(
        None, description="Several files that make one batch, by name. `data` is the source."
    )
    date_format: Annotated[Text, AfterValidator(check_date_format)] = Field(
        "%Y-%m-%d", description="How names spell `{date}`. It may hold a time of day."
    )
    settle_seconds: Count = Field(
        30, le=86400, description="How long files must stay unchanged before they are read."
    )
    done_marker: FilePattern | None = Field(
        None, description="A file that the sender writes last. It replaces the settling time."
    )
    since: Day | None = Field(
        None, description="The first business date to run. Default: a week before the first look."
    )
    resend: Resend = Field(
        "ask",
        description="When a published batch comes again under other file names: pause for a "
        "person, take only the new files, or add them to those that were published.",
    )
    poll_seconds: Count = Field(30, ge=1, le=86400, description="The time between two looks.")

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if (self.files is None) == (self.parts is None):
            raise ValueError("give either `files`, such as claims_{date}.csv, or `parts`.")
        if DATA not in self.all_parts:
            raise ValueError("one of the `parts` must be called `data`: it becomes the source.")
        if taken := {"source", "input"} & {*self.all_parts}:
            raise ValueError(f'a part cannot be called "{min(taken)}". Choose another name.')
        names = [pattern.text for pattern in self.patterns.values()]
        if len({*names}) < len(names):
            raise ValueError("each part, and the done marker, needs a file name of its own.")
        if not self.dated and any(DATE in name for name in names):
            raise ValueError("put {date} in the `data` part's name too, or in no name.")
        if self.dated and not all(DATE in name for name in names):
            raise ValueError("put {date} in the name of every part and of the done marker.")
        return self

    @property
    def all_parts(self) -> dict[str, Part]:
        return {DATA: self.files} if self.files else self.parts or {}

    @property
    def dated(self) -> bool:
        return DATE in self.all_parts[DATA].path

    def part_options(self, part: str) -> ReadOptions | None:
        return self.all_parts[part].read

    @cached_property
    def patterns(self) -> dict[str, FileNamePattern]:
        """By part, with the done marker's under `MARKER`."""
        texts = {name: part.path for name, part in self.all_parts.items()}
        texts |= {MARKER: self.done_marker} if self.done_marker else {}
        return {name: FileNamePattern(text, self.date_format) for name, text in texts.items()}

    @cached_property
    def depth(self) -> int:
        """How many levels of folders hold its files."""
        return max(p.name_for("2000-01-01").count("/") for p in self.patterns.values()) + 1

    @cached_property
    def prefix(self) -> str:
        """What the names of all its files begin with."""
        openings = [re.split(r"[*{]", pattern.text)[0] for pattern in self.patterns.values()]
        return commonprefix(openings)  # noqa: RUF071 - names are compared by their letters
