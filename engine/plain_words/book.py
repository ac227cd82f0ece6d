"""Rule books: reading one, drafting all of its rules, and saving what is left to try again."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from gatepost.engine.errors import GatepostError, Refused, Unreadable
from gatepost.engine.plain_words.draft import RuleDraft
from gatepost.engine.plain_words.drafter import Drafter, unanswered
from gatepost.engine.plain_words.intent import intent_of
from gatepost.engine.plain_words.model import Model, ModelFailed
from gatepost.engine.plain_words.names import parts
from gatepost.engine.plain_words.text import BULLET, may_be_sql, tidy, unwrapped, without_emphasis
from gatepost.engine.scratch import scratch_folder
from gatepost.engine.tables.guard import parse_condition
from gatepost.engine.tables.options import ColumnSpec, ReadOptions
from gatepost.engine.tables.pages import page
from gatepost.engine.tables.reader import SourceFile, read_table
from gatepost.engine.tables.table import loose

MOST_RULES = 2000
MODEL_CALLS_AT_ONCE = 4
_FAILURES_IN_A_ROW = 3
_TEXT_ENDINGS = ("", ".txt", ".md", ".text")
_BULLET = re.compile(rf"{BULLET.pattern}(?=[^\d\s])")
_ID = re.compile(r"(([A-Za-z]{1,5})[-_.]?\d[\w.-]*?)(?:[:.)]\s+|\t\s*|:$|:(?=[A-Za-z]))")
# In "Q1: max 5" and "CET1: must be over 0", the first word is a column.
_LACKS_SUBJECT = re.compile(
    r"(?i)(must|should|shall|cannot)\b|[<>=]"
    r"|(required|between|(max|min|at \w+) \d+)\b(?!.*\b(rows?|records?|must|should|missing)\b)"
)
_CONTINUES = re.compile(r"(?i)\W*(and|or|then|except(ions?)?|exemptions?|otherwise|else|but)\b")
_CONDITION = re.compile(
    r"(?i)\W*(only )?(if|when|where|unless|for|provided|other than|excluding|applies|note"
    r"|(this |does )+not apply|not applicable)\b"
)
_DEMAND = re.compile(r"(?i), \w|: |\b(then|must|should|shall|cannot|required|needs?)\b")
_IS_OPEN = re.compile(r"(?i)(,|\b(and|or|then|if|when|unless|except))$")
_HEADING = re.compile(r"(?i)(?<!rules)(?<!checks)(?<!edits):$")
_DESCRIPTIVE = parts(
    "rule edit check error validation id no name title label description text message reason "
    "rationale explanation note comment remark owner author contact source reference legal basis "
    "link url section chapter page category group topic tag type kind field column data element "
    "version created updated modified last by of over sql violations expected example"
)
_WARNINGS = ("warning", "warn", "warningonly", "nonblocking", "advisory", "soft")
_ERRORS = ("error", "fatal", "blocking", "critical", "hard", "stop", "reject", "fail")

Progress = Callable[[str, int, int], None]
"""Is told what is being done, to how many rules so far, and of how many."""


@dataclass(frozen=True)
class BookRule:
    """One rule of a rule book, before it is drafted."""

    id: str
    """Its own, or else the number of its line or row."""
    words: str
    has_own_id: bool = False
    unread: tuple[str, ...] = ()
    """What else the book says of it, which may change its meaning."""
    id_is_guessed: bool = field(default=False, compare=False)
    """It stood before the words on their line, as a column or a value also might."""
    lines_joined: int = field(default=0, compare=False)

    @property
    def joining(self) -> str:
        """Tells that several lines were taken as this one rule, and how to part them."""
        lines = self.lines_joined + sum(bool(line.strip()) for line in self.words.splitlines())
        advice = (
            f"I took {lines} lines as one rule, because a line with no id or dash of its own may "
            "continue the one above. If they are separate rules, begin each with an id or a dash."
        )
        return advice if lines > 1 else ""

    @property
    def in_full(self) -> str:
        return " ".join([self.words, *(f"({said})" for said in self.unread)])


def from_lines(text: str) -> list[BookRule]:
    """Reads a rule a line. A line that may be part of the rule before it is joined to that."""
    rules: list[BookRule] = []
    heading, last, has_gap, is_marked = "", "", False, False
    lines = [(whole, without_emphasis(whole.strip())) for whole in text.splitlines()]
    labels = (_ID.match(_BULLET.sub("", line, count=1)) for _, line in lines)
    series = {one[2] for one in labels if one and not _LACKS_SUBJECT.match(one.string, one.end())}
    for number, (whole, line) in enumerate(lines, 1):
        if not line or re.match(r"#+(\s|$)(?!of )", line):
            has_gap = True
            continue
        bullet = _BULLET.match(line)
        words = line[bullet.end() :] if bullet else line
        label = _ID.match(words)
        if named := label if label and label[2] in series else None:
            words = words[named.end() :]
        # A heading such as "If …, then:" governs its paragraph, or all of a rule with an id.
        if has_gap and heading != last and (named or not (rules and rules[-1].has_own_id)):
            heading = ""
        if named:
            # One that has had lines of its own is finished.
            heading = heading if rules and heading in (last, *rules[-1].unread) else ""
            rules.append(BookRule(named[1], words, True, (heading,) * bool(heading), True))
            is_marked = True
        elif rules and (
            heading
            or not rules[-1].words
            or _continues(words, last)
            or (is_marked and not (bullet or label) and (whole[0].isspace() or not has_gap))
        ):
            joined = rules[-1].lines_joined + 1
            rules[-1] = replace(rules[-1], words=f"{rules[-1].words}\n{line}", lines_joined=joined)
        else:
            rules.append(BookRule(str(number), words))
            is_marked = bool(bullet or (label and is_marked))
        heading, last, has_gap = words if _HEADING.search(words) else heading, words, False
    return [replace(rule, words=unwrapped(rule.words)) for rule in rules]


def _continues(line: str, last: str) -> bool:
    def is_only_condition(words: str) -> bool:
        opening = _CONDITION.match(words)
        return bool(opening and not _DEMAND.search(words[opening.end() :].lstrip(":")))

    awaits_demand = is_only_condition(last) and re.match(r"(?i)(if|when)\b[^.]*$", last)
    return bool(
        _CONTINUES.match(line) or _IS_OPEN.search(last) or is_only_condition(line) or awaits_demand
    )


def pasted(text: str) -> list[BookRule] | None:
    """The rules, if there are several. One SQL condition may also span lines."""
    if len(rules := from_lines(text.strip().strip("`"))) < 2:
        return None
    with suppress(GatepostError):
        if may_be_sql(text) and parse_condition(tidy(text)):
            return None
    return _checked(rules, "That")


def read_book(file: SourceFile) -> list[BookRule]:
    if Path(file.name).suffix.lower() not in _TEXT_ENDINGS:
        return _checked(_from_table(file), file.name)
    try:
        return _checked(from_lines(file.path.read_text(encoding="utf-8-sig")), file.name)
    except UnicodeError:
        raise Refused(f"{file.name} is not UTF-8 text. Save it as that, and try again.") from None


def _from_table(file: SourceFile) -> list[BookRule]:
    texts = {name: ColumnSpec(type="text", optional=True) for name in ("id", "rule")}
    with scratch_folder() as scratch:
        try:
            table = read_table([file], ReadOptions(), texts, Path(scratch, "book"))
        except Unreadable as error:
            raise Refused(_without_options(error.message), detail=error.detail) from None
        rows = page(table, MOST_RULES + 1)
    names = [loose(name) for name in rows.columns]
    if "rule" not in names:
        raise Refused(
            f'{file.name} has no column "rule". Give it the columns id and rule, or use a .txt '
            "file with a rule a line."
        )
    rules = []
    for number, row in enumerate(rows.rows, 1):
        cells = [unwrapped(cell or "") for cell in row]
        words, own = cells[names.index("rule")], cells[names.index("id")] if "id" in names else ""
        rule = BookRule(own or str(number), words, bool(own))
        for header, cell in zip(rows.columns, cells, strict=True):
            if words and cell and loose(header) not in ("id", "rule", "why"):
                rule = _with_cell(rule, header, cell)
        rules += [rule] if words or own else []
    return rules


def _without_options(message: str) -> str:
    """The reader's complaint, with advice for a book in place of `read` options, which it lacks."""
    if not (option := re.search(r"(?:, or |\. )(?:(?!\. |, or ).)*`read`", message)):
        return message
    advice = "Save it as CSV UTF-8"
    if "`encoding`" not in message:
        advice += ", with one header row and then only rules"
    return f"{message[: option.start()]}. {advice}."


