"""Says what is wrong with a definition in users' terms rather than pydantic's."""

from collections.abc import Collection, Iterable

from pydantic import ValidationError
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from gatepost.engine.english import near_match, suggestion

Place = tuple[str | int, ...]

_REWORDED = "gatepost"
_EXPECTED = {
    "int": "a whole number, such as 5000",
    "decimal": "a number, such as 5 or 0.5",
    "float": "a number, such as 5 or 0.5",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "one value, not a list or a mapping. Put text that starts with { or [ in quotes",
    "tuple": "a list, such as [a, b]",
    "list": "a list, such as [a, b]",
    "dict": "keys with values, such as {key: value}",
    "model": "keys with values, such as {key: value}",
    "date": "a date, such as 2027-01-31",
}


def invalid(complaints: Iterable[tuple[Place, str]]) -> ValidationError:
    """Returns an error to raise from a validator, about places inside its value."""
    return ValidationError.from_exception_data(
        "definition",
        [
            InitErrorDetails(
                type=PydanticCustomError(_REWORDED, "{text}", {"text": text}), loc=place, input=None
            )
            for place, text in complaints
        ],
    )


def about(option: str, text: str) -> ValidationError:
    """Returns an error about one option, to raise from a validator of the whole definition."""
    return invalid([((option,), text)])


def complaints(error: ValidationError, keys: Collection[str] = ()) -> list[tuple[Place, str]]:
    """Returns each error's place and plain words. `keys` are those that the definition knows."""
    found = error.errors()
    unknown = [str(e["loc"][-1]) for e in found if e["type"] == "extra_forbidden"]
    misspelt = {near_match(name, keys) for name in unknown}
    return [
        (detail["loc"], _words(detail, keys))
        for detail in found
        if not (detail["type"] == "missing" and detail["loc"][-1] in misspelt)
        and not (detail["type"] == "too_short" and len(found) > 1 and detail["input"])
    ]


def _words(detail: ErrorDetails, keys: Collection[str]) -> str:
    kind, place, given = detail["type"], detail["loc"], detail["input"]
    key = next((part for part in reversed(place) if isinstance(part, str)), None)
    subject = f"`{key}`" if key else "this"
    if kind == _REWORDED:
        return detail["msg"]
    if kind == "value_error":
        return detail["msg"].removeprefix("Value error, ")
    if kind == "extra_forbidden":
        hint = " Inside { }, put text that holds a comma in quotes." if given == "" else ""
        return f'unknown key "{key}". {suggestion(str(key), keys)}{hint}'
    if kind == "missing":
        return f"{subject} is missing{' a value' if isinstance(place[-1], int) else ''}."
    if given == "":
        return f"{subject} has no value. If it starts with #, put it in quotes."
    if kind == "too_short":
        return f"{subject} is empty. List at least one."
    if kind == "literal_error":
        options = detail["ctx"]["expected"].replace("' or '", "', '").strip("'").split("', '")
        return f'{subject} cannot be "{given}". {suggestion(str(given), options)}'
    if (expected := _EXPECTED.get(kind.split("_")[0])) and "_too_" not in kind:
        return f"{subject} takes {expected}."
    return f"{subject} {detail['msg'].split(' ', 1)[1]}."
