"""Parses JSON a value at a time, so that a long list is never in memory as a whole."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.records.spool import TOO_DEEP, RepeatedKey
from gatepost.engine.tables.reader.text import too_long
from gatepost.engine.tables.table import NOT_TEXT

OPENED = object()
"""Stands for the start of a list, so that an empty one is seen too."""
_GAP = re.compile(r"\s*")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return fields


# A number stays as it was written, so that no digit is lost.
DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=NOT_TEXT.__add__,
    parse_float=NOT_TEXT.__add__,
    parse_constant=NOT_TEXT.__add__,
)


def require_no_mark(file: SourceFile, text: str) -> None:
    if f'"{NOT_TEXT}' in text or ("\\u" in text and re.search(r'"\\u[fF][dD]{2}0', text)):
        raise file.unreadable(
            "a text starts with U+FDD0, which is not a character. Export it again."
        )


@contextmanager
def explained(file: SourceFile, line: int = 0, column: int = 0) -> Iterator[None]:
    """Turns a parser's error into a refusal. Its text started after this line and column."""
    try:
        yield
    except json.JSONDecodeError as error:
        if "\0" in error.doc[:4]:
            problem = "it is not in the stated encoding. Set `encoding` under `read`."
        elif _is_cut_off(error):
            problem = "the JSON stops before its end. It may have been cut off: get it again."
        else:
            problem = (
                f"it is not valid JSON at column {error.colno + column * (error.lineno == 1):,}: "
                f"{error.msg.removesuffix(' at').lower()}. "
                "JSON allows no comments, and no comma after the last item."
            )
        raise file.unreadable(problem, f"line {line + error.lineno:,}") from None
    except RepeatedKey as key:
        raise file.repeated_field(str(key), " in one object", f"line {line + 1:,}") from None
    except RecursionError:
        raise file.unreadable(TOO_DEEP) from None


def _is_cut_off(error: json.JSONDecodeError) -> bool:
    return error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip()


class Cursor:
    """A place in JSON text. It always has a whole row's worth of text ahead of it."""

    def __init__(self, file: SourceFile, stream: TextIO) -> None:
        self._file, self._stream = file, stream
        self._text, self._at, self._ended = "", 0, False
        self._line = self._column = 0

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            if not self._ended and len(self._text) - self._at <= limits.ROW_SIZE:
                self._refill()
            if (ahead := self._text[self._at : self._at + 1]) and not ahead.isspace():
                return ahead
            if not ahead and self._ended:
                return ""
            self._at = _GAP.match(self._text, self._at).end()  # type: ignore[union-attr]

    def _refill(self) -> None:
        more = self._stream.read(2 * limits.ROW_SIZE)
        last_break = self._text.rfind("\n", 0, self._at)
        self._column = self._at - last_break - 1 if last_break >= 0 else self._column + self._at
        self._line += self._text.count("\n", 0, self._at)
        self._text, self._at, self._ended = self._text[self._at :] + more, 0, not more
        require_no_mark(self._file, self._text)

    def value(self) -> Any:
        self.peek()
        try:
            value, self._at = DECODER.raw_decode(self._text, self._at)
        except (json.JSONDecodeError, RepeatedKey, RecursionError) as error:
            is_long = isinstance(error, json.JSONDecodeError) and not self._ended
            if is_long and len(self._text) - self._at > limits.ROW_SIZE and _ran_out(error):
                raise self._file.unreadable(too_long("record")) from None
            # A repeated key has no place of its own, so it is given that of its record.
            above = self._text.count("\n", 0, self._at) if isinstance(error, RepeatedKey) else 0
            with explained(self._file, self._line + above, self._column):
                raise
        return value

    def _take(self, *expected: str) -> str:
        if (found := self.peek()) not in expected:
            with explained(self._file, self._line, self._column):
                complaint = f"Expecting '{expected[0]}'"
                raise json.JSONDecodeError(complaint, self._text, self._at)
        self._at += 1
        return found

    def _members(self, brackets: str) -> Iterator[None]:
        self._take(brackets[0])
        if self.peek() == brackets[1]:
            self._at += 1
            return
        yield
        while self._take(",", brackets[1]) == ",":
            yield

    def lists(self, path: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
        """Goes through the next value. Gives the items of its outermost lists, with their paths."""
        if self.peek() == "[":
            yield path, OPENED
            for _ in self._members("[]"):
                yield path, self.value()
        elif self.peek() == "{" and depth <= limits.NESTING:
            keys = set()
            for _ in self._members("{}"):
                if self.peek() != '"':
                    self._take('"')
                if (key := self.value()) in keys:
                    with explained(self._file):
                        raise RepeatedKey(key)
                keys.add(key)
                self._take(":")
                yield from self.lists(f"{path}.{key}" if path else key, depth + 1)
        else:
            self.value()


def _ran_out(error: Exception) -> bool:
    """Whether the parser failed for want of text, which may have ended within a word."""
    assert isinstance(error, json.JSONDecodeError)
    return _is_cut_off(error) or len(error.doc) - error.pos < 8
