"""What can be said of a subject, before the subject is known."""

from collections.abc import Callable
from dataclasses import dataclass

from gatepost.engine.plain_words.grammar.logic import Logic, all_of, any_of, need
from gatepost.engine.plain_words.grammar.parser import phrase, rule
from gatepost.engine.plain_words.grammar.terms import Term

phrase("predicate", "quality | holding | number | comparison | range | membership")
phrase("predicate", "shape | day_format | ownership | list_test")
phrase("contains", "'contains?|includes?|has|have'")


@dataclass(frozen=True)
class Predicate:
    test: Callable[[Term], Logic]
    faulty: bool = False
    """It usually names what is wrong: by itself, "email missing" is hardly a wish."""
    limiting: bool = False
    """It restricts even after "can": "can be at most 5"."""
    demanding: bool = False
    """It has its own "must", so "not required" is no rule."""
    listing: bool = False
    """It names values, so an "or" after it continues the list."""
    excluding: bool = False
    """Others like it can hold at once, as with "not a" and "not b"."""
    bare: bool = False
    """It is nothing but values."""
    stands_in: bool = False
    """It is nothing but words such as NA."""
    has_or: bool = False
    """Its values are joined by "or", which also closes a list of options that ends with them."""
    needs_verb: bool = False
    """It says nothing without a verb before it: "discount 100"."""
    denying: bool = False
    """It was said with a "no", which may reach beyond it."""
    measuring: bool = False
    """It holds a number or a date to a bound."""
    names_words: bool = False
    """It names words such as NA, which the subject may hold in place of a number."""

    def __invert__(self) -> "Predicate":
        need(not self.demanding)
        return Predicate(
            lambda subject: ~self.test(subject), limiting=True, names_words=self.names_words
        )


@rule("qualities", "quality ('or|nor|,' quality)*")
def either(*options: Predicate) -> Predicate:
    return Predicate(
        lambda subject: any_of(option.test(subject) for option in options),
        faulty=all(option.faulty for option in options),
    )


def together(*parts: Predicate) -> Predicate:
    return Predicate(lambda subject: all_of(part.test(subject) for part in parts), limiting=True)
