"""XML, read as a stream: once to find the element that is a row, and once for the rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError
from xml.parsers import expat

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from gatepost.engine.english import listing, suggestion
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.cells import Cells
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.records.spool import TOO_DEEP, RecordSpool, RepeatedKey
from gatepost.engine.tables.reader.text import open_text
from gatepost.engine.tables.table import LeftOut

_SCHEMA_ATTRIBUTE = "{http://www.w3.org/2001/XMLSchema-instance}"
_SCHEMA_ELEMENT = "{http://www.w3.org/2001/XMLSchema}"
_ANY = "*"
_MOST_PATHS = 10 * limits.COLUMNS

Tags = tuple[str, ...]


@dataclass
class _Outline:
    """What all the elements at one path are like."""

    path: Tags
    repeats: bool = False
    times: int = 0
    first: int = 0
    last: int = 0
    """Where the first and the last of them start, counted in tags."""
    attributes: set[str] = field(default_factory=set)
    has_text: bool = False
    children: dict[str, "_Outline"] = field(default_factory=dict)

    @property
    def has_fields(self) -> bool:
        return bool(self.children or (self.attributes and not self.has_text))

    @property
    def fields(self) -> set[str]:
        return {*self.children, *self.attributes}

    def walk(self) -> Iterator["_Outline"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def open_xml(file: SourceFile, options: ReadOptions, scratch: Path) -> Cells:
    root = _outline(file, options)
    path = _stated_path(file, root, options.records) if options.records else _find_path(file, root)
    others = list(_beside(root, path))
    if not options.records:
        _require_no_other_records(file, root, path, others)
    spool = RecordSpool(file, scratch, "record", marked=False)
    spool.add_records(enumerate(_records(file, options, path), 1))
    notes = sum(other.times for other in others if other.has_fields)
    return replace(spool.as_cells(), left_out=LeftOut(notes=notes))


def _beside(outline: _Outline, path: Tags) -> Iterator[_Outline]:
    """The outermost elements that neither are records nor hold them."""
    for child in outline.children.values() if len(outline.path) < len(path) else ():
        if path[len(outline.path)] in (child.path[-1], _ANY):
            yield from _beside(child, path)
        else:
            yield child


def _require_no_other_records(
    file: SourceFile, root: _Outline, path: Tags, others: Sequence[_Outline]
) -> None:
    """An element that stands among the records, or has their fields, could be one."""
    row = next((outline for outline in root.walk() if outline.path == path), None)
    for other in (inner for outer in others for inner in outer.walk()) if row else ():
        assert row
        shared = len(other.fields & row.fields)
        is_sibling = other.path[:-1] == path[:-1]
        is_among = is_sibling and other.first < row.last and other.last > row.first
        if is_among or (shared and 2 * shared >= len(other.fields)) or (is_sibling and shared > 1):
            both = f"{'.'.join(path[:-1])}.{_ANY}" if is_sibling else ".".join(other.path)
            raise file.unclear_records(
                f"<{other.path[-1]}> could be a record, as <{path[-1]}> is. Set `records` under "
                f"`read` to {'.'.join(path)} or {both}."
            )


def _events(file: SourceFile, options: ReadOptions) -> Iterator[tuple[str, Element]]:
    # XML names its own encoding, which a stated one overrules.
    source: AbstractContextManager[IO[Any]] = (
        file.open() if options.encoding == "utf-8" else open_text(file, options.encoding)
    )
    try:
        with source as stream:
            yield from iterparse(stream, events=("start", "end"))
    except DefusedXmlException:
        raise file.unreadable(
            "it declares XML entities, which are not allowed. Export it without a DOCTYPE."
        ) from None
    except ParseError as error:
        complaint = expat.ErrorString(error.code or 0)
        advice = (
            "It may have been cut off: get it again."
            if complaint in ("no element found", "unclosed token")
            else "Check for a bare & or <, or set `encoding` under `read`."
        )
        problem = f"it is not valid XML: {complaint}. {advice}"
        raise file.unreadable(problem, f"line {error.position[0]:,}") from None
    except (LookupError, ValueError):
        problem = "the encoding that it names cannot be used. Set `encoding` under `read`."
        raise file.unreadable(problem) from None


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _attributes(element: Element) -> dict[str, str]:
    """Returns them by name. A namespace is part of a name only where it tells two apart."""
    own = {key: value for key, value in element.items() if not key.startswith(_SCHEMA_ATTRIBUTE)}
    plain = {_local(key): value for key, value in own.items()}
    if len(plain) == len(own):
        return plain
    times = Counter(map(_local, own))
    return {key if times[_local(key)] > 1 else _local(key): value for key, value in own.items()}


def _outline(file: SourceFile, options: ReadOptions) -> _Outline:
    top, paths = _Outline(()), 0
    open_elements: list[tuple[_Outline, Element, set[str]]] = [(top, Element(""), set())]
    for place, (event, element) in enumerate(_events(file, options)):
        if event == "end":
            outline = open_elements.pop()[0]
            outline.has_text = outline.has_text or bool((element.text or "").strip())
            del open_elements[-1][1][:]
            continue
        parent, _, seen = open_elements[-1]
        name = _local(element.tag)
        if name not in parent.children:
            paths += 1
            if len(parent.path) >= limits.NESTING:
                raise file.unreadable(TOO_DEEP)
            if paths > _MOST_PATHS:
                problem = f"it has more than {_MOST_PATHS:,} kinds of element, which is the limit."
                raise file.unreadable(problem)
        outline = parent.children.get(name) or _Outline((*parent.path, name), first=place)
        # A schema that comes with the data, as from .NET, holds no rows.
        if not element.tag.startswith(_SCHEMA_ELEMENT):
            parent.children[name] = outline
        outline.repeats = outline.repeats or name in seen
        outline.times, outline.last = outline.times + 1, place
        if element.attrib and len(outline.attributes) <= limits.COLUMNS:
            outline.attributes.update(_attributes(element))
        seen.add(name)
        open_elements.append((outline, element, set()))
    return next(iter(top.children.values()), top)


def _stated_path(file: SourceFile, root: _Outline, stated: str) -> Tags:
    """Any ending of the path will do, with dots or slashes. A last `*` is any element."""
    wanted = stated.replace("/", ".").strip(".")
    if wanted.endswith(_ANY):
        parent = wanted.removesuffix(_ANY)
        return (*(_stated_path(file, root, parent) if parent else root.path), _ANY)
    dotted = {".".join(outline.path): outline.path for outline in root.walk()}
    found = [name for name in dotted if f".{name}".endswith(f".{wanted}")]
    if wanted in dotted or len(found) == 1:
        return dotted[wanted if wanted in dotted else found[0]]
    if found:
        raise file.unclear_records(f"`records` fits {listing(found)}. Write one of them in full.")
    if not root.children:
        return ()
    hint = suggestion(wanted, (".".join(o.path) for o in root.walk() if o.has_fields))
    raise file.unclear_records(f'`records` is "{stated}", but there is no such element. {hint}')


def _find_path(file: SourceFile, root: _Outline) -> Tags:
    """Goes down through wrappers to the one element that has fields."""
    outline = root
    while True:
        inner = [child for child in outline.children.values() if child.has_fields]
        lists = [child for child in inner if any(o.repeats and o.has_fields for o in child.walk())]
        inner = lists or inner
        has_values = any(not child.has_fields for child in outline.children.values())
        if outline is not root and (outline.repeats or not inner or (has_values and not lists)):
            return outline.path
        if not outline.children:
            return ()
        # One order with many items could be one row, or many.
        if len(inner) != 1 or (outline is not root and has_values):
            choices = [o for o in outline.walk() if o.has_fields or o.repeats]
            names = listing((".".join(choice.path) for choice in choices), "or")
            raise file.unclear_records(
                f"it is unclear which element is a row. Set `records` under `read` to {names}."
            )
        outline = inner[0]


def _records(file: SourceFile, options: ReadOptions, path: Tags) -> Iterator[dict[str, Any]]:
    names: list[str] = []
    parents: list[Element] = []
    for event, element in _events(file, options):
        if event == "start":
            names.append(_local(element.tag))
            parents.append(element)
            continue
        if len(names) == len(path) and path in (tuple(names), (*names[:-1], _ANY)):
            try:
                yield _record(element, names[-1], with_name=path[-1] == _ANY)
            except RepeatedKey as key:
                raise file.repeated_field(str(key), " in one record") from None
        parents.pop()
        if parents and len(names) <= len(path):
            del parents[-1][:]
        names.pop()


def _record(element: Element, name: str, *, with_name: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    _add(fields, name, element)
    own = fields.pop(name, None)
    record = {"@element": name} if with_name else {}
    record |= {key.removeprefix(f"{name}."): value for key, value in fields.items()}
    if own:
        _put(record, name, own)
    return record


def _add(record: dict[str, Any], name: str, element: Element) -> None:
    """Adds an element's text as `name`, and its attributes and children as `name.field`."""
    attributes = _attributes(element) if element.attrib else {}
    children: dict[str, list[Element]] = {}
    for child in element:
        children.setdefault(_local(child.tag), []).append(child)
    if children:
        if ((element.text or "") + "".join(child.tail or "" for child in element)).strip():
            _put(record, name, "".join(element.itertext()))
    elif element.text or not attributes:
        _put(record, name, element.text or "")
    for key, value in attributes.items():
        _put(record, f"{name}.@{key}" if key in children else f"{name}.{key}", value)
    for tag, alike in children.items():
        if len(alike) == 1:
            _add(record, f"{name}.{tag}", alike[0])
        else:
            _put(record, f"{name}.{tag}", [_item(tag, child) for child in alike])


def _item(tag: str, element: Element) -> Any:
    item: dict[str, Any] = {}
    _add(item, tag, element)
    return item[tag] if [*item] == [tag] else item


def _put(record: dict[str, Any], name: str, value: Any) -> None:
    """Adds a field. `<a.b>` and `<a><b>` have one name, and neither may replace the other."""
    if name in record:
        raise RepeatedKey(name)
    record[name] = value
