"""A form's inputs, made from the same definitions as the YAML, and its answers as YAML's text."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.text import clip, straighten
from gatepost.engine.config.fields import Definition
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.editing.descriptions import listed
from gatepost.engine.english import capital
from gatepost.engine.errors import GatepostError, Mistakes

Offered = Mapping[str, Sequence[str]]
"""What there is to choose from, by option name."""

_ELSEWHERE = ("id", "enabled", "checks")
_PARAGRAPHS = ("sql", "message")
_TITLES = {"sql": "SQL", "prompt": "Caption"}
_HINTS = {
    "prompt": "The rule in words, for readers. It does not decide what passes.",
    "key": "The columns that pair rows up. Write ours: theirs where the names differ.",
}
_UNSET = "∅"
_LONGEST_VALUE = 150
_ENDS = ("lowest", "highest")


def title(name: str) -> str:
    return _TITLES.get(name) or name.replace("_", " ").capitalize()


def prose(text: str | None) -> str:
    """A description without the marks that it has for the reference."""
    return " ".join((text or "").replace("`", "").split())


@dataclass(frozen=True)
class Input:
    key: str
    shape: Literal["text", "flag", "pair", "list"]
    field: FieldInfo
    choices: tuple[str, ...]
    paired: bool = False
    """It lists columns, each of which may have another name in a second table."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.key}:{end}" for end in _ENDS) if self.shape == "pair" else (self.key,)

    def shown(self, options: Raw) -> list[str]:
        """What it holds at first: one text, the two of a pair, or a list's."""
        value = options.get(self.key)
        if self.shape == "flag":
            given = self.field.default if value is None else value
            return ["true" if TypeAdapter(bool).validate_python(given) else "false"]
        if value is None and self.choices and isinstance(self.field.default, str):
            value = self.field.default
        return [] if value is None else listed(value)

    def text(self, options: Raw) -> str:
        if self.shape != "list":
            return "".join(self.shown(options))
        return ", ".join(_quoted(value) for value in self.shown(options))

    def is_menu(self, options: Raw) -> bool:
        values = {*self.choices, *self.shown(options)}
        fits = len(values) < b.MOST_OPTIONS and all(len(v) <= _LONGEST_VALUE for v in values)
        return bool(self.choices) and fits


def inputs_of(definition: type[Definition], offered: Offered) -> list[Input]:
    """Returns an input for each option, with the type's own before those that it shares."""
    owners = [vars(cls).get("__annotations__", {}) for cls in definition.__mro__]
    fields = definition.model_fields
    names = sorted(fields, key=lambda name: next(i for i, o in enumerate(owners) if name in o))
    found = []
    for name in names:
        if (key := fields[name].alias or name) in _ELSEWHERE:
            continue
        [kind, *_] = _alternatives(fields[name].annotation)
        shape: Any = "text"
        choices = tuple(offered.get(key, ()))
        if kind is bool:
            shape, choices = "flag", ("true", "false")
        elif get_origin(kind) is Literal:
            choices = tuple(map(str, get_args(kind)))
        elif get_origin(kind) in (tuple, list):
            shape = "pair" if len(get_args(kind)) == 2 and ... not in get_args(kind) else "list"
        elif get_origin(kind) is dict:
            shape = "list"
        found.append(Input(key, shape, fields[name], choices, get_origin(kind) is dict))
    return found