def _with_cell(rule: BookRule, header: str, cell: str) -> BookRule:
    """Obeys a severity, passes over what only describes the rule, and keeps the rest in view."""
    named = set(parts(header))
    describes = named <= set(_DESCRIPTIVE) and not (
        _CONDITION.match(cell) or _CONTINUES.match(cell)
    )
    if describes or named & {"severity", "level", "action"}:
        if (said := "".join(parts(cell))) in _WARNINGS:
            softened = re.sub(r"\.?$", r" (warning only)\g<0>", rule.words, count=1)
            for words in (rule.words, softened):
                if intent_of(words) == "warn":
                    return replace(rule, words=words)
        elif describes or (said in _ERRORS and intent_of(rule.words) == "stop"):
            return rule
    return replace(rule, unread=(*rule.unread, f"{header}: {cell}"))


def _checked(rules: list[BookRule], name: str) -> list[BookRule]:
    if not rules:
        raise Refused(f"{name} holds no rules.")
    if len(rules) > MOST_RULES:
        raise Refused(f"{name} holds more than {MOST_RULES:,} rules. Split it.")
    id_, uses = Counter(rule.id for rule in rules).most_common(1)[0]
    if uses > 1:
        raise Refused(f'{name} has the id "{id_}" {uses} times. Give each rule its own.')
    return rules


