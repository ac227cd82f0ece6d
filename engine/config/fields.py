"""The value types that definitions are made of.

YAML is loaded as text, so that `NO`, `010` and `16:30` survive, and converted here. Parameters
are bound as a definition is validated: pass `context={"parameters": {...}}`.
"""

import re
from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from gatepost.engine.config.messages import complaints, invalid
from gatepost.engine.english import suggestion

Value = Decimal | date | str
Parameters = Mapping[str, Value]

_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(_[0-9]{3})+)(\.[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_DURATION_PART = re.compile(r"([0-9]{1,5}) ?([smhdw]) ?")
_CHANNEL = re.compile(r"#[^\s#]+|[CG](?=.*[0-9])[A-Z0-9]{4,}")
_ADDRESS = re.compile(r'[^\s@,;<>()"]+@[^\s@,;<>()"]+')
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONGEST_DURATION = timedelta(days=3650)


class Definition(BaseModel):
    """Something that users write. Field descriptions feed the reference and Slack's forms."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def option_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="wrap")
    @classmethod
    def _in_plain_words(cls, value: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate({} if value == "" else value)
        except ValidationError as error:
            raise invalid(complaints(error, cls.option_names())) from None


def by_type(types: Mapping[str, type[Definition]], noun: str) -> PlainValidator:
    """Reads a list item such as `unique: {column: id}`, whose one key names its type."""

    def validate(value: Any, info: ValidationInfo) -> Definition:
        if isinstance(value, Definition):
            return value
        if not (isinstance(value, dict) and len(value) == 1):
            raise ValueError(
                f"write each {noun} as `- type: {{options}}`, with its options inside or "
                "indented under the type."
            )
        [(name, options)] = value.items()
        if name not in types:
            raise invalid([((name,), f'unknown {noun} "{name}". {suggestion(name, types)}')])
        try:
            return types[name].model_validate(options, context=info.context)
        except ValidationError as error:
            raise invalid(((name, *place), text) for place, text in complaints(error)) from None

    return PlainValidator(validate)


def parse_value(text: str) -> Value:
    """Reads a parameter's text as a number or a date if it is one, and else leaves it as text."""
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    if _DATE.fullmatch(text):
        try:
            return date.fromisoformat(text)
        except ValueError:
            return text
    return text


def parameter_values(texts: Mapping[str, str], today: date) -> Parameters:
    return {name: parse_value(text) for name, text in texts.items()} | {"date": today}


def bind(value: Any, info: ValidationInfo) -> Any:
    """Replaces `$name` with that parameter's value."""
    if not (isinstance(value, str) and value.startswith("$")):
        return value
    parameters: Parameters = (info.context or {}).get("parameters", {})
    if value[1:] not in parameters:
        known = suggestion(value, (f"${name}" for name in parameters))
        raise ValueError(f"there is no parameter {value} in gatepost.yml. {known}")
    return parameters[value[1:]]


def parse_duration(value: Any) -> timedelta:
    text = value.strip().lower() if isinstance(value, str) else ""
    if not text or _DURATION_PART.sub("", text):
        raise ValueError(f'"{value}" is not a duration. Write it like 30m, 4h or 2d.')
    seconds = sum(int(n) * _SECONDS[unit] for n, unit in _DURATION_PART.findall(text))
    if not 0 < seconds <= _LONGEST_DURATION.total_seconds():
        raise ValueError("a duration must be longer than zero and at most 3650d.")
    return timedelta(seconds=seconds)


def _at_most_38_digits(number: Decimal) -> Decimal:
    if number and not -38 < number.adjusted() < 38:
        raise ValueError("a number may have at most 38 digits.")
    return number


def _bound(value: Any, info: ValidationInfo) -> Decimal | date:
    value = bind(value, info)
    if isinstance(value, date):
        return value
    if isinstance(value, str) and isinstance(day := parse_value(value), date):
        return day
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite():
        raise ValueError(f'"{value}" is not a number or date. Write it like 1000.5 or 2027-01-31.')
    return _at_most_38_digits(number)


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _recipients(value: Any) -> Any:
    if value is False or (isinstance(value, str) and value.lower() == "false"):
        return ()
    names = one_or_many(value)
    if isinstance(names, list) and not (names and all(names)):
        raise ValueError(
            'nobody is listed. Name members or "#channels" (in quotes, or YAML drops them as '
            "comments), or write `notify: false` for silence."
        )
    return names


def _member(name: str, info: ValidationInfo) -> str:
    """Requires a member or a group, except in a run's stored definition, as members come and go."""
    settings = (info.context or {}).get("settings")
    if settings is not None and name not in settings.names:
        hint = suggestion(name, settings.names)
        raise ValueError(f'"{name}" is not a member in gatepost.yml. {hint}')
    return name


def is_channel(name: str) -> bool:
    return bool(_CHANNEL.fullmatch(name))


def _recipient(name: str, info: ValidationInfo) -> str:
    return name if is_channel(name) else _member(name, info)


def check_address(text: str) -> str:
    if not _ADDRESS.fullmatch(text):
        raise ValueError(f'"{text}" is not an email address. Write it like lead@example.com.')
    return text


def _function(text: str) -> str:
    file, _, function = text.rpartition(":")
    if not (file.endswith(".py") and function.isidentifier()):
        raise ValueError("write the file and its function, such as clean.py:tidy.")
    return text


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, sorted(available_timezones()), "Write it like Europe/Berlin.")
        raise ValueError(f'unknown time zone "{name}". {hint}') from None
    return name


Text = Annotated[str, Field(min_length=1)]
Number = Annotated[Decimal, AfterValidator(_at_most_38_digits), BeforeValidator(bind)]
Count = Annotated[int, Field(ge=0), BeforeValidator(bind)]
Percent = Annotated[
    Decimal, Field(ge=0, le=100), AfterValidator(_at_most_38_digits), BeforeValidator(bind)
]
Bound = Annotated[Decimal | date, BeforeValidator(_bound)]
Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
Names = Annotated[tuple[Text, ...], Field(min_length=1), BeforeValidator(one_or_many)]
Members = Annotated[
    tuple[Annotated[Text, AfterValidator(_member)], ...],
    Field(min_length=1),
    BeforeValidator(one_or_many),
]
Recipients = Annotated[
    tuple[Annotated[Text, AfterValidator(_recipient)], ...], BeforeValidator(_recipients)
]
Address = Annotated[Text, AfterValidator(check_address)]
Function = Annotated[Text, AfterValidator(_function)]
Zone = Annotated[Text, AfterValidator(_zone)]


class Switchable(Definition):
    enabled: bool = Field(True, description="`false` switches it off and keeps its settings.")


class Notifying(Switchable):
    """Something that tells people. `notify` is None for the default, and empty for silence."""

    notify: Recipients | None = Field(
        None, description="Members and channels to tell. Default: the project's channel."
    )
    email: Literal["fallback", "always"] = Field(
        "fallback", description="`always` sends email as well as the Slack message."
    )


class Releasable(Notifying):
    """Something whose failure can pause a run until a member releases it."""

    approvers: Members | None = Field(
        None, description="Members and groups who may release a pause. Default: any with access."
    )