def _alternatives(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for each in get_args(annotation):
            yield from _alternatives(each)
    elif annotation is not NoneType:
        yield annotation


def blocks_for(inputs: Sequence[Input], options: Raw) -> Iterator[Block]:
    for each in inputs:
        label, hint = title(each.key), _HINTS.get(each.key) or prose(each.field.description)
        optional = not each.field.is_required()
        if each.shape == "pair":
            values = each.shown(options) or ["", ""]
            for name, end, value in zip(each.names, _ENDS, values, strict=True):
                yield b.field(name, f"{label}: {end}", b.text_input(value), optional=optional)
        elif each.is_menu(options):
            # A menu with a default always holds something, so it need not say "optional".
            optional = optional and (each.shape == "list" or not each.shown({}))
            yield b.field(each.key, label, _menu(each, options), hint=hint, optional=optional)
        elif clip(text := each.text(options), b.LONGEST_TEXT) != text:
            yield b.context(f"{label} is too long for a form, and stays as it is.")
        else:
            default = None if optional is False else each.field.default
            element = b.text_input(
                text,
                placeholder=None if default is None else str(default),
                multiline=each.key in _PARAGRAPHS or "\n" in text or len(text) > 60,
            )
            hint += " Separate them with commas." if each.shape == "list" else ""
            yield b.field(each.key, label, element, hint=hint, optional=optional)


def _menu(each: Input, options: Raw) -> Block:
    shown = each.shown(options)
    labels = {value: value for value in (*each.choices, *shown)}
    if each.shape == "flag":
        labels = {"true": "Yes", "false": "No"}
    if each.shape == "list":
        menu = b.select("value", labels, "Choose") | {"type": "multi_static_select"}
        return menu | ({"initial_options": [b.option(v, v) for v in shown]} if shown else {})
    if each.field.default is None:
        labels[_UNSET] = "Not set"
    return b.select("value", labels, "Choose", next(iter(shown), None))


def _quoted(value: str) -> str:
    plain = value == value.strip() and not re.search('[,"\n]', value)
    return value if plain else '"' + value.replace('"', '""') + '"'


def read(inputs: Sequence[Input], seen: Raw, answers: Mapping[str, Any]) -> Raw:
    """Returns `seen` with the answers. An input that was left alone keeps its value as written."""
    options = dict(seen)
    for each in inputs:
        if each.names[0] not in answers:
            continue
        values = _values(each, seen, answers)
        if values in (shown := each.shown(seen), [value.strip() for value in shown]):
            continue
        if not values or values == each.shown({}):
            options.pop(each.key, None)
        elif each.paired and any(":" in value for value in values):
            pairs = (value.partition(":") for value in values)
            options[each.key] = {a.strip(): (b or a).strip() for a, _, b in pairs}
        elif each.shape == "pair" or (each.shape == "list" and not _is_silence(each, values)):
            options[each.key] = values
        else:
            options[each.key] = values[0]
    return options


def _is_silence(each: Input, values: list[str]) -> bool:
    return each.key == "notify" and [value.lower() for value in values] == ["false"]


def _values(each: Input, seen: Raw, answers: Mapping[str, Any]) -> list[str]:
    if each.shape == "pair":
        ends = [straighten(answers[name] or "").strip() for name in each.names]
        return ends if any(ends) else []
    answer = answers[each.key]
    if each.is_menu(seen):
        return answer if isinstance(answer, list) else [] if answer in (None, _UNSET) else [answer]
    if (text := (answer or "").strip()) == each.text(seen).strip():
        return each.shown(seen)
    if each.shape != "list":
        return [straighten(text)] if text else []
    # A value that was there before keeps the curled quotes that it was given on purpose.
    before = {straighten(value).strip(): value for value in each.shown(seen)}
    rows = csv.reader(straighten(text).splitlines(keepends=True), skipinitialspace=True)
    cells = (cell.strip() for row in rows for cell in row)
    return [before.get(cell, cell) for cell in cells if cell]


def complaints(
    inputs: Sequence[Input], error: GatepostError, answers: Mapping[str, Any]
) -> dict[str, str]:
    """Returns each of the error's messages by the input that it is about."""
    names = {each.key: each.names[0] for each in inputs if each.names[0] in answers}
    mistakes = error.mistakes if isinstance(error, Mistakes) else ()
    filled = [name for name in names.values() if answers[name] not in (None, _UNSET, [])]
    found: dict[str, str] = {}
    for message, path in [(m.message, m.path) for m in mistakes] or [(error.message, ())]:
        about = [names[str(key)] for key in path[::-1][:2] if key in names]
        name = [*about, *filled, *answers][0]
        worded = prose(re.sub(r"`(\w+)`", lambda m: _labelled(m[1], names), message))
        found.setdefault(name, clip(capital(worded), 500))
    return found


def _labelled(word: str, names: Mapping[str, str]) -> str:
    return f'"{title(word)}"' if word in names else word
