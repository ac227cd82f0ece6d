"""What users can say about a feed."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from engine.feeds.patterns import DATE, Pattern, check_date_format, check_pattern
from engine.project.fields import Count, Definition, Text, bind
from engine.tables.options import ReadOptions

DATA = "data"
"""The part that becomes the source."""
FilePattern = Annotated[Text, AfterValidator(check_pattern)]


def _iso_date(value: Any) -> Any:
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(f'"{value}" is no date. Write one such as 2027-01-04.') from None


Day = Annotated[date, BeforeValidator(_iso_date), BeforeValidator(bind)]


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

    folder: Text = Field(description="A local folder, or an `s3://`, `az://` or `abfs://` one.")
    files: Part | None = Field(None, description="The files' name, such as `claims_{date}.csv`.")
    parts: dict[str, Part] | None = Field(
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
    poll_seconds: Count = Field(30, ge=1, le=86400, description="The time between two looks.")

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if (self.files is None) == (self.parts is None):
            raise ValueError("give either `files`, such as claims_{date}.csv, or `parts`.")
        if DATA not in self.all_parts:
            raise ValueError("one of the `parts` must be called `data`: it becomes the source.")
        if taken := {"source", "input"} & {*self.all_parts}:
            raise ValueError(f'a part cannot be called "{min(taken)}". Choose another name.')
        names = [part.path for part in self.all_parts.values()]
        names += [self.done_marker] if self.done_marker else []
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

    def pattern(self, text: str) -> Pattern:
        return Pattern(text, self.date_format)
