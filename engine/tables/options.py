"""What users can say about a file and its columns."""

import codecs
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gatepost.engine.config.fields import Count, Definition, Names, Text, one_or_many

Format = Literal["csv", "tsv", "parquet", "json", "jsonl", "xml", "xlsx", "xls", "ods", "fixed"]
ColumnType = Literal[
    "text", "integer", "number", "date", "timestamp", "boolean", "id", "percentage", "currency"
]
DATE_CODES = {
    "%Y": "[0-9]{4}",
    "%y": "[0-9]{2}",
    **dict.fromkeys(("%m", "%d", "%H", "%I", "%M", "%S"), "[0-9]{1,2}"),
    **dict.fromkeys(("%b", "%B", "%a", "%A"), "[A-Za-z]{3,9}"),
    "%j": "[0-9]{3}",
    "%f": "[0-9]{1,6}",
    "%p": "[AaPp][Mm]",
    "%z": "(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)",
}
"""The codes that `date_format` may hold, and the text that each stands for."""
_DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "bar": "|",
    "pipe": "|",
}
Widths = Annotated[
    dict[Text, Annotated[int, Field(ge=1, le=1_000_000)]], Field(min_length=1, max_length=2_000)
]


def _names_or_widths(value: Any) -> Any:
    """Judges a value as the one kind that it is, so that a mistake is told in its terms alone."""
    return TypeAdapter(Widths if isinstance(value, dict) else Names).validate_python(value)


RecordFields = Annotated[Names | Widths, BeforeValidator(_names_or_widths)]
WHICH_TABLE = ("sheet", "records", "member")
"""The options that choose a table within a file, and do not change how it is read."""
_LAYOUT = ("header", "names", "widths", "leader", "trailer", "member")
_ROWS_LEFT_OUT = ("skip", "footer", "totals", "repeated_header")


