"""Writes imported pipelines into a project, all of them or none."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from gatepost.engine.config.yaml_reader import Raw, parse_document
from gatepost.engine.config.yaml_text import WIDTH, block, comment, flow
from gatepost.engine.english import listing
from gatepost.engine.errors import Refused
from gatepost.engine.importers.pipelines import STEP, Conversion, NewPipeline, by_reason
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.project.settings import SETTINGS_FILE
from gatepost.engine.standalone.starter import first_settings


def write_pipelines(conversion: Conversion, folder: Path) -> list[Path]:
    """Writes each pipeline, and the settings if there are none. It overwrites nothing."""
    if not conversion.pipelines:
        reasons = (f"\n  {remark.test}: {remark.reason}" for remark in conversion.not_converted)
        raise Refused(f"Nothing in {conversion.origin} makes a pipeline.{''.join(reasons)}")
    texts = {
        folder / f"{pipeline.name}.yml": "\n".join(_lines(pipeline, conversion)) + "\n"
        for pipeline in conversion.pipelines
    }
    if taken := [path.name for path in texts if os.path.lexists(path)]:
        raise Refused(
            f"Nothing was written, since {folder} has {listing(taken)} already. Choose another "
            "folder with --rules, and move over what you need."
        )
    for path, text in texts.items():
        parse_document(str(path), text).validated(
            Pipeline, parameters={"date": datetime.now(UTC).date()}
        )
    if not os.path.lexists(folder / SETTINGS_FILE):
        texts[folder / SETTINGS_FILE] = first_settings(conversion.name)
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    return sorted(texts)


def _lines(pipeline: NewPipeline, conversion: Conversion) -> Iterator[str]:
    yield from comment(f"Imported from {conversion.origin}. Edit it freely.")
    for label, remarks in (
        ("Not converted", conversion.not_converted),
        ("Converted, with a difference", conversion.differences),
    ):
        for reason, alike in by_reason(r for r in remarks if r.pipeline == pipeline.name).items():
            yield from comment(f"{label}: {reason}")
            yield from (f"#   {flow(remark.test)}" for remark in alike)
    short = {
        name: spec["type"] if [*spec] == ["type"] else spec
        for name, spec in pipeline.columns.items()
    }
    step = {"name": STEP, "data_check": {"checks": pipeline.checks}}
    definition: Raw = {
        "timezone": pipeline.timezone,
        "source": pipeline.source,
        "inputs": pipeline.inputs,
        "read": pipeline.read,
        "columns": short,
        "steps": [step] if pipeline.checks else [],
    }
    yield from block({key: value for key, value in definition.items() if value}, WIDTH)
