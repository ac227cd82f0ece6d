"""Reads a YAML file as plain text values, with the line of each."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from gatepost.engine.config.fields import Definition
from gatepost.engine.config.messages import Place, complaints
from gatepost.engine.errors import Mistake, Mistakes

MAX_BYTES = 1_000_000
MAX_DEPTH = 30
MAX_VALUES = 50_000

Raw = dict[str, Any]
Model = TypeVar("Model", bound=Definition)


@dataclass(frozen=True)
class Document:
    file: str
    raw: Raw
    lines: dict[Place, int]

    def mistake(self, place: Place, message: str) -> Mistake:
        if not self.lines and place:
            # It was never text, so the way to the value stands in for its line.
            return Mistake(
                f"{self.file}, {''.join(f'[{key!r}]' for key in place)}", None, message, place
            )
        known = (place[:end] for end in range(len(place), 0, -1) if place[:end] in self.lines)
        return Mistake(self.file, self.lines.get(next(known, ()), 1), message, place)

    def uses_parameter(self, place: Place) -> bool:
        """Whether the value there, or an item of it, is written as `$name`."""
        value: Any = self.raw
        for key in place:
            # A place can hold the name of a type, which is no key of the file.
            with suppress(LookupError, TypeError):
                value = value if isinstance(value, str) else value[key]
        items = value if isinstance(value, list) else [value]
        return any(isinstance(item, str) and item.startswith("$") for item in items)

    def validated(self, model: type[Model], **context: Any) -> Model:
        try:
            return model.model_validate(self.raw, context=context)
        except ValidationError as error:
            found = [self.mistake(place, text) for place, text in complaints(error)]
            raise Mistakes(sorted(found, key=lambda mistake: mistake.line or 0)) from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise _wrong(path, None, f"it is larger than {MAX_BYTES:,} bytes. Split it.")
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _wrong(path, None, "it is not UTF-8 text. Save it with that encoding.") from None
    except OSError as error:
        raise _wrong(path, None, f"it cannot be read: {error.strerror}.") from None


def parse_document(file: str, text: str) -> Document:
    try:
        return _Builder(file, YAML(typ="base", pure=True).parse(text)).document()
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        advice = "Check the indentation, and put text that holds : # or { in quotes."
        if "\\t" in str(error.problem):
            advice = "Indent with spaces, not tabs."
        elif "`" in str(error.problem):
            advice = "Remove the backticks."
        elif "\u00a0" in text:
            line = text.count("\n", 0, text.index("\u00a0")) + 1
            advice = f"Line {line} has a no-break space, as text from a web page does. Retype it."
        elif error.context_mark and "end" in str(error.problem):
            mark = error.context_mark
        problem = error.problem or error.context
        raise _wrong(file, mark.line + 1, f"this is not YAML: {problem}. {advice}") from None
    except YAMLError:
        raise _wrong(file, None, "it holds control characters. Save it as UTF-8 text.") from None
    except (AssertionError, ValueError, OverflowError):
        message = "it has a directive or an escape that YAML 1.2 lacks. Look for %YAML or \\U."
        raise _wrong(file, None, message) from None


def _wrong(file: str | Path, line: int | None, message: str) -> Mistakes:
    return Mistakes([Mistake(str(file), line, message)])


class _Builder:
    """Builds values from the parser's events, so that limits hold before anything is large."""

    def __init__(self, file: str, parsed: Iterator[Any]) -> None:
        self._file = file
        self._events = parsed
        self._lines: dict[Place, int] = {}
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def document(self) -> Document:
        roots: list[Any] = []
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                event = next(self._events)
                if roots and getattr(event, "value", None) != "":
                    raise self._wrong(event, "a second document starts here. Remove the `---`.")
                roots.append(self._value(event, ()))
        if not isinstance(raw := next(iter(roots), None) or {}, dict):
            raise _wrong(self._file, 1, "it must hold keys with values, such as `name: Finance`.")
        return Document(self._file, raw, self._lines)

    def _value(self, event: Any, place: Place) -> Any:
        before = self._values
        self._values += 1
        if isinstance(event, events.ScalarEvent):
            value = event.value
        elif isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._wrong(event, "put text that starts with * in quotes.")
            value, size = self._anchors[event.anchor]
            self._values = before + size
        elif len(place) >= MAX_DEPTH:
            raise self._wrong(event, f"it nests more than {MAX_DEPTH} deep.")
        else:
            is_list = isinstance(event, events.SequenceStartEvent)
            value = self._list(place) if is_list else self._mapping(place)
        if self._values > MAX_VALUES:
            raise self._wrong(event, f"it holds more than {MAX_VALUES:,} values. Split it.")
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _list(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            inner = (*place, len(items))
            self._lines[inner] = event.start_mark.line + 1
            items.append(self._value(event, inner))
        return items

    def _mapping(self, place: Place) -> Raw:
        entries: Raw = {}
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            if not isinstance(key := self._value(event, (*place, "")), str):
                raise self._wrong(event, "put text that starts with { or [ in quotes.")
            if key in entries:
                raise self._wrong(event, f'"{key}" is given twice. Keep one.')
            inner = (*place, key)
            self._lines[inner] = event.start_mark.line + 1
            entries[key] = self._value(next(self._events), inner)
        if isinstance(entries.get("<<"), dict):
            entries.update(entries.pop("<<") | entries)
        return entries

    def _wrong(self, event: Any, message: str) -> Mistakes:
        return _wrong(self._file, event.start_mark.line + 1, message)