class ReadOptions(Definition):
    """How to read a file, where that cannot be told from the file."""

    format: Format | None = Field(None, description="Default: from the file's name.")
    delimiter: Text | None = Field(None, description="Default: found from the header.")
    encoding: Text = Field("utf-8", description="The text encoding, such as `cp1252`.")
    skip: Count | None = Field(None, le=100_000, description="Lines above the header.")
    footer: Count | None = Field(
        None, le=100_000, description="Rows below the data, such as totals."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    plain_numbers: bool = Field(
        False, description="`true` refuses `(7)`, `7-` and `1,200,000` in registered numbers."
    )
    date_format: Text | None = Field(None, description="Such as `%d/%m/%Y`.")
    empty_values: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = Field(
        (), description="Texts that mean empty, such as `NA`."
    )
    sheet: Text | None = Field(None, description="The workbook's sheet.")
    records: Text | None = Field(None, description="The path to the rows in JSON or XML.")
    member: Text | None = Field(None, description="Which file in a zip. `*` is allowed.")
    header: bool = Field(True, description="`false` if the first row is data.")
    names: Names | None = Field(None, description="The columns' names. They replace a header.")
    widths: Widths | None = Field(None, description="Each column's width, in a fixed-width file.")
    leader: RecordFields | None = Field(
        None, description="The first record's own fields: their names, or widths."
    )
    trailer: RecordFields | None = Field(
        None, description="The last record's own fields: their names, or widths."
    )
    quote: Text | None = Field(None, description='The quote character, or `none`. Default: `"`.')
    escape: Text | None = Field(None, description="The character before a quote within a value.")
    blank_rows: Literal["skip", "keep"] = Field(
        "skip", description="`keep` makes a row of empty cells a row."
    )
    short_rows: Literal["refuse", "fill"] = Field(
        "refuse", description="`fill` takes the fields that a row lacks at its end for empty."
    )
    totals: Literal["skip", "keep"] | None = Field(
        None, description="What to do with rows of totals. Default: refuse them."
    )
    repeated_header: Literal["skip", "keep"] | None = Field(
        None, description="What to do with a header that comes again. Default: refuse it."
    )
    merged_cells: Literal["fill", "first"] | None = Field(
        None, description="Whether each row gets a merged cell's value, or only the first."
    )

    @property
    def records_named(self) -> list[str]:
        """Which of `leader` and `trailer` the file has."""
        return [kind for kind in ("leader", "trailer") if getattr(self, kind)]

    @property
    def describes_text(self) -> bool:
        """Whether it says how numbers or dates are written."""
        return bool(self.decimal or self.date_format)

    @property
    def empty_texts(self) -> tuple[str, ...]:
        """`empty_values`, with each whole number also as a column of decimals spells it."""
        wholes = (re.fullmatch(r"(-?[0-9]+)(\.00?)?", text) for text in self.empty_values)
        # Three zeros may be thousands, unless the mark before them is stated to be the decimal one.
        endings = [
            mark + "0" * zeros
            for mark in self.decimal or ".,"
            for zeros in range(1, 7)
            if zeros != 3 or self.decimal
        ]
        spelt = (whole[1] + ending for whole in wholes if whole for ending in ("", *endings))
        return (*self.empty_values, *spelt)

    @property
    def needing_layout(self) -> list[str]:
        """The options set for this very table that only a text file or a sheet can obey.

        To ignore one would keep a row that the user meant to leave out, or misname a column.
        """
        asked = [name for name in _ROWS_LEFT_OUT if getattr(self, name) not in (None, 0, "keep")]
        asked += ["header"] * (not self.header) + ["names"] * bool(self.names) + self.records_named
        return [name for name in asked if name in self.model_fields_set]

    def shared(self) -> "ReadOptions":
        """Returns them as options for several tables, of which only some may have such rows."""
        own = self.model_fields_set - {*_ROWS_LEFT_OUT}
        return ReadOptions.model_construct(_fields_set=own, **dict(self))

    def for_other_files(self) -> "ReadOptions":
        """Returns them without the options that can describe only one table's files."""
        defaults = {name: type(self).model_fields[name].default for name in _LAYOUT}
        return self.shared().model_copy(update=defaults | ({"format": None} if self.widths else {}))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.format or ("fixed" if self.widths else None)) == "fixed":
            if not self.widths:
                raise ValueError("`format: fixed` needs `widths`, such as {id: 9, name: 32}.")
            if self.names:
                raise ValueError("`widths` names the columns already. Remove `names`.")
        elif self.widths:
            raise ValueError("`widths` goes with `format: fixed`.")
        for kind in self.records_named:
            if isinstance(getattr(self, kind), dict) != bool(self.widths):
                form = (
                    "widths, such as {tag: 1, count: 9}" if self.widths else "names: [tag, count]"
                )
                raise ValueError(f"in this format, `{kind}` takes its fields' {form}.")
        for option in ("names", "widths", "leader", "trailer"):
            names = [name.strip().lower() for name in getattr(self, option) or ()]
            if len(set(names)) < len(names):
                raise ValueError(f"`{option}` has one name twice. Rename one of them.")
        if self.delimiter and self.delimiter in (self.quote, self.escape):
            raise ValueError("`delimiter` must differ from `quote` and `escape`.")
        return self

    @field_validator("quote")
    @classmethod
    def _quote_character(cls, value: str | None) -> str | None:
        if value and value.lower() != "none" and (len(value) > 1 or value in " \r\n\0"):
            raise ValueError("a quote is one character, or the word none.")
        return "none" if value and value.lower() == "none" else value

    @field_validator("escape")
    @classmethod
    def _escape_character(cls, value: str | None, info: ValidationInfo) -> str | None:
        if value and (len(value) > 1 or value in " \r\n\0"):
            raise ValueError("an escape is one character, such as '\\'.")
        # A doubled quote is always understood.
        return None if value == (info.data.get("quote") or '"') else value

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = value and _DELIMITER_NAMES.get(value.lower(), value)
        if value and (len(value) > 1 or value in '"\r\n\0'):
            raise ValueError('a delimiter is one character, such as ";", or the word tab.')
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            "".encode(value)
        except (LookupError, ValueError):
            raise ValueError(
                f'"{value}" is no text encoding. Write one such as utf-8, cp1252 or utf-16.'
            ) from None
        return codecs.lookup(value).name

    @field_validator("date_format")
    @classmethod
    def _known_codes(cls, value: str | None) -> str | None:
        codes = set(re.findall("%.?", value or ""))
        if value and not (codes <= set(DATE_CODES) and codes & {"%Y", "%y"}):
            raise ValueError(
                'write a date format such as "%d/%m/%Y", with a year, from the codes '
                f"{' '.join(DATE_CODES)}."
            )
        return value


class ColumnSpec(Definition):
    """A registered column. `amount: currency` is short for `amount: {type: currency}`."""

    type: ColumnType | None = Field(None, description="Default: decided from the values.")
    optional: bool = Field(False, description="The column may be absent.")
    private: bool = Field(False, description="Its values are masked wherever rows are shown.")

    @model_validator(mode="before")
    @classmethod
    def _from_type_name(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value
