"""Everything that decides what a run publishes, fixed when it starts, and the hash of it all."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Self

from gatepost.engine.config.fields import Parameters, parameter_values
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.connectors.copies import Cluster, Copy
from gatepost.engine.connectors.sources import Sources, copy_path
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.errors import GatepostError
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.project.step_kinds import Transform
from gatepost.engine.tables.options import WHICH_TABLE
from gatepost.engine.tables.python_step import code_files, script_path
from gatepost.engine.tables.reader.partitions import is_parquet, partitions_of
from gatepost.engine.tables.row_digest import row_digest
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace

_USES_DATE = re.compile(r"\$date\b|\{date\}|current_date|today\(", re.IGNORECASE)


@dataclass(frozen=True)
class KeptFile:
    name: str
    digest: str
    size: int
    from_folder: bool = False
    """It was made of a folder's files, and so was never delivered as it is."""
    version: int | None = None
    """That of the Delta table which it is a copy of."""
    database_types: Mapping[str, str] = field(default_factory=dict, hash=False)
    """By column, for those that the copy of a database holds as text."""
    made_by: Sequence[Sequence[int]] = field(default=(), compare=False)
    """The run and the position of each step of another pipeline that published it."""
    identity: str | None = field(default=None, compare=False)
    """For a folder, the hash of its listing, which is the `digest` of a copy that Spark made."""

    def is_copy_of_same(self, other: "KeptFile") -> bool:
        """Whether the two copies are of the same data, whichever engines made them."""
        return self.digest in (other.digest, other.identity) or self.identity == other.digest

    @property
    def content(self) -> str:
        """Its digest, and the partition columns that a Parquet file's name adds to its rows."""
        partitions = partitions_of(self.name) if is_parquet(self.name) else {}
        return json_hash([self.digest, partitions]) if partitions else self.digest


@dataclass(frozen=True)
class Plan:
    definition: Raw
    parameters: Mapping[str, str]
    zone: str
    day: str
    """What `$date` and `{date}` stand for, in ISO form."""
    env: str | None = None
    overrides: Mapping[str, str] = field(default_factory=dict)
    """The parameters that were set for this run alone."""
    other_source: str | None = None
    """The name of a file that was given in place of the pipeline's source."""
    inputs: Mapping[str, Sequence[KeptFile]] = field(default_factory=dict)
    """By table: the source, a feed's other parts, and the `inputs`."""
    code: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By step, the hash of each Python file. Those of `prepare` are under `source`."""
    delivery: Mapping[str, str] = field(default_factory=dict)
    """The hash of each file that a feed's folder held for the batch, used here or not."""
    resent: str | None = None
    """Why a person must say whether these files are to replace the batch that was published."""
    landed: float | None = None
    """When the first of a feed's files arrived, in epoch seconds."""
    last_good: bool = False
    """The pipeline's file had a mistake, so this is its last good definition."""

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        inputs = {name: [KeptFile(**f) for f in files] for name, files in fields["inputs"].items()}
        return cls(**fields | {"inputs": inputs})

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def today(self) -> date:
        return date.fromisoformat(self.day)

    @cached_property
    def values(self) -> Parameters:
        return parameter_values(self.parameters, self.today)

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline.model_validate(self.definition, context={"parameters": self.values})

    @property
    def files(self) -> list[str]:
        kept = [file.digest for files in self.inputs.values() for file in files]
        return kept + [digest for files in self.code.values() for digest in files.values()]

    @property
    def delta_versions(self) -> dict[str, int]:
        """The version that was read of each table which is a Delta table."""
        files = ((table, file) for table, kept in self.inputs.items() for file in kept)
        return {table: file.version for table, file in files if file.version is not None}

    @property
    def uses_date(self) -> bool:
        return bool(_USES_DATE.search(json.dumps(self.definition)))

    def data_digests(self) -> tuple[str, str]:
        """Returns hashes of the content alone: that of all inputs, and that of the source."""
        files = {table: [file.content for file in kept] for table, kept in self.inputs.items()}
        return json_hash(files), json_hash(
            sorted(file.digest for file in self.inputs.get(SOURCE, ()))
        )

    def row_hashes(self, ws: Workspace, tables: Mapping[str, Table]) -> dict[str, str]:
        """Returns a hash of each table's rows, in any order."""
        hashes, timeout = {}, self.pipeline.timeout
        for name, table in tables.items():
            files = self.inputs.get(name, ())
            copied_by_spark = any(ws.files.path(file.digest).is_symlink() for file in files)
            hashes[name] = json_hash(row_digest(table, timeout, on_spark=copied_by_spark))
        return hashes

    def reading(self) -> str:
        """Returns a hash of the `read` and `columns` that make rows of its files."""
        ways = {}
        for name in self.inputs:
            options, columns = self.pipeline.read_options(name), self.pipeline.registered(name)
            ways[name] = [
                options.model_dump(exclude={*WHICH_TABLE}, exclude_defaults=True),
                [(column, spec.type, spec.optional) for column, spec in columns.items()],
            ]
        return json_hash(ways)

    @property
    def depends_on_order(self) -> bool:
        """Whether the same rows in another order could give another result."""
        works = (step.work for step in self.pipeline.steps)
        return any(isinstance(work, Transform) and work.depends_on_order() for work in works)

    @property
    def delivered_files(self) -> dict[str, Sequence[KeptFile]]:
        """The source's files, or those of each part of a feed, without the other `inputs`."""
        others = self.definition.get("inputs") or ()
        return {table: files for table, files in self.inputs.items() if table not in others}

    def fingerprint(self, batch: str | None) -> str:
        return self._digest(self.definition, self.parameters, self._contents(), self.code, batch)

    def source_digest(self) -> str:
        """Returns a hash that changes when loading would give other tables."""
        keys = ("source", "feed", "inputs", "read", "columns", "engine")
        written = [self.definition.get(key) for key in keys]
        prepare = [self.definition.get("prepare"), self.code.get(SOURCE)]
        return self._digest(written, self._contents(), self.pipeline.judges_drift, prepare)

    def step_digest(self, index: int) -> str:
        step = self.definition["steps"][index]
        return self._digest(step, self.code.get(step["name"]))

    def _contents(self) -> dict[str, list[Any]]:
        return {
            table: [(file.content, PurePath(file.name).suffixes[-2:]) for file in files]
            for table, files in self.inputs.items()
        }

    def _digest(self, written: Any, *more: Any) -> str:
        text = json.dumps(written, sort_keys=True)
        used = {name: self.parameters.get(name) for name in re.findall(r"\$(\w+)", text)}
        day = self.day if _USES_DATE.search(text) else None
        return json_hash([text, used, day, self.zone, more])


