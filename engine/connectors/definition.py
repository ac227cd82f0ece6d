"""Where a table comes from or goes to: a file, or a database."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from gatepost.engine.config.fields import Definition, Names, Text
from gatepost.engine.tables.options import ColumnSpec, ReadOptions

_NAME = r'"((?:[^"]|"")+)"|([^."]+)'
_TABLE = re.compile(rf"(?:{_NAME})(?:\.(?:{_NAME})){{0,2}}")


def check_setting(text: str) -> str:
    if not re.fullmatch(r"env:\w+", text):
        raise ValueError("write `database: env:NAME`, and keep the address in that setting.")
    return text


def _table(name: str) -> str:
    if not _TABLE.fullmatch(name):
        raise ValueError(
            "write a table as NAME, SCHEMA.NAME or DATABASE.SCHEMA.NAME. "
            "Put a name that has a dot in double quotes."
        )
    return name


def table_parts(name: str) -> list[tuple[str, bool]]:
    """Splits `schema.table` into its names, each with whether it was in double quotes."""
    parts = re.findall(_NAME, name)
    return [(exact.replace('""', '"') or plain, bool(exact)) for exact, plain in parts]


class Located(Definition):
    """What sources and outputs share: each is either a path or a database's table."""

    database: Annotated[Text, AfterValidator(check_setting)] | None = Field(
        None, description="`env:NAME`, a setting that holds a database's address."
    )
    table: Annotated[Text, AfterValidator(_table)] | None = Field(
        None, description="The table, as `NAME`, `SCHEMA.NAME` or `DATABASE.SCHEMA.NAME`."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    def require_one_place(self, for_files: set[str], for_databases: set[str]) -> None:
        given = self.model_fields_set
        if ("path" in given) == ("database" in given):
            raise ValueError("give either `path`, or `database` with `table`.")
        if stray := given & (for_files if self.database else {"table", *for_databases}):
            raise ValueError(
                f"`{min(stray)}` goes with `{'path' if self.database else 'database'}`."
            )


class Source(Located):
    """A table to read. A bare path is short for `{path: …}`."""

    path: Text | None = Field(
        None,
        description="A file, a folder of Parquet or a Delta table: local or remote. "
        "May hold `{date}`.",
    )
    read: ReadOptions | None = Field(None, description="Default: the pipeline's `read`.")
    columns: dict[Text, ColumnSpec] = Field({}, description="An input's own schema.")
    query: Text | None = Field(None, description="One SELECT, in place of `table`.")
    order_by: Names | None = Field(
        None, description="The database columns that order the rows, such as `[day desc, id]`."
    )

    @model_validator(mode="after")
    def _is_one_table(self) -> Self:
        self.require_one_place(set(), {"query", "order_by"})
        if self.database and (self.table is None) == (self.query is None):
            raise ValueError("give either `table` or `query`.")
        return self

    @property
    def origin(self) -> tuple[object, ...]:
        """The fields that decide which rows are copied."""
        return self.path, self.database, self.table, self.query, self.order_by
