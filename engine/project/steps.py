"""The steps of a pipeline, as users write them."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from gatepost.engine.checks.base import Check
from gatepost.engine.checks.registry import CHECKS
from gatepost.engine.config.fields import (
    Address,
    Count,
    Definition,
    Duration,
    Function,
    Members,
    Names,
    Notifying,
    Percent,
    Releasable,
    Switchable,
    Text,
    by_type,
    is_channel,
    one_or_many,
)
from gatepost.engine.config.messages import about, invalid
from gatepost.engine.connectors.definition import Located
from gatepost.engine.english import count, listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.project.step_kinds import Publication, Python, Sql, TableJob, Transform
from gatepost.engine.tables.options import ColumnSpec
from gatepost.engine.tables.query import remove_duplicates
from gatepost.engine.tables.table import Table
from gatepost.engine.tables.writer import output_format

Message = Annotated[Text, Field(max_length=2000)]
_LONGEST_SHEET_NAME = 31
_NOT_IN_SHEET_NAMES = re.compile(r"[\\/?*\[\]:\x00-\x1f]|^'|'$")


class RemoveDuplicates(Definition, Transform):
    """Keeps the last of the rows that are alike. Empty equals empty."""

    only: Names | None = Field(None, description="Compare only these columns.")
    except_: Names | None = Field(None, alias="except", description="Compare all but these.")

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if self.only and self.except_:
            raise about("only", "give `only` or `except`, not both.")
        return self

    def make(self, job: TableJob) -> Table:
        only, except_ = self.only or (), self.except_ or ()
        return remove_duplicates(job.tables["input"], only, except_, job.into, job.timeout)

    def depends_on_order(self) -> bool:
        return bool(self.only or self.except_)


class CheckList(Definition):
    checks: tuple[Annotated[Check, by_type(CHECKS, "check")], ...] = Field(
        min_length=1, description="The checks, which share one scan."
    )
    fail_if: Literal["any", "all"] = Field("any", description="How many checks must fail.")

    @model_validator(mode="after")
    def _distinct_ids(self) -> Self:
        seen = set()
        for index, check in enumerate(self.checks):
            if check.id and check.id in seen:
                raise invalid([(("checks", index), f'the id "{check.id}" is used twice.')])
            seen.add(check.id)
        return self


class DataCheck(Releasable, CheckList):
    """Checks the data at one position."""

    on_fail: Literal["pause", "flag", "quarantine"] = Field(
        "pause", description="Stop the run, mark it and go on, or set the bad rows aside."
    )
    max_quarantined: Percent = Field(
        Decimal(10), description="With more than this percent set aside, the run pauses."
    )
    key: Names | None = Field(
        None, description="Columns that name a row, so that it can be accepted or followed up."
    )


def _webhook(address: str) -> str:
    if re.fullmatch(r"env:\w+", address):
        return address
    try:
        parts = urlsplit(address)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme != "https" or not parts.hostname:
        raise ValueError("a webhook is an https:// address, or env:NAME.")
    return address


class Checkpoint(Notifying):
    """Tells people that a run got this far, or waits until they approve it."""

    type: Literal["alert", "approval"] = Field(description="An approval stops the run.")
    message: Message | None = Field(None, description="A note for the reviewer.")
    webhook: Annotated[Text, AfterValidator(_webhook)] | None = Field(
        None, description="An `https://` address to POST to, or `env:NAME`."
    )
    approvers: Members | None = Field(
        None, description="Members and groups who may decide. Default: any with access."
    )
    quorum: Count = Field(1, ge=1, description="How many different people must approve.")
    self_approval: bool = Field(
        True, description="Whether whoever started or released the run may approve it."
    )
    remind_every: Duration | None = Field(None, description="Such as `30m`, `4h` or `2d`.")
    expires_after: Duration | None = Field(None, description="An unanswered request ends the run.")
    compare: Names | None = Field(
        None, description="Columns whose totals are shown against the last approved run."
    )
    key: Names | None = Field(
        None, description="Columns that name a row, by which rows are compared with that run's."
    )

    @model_validator(mode="after")
    def _can_be_answered(self, info: ValidationInfo) -> Self:
        sign_off = {"approvers", "quorum", "self_approval", "remind_every", "expires_after", "key"}
        if self.type == "alert" and (given := sorted(sign_off & self.model_fields_set)):
            raise about(given[0], f"an alert asks nobody, so it cannot have `{given[0]}`.")
        settings = (info.context or {}).get("settings")
        if settings is None or not self.enabled:
            return self
        members = settings.members
        people = settings.expanded(self.approvers or members)
        if self.type == "approval" and self.quorum > len(people):
            raise about(
                "quorum",
                f"it needs {count(self.quorum, 'approval')}, but only {len(people)} may approve. "
                "Add members in gatepost.yml or approvers here, or lower `quorum`.",
            )
        told = settings.expanded(self.recipients(settings.channel))
        if self.notify is None and (info.context or {}).get("has_access"):
            return self
        # Its people find the request in `gatepost status`.
        if self.type == "approval" and settings.is_terminal_only and self.notify != ():
            return self
        reachable = (is_channel(n) or members[n].slack or members[n].mailbox for n in told)
        if not (self.webhook or any(reachable)):
            raise about(
                "notify",
                "this Checkpoint can notify nobody. Give it `notify` (a channel, or a member with "
                "`email` or `slack`) or `webhook`, or set `channel` in gatepost.yml.",
            )
        return self

    def recipients(self, channel: str | None) -> tuple[str, ...]:
        if self.notify is not None:
            return self.notify
        return (channel,) if channel else self.approvers or ()


def _known_placeholders(path: str) -> str:
    if unknown := set(re.findall(r"\{[^{}]*\}", path)) - {"{date}", "{run}"}:
        raise ValueError(f"{min(unknown)} means nothing here. Use {{date}} or {{run}}.")
    return path


def _check_format(name: str) -> None:
    try:
        output_format(name)
    except GatepostError as error:
        raise ValueError(error.message) from None


def _sheet_names(sheets: dict[str, str]) -> dict[str, str]:
    seen = set()
    for name in sheets:
        too_long = len(name.encode("utf-16-le", "replace")) > 2 * _LONGEST_SHEET_NAME
        if too_long or _NOT_IN_SHEET_NAMES.search(name):
            raise ValueError(
                f'Excel cannot call a sheet "{name}". Use at most {_LONGEST_SHEET_NAME} '
                "characters, none of \\ / ? * [ ] : and no apostrophe at either end."
            )
        if name.casefold() in seen:
            raise ValueError(f'two sheets are called "{name}", since Excel ignores case.')
        seen.add(name.casefold())
    return sheets


def _require_workbook(name: str | None, original: bool) -> None:
    if original:
        raise ValueError("give `sheets` or `original`, not both.")
    if not name or output_format(name) != "xlsx":
        raise ValueError("`sheets` needs a file whose name ends in .xlsx.")


FileName = Annotated[Text, AfterValidator(_known_placeholders)]
Sheets = Annotated[dict[Text, Text], Field(min_length=1), AfterValidator(_sheet_names)]
_SHEETS = "For xlsx: each sheet's name, and the step or input whose table it holds."


class Output(Located, Publication):
    """Publishes the table, whole or not at all. A bare path is short for `{path: …}`."""

    path: FileName | None = Field(
        None, description="Its ending sets the format. May hold `{date}` and `{run}`."
    )
    original: bool = Field(False, description="Write the delivered file's own bytes.")
    mode: Literal["replace", "append"] | None = Field(
        None, description="Whether a database's table keeps the rows of other batches."
    )
    sheets: Sheets | None = Field(None, description=_SHEETS)
    shared: bool = Field(False, description="Pipelines with wider `access` may read it.")

    @model_validator(mode="after")
    def _is_one_place(self) -> Self:
        self.require_one_place({"original"}, {"mode"})
        if self.database and not (self.table and self.mode):
            raise ValueError("give the `table`, and `mode: replace` or `mode: append`.")
        if self.path and not self.original:
            _check_format(self.path)
        if self.sheets:
            _require_workbook(self.path, self.original)
        return self

    def place(self, fill: Callable[[str], str]) -> str:
        if self.database:
            return f"the table {self.table} in {self.database.removeprefix('env:')}"
        return fill(self.path or "")


class Send(Definition, Publication):
    """Emails the table as an attachment."""

    to: Annotated[tuple[Address, ...], BeforeValidator(one_or_many)] = Field(
        min_length=1, description="Email addresses."
    )
    cc: Annotated[tuple[Address, ...], BeforeValidator(one_or_many)] = Field(
        (), description="Addresses in copy. With any, every reader sees all the addresses."
    )
    subject: Annotated[FileName, Field(max_length=200)] | None = Field(
        None, description="May hold `{date}` and `{run}`. Default: the project and the file."
    )
    original: bool = Field(False, description="Attach the delivered file itself.")
    file: FileName | None = Field(
        None, description="The attachment's name and format. Default: `PIPELINE-{date}.csv`."
    )
    sheets: Sheets | None = Field(None, description=_SHEETS)
    message: Message | None = Field(None, description="A note for the readers.")

    @model_validator(mode="after")
    def _has_format(self) -> Self:
        if self.file and not self.original:
            _check_format(self.file)
        if self.sheets:
            _require_workbook(self.file or "default.xlsx", self.original)
        return self

    @property
    def readers(self) -> tuple[str, ...]:
        """Each address once, whether it is in `to`, in `cc` or in both."""
        first: dict[str, str] = {}
        for address in (*self.to, *self.cc):
            first.setdefault(address.lower(), address)
        return tuple(first.values())

    def place(self, fill: Callable[[str], str]) -> str:
        return f"{listing(self.readers)} by email"


class Step(Definition):
    """A name, and exactly one kind of work."""

    name: Text = Field(max_length=80, description="Later steps and controls know it by this.")
    sql: Annotated[Text, AfterValidator(Sql)] | None = Field(
        None, description="One SELECT over `input` and other tables."
    )
    python: Annotated[Function, AfterValidator(Python)] | None = Field(
        None, description="`file.py:function`, from a pandas DataFrame to a DataFrame."
    )
    remove_duplicates: RemoveDuplicates | None = Field(None, description="Drops repeated rows.")
    data_check: DataCheck | None = Field(None, description="Checks the data.")
    checkpoint: Checkpoint | None = Field(None, description="An alert or an approval.")
    output: Output | None = Field(None, description="Publishes the table.")
    send: Send | None = Field(None, description="Emails the table.")
    columns: dict[Text, ColumnSpec] = Field({}, description="The schema of what the step makes.")

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        kinds = [kind for kind in KINDS if getattr(self, kind) is not None]
        if not kinds:
            raise ValueError(f'step "{self.name}" needs one of {listing(KINDS, "or")}.')
        if len(kinds) > 1:
            raise ValueError(f'step "{self.name}" has {listing(kinds)}. Make a step of each.')
        if self.columns and not self.makes_table:
            raise invalid([(("columns",), f"a `{self.kind}` step makes no table of its own.")])
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def work(self) -> Transform | Publication | DataCheck | Checkpoint:
        return getattr(self, self.kind)  # type: ignore[no-any-return]

    @property
    def makes_table(self) -> bool:
        return isinstance(self.work, Transform)

    @property
    def publishes(self) -> bool:
        return isinstance(self.work, Publication)

    @property
    def passes_original(self) -> bool:
        return isinstance(self.work, Publication) and self.work.original

    @property
    def sheets(self) -> dict[str, str]:
        return (self.work.sheets or {}) if isinstance(self.work, Publication) else {}

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.data_check.checks if self.data_check else ()

    @property
    def key(self) -> tuple[str, ...]:
        """The columns that name a row, if this step gives any."""
        return (self.work.key or ()) if isinstance(self.work, DataCheck | Checkpoint) else ()

    @property
    def enabled(self) -> bool:
        return not isinstance(self.work, Switchable) or self.work.enabled


KINDS = tuple(name for name in Step.model_fields if name not in ("name", "columns"))