def json_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def keep_copy(ws: Workspace, location: str, name: str | None = None) -> KeptFile:
    """Copies a file or a folder's table into the state, where nothing can change it."""
    with ws.files.scratch() as scratch:
        copy = copy_path(location, scratch / "copy")
        return _kept(ws, replace(copy, name=name or copy.name))


def _kept(ws: Workspace, copy: Copy) -> KeptFile:
    if copy.identity and copy.path.is_symlink():
        size = sum(part.stat().st_size for part in copy.path.glob("part-*"))
        digest = ws.files.keep_link(copy.path, copy.identity)
    else:
        size, digest = copy.path.stat().st_size, ws.files.keep(copy.path)
    facts = copy.from_folder, copy.version, copy.database_types
    return KeptFile(copy.name, digest, size, *facts, identity=copy.identity)


def spark_folder(ws: Workspace) -> Path:
    named = ws.settings().spark_folder
    return ws.folder / named if named else ws.state / "spark"


def capture_inputs(
    ws: Workspace, plan: Plan, given: Mapping[str, Sequence[KeptFile]]
) -> dict[str, Sequence[KeptFile]]:
    """Copies each table's source, unless it is among those `given`."""
    pipeline, inputs, cluster = plan.pipeline, dict(given), None
    if pipeline.engine == "spark":
        cluster = Cluster(spark_folder(ws), ws.files.path, pipeline.timeout)
    with Sources(ws.folder, plan.values, pipeline.timeout, plan.zone, cluster) as sources:
        for name, source in {SOURCE: pipeline.source, **pipeline.inputs}.items():
            if name in inputs:
                continue
            if source is None:
                raise GatepostError(
                    "A feed runs on a batch of delivered files, and none was given."
                )
            with ws.files.scratch() as scratch:
                inputs[name] = [_kept(ws, sources.copy(name, source, scratch / "copy"))]
    return inputs


def capture_code(ws: Workspace, plan: Plan) -> dict[str, dict[str, str]]:
    functions = {SOURCE: plan.pipeline.prepare, **{s.name: s.python for s in plan.pipeline.steps}}
    return {
        step: {
            name: keep_copy(ws, str(path)).digest
            for name, path in code_files(script_path(ws.folder, function)).items()
        }
        for step, function in functions.items()
        if function
    }
