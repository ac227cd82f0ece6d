"""File name patterns: `*` stands for anything but a slash, and `{date}` for the business date."""

import re
from calendar import month_abbr, month_name
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from gatepost.engine.tables.reader.partitions import bookkeeping_in, is_parquet

DATE = "{date}"
MOST_WILDCARDS = 3
_DIRECTIVE = re.compile(r"(%.?)")
_SHAPES = {
    "%Y": "(?:19|20|21)[0-9]{2}",
    "%y": "[0-9]{2}",
    "%m": "(?:0[1-9]|1[0-2])",
    "%b": f"(?i:{'|'.join(month_abbr[1:])})",
    "%B": f"(?i:{'|'.join(month_name[1:])})",
    "%d": "(?:0[1-9]|[12][0-9]|3[01])",
    "%j": "[0-3][0-9]{2}",
    "%H": "(?:[01][0-9]|2[0-3])",
    "%M": "[0-5][0-9]",
    "%S": "[0-5][0-9]",
}
# What uploaders and editors call a file until it is whole. A wildcard never matches these.
_UNFINISHED = re.compile(
    r"(^|/)(\.|~\$|_temporary/)|(\.(part|partial|filepart|tmp|temp|crdownload|_copying_)|~)$",
    re.IGNORECASE,
)


def check_date_format(date_format: str) -> str:
    used = _DIRECTIVE.findall(date_format)
    if unknown := [directive for directive in used if directive not in _SHAPES]:
        raise ValueError(f"{unknown[0]} cannot be used here. Choose from {' '.join(_SHAPES)}.")
    if len(set(used)) < len(used):
        raise ValueError("each part of the date may appear once. %m is the month, %M the minute.")
    if not ({"%Y", "%y"} & {*used} and {"%m", "%b", "%B", "%j"} & {*used}):
        raise ValueError(
            f'"{date_format}" needs a year and a month. Write it like "%Y-%m-%d" or "%Y%m%d_%H%M".'
        )
    return date_format


def check_pattern(pattern: str) -> str:
    if re.search(r"[{}]", pattern.replace(DATE, "")):
        raise ValueError("only {date} may stand in braces. Give its form in `date_format`.")
    if {"", ".", ".."} & {*pattern.split("/")}:
        raise ValueError("name the files from inside `folder`, such as claims_{date}.csv.")
    if "**" in pattern or pattern.count("*") > MOST_WILDCARDS:
        raise ValueError(f"use at most {MOST_WILDCARDS} single *, each within one folder level.")
    return pattern


def holds_time(date_format: str) -> bool:
    return "%H" in date_format


def holds_day(date_format: str) -> bool:
    return "%d" in date_format or "%j" in date_format


def time_key(moment: datetime) -> str:
    """The name of a batch that has a time of day. Batch names sort in time order."""
    return moment.strftime("%Y-%m-%dT%H:%M:%S" if moment.second else "%Y-%m-%dT%H:%M")


@dataclass(frozen=True)
class FileNamePattern:
    text: str
    date_format: str

    def batch_of(self, name: str) -> str | None:
        """Returns the batch in `name`: None if it does not fit, and empty without `{date}`."""
        found = _regex(self.text, self.date_format).fullmatch(name)
        if not found or (_UNFINISHED.search(name) and not _UNFINISHED.search(self.text)):
            return None
        if ("/_" in f"/{name}" or name.endswith("$")) and self._is_bookkeeping(name):
            return None
        return _batch(found["date"], self.date_format) if DATE in self.text else ""

    def _is_bookkeeping(self, name: str) -> bool:
        """Whether a wildcard found what a folder of Parquet passes over, such as `_staging`."""
        takes_parquet = self.text.lower().endswith(("*", ".parquet", ".pq")) and is_parquet(name)
        return takes_parquet and bookkeeping_in(name) > bookkeeping_in(self.text)

    def name_for(self, batch: str) -> str:
        return self.text.replace(DATE, datetime.fromisoformat(batch).strftime(self.date_format))


@lru_cache(maxsize=4096)
def _regex(pattern: str, date_format: str) -> re.Pattern[str]:
    pieces = _DIRECTIVE.split(date_format)
    shape = "".join(_SHAPES.get(piece) or re.escape(piece) for piece in pieces)
    source = re.escape(pattern).replace(r"\*", "[^/]*?")
    source = source.replace(re.escape(DATE), f"(?P<date>{shape})", 1)
    return re.compile(source.replace(re.escape(DATE), "(?P=date)"))


@lru_cache(maxsize=4096)
def _batch(text: str, date_format: str) -> str | None:
    try:
        moment = datetime.strptime(text, date_format)  # noqa: DTZ007 - names hold wall-clock time
    except ValueError:
        return None
    return time_key(moment) if holds_time(date_format) else moment.date().isoformat()
