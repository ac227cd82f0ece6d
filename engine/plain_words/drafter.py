"""Turns what a person typed into a check that they can review, a question, or a refusal."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from gatepost.engine.checks.base import Subject
from gatepost.engine.errors import GatepostError
from gatepost.engine.plain_words.draft import Doubt, RuleDraft, from_check, from_sql, tried
from gatepost.engine.plain_words.grammar.logic import Logic, Question
from gatepost.engine.plain_words.grammar.reader import Meaning, understand
from gatepost.engine.plain_words.idioms import (
    is_number_or_spelling,
    names_in,
    rewritten,
    unique_key,
)
from gatepost.engine.plain_words.model import Model, ModelFailed
from gatepost.engine.plain_words.model_draft import ask
from gatepost.engine.plain_words.nearest import nearest_check
from gatepost.engine.plain_words.profile import ValueProfile, profile
from gatepost.engine.plain_words.quotients import with_exact_quotients
from gatepost.engine.plain_words.read_back import read_back
from gatepost.engine.plain_words.stray_words import minding_stray_words
from gatepost.engine.plain_words.text import may_be_sql, pieces, tidy
from gatepost.engine.tables.guard import MAX_LENGTH, guard, parse_condition
from gatepost.engine.tables.sql import parse

ABILITIES = (
    'I can read comparisons ("qty at most 5k"), ranges, dates, "email required", lists '
    '("status in a, b, c"), "no duplicate ids" and if-then rules, or a SQL condition.'
)
SET_UP = (
    "For freer wording, set OPENAI_API_KEY, or OPENAI_BASE_URL and GATEPOST_MODEL for a model "
    "of your own."
)
_CHANGES = re.compile(
    r"(please |kindly |(can|could|would) you )*(delete|remove|drop|truncate|set(?! aside)|update"
    r"|change|raise(?! an? )|increase|decrease|reduce|replace|fill|fix|insert|rename|convert|round"
    r"|overwrite|alter|create|dedupe|deduplicate|clear|multiply|trim|sort|correct)\b"
)
_QUESTIONS = re.compile(r"(how|what|which|who|why|show|list|tell|give|thanks?|hello|hi)\b")
_MODAL = re.compile(r"(?i)\b(must|should|shall|cannot|can't|may not|never|required|ha(s|ve) to)\b")
_RULE_WORDS = re.compile(
    r"(?i)\b(no|not|only|can|needs?|empty|blank|missing|unique|dup\w*|positive|negative)\b"
)
# Valid SQL, but `in [1, 9]` is two values there, and `= 1-9` is minus eight.
_RANGE_OR_NOT = re.compile(r"(?i)\bin\s*\[[\d\s.-]+,[\d\s.-]+\]|([^<>!]=\s*|\bin\s*\()\d+-\d+\)?$")
_IF_NOT = re.compile(r"(?i)\b(if|when|where)\b[^.]*(\bnot\b|n't|<>|!=|other than)")
_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.EQ, exp.NEQ)
_TOO_LONG = f"A rule may have at most {MAX_LENGTH:,} characters."
_CHAIN_QUESTION = Question('Which comparisons do you mean? Join them with "and", or add brackets.')
_RANGE_QUESTION = Question('Is that a range? Say "between" or "one of".', only_author_knows=True)


@dataclass(frozen=True)
class Drafter:
    """Drafts rules about one table, and saves nothing."""

    subject: Subject
    title: str = ""
    """The table's name, which often says what a row is."""
    percentages: Collection[str] = ()
    """The columns that are registered as such."""
    share_values: Collection[str] = ()
    """The only columns whose values a model may see."""

    @cached_property
    def data(self) -> ValueProfile:
        return profile(self.subject.table, self.title, self.percentages)

    def draft(self, typed: str, model: Model | None = None) -> RuleDraft:
        """Tries SQL, then the grammar, then the model."""
        [found] = tried([self.read(typed)], self.subject)
        return self.finished(found, model)

    def finished(self, found: RuleDraft, model: Model | None) -> RuleDraft:
        """Gives the model what was not read whole, and offers a form for what is still open."""
        if model and found.wants_model:
            try:
                found = self.asked(model, found)
            except ModelFailed as error:
                found = unanswered(found, error)
        elif found.wants_model:
            found = replace(found, admin_advice=SET_UP)
        if found.status == "drafted":
            return found
        return replace(found, doubts=(), nearest=nearest_check(found.words, self.data))

    def asked(self, model: Model, unread: RuleDraft, *, patient: bool = False) -> RuleDraft:
        """Asks the model for a draft. Raises ModelFailed."""
        return ask(model, unread, self.subject, self.data, self.share_values, patient=patient)

    def read(self, typed: str) -> RuleDraft:
        """Reads the text as SQL or by the grammar, without trying the draft."""
        if len(typed) > MAX_LENGTH:
            return RuleDraft("refused", typed, _TOO_LONG)
        words = tidy(typed)
        if _RANGE_OR_NOT.search(words):
            return self._question(_RANGE_QUESTION, words)
        as_sql, complaint = self._as_sql(typed) if may_be_sql(words) else (None, None)
        if as_sql and not _may_be_words(as_sql.words):
            return as_sql
        meaning = understand(words, self.data, self.subject.parameters, self.subject.others)
        if not isinstance(meaning, Question):
            try:
                return self._from_grammar(meaning, words)
            except GatepostError as error:
                return RuleDraft("question", words, error.message, wants_model=True)
        if as_sql and meaning.is_unread:
            is_chain = any(map(_is_chain, parse(as_sql.words, exp.Condition).walk()))
            return self._question(_CHAIN_QUESTION, words) if is_chain else as_sql
        if refusal := self._refusal(words):
            return refusal
        if meaning.is_unread and complaint and _is_meant_as_sql(words):
            lacks = self._names_no_column(words)
            is_prose = not re.search(r"(?i);|\bselect\b", words)
            found = RuleDraft("refused", words, complaint, lacks_column=lacks, wants_model=is_prose)
            return replace(found, status="question") if lacks else found
        found, names = self._question(meaning, words), self.data.names
        if meaning.lacks_column or not meaning.is_unread:
            return found
        unknown = not any(names.mentions(piece.text) for piece in pieces(words))
        help_ = f"{ABILITIES} The columns are {names.listed()}."
        return replace(found, help=help_, lacks_column=unknown)

    def _question(self, question: Question, words: str) -> RuleDraft:
        return RuleDraft(
            "question",
            words,
            "\n".join([question.message, *map(self._option, question.readings)]),
            help=f"The columns are {self.data.names.listed()}." if question.lacks_column else "",
            candidates=question.candidates,
            unclear=question.said,
            lacks_column=question.lacks_column,
            wants_model=True,
            doubts=(Doubt(question.message),) if question.only_author_knows else (),
        )

    def _option(self, sql: str) -> str:
        try:
            condition = guard(sql, self.subject.table.columns, self.subject.parameters)
        except GatepostError:
            return f"• `{sql}`"
        return f"• {read_back(condition)} `{sql}`"

    def _as_sql(self, typed: str) -> tuple[RuleDraft | None, str | None]:
        """The text as typed SQL, or why it is none."""
        # Curly quotes inside a SQL text are part of that text, so it is first tried untouched.
        untouched = () if re.search(r"&#?\w+;|^\s*- \D", typed) else (typed.strip(),)
        complaint = None
        for sql in dict.fromkeys((*untouched, tidy(typed))):
            try:
                return replace(from_sql(sql.removesuffix(";"), None, self.subject), by="sql"), None
            except GatepostError as error:
                complaint = error.message
        return None, complaint

    def _from_grammar(self, meaning: Meaning, words: str) -> RuleDraft:
        subject = self.subject
        if not isinstance(meaning, Logic):
            [options] = (written := json.loads(meaning.written)).values()
            if "where" in options:
                options["where"] = _tightened(options["where"], subject, chooses_rows=True)
            return replace(from_check(written, words, subject), by="grammar")
        where, sql = (half.sql for half in meaning.halves) if meaning.halves else ("", meaning.sql)
        if " OVER (" in meaning.sql and not unique_key(sql):
            raise GatepostError("Uniqueness is a check of its own. Give it as a rule by itself.")
        if not (where and _is_about_table(sql, subject) and not _is_about_table(where, subject)):
            where, sql = "", meaning.sql
        where = where and _tightened(where, subject, chooses_rows=True)
        found = from_sql(sql := _tightened(sql, subject), words, subject, where)
        doubts = dict.fromkeys(map(Doubt, _skipped_rows(sql, words, self.data)))
        return replace(found, by="grammar", doubts=tuple(doubts))

    def _names_no_column(self, sql: str) -> bool:
        try:
            named = {column.name for column in parse_condition(sql).find_all(exp.Column)}
        except GatepostError:
            return False
        return not named <= {*self.subject.table.names}

    def _refusal(self, words: str) -> RuleDraft | None:
        names = self.data.names
        said = pieces(words, names.headers)
        if _MODAL.search(words) or (said and names.spells([said[0].text])):
            return None
        if _CHANGES.match(words.lower()):
            message = (
                "A rule checks data and never changes it. Say what must be true, such as "
                '"qty must not be negative", or change the data in a `sql` step.'
            )
            return RuleDraft("refused", words, message)
        related = _RULE_WORDS.search(words) or any(
            names.mentions(p.text) or self.data.holders(p.text) or p.shape not in ("word", "sign")
            for p in said
        )
        if related and not _QUESTIONS.match(words.lower()):
            return None
        message = "That does not read as a rule about the data."
        return RuleDraft("refused", words, message, ABILITIES, wants_model=bool(said))


