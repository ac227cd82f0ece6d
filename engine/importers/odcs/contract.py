"""The parts of a data contract that say what must hold for its tables."""

import re
from pathlib import Path
from typing import Any, ClassVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from gatepost.engine.config.yaml_reader import parse_document, read_text
from gatepost.engine.errors import Mistakes, Refused

RULE_ARGUMENTS = ("validValues", "missingValues", "pattern", "properties")
_NAME = r'"((?:[^"]|"")+)"|\[([^\]]+)\]|`([^`]+)`|([^."\[`]+)'
_STREAMS = ("kafka", "kinesis", "pubsub")
"""A dot in the name of a topic separates nothing."""


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")
    other_keys: ClassVar[tuple[str, ...]] = ()
    """The standard's keys for this part that are not among its fields."""

    @property
    def unknown_keys(self) -> list[str]:
        """The keys that the standard does not have here. Each may be a misspelt constraint."""
        known = ("id", "description", "tags", "customProperties", "authoritativeDefinitions")
        return [key for key in self.model_extra or () if key not in (*known, *self.other_keys)]

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, value: Any) -> Any:
        return (
            {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value
        )


class QualityRule(_Part):
    """An entry under `quality`. Its operators, such as `mustBe`, are among the extra fields."""

    other_keys = (
        "businessImpact", "dimension", "method", "schedule", "scheduler", "implementation",
        "mustBe", "mustNotBe", "mustBeGreaterThan", "mustBeGreaterOrEqualTo", "mustBeLessThan",
        "mustBeLessOrEqualTo", "mustBeBetween", "mustNotBeBetween", *RULE_ARGUMENTS,
    )  # fmt: skip

    id: str | None = None
    name: str | None = None
    description: str = ""
    type: str | None = None
    metric: str | None = None
    rule: str | None = None
    """What version 3.0 called the metric."""
    arguments: dict[str, Any] = {}
    unit: str = "rows"
    query: str | None = None
    engine: str | None = None
    severity: str = "error"


class Relationship(_Part):
    other_keys = ("type",)

    from_: str | list[str] | None = Field(None, alias="from")
    to: str | list[str]


class Element(_Part):
    """A table or one of its columns."""

    other_keys = (
        "businessName", "dataGranularityDescription", "primaryKeyPosition", "partitioned",
        "partitionKeyPosition", "encryptedName", "transformSourceObjects", "transformLogic",
        "transformDescription", "examples", "criticalDataElement",
    )  # fmt: skip

    id: str | None = None
    name: str = ""
    physical_name: str | None = None
    logical_type: str | None = None
    physical_type: str = ""
    logical_type_options: dict[str, Any] = {}
    required: bool = False
    unique: bool = False
    primary_key: bool = False
    classification: str = ""
    quality: list[QualityRule] = []
    relationships: list[Relationship] = []
    properties: list["Element"] = []
    items: "Element | None" = None

    @property
    def stored_name(self) -> str:
        return self.physical_name or self.name


class ContractServer(_Part):
    type: str = ""
    schema_: str | None = Field(None, validation_alias=AliasChoices("schema", "dataset"))


class ServiceLevel(_Part):
    property: str
    value: Any = None
    unit: str = ""
    element: str | None = None


class Contract(_Part):
    other_keys = (
        "version", "kind", "apiVersion", "tenant", "status", "dataProduct", "domain", "support",
        "price", "team", "roles", "contractCreatedTs",
    )  # fmt: skip

    name: str | None = None
    tables: list[Element] = Field([], alias="schema")
    servers: list[ContractServer] = []
    sla_properties: list[ServiceLevel] = []
    sla_default_element: str | None = None

    def dotted_names(self, table: Element) -> list[str]:
        """Returns a table's own name, after those of its database and schema if they are known."""
        names = self._split(table.stored_name)
        schemas = {server.schema_ for server in self.servers if server.schema_}
        return [*schemas, *names] if len(names) == len(schemas) == 1 else names

    def _split(self, whole: str) -> list[str]:
        is_topic = any(server.type in _STREAMS for server in self.servers)
        if is_topic or not re.fullmatch(rf"(?:{_NAME})(?:\.(?:{_NAME})){{0,2}}", whole):
            return [whole]
        names: list[str] = []
        for quoted, bracketed, ticked, plain in re.findall(_NAME, whole):
            # BigQuery puts one pair of backticks around all three.
            names += (
                ticked.split(".") if ticked else [quoted.replace('""', '"') or bracketed or plain]
            )
        return names if all(names) and len(names) <= 3 else [whole]


class _Spelt(SafeConstructor):
    """Keeps numbers and dates as they are written, so that `007` and `1.10` survive."""


for _tag in ("int", "float", "timestamp"):
    _Spelt.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_scalar)


def read_contract(path: Path) -> Contract:
    document = parse_document(str(path), text := read_text(path))
    if not str(document.raw.get("apiVersion", "")).lstrip("v").startswith("3"):
        raise Refused(
            f"{path} is not a contract in version 3 of the Open Data Contract Standard, whose "
            "`apiVersion` is such as v3.1.0."
        )
    # The document has every value as text, while a contract tells null from "null".
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Spelt
    try:
        return Contract.model_validate(yaml.load(text))
    except YAMLError:
        raise Refused(
            f"{path} has a YAML tag or key that a contract does not use. Remove it."
        ) from None
    except ValidationError as error:
        found = (
            document.mistake(e["loc"], f"`{e['loc'][-1]}`: {e['msg'].lower()}.")
            for e in error.errors()
        )
        raise Mistakes(list(found)) from None
