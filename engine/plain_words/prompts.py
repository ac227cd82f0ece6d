"""What a model is told about a rule, and the form of its answer."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, field_validator

from gatepost.engine.errors import GatepostError
from gatepost.engine.plain_words.names import name_sql
from gatepost.engine.tables.table import Column

MOST_SHARED_VALUES = 30
Messages = list[dict[str, str]]

_INSTRUCTIONS = """\
Turn a data rule into one DuckDB condition that is TRUE for good data. Answer in JSON.
"kind" is "rule", or "unclear" if the columns cannot express it, or "not_a_rule" for a question, \
small talk or a request to change data. "sql" is the condition, or "" if there is none.
Use only the listed columns, written as listed. "sql" holds no SELECT. Today is current_date.
Empty values are NULL and are skipped, so test for NULL only when the rule is about that.
An empty value earns no exemption: "unless x is 1" is coalesce(x = 1, FALSE) OR the rule.
Where words such as NA stand among numbers, use CAST(x AS TEXT) = 'NA' and try_cast(x AS DOUBLE).
"check" is "", unless no condition can state the rule. Then it is one of these, as JSON text:
{"allowed_values": {"column": C, "from": "table.column"}}
{"row_count": {"max_change": PERCENT}}
{"freshness": {"column": C, "max_age": "6h"}}
{"query": {"sql": a SELECT from input that returns what is wrong}}
{"match": {"with": TABLE, "key": [C], "sum": [C]}}
{"anomaly": {"metric": "row_count", "null_percent", "sum" or "mean", "column": C}}
Each may also have "where", a condition that chooses its rows."""
_EXAMPLE_TABLE = (
    "trip_id text, driver text, mode text, fare number, tip number, began date, ended date"
)
_EXAMPLES = (
    ("Nobody is charged more than 2k as a fare", "fare <= 2000"),
    ("Catch trips that tip above the fare", "tip <= fare"),
    ("Trips by taxi always come with a driver", "mode <> 'taxi' OR driver IS NOT NULL"),
    ("What was the best day?", ""),
    ("Whenever a fare tops 50, we expect a tip of 5 or more", "fare <= 50 OR tip >= 5"),
    ("A trip lasts 3 days at most", "date_diff('day', began, ended) <= 3"),
    ("Trip ids look like T and then six digits", "regexp_full_match(trip_id, 'T[0-9]{6}')"),
    ("All the tips added up stay under 900", "sum(tip) < 900"),
    ("We never reuse a trip id", "count(*) OVER (PARTITION BY trip_id) = 1"),
)
ANSWER_SCHEMA = {
    "type": "object",
    "properties": {
        "kind": {"type": "string", "enum": ["rule", "unclear", "not_a_rule"]},
        "sql": {"type": "string"},
        "check": {"type": "string"},
    },
    "required": ["kind", "sql", "check"],
    "additionalProperties": False,
}


class Answer(BaseModel):
    kind: Literal["rule", "unclear", "not_a_rule"] = "rule"
    sql: str | None = None
    check: dict[str, dict[str, Any]] | None = None
    where: str | None = None

    @field_validator("check", mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        """Reads the check from JSON text, since a strict schema cannot hold an open object."""
        try:
            check = json.loads(given, parse_int=str, parse_float=str) if given else None
        except TypeError:
            return cls._from_text(json.dumps(given))
        except ValueError:
            return None
        is_one = isinstance(check, dict) and [*map(type, check.values())] == [dict]
        return check if is_one else None


def plain_names(columns: Sequence[Column]) -> dict[str, str]:
    """What the model calls each column. Small models forget to quote `Weight [kg]`."""
    plain = {column.name: "_".join(re.findall(r"[^\W_]+", column.name)) for column in columns}
    uses = Counter(name.lower() for name in plain.values())
    return {
        name: said if said and uses[said.lower()] == 1 else name for name, said in plain.items()
    }


def prompt(
    words: str,
    columns: Sequence[Column],
    shared: Mapping[str, Sequence[str]],
    tables: Mapping[str, Sequence[str]] | None = None,
) -> Messages:
    """The messages for one rule. They hold values of only those columns that may be shared."""
    messages = [{"role": "system", "content": _INSTRUCTIONS}]
    for place, (rule, sql) in enumerate(_EXAMPLES):
        table = "" if place else f"Columns: {_EXAMPLE_TABLE}\n"
        answer = {"kind": "rule" if sql else "not_a_rule", "sql": sql, "check": ""}
        messages.append({"role": "user", "content": f"{table}Rule: {rule}"})
        messages.append({"role": "assistant", "content": json.dumps(answer)})
    called = {name: name_sql(plain) for name, plain in plain_names(columns).items()}
    table = ", ".join(f"{called[column.name]} {column.kind}" for column in columns)
    values = "".join(
        f"Values of {called[name]}: {json.dumps(list(texts[:MOST_SHARED_VALUES]))}\n"
        for name, texts in shared.items()
    )
    others = "".join(
        f"Table {name}: {', '.join(map(name_sql, names))}\n"
        for name, names in (tables or {}).items()
    )
    request = f"Columns: {table}\n{values}{others}Rule: {words}"
    return [*messages, {"role": "user", "content": request}]


def repair(messages: Messages, reply: str, complaint: str) -> Messages:
    again = {"role": "user", "content": f"That was refused: {complaint} Answer again, in JSON."}
    return [*messages, {"role": "assistant", "content": reply}, again]


def read_answer(reply: str) -> Answer:
    try:
        answer = Answer.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
    except ValidationError:
        answer = Answer()
    if not answer.model_fields_set:
        raise GatepostError('The answer must be JSON with "kind" and "sql".')
    return answer
