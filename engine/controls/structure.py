"""The `structure` control."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from gatepost.engine.config.fields import Count, bind
from gatepost.engine.config.messages import about
from gatepost.engine.controls.base import RunControl
from gatepost.engine.controls.facts import NOT_LOADED, SOURCE, ControlStatus, Finding, RunFacts
from gatepost.engine.controls.feed import DATA
from gatepost.engine.english import count, figure, listing
from gatepost.engine.errors import Unreadable

_UNITS = {"TB": 10**12, "GB": 10**9, "MB": 10**6, "KB": 10**3}
_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?:([KMGT])(I?))?B?")


def _parse_size(value: Any) -> int:
    found = _SIZE.fullmatch(str(value).strip().upper())
    if not found:
        raise ValueError(f'"{value}" is not a size. Write it like 500B, 1KB or 5GB.')
    power = "KMGT".index(found[2]) + 1 if found[2] else 0
    return int(Decimal(found[1]) * (1024 if found[3] else 1000) ** power)


Size = Annotated[int, BeforeValidator(_parse_size), BeforeValidator(bind)]


def _size(size: int) -> str:
    """Writes a size in the largest unit that loses nothing."""
    for unit, factor in _UNITS.items():
        if size >= factor and size * 10 % factor == 0:
            return f"{figure(Decimal(size) / factor)} {unit}"
    return count(size, "byte")


def _at_risk(faults: list[str]) -> Finding:
    more = [f"And {len(faults) - 5:,} more."] if len(faults) > 5 else []
    return Finding(ControlStatus.AT_RISK, " ".join([*faults[:5], *more]))


class Structure(RunControl):
    """The files parse, hold records, and are of the expected size and number."""

    type = "structure"
    format: bool = Field(True, description="Each file is in its expected format, and parses.")
    non_empty: bool = Field(True, description="Each file has bytes, and each part has records.")
    min_size: Size | None = Field(None, description="The least size of a file, such as `1KB`.")
    max_size: Size | None = Field(None, description="The greatest size of a file, such as `5GB`.")
    file_count: Count | None = Field(None, description="The exact number of files in a batch.")
    min_files: Count | None = Field(None, description="The least number of files in a batch.")
    max_files: Count | None = Field(None, description="The greatest number of files in a batch.")

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for low, high in (("min_size", "max_size"), ("min_files", "max_files")):
            least, most = getattr(self, low), getattr(self, high)
            if None not in (least, most) and least > most:
                raise about(low, f"`{low}` is above `{high}`, so no delivery could pass.")
        if self.file_count is not None and (self.min_files, self.max_files) != (None, None):
            raise about("file_count", "give either `file_count`, or `min_files` and `max_files`.")
        return self

    def describe(self) -> str:
        demands = ["parses"] * self.format + ["has records"] * self.non_empty
        for words, size in (("at least", self.min_size), ("at most", self.max_size)):
            demands += [] if size is None else [f"is {words} {_size(size)}"]
        counts = (
            ("exactly", self.file_count),
            ("at least", self.min_files),
            ("at most", self.max_files),
        )
        bounds = [f"{words} {count(n, 'file')}" for words, n in counts if n is not None]
        batch = f", and a batch has {listing(bounds)}" if bounds else ""
        return f"Each file {listing(demands) or 'is there'}{batch}."

    def judge_unopened(self, facts: RunFacts) -> Finding | None:
        too_large = self.max_size is not None and any(f.size > self.max_size for f in facts.files)
        stops = too_large and self.on_fail == "pause"
        return _at_risk(list(self._file_faults(facts))) if stops else None

    def judge(self, facts: RunFacts) -> Finding:
        if faults := [*self._file_faults(facts), *self._content_faults(facts)]:
            return _at_risk(faults)
        if facts.problem:
            return NOT_LOADED
        size = _size(sum(file.size for file in facts.files))
        rows = count(facts.tables[SOURCE].rows, "row")
        return Finding(ControlStatus.HEALTHY, f"{count(len(facts.files), 'file')}, {size}, {rows}.")

    def _file_faults(self, facts: RunFacts) -> Iterator[str]:
        found = len(facts.files)
        has = f"The batch has {count(found, 'file')}"
        if self.file_count is not None and found != self.file_count:
            yield f"{has} against {self.file_count:,} expected."
        if self.min_files is not None and found < self.min_files:
            yield f"{has} against at least {self.min_files:,} expected."
        if self.max_files is not None and found > self.max_files:
            yield f"{has} against at most {self.max_files:,} expected."
        for file in facts.files:
            size = f"{file.name} is {_size(file.size)}"
            if self.non_empty and not file.size:
                yield f"{file.name} is empty (0 bytes)."
            elif self.min_size is not None and file.size < self.min_size:
                yield f"{size} against at least {_size(self.min_size)} expected."
            elif self.max_size is not None and file.size > self.max_size:
                yield f"{size} against at most {_size(self.max_size)} expected."

    def _content_faults(self, facts: RunFacts) -> Iterator[str]:
        if self.non_empty and not all(file.size for file in facts.files):
            return
        if self.format and isinstance(facts.problem, Unreadable):
            yield facts.problem.message
        if self.non_empty and not facts.problem:
            for part in dict.fromkeys(file.part for file in facts.files):
                if not facts.tables[SOURCE if part == DATA else part].rows:
                    names = listing(file.name for file in facts.files if file.part == part)
                    yield f"There are no records in {names}."
