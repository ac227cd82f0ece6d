"""The parts of dbt's `manifest.json` and `catalog.json` that an import needs."""

import re
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError, model_validator

from gatepost.engine.errors import Refused

_DEPENDS_ON_THE_MOMENT = re.compile(
    r"adapter\.get_(columns|relation)|run_query\(|statement\(|modules\.datetime|run_started_at"
)
Artifact = TypeVar("Artifact", bound=BaseModel)


class DependsOn(BaseModel):
    macros: list[str] = []
    nodes: list[str] = []


class DocumentedColumn(BaseModel):
    name: str
    data_type: str | None = None


class Age(BaseModel):
    count: int | None = None
    period: str | None = None


class SourceFreshness(BaseModel):
    warn_after: Age | None = None
    error_after: Age | None = None
    filter: str | None = None


class NodeConfig(BaseModel):
    enabled: bool = True
    materialized: str | None = None
    meta: dict[str, Any] | None = None
    severity: str = "error"
    where: str | None = None
    limit: int | None = None
    fail_calc: str = "count(*)"
    warn_if: str = "!= 0"
    error_if: str = "!= 0"


class GenericTest(BaseModel):
    name: str
    namespace: str | None = None
    arguments: dict[str, Any] = Field({}, validation_alias=AliasPath("kwargs"))


class Node(BaseModel):
    """A model, seed, snapshot, source or test."""

    unique_id: str
    name: str
    resource_type: str
    package_name: str = ""
    description: str | None = None
    config: NodeConfig = NodeConfig()
    depends_on: DependsOn = DependsOn()
    # Before dbt 1.3, these ended in `_sql`.
    raw_code: str = Field("", validation_alias=AliasChoices("raw_code", "raw_sql"))
    compiled_code: str | None = Field(
        None, validation_alias=AliasChoices("compiled_code", "compiled_sql")
    )

    database: str | None = None
    schema_: str | None = Field(None, alias="schema")
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    columns: dict[str, DocumentedColumn] = {}
    version: str | int | float | None = None
    latest_version: str | int | float | None = None

    source_name: str | None = None
    meta: dict[str, Any] | None = None
    source_meta: dict[str, Any] | None = None
    freshness: SourceFreshness | None = None
    loaded_at_field: str | None = None
    loaded_at_query: str | None = None

    test_metadata: GenericTest | None = None
    attached_node: str | None = None
    column_name: str | None = None

    @property
    def place(self) -> tuple[str, str, str]:
        return self.database or "", self.schema_ or "", self.identifier or self.alias or self.name

    @property
    def is_file(self) -> bool:
        """Whether dbt-duckdb keeps it in a file outside the database."""
        notes = (self.config.meta, self.meta, self.source_meta)
        is_located = any("external_location" in note for note in notes if note)
        return is_located or self.config.materialized == "external"


class Macro(BaseModel):
    macro_sql: str = ""
    depends_on: DependsOn = DependsOn()


class Metadata(BaseModel):
    dbt_schema_version: str = ""
    adapter_type: str | None = None
    project_name: str | None = None


class Manifest(BaseModel):
    metadata: Metadata = Metadata()
    nodes: dict[str, Node]
    sources: dict[str, Node] = {}
    macros: dict[str, Macro] = {}
    unit_tests: dict[str, Any] = {}

    @model_validator(mode="after")
    def _nodes_are_under_their_ids(self) -> "Manifest":
        for key, node in (self.nodes | self.sources).items():
            if key != node.unique_id:
                raise ValueError(f"{key} has another `unique_id`")
        return self

    @cached_property
    def tables(self) -> dict[str, Node]:
        kinds = ("model", "seed", "snapshot")
        return {key: n for key, n in self.nodes.items() if n.resource_type in kinds} | self.sources

    @cached_property
    def tests(self) -> list[Node]:
        return [n for n in self.nodes.values() if n.resource_type == "test" and n.config.enabled]

    @cached_property
    def database(self) -> str | None:
        """The database in which dbt builds most of its models."""
        built = [node.database for node in self.tables.values() if node.resource_type == "model"]
        found = Counter(built or (node.database for node in self.tables.values()))
        return found.most_common(1)[0][0] if found else None

    def package_of(self, test: Node) -> str:
        """Returns the package whose macro a generic test runs, since a project may override one."""
        assert test.test_metadata
        name = test.test_metadata.name
        called = (m.split(".")[1] for m in test.depends_on.macros if m.endswith(f".test_{name}"))
        package = next(called, test.test_metadata.namespace or "dbt")
        project = self.metadata.project_name
        dispatched = (
            f"macro.{project}.{a}__test_{name}" for a in ("default", self.metadata.adapter_type)
        )
        return project if project and any(key in self.macros for key in dispatched) else package

    def depends_on_compile_time(self, test: Node) -> bool:
        """Whether dbt asked the warehouse or the clock while it compiled this test."""
        seen, waiting = set(), list(test.depends_on.macros)
        texts = [test.raw_code, str(test.test_metadata and test.test_metadata.arguments)]
        # A test that has been run also lists the macros with which dbt ran it.
        dbts_own = ("macro.dbt.", f"macro.dbt_{self.metadata.adapter_type}.")
        while waiting:
            key = waiting.pop()
            if key not in seen and key in self.macros and not key.startswith(dbts_own):
                seen.add(key)
                texts.append(self.macros[key].macro_sql)
                waiting += self.macros[key].depends_on.macros
        return any(map(_DEPENDS_ON_THE_MOMENT.search, texts))


class CatalogColumn(BaseModel):
    name: str
    type: str


class CatalogTable(BaseModel):
    columns: dict[str, CatalogColumn] = {}


class Catalog(BaseModel):
    nodes: dict[str, CatalogTable] = {}
    sources: dict[str, CatalogTable] = {}


def read_manifest(path: Path) -> Manifest:
    manifest = _read(Manifest, path)
    found = re.search(r"/(\w+)/v[0-9]+", manifest.metadata.dbt_schema_version)
    if found and found[1] != "manifest":
        raise Refused(f"{path} is dbt's {found[1]}. Name target/manifest.json.")
    return manifest


def column_types(manifest: Manifest, path: Path) -> dict[str, dict[str, str]]:
    """Returns each table's known types: those documented, and those of a catalog beside `path`."""
    types = {
        key: {c.name: c.data_type for c in node.columns.values() if c.data_type}
        for key, node in manifest.tables.items()
    }
    with suppress(Refused):
        catalog = _read(Catalog, path.with_name("catalog.json"))
        for key, table in (catalog.nodes | catalog.sources).items():
            types.setdefault(key, {}).update({c.name: c.type for c in table.columns.values()})
    return types


def _read(artifact: type[Artifact], path: Path) -> Artifact:
    advice = "Run `dbt compile`, and name target/manifest.json."
    try:
        return artifact.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise Refused(f"Cannot read {path}: {(error.strerror or '').lower()}. {advice}") from None
    except (ValidationError, UnicodeDecodeError):
        raise Refused(f"{path} is not a whole dbt manifest. {advice}") from None