def unanswered(unread: RuleDraft, error: ModelFailed) -> RuleDraft:
    """The answer when the model has failed. It keeps a question that offers columns."""
    question = unread.message if unread.candidates else "Try again, or say it more simply."
    return replace(
        unread,
        status="question" if unread.candidates else "refused",
        message=f"{error.fact} Nothing was saved. {question}",
        admin_advice=error.advice,
        wants_model=False,
    )


def _tightened(sql: str, subject: Subject, *, chooses_rows: bool = False) -> str:
    """Closes the gaps that show only once the parts of a rule are put together."""

    def tightened(tree: exp.Expr) -> exp.Expr:
        return with_exact_quotients(minding_stray_words(tree, subject.table.columns, chooses_rows))

    return sql if unique_key(sql) else rewritten(sql, tightened)


def _is_about_table(sql: str, subject: Subject) -> bool:
    """Whether it judges rows together, so that only `where` can limit it to some of them."""
    columns, parameters = subject.table.columns, subject.parameters
    return bool(unique_key(sql)) or guard(sql, columns, parameters).whole_table


def _skipped_rows(sql: str, words: str, data: ValueProfile) -> Iterator[str]:
    """Tells of words that a bound skips in today's data, and blanks that an "if not" skips."""
    tree = parse(sql, exp.Condition).unnest()
    tree = tree.transform(lambda node: node.expressions[0] if is_number_or_spelling(node) else node)
    tested = {name for test in tree.find_all(exp.Is, exp.Coalesce) for name in names_in(test)}
    spoken_of = {c.name for c in tree.find_all(exp.Column) if not c.find_ancestor(exp.TryCast)}
    for part in tree.flatten() if isinstance(tree, exp.And) else [tree]:
        *exemptions, demand = part.flatten() if isinstance(part, exp.Or) else [part]
        for name in (cast.this.name for cast in demand.find_all(exp.TryCast)):
            has_words = re.search("[A-Za-z]", " ".join(data.texts.get(name, ())))
            if has_words and name not in tested | spoken_of:
                advice = 'To fail them, say "must be a number …".'
                yield f"Rows where {name} holds a word are skipped. {advice}"
        equal = [names_in(test) for test in exemptions if isinstance(test, exp.EQ | exp.In)]
        for name in sorted(set[str]().union(*equal) - tested - names_in(demand)):
            if data.contents[name].blanks and _IF_NOT.search(words):
                yield f'Rows where {name} is blank are skipped. To judge them, say "unless …".'


