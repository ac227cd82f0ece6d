"""Units that people put after numbers and into column names."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Unit:
    name: str
    measures: str
    size: Decimal


def _units(measures: str, sizes: dict[str, str]) -> dict[str, Unit]:
    return {
        word: Unit(words.split()[0], measures, Decimal(size))
        for words, size in sizes.items()
        for word in words.split()
    }


UNITS = {
    **_units("weight", {"g gram": "1", "kg kilo kilogram kgs": "1000", "tonne": "1e6"}),
    **_units("weight", {"lb lbs": "453.59237"}),
    **_units("length", {"mm": "0.001", "cm": "0.01", "m metre meter": "1", "km": "1000"}),
    **_units("length", {"mile": "1609.344"}),
    **_units("time", {"ms millisecond": "0.001", "second sec": "1", "minute mins": "60"}),
    **_units("time", {"hour hr hrs h": "3600", "day": "86400", "week": "604800"}),
    **_units("calendar", {"month": "1", "year yr yrs": "12"}),
    **_units("celsius", {"celsius": "1"}),
    **_units("fahrenheit", {"fahrenheit": "1"}),
    **_units("dollars", {"dollar usd $": "1"}),
    **_units("euros", {"euro eur €": "1"}),
    **_units("pounds", {"gbp £": "1"}),
    **_units("cents", {"cent pence": "0.01"}),
}
MONEY = ("dollars", "euros", "pounds", "cents")
PERCENT = Unit("percent", "share", Decimal("0.01"))
SCALES = {
    word: Decimal(10) ** power
    for power, words in {
        2: "hundred",
        3: "k thousand",
        6: "m mn mil million",
        9: "b bn billion",
    }.items()
    for word in words.split()
}
_NUMBER_NAMES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
)
SPELT_NUMBERS = {word: Decimal(value) for value, word in enumerate(_NUMBER_NAMES.split())}
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
}


def unit_of(word: str) -> Unit | None:
    if word in ("%", "percent", "pct"):
        return PERCENT
    return UNITS.get(word) or UNITS.get(word.removesuffix("s"))
