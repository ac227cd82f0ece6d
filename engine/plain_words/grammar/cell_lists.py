"""Cells that hold several values, such as `1;977`: which values, and how many."""

import re

from gatepost.engine.plain_words.grammar.comparisons import EQUAL, Comparator
from gatepost.engine.plain_words.grammar.conditions import holds, present
from gatepost.engine.plain_words.grammar.logic import Logic, Question, all_of, need, surely
from gatepost.engine.plain_words.grammar.nouns import Values
from gatepost.engine.plain_words.grammar.parser import Sentence, means, phrase, rule
from gatepost.engine.plain_words.grammar.predicates import Predicate
from gatepost.engine.plain_words.grammar.statements import Statement
from gatepost.engine.plain_words.grammar.terms import Amount, Said, Term
from gatepost.engine.plain_words.idioms import EACH_ITEM, ITEM, MORE_ITEMS, SOME_ITEM, list_pattern

_MARKS = {"semicolons": ";", "commas": ",", "pipes": "|"}
_WHICH_MARK = Question(
    'No cell of that column holds a list today. Say "equal", or add "(separated by semicolons)".',
    is_far_fetched=True,
)

phrase("separator", f"'separated|delimited' 'by|with' [{'|'.join(_MARKS)}]")
phrase("separated", "','? separator | '(' separator ')'")
means("mark", "separated?", lambda *said: _MARKS[said[0].lower] if said else "")
means("limits", "how_many ('values?'? and how_many)?", lambda *limits: limits)
phrase("each_item", "(if 'present' ',')? 'each|every' 'value|code' 'in|of' det? name")


def _matching(term: Term, pattern: str, items: object, said: str) -> Logic:
    need(term.plain or term.questions)
    mark = said or term.contents.separator
    need(mark or term.contents.numerals or term.sort != "text")
    function = "regexp_full_match" if pattern == EACH_ITEM else "regexp_matches"
    written = list_pattern(pattern, mark or "", items)
    found = holds(term, f"{function}(CAST({term.sql} AS TEXT), '{written}')")
    return found if mark else found.asking(_WHICH_MARK)


def _items(s: Sentence, term: Term, values: Values) -> str:
    """The values as options of a pattern. A word must be one that the column's lists hold."""
    held = " ".join(s.data.texts.get(term.column.name, [])) if term.column else ""
    codes = [one.typed for one in values.members if isinstance(one, Amount) and one.is_code]
    words = [one.text for one in values.members if isinstance(one, Said)]
    need(len(codes + words) == len(values.members) and not values.questions)
    need({*words} <= {*(seen := re.findall(ITEM, held))})
    need(not {*codes} & {item.lstrip("0") for item in seen if item[0] == "0"})
    return "|".join(codes + words)


@rule("list_test", "contains values mark")
def has_item(s: Sentence, values: Values, said: str) -> Predicate:
    """Tests for any of the values. A blank is a list of none."""
    need((len(values.members) == 1 or values.has_or) and not s.says("only"))
    return Predicate(
        lambda term: surely(_matching(term, SOME_ITEM, _items(s, term, values), said)),
        listing=True,
        excluding=True,
    )


@rule("statement", "each_item mark 'must|should|shall' 'be'? (equal | one_of ':'?)? values")
def each_item(s: Sentence, term: Term, said: str, values: Values) -> Statement:
    return Statement(_matching(term, EACH_ITEM, _items(s, term, values), said), mood="must")


@rule("list_test", "contains limits 'values?' mark")
def item_count(limits: tuple[tuple[Comparator, Amount], ...], said: str) -> Predicate:
    need(all(n.value in range(1, 500) and not (n.unit or how.of_time) for how, n in limits))

    def at_least(term: Term, many: int) -> Logic:
        return surely(_matching(term, MORE_ITEMS, many - 1, said)) if many > 1 else present(term)

    def test(term: Term, how: Comparator, many: int) -> Logic:
        reaches, passes = at_least(term, many), at_least(term, many + 1)
        exactly = all_of([reaches, ~passes])
        by_sign = {">=": reaches, ">": passes, "<": ~reaches, "<=": ~passes}
        return by_sign.get(how.sign, exactly if how == EQUAL else ~exactly)

    return Predicate(lambda term: all_of(test(term, how, int(n.value)) for how, n in limits))