def _is_chain(node: exp.Expr) -> bool:
    return isinstance(node, _COMPARISONS) and isinstance(node.this, _COMPARISONS)


def _may_be_words(sql: str) -> bool:
    """Whether SQL would misread it, as it does `0 < qty < 9` and `day > 2024-03-01`."""
    return any(
        _is_chain(node)
        or (isinstance(node, exp.Sub) and node.this.is_number and node.expression.is_number)
        or (isinstance(node, exp.Div) and isinstance(node.this, exp.Div) and node.this.this.is_int)
        or (isinstance(node, exp.Null) and isinstance(node.parent, (exp.Connector, *_COMPARISONS)))
        or (isinstance(node, exp.Is) and not isinstance(node.expression, exp.Null | exp.Boolean))
        or (isinstance(node, exp.Boolean) and isinstance(node.parent, exp.Or))
        or (isinstance(node, exp.Predicate) and node.this.is_string and not node.find(exp.Column))
        or (isinstance(node, exp.Mod) and node.this.is_number and not node.expression.is_number)
        for node in parse(sql, exp.Condition).walk()
    )


def _is_meant_as_sql(words: str) -> bool:
    if re.match(r"(?is)(select|with)\b.*\bfrom\b|.*;\s*(delete|drop|insert|select)\b", words):
        return True
    try:
        return parse(words, exp.Condition).find(exp.Func, exp.Query) is not None and "(" in words
    except GatepostError:
        return False
