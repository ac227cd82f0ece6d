"""The result of an import: new pipelines, and a list of what could not be converted."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain, count

from pydantic import ValidationError

from gatepost.engine.checks.registry import CHECKS
from gatepost.engine.config.messages import complaints
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.english import as_sentence
from gatepost.engine.errors import GatepostError

STEP = "quality"
OWN_TABLE = ("input", "source")
"""The names by which a check can read the table that it checks."""
_RESERVED = ("gatepost", STEP, *OWN_TABLE)


class Unconvertible(GatepostError):
    """A test cannot be converted. The message is a clause that says why."""


@dataclass(frozen=True)
class Remark:
    """Why a test was not converted, or how its check differs from it."""

    test: str
    pipeline: str | None
    reason: str


class UniqueNames:
    """Numbers a name that was given out before, as in `orders_2`.

    Some disks ignore case, and an input's name has `_` for `-`, so those make no difference.
    """

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, name: str) -> str:
        for candidate in chain([name], (f"{name}_{number}" for number in count(2))):
            if (key := candidate.lower().replace("-", "_")) not in self._taken:
                break
        self._taken.add(key)
        return candidate


@dataclass
class NewPipeline:
    name: str
    source: Raw | str
    columns: dict[str, Raw] = field(default_factory=dict)
    read: Raw = field(default_factory=dict)
    inputs: dict[str, Raw | str] = field(default_factory=dict)
    checks: list[Raw] = field(default_factory=list)
    timezone: str | None = None
    _ids: UniqueNames = field(default_factory=UniqueNames)

    def add(self, checks: Sequence[Raw], inputs: Mapping[str, Raw | str]) -> None:
        """Adds one test's checks, or none of them if one is not valid."""
        tables = [*OWN_TABLE, *inputs]
        for check in checks:
            [(type_, options)] = check.items()
            try:
                valid = CHECKS[type_].model_validate(options)
                valid.lint(tables, {"date": datetime.now(UTC).date()})
            except ValidationError as error:
                raise Unconvertible(next(iter(complaints(error)))[1]) from None
        for check in checks:
            for options in check.values():
                options["id"] = self._ids.take(options["id"])
        self.checks += checks
        self.inputs.update(inputs)


@dataclass
class Conversion:
    name: str
    """The name of the dbt project or the contract."""
    origin: str
    """What the tests came from, such as `the dbt project shop`."""
    pipelines: list[NewPipeline] = field(default_factory=list)
    converted: int = 0
    not_converted: list[Remark] = field(default_factory=list)
    differences: list[Remark] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the user should know about the whole import."""

    @contextmanager
    def converting(self, test: str, pipeline: str | None) -> Iterator[None]:
        """Counts the test as converted, unless the block raises."""
        try:
            yield
            self.converted += 1
        except GatepostError as error:
            self.leave_out(test, pipeline, error.message)

    def leave_out(self, test: str, pipeline: str | None, reason: str) -> None:
        self.not_converted.append(Remark(test, pipeline, as_sentence(reason)))

    def differs(self, test: str, pipeline: str, reason: str) -> None:
        self.differences.append(Remark(test, pipeline, as_sentence(reason)))


def by_reason(remarks: Iterable[Remark]) -> dict[str, list[Remark]]:
    grouped: dict[str, list[Remark]] = {}
    for remark in remarks:
        grouped.setdefault(remark.reason, []).append(remark)
    return grouped


def plain_name(name: str) -> str:
    """Returns a name that suits a file, and a table in SQL."""
    name = re.sub(r"[^\w-]+", "_", name).strip("_-")[:100] or "table"
    return f"{name}_table" if name.lower() in _RESERVED else name
