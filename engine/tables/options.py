"""What users can say about a file and its columns."""

from typing import Any, Literal

from pydantic import Field, model_validator

from engine.project.fields import Count, Definition, Text

Format = Literal["csv", "tsv", "parquet", "json", "jsonl", "xml", "xlsx"]
ColumnType = Literal[
    "text", "integer", "number", "date", "timestamp", "boolean", "id", "percentage", "currency"
]


class ReadOptions(Definition):
    """How to read a file, where that cannot be told from the file."""

    format: Format | None = Field(None, description="Default: from the file's name.")
    delimiter: Text | None = Field(None, description="Default: found from the header.")
    encoding: Text = Field("utf-8", description="The text encoding, such as `cp1252`.")
    skip: Count | None = Field(None, description="Lines above the header.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    date_format: Text | None = Field(None, description="Such as `%d/%m/%Y`.")
    empty_values: tuple[str, ...] = Field((), description="Texts that mean empty, such as `NA`.")
    sheet: Text | None = Field(None, description="The workbook's sheet.")
    records: Text | None = Field(None, description="The path to the rows in JSON or XML.")


class ColumnSpec(Definition):
    """A registered column. `amount: currency` is short for `amount: {type: currency}`."""

    type: ColumnType | None = Field(None, description="Default: decided from the values.")
    optional: bool = Field(False, description="The column may be absent.")
    private: bool = Field(False, description="Its values are masked wherever rows are shown.")

    @model_validator(mode="before")
    @classmethod
    def _from_type_name(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value
