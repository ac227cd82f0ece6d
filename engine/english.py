"""Small pieces of English that many messages share."""

import shlex
from collections.abc import Iterable
from decimal import ROUND_DOWN, Decimal
from difflib import get_close_matches

LONGEST_LIST = 12


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Returns a number with its noun: `1 row`, `3,893 rows`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], joiner: str = "and") -> str:
    """Joins words as `a, b and c`, and cuts a long list short."""
    words = list(items)
    if len(words) > LONGEST_LIST:
        words = [*words[:LONGEST_LIST], f"{len(words) - LONGEST_LIST:,} more"]
    if len(words) <= 1:
        return "".join(words)
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}"


def suggestion(name: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """Offers a near match for an unknown name, or else `otherwise`, or else the choices."""
    options = list({option.lower(): option for option in known}.values())
    if (close := near_match(name, options)) is not None:
        return f'Did you mean "{close}"?'
    choices = f"Choose from {listing(options, 'or')}." if options else "There are none."
    return otherwise or choices


def near_match(name: str, known: Iterable[str]) -> str | None:
    by_lower = {option.lower(): option for option in known}
    close = get_close_matches(name.lower(), by_lower, n=1)
    return by_lower[close[0]] if close else None


def figure(number: Decimal | int) -> str:
    """Writes a number with every digit and no exponent: `1,234.5`."""
    text = f"{Decimal(number):,f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(part: int | Decimal, whole: int | Decimal) -> str:
    """Writes a share as a percentage. It is not rounded, so it never wrongly reads 0% or 100%."""
    share = (Decimal(10_000 * part) / whole).to_integral_value(ROUND_DOWN) / 100
    return "under 0.01%" if part and not share else f"{figure(share)}%"


def command(*words: object) -> str:
    """Returns a `gatepost` command to paste into a shell or, after a slash, into Slack."""
    return f"`gatepost {shlex.join(map(str, words))}`"


def missing_extra(what: str, extra: str) -> str:
    return f"{what} needs an extra. In Gatepost's folder, run: uv tool install '.[{extra}]'"


def full_stop(text: str) -> str:
    """Returns the text with a full stop, unless it ends a sentence already."""
    return text if text.endswith((".", "!", "?")) else f"{text}."


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def as_sentence(clause: object) -> str:
    return f"{capital(str(clause).rstrip('.'))}."