def as_lines(rules: Sequence[BookRule]) -> str:
    """Writes a rule a line. A dash keeps one without an id from joining the rule above."""
    dash = "- " * any(rule.has_own_id for rule in rules)
    return "\n".join((f"{r.id}: " if r.has_own_id else dash) + r.in_full for r in rules)


def save_book(rules: Sequence[tuple[BookRule, str]], path: Path) -> None:
    """Writes rules, each with why it was not drafted, as a file that `read_book` reads."""
    with path.open("x", encoding="utf-8", newline="") as file:
        if path.suffix.lower() in _TEXT_ENDINGS:
            file.write(as_lines([rule for rule, _ in rules]) + "\n")
        else:
            rows = ((rule.id * rule.has_own_id, rule.in_full, why) for rule, why in rules)
            csv.writer(file).writerows([("id", "rule", "why"), *rows])


def with_model(
    unread: Sequence[tuple[Drafter, RuleDraft]], model: Model, progress: Progress
) -> list[RuleDraft]:
    """Asks a few at a time, and stops asking a server that keeps failing."""
    failures: list[ModelFailed] = []

    def asked(drafter: Drafter, draft: RuleDraft) -> RuleDraft:
        if len(recent := failures[:]) >= _FAILURES_IN_A_ROW:
            return unanswered(draft, recent[-1])
        try:
            found = drafter.asked(model, draft, patient=True)
        except ModelFailed as error:
            failures.append(error)
            return unanswered(draft, error)
        failures.clear()
        return found

    drafts: list[RuleDraft] = []
    threads = ThreadPoolExecutor(MODEL_CALLS_AT_ONCE)
    try:
        for answer in [threads.submit(asked, *one) for one in unread]:
            progress("Asking the model", len(drafts), len(unread))
            drafts.append(answer.result())
    finally:
        threads.shutdown(cancel_futures=True)
    return drafts
