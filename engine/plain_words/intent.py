"""What the words ask to happen when a rule is broken. Code decides this, and never a model."""

import re
from typing import Literal

Intent = Literal["stop", "warn", "quarantine"]
HEDGES = ("generally", "normally", "usually", "typically", "ordinarily")

_OPENING = r"^\W*(?:(?:please|just|only|kindly|(?:can|could) you) )*"
_QUARANTINES = re.compile(
    rf"{_OPENING}(?:quarantine|set aside|put aside)\b"
    r"(?! (?:must|should|is|flag|date|days|reason)\b)"
    r"|(?:[,;:]|\bthen) (?:quarantine|set aside) (?:it|them|those|the rows?)\W*$"
    r"|\b(?:should be|gets?) (?:quarantined|set aside)\W*$"
)
_WARNS = re.compile(
    rf"{_OPENING}(?:warn(?:ing)?:|(?:warn|alert|notify|tell) (?:me|us|if|when|whenever|on)\b"
    r"|warn (?!must|should|is\b)|(?:alert|notify) (?:about|for)\b"
    r"|let (?:me|us) know\b|(?:give|send|raise)(?: me| us)? a warning\b)"
    r"|[,;.(-] ?(?:but )?(?:(?:just|only) warn|warn(?:ing)? only|warn (?:me|us))(?: me| us)?\W*$"
    r"|\( ?(?:a )?warn(?:ing)? ?\)\W*$|\bas a warning(?: only)?\W*$"
)
_HEDGED = re.compile(rf"\b(?:{'|'.join(HEDGES)}|{'|'.join(HEDGES).upper()})\b")
_INSISTS = re.compile(r"\b(?:must|shall|cannot|never|stop|block|reject|fail)\b")


def intent_of(words: str) -> Intent:
    """What a failure does. A rule that only "generally" holds warns, and an unclear one stops."""
    unquoted = " ".join(re.sub(r'"[^"]*"', '""', words).split())
    said = unquoted.lower()
    if _QUARANTINES.search(said):
        return "quarantine"
    # With a capital, the word is part of a name, such as Ordinarily Resident.
    is_soft = _HEDGED.search(unquoted) and not _INSISTS.search(said)
    stops_too = re.search(r"\band (?:stop|block|reject|fail)\b", said)
    return "warn" if (_WARNS.search(said) or is_soft) and not stops_too else "stop"
