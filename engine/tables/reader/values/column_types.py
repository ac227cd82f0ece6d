"""Decides what each column of text holds, from all of its values.

DuckDB boils a column down to one specimen of each shape (`99.99`, `9999-99-99`), Python proposes
readings that fit the specimens, and DuckDB tries those that shape alone cannot prove.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.values.dates import read_dates
from gatepost.engine.tables.reader.values.interpretations import (
    SPACES,
    Ambiguity,
    DecimalMarks,
    Reading,
    Rivals,
    matches,
    one_of,
    trimmed,
)
from gatepost.engine.tables.reader.values.numbers import NUMERIC_TYPES, read_numbers
from gatepost.engine.tables.session import Session
from gatepost.engine.tables.table import NA_LIKE, Spelling

_LONGEST_VALUE = 80
_MOST_SHAPES = 5_000
_FIGURES = re.compile(r"[-+]?[0-9][-0-9.,/]*")
_CLOCK = re.compile(r"(.*[0-9][t, ]+)?[0-9]+:[0-9]{2}[0-9:.]* ?([ap]m)?")
_NO_FIGURE = re.compile(r"(?!.*(?:nan|inf))[a-z ]+|.*@.*")
"""Most text is known by this, which spares compiling the patterns of dates and numbers."""
_TRUE = ("true", "t", "yes", "y", "1")
_FALSE = ("false", "f", "no", "n", "0")

Specimens = dict[str, int]


@dataclass(frozen=True)
class Text:
    certain: bool
    """No further value could make it anything else."""
    mixed: bool = field(default=False, compare=False)
    """Some of its values look like numbers or dates."""
    has_times: bool = field(default=False, compare=False)
    """Some are times of day, which have no type of their own."""


@dataclass(frozen=True)
class Blank:
    """There is no value to go by."""

    has_spaces: bool


@dataclass(frozen=True)
class UnfitValues:
    """Some values of a registered column do not fit even the best reading."""

    reading: Reading
    values: int
    advice: str


Decision = Reading | Text | Blank | Ambiguity | UnfitValues


@dataclass
class _Tally:
    misfits: list[int]
    """For each reading that was tried."""
    first_two_differ: bool = False
    """Only dates have rival readings, and they are tried first."""


def is_empty(cell: str, options: ReadOptions) -> str:
    """SQL for a cell that is empty in a column of numbers or dates."""
    return f"({cell} IS NULL OR {one_of(trimmed(cell), ('', *NA_LIKE, *options.empty_texts))})"


def _is_missing(text: str) -> bool:
    return text.strip(SPACES) in ("", *NA_LIKE)


def propose(
    found: Specimens, declared: str | None, options: ReadOptions, marks: DecimalMarks
) -> Decision | list[Rivals]:
    """The decision for a column, or else the readings that must be tried on all its values."""
    specimens = {text: n for text, n in found.items() if not _is_missing(text)}
    if not (specimens or declared):
        has_words = any(text.strip(SPACES) for text in found)
        return Text(certain=False) if has_words else Blank(has_spaces=bool(found))
    # Shapes that were not seen one by one cannot vouch for their values.
    unseen = len(found) >= _MOST_SHAPES or any(
        len(text.strip(SPACES).encode()) > _LONGEST_VALUE for text in specimens
    )
    if unseen:
        if not declared:
            return Text(certain=True)
        specimens["?"] = 1

    words = {text.strip(SPACES).lower() for text in specimens}
    if declared == "boolean" or (not declared and words <= {"true", "false"}):
        advice = "Use true and false, yes and no, or 1 and 0."
        return [Rivals((_boolean(specimens, declared),), advice=advice)]
    are_codes = any(word.isdigit() and word[0] == "0" and word != "0" for word in words)
    mixed = not are_codes and any(_FIGURES.fullmatch(word) for word in words)
    as_text = Text(certain=True, mixed=mixed, has_times=any(map(_CLOCK.fullmatch, words)))
    if not declared and any(_NO_FIGURE.fullmatch(word) for word in words):
        return as_text
    answers = []
    if declared not in NUMERIC_TYPES:
        answers.append(read_dates(specimens, declared, options.date_format))
    if declared not in ("date", "timestamp"):
        numbers = read_numbers(specimens, declared, marks)
        if (
            options.plain_numbers
            and declared in ("integer", "number")
            and isinstance(numbers, Rivals)
        ):
            numbers = _only_plain(numbers, declared)
        answers.append(numbers)
    if proposals := [answer for answer in answers if isinstance(answer, Rivals)]:
        first = proposals[0].readings[0]
        return first if first.proven else proposals
    doubts = [answer for answer in answers if isinstance(answer, Ambiguity)]
    return doubts[0] if doubts else as_text


@dataclass(frozen=True)
class Decider:
    opened: Session
    options: ReadOptions

    def survey(self, rows: str, columns: Collection[int]) -> dict[int, Specimens]:
        """For each column, the largest value of each shape and how many have that shape."""
        found: dict[int, Specimens] = defaultdict(dict)
        if not columns:
            return found
        # What the shape would hide still counts: zeros at either end, an exponent, nanoseconds.
        query = f"""
            SELECT col, max(cell), sum(times) FROM ({_cells(rows, columns)})
            WHERE NOT {one_of(trimmed("cell"), self.options.empty_texts)}
            GROUP BY col, CASE WHEN strlen({trimmed("cell")}) <= {_LONGEST_VALUE} THEN
                translate(cell, '012345678', '999999999')
                || regexp_matches(cell, '^[^0-9]*0')::VARCHAR
                || regexp_matches(cell, '0[^0-9]*$')::VARCHAR
                || regexp_matches(cell, '[1-9]')::VARCHAR
                || regexp_extract(cell, '[0-9.,][eE][-+]?([0-9]{{1,3}})\\s*$', 1)
                || regexp_matches(cell, ':[0-9]{{2}}[.,][0-9]{{6}}0*[1-9]')::VARCHAR
            END
            QUALIFY row_number() OVER (PARTITION BY col ORDER BY sum(times) DESC) <= {_MOST_SHAPES}
        """
        for column, specimen, values in self.opened.db.sql(query).fetchall():
            found[column][specimen] = values
        return found

    def decide(
        self,
        rows: str,
        declared: Mapping[int, str | None],
        specimens: Mapping[int, Specimens],
        marks: Mapping[int, DecimalMarks],
    ) -> dict[int, Decision]:
        decisions: dict[int, Decision] = {}
        trials: dict[int, list[Rivals]] = {}
        for index, type_ in declared.items():
            proposal = propose(specimens[index], type_, self.options, marks[index])
            if isinstance(proposal, list):
                trials[index] = proposal
            else:
                decisions[index] = proposal
        tallies = self._try(rows, trials)
        for index, proposals in trials.items():
            decisions[index] = _winner(proposals, tallies[index], declared[index])
        for index, decision in decisions.items():
            if isinstance(decision, Reading) and any(map(_is_missing, specimens[index])):
                decisions[index] = replace(decision, spelling="copy")
        return decisions

    def _try(self, rows: str, trials: Mapping[int, list[Rivals]]) -> dict[int, _Tally]:
        if not trials:
            return {}
        # Columns that are tried alike share their SQL: DuckDB is slow to plan a long query.
        alike: dict[str, list[int]] = defaultdict(list)
        for index, proposals in trials.items():
            tried = (reading for rivals in proposals for reading in rivals.readings)
            values = ", ".join(f"({reading.convert('cell')})::VARCHAR" for reading in tried)
            alike[values].append(index)
        cases = " ".join(f"WHEN col IN {indexes} THEN [{sql}]" for sql, indexes in alike.items())
        query = f"""
            WITH present AS (
                SELECT col, {trimmed("cell")} AS cell, times
                FROM ({_cells(rows, trials)}) WHERE NOT {is_empty("cell", self.options)}
            ), tried AS (SELECT col, times, CASE {cases} END AS v FROM present)
            SELECT col, list_transform(v, lambda x: x IS NULL), v[1] <> v[2], sum(times)
            FROM tried GROUP BY ALL
        """
        tallies = {
            index: _Tally([0] * sum(len(rivals.readings) for rivals in proposals))
            for index, proposals in trials.items()
        }
        for index, failed, differ, times in self.opened.db.sql(query).fetchall():
            tally = tallies[index]
            tally.misfits = [n + times * no for n, no in zip(tally.misfits, failed, strict=True)]
            tally.first_two_differ = tally.first_two_differ or bool(differ)
        return tallies


def _cells(rows: str, columns: Collection[int]) -> str:
    """SQL for each distinct text of these columns, and how many `times` it is there."""
    cells = ", ".join(f"x{index}" for index in columns)
    pairs = f"SELECT unnest({list(columns)}) AS col, unnest([{cells}]) AS cell FROM ({rows})"
    return f"SELECT col, cell, count(*) AS times FROM ({pairs}) WHERE cell IS NOT NULL GROUP BY ALL"


def _winner(proposals: list[Rivals], tally: _Tally, declared: str | None) -> Decision:
    counts = iter(tally.misfits)
    for rivals in proposals:
        misfits = list(islice(counts, len(rivals.readings)))
        fewest = min(misfits)
        best = rivals.readings[misfits.index(fewest)]
        if len(misfits) > 1 and not any(misfits):
            return Ambiguity(rivals.doubt) if tally.first_two_differ else replace(best, option=None)
        if fewest == 0:
            return best
        if declared:
            return UnfitValues(best, fewest, rivals.advice)
    return Text(certain=False, mixed=True)


def _only_plain(rivals: Rivals, declared: str) -> Rivals:
    """Narrows a registered column's reading to digits, a sign before them and a decimal mark."""
    [reading] = rivals.readings
    digits = r"[0-9]+([.,]0{1,2})?" if declared == "integer" else "[0-9]*[.,]?[0-9]*"
    plain = f"[-+]?{digits}([.,][0-9]+[eE][-+]?[0-9]+|[eE][-+]?[0-9]+)?"

    def convert(text: str) -> str:
        return f"CASE WHEN {matches(text, plain)} THEN {reading.convert(text)} END"

    advice = f"Write each {declared} plainly, or remove `plain_numbers` from `read`."
    return Rivals((replace(reading, convert=convert, proven=False),), advice=advice)


def _boolean(specimens: Specimens, declared: str | None) -> Reading:
    true, false = (_TRUE, _FALSE) if declared else (_TRUE[:1], _FALSE[:1])

    def convert(text: str) -> str:
        word = f"lower({text})"
        return f"CASE WHEN {one_of(word, true)} THEN true WHEN {one_of(word, false)} THEN false END"

    plain = all(text.lower() in ("true", "false") for text in specimens)
    spelling: Spelling = "plain" if specimens.keys() <= {"true", "false"} else "copy"
    return Reading("BOOLEAN", convert, proven=plain, spelling=spelling)
