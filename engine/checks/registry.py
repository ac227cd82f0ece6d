"""Every type of check, by the name that users write."""

from engine.checks.allowed_values import AllowedValues
from engine.checks.base import Check
from engine.checks.custom import Custom
from engine.checks.null_percent import NullPercent
from engine.checks.pattern import Pattern
from engine.checks.row_count import RowCount
from engine.checks.unique import Unique
from engine.checks.value_range import ValueRange

_TYPES: tuple[type[Check], ...] = (
    RowCount, NullPercent, Unique, ValueRange, AllowedValues, Pattern, Custom,
)  # fmt: skip
CHECKS = {check.type: check for check in _TYPES}
