"""The newest data that a check at some place would see, found without starting a run."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gatepost.engine.checks.base import Subject
from gatepost.engine.connectors import filesystem
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.controls.feed import DATA, MARKER, Feed
from gatepost.engine.errors import GatepostError
from gatepost.engine.feeds.batches import recognise
from gatepost.engine.history.marks import marked_like
from gatepost.engine.history.plan import KeptFile, Plan, capture_code, capture_inputs, keep_copy
from gatepost.engine.history.producers import with_producers
from gatepost.engine.history.records import Run
from gatepost.engine.history.todays_marks import Privacy
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.runs.start import plan_for
from gatepost.engine.runs.steps.source import read_inputs
from gatepost.engine.runs.steps.transform import make_table
from gatepost.engine.tables.doubtful_names import with_names_masked
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import SourceFile, read_table
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace


class LatestData:
    """Today's files under today's definition. A run's tables are reused where they are the same.

    Where the files cannot be read, it falls back on the last run that loaded, and then on the
    registered columns with no rows.
    """

    def __init__(self, ws: Workspace, file: PipelineFile, runs: Sequence[Run]) -> None:
        self._ws, self._name = ws, file.name
        self._run = next((run for run in runs if run.tables and not run.pruned), None)
        self._plan = plan_for(file, ws.today(file.zone), ws.env, {})
        self.origin = "the latest data"
        try:
            tables = self._load(self._current_files())
        except GatepostError:
            if self._run:
                self.origin = f"the data of run {self._run.id}"
                tables = self._load(replace(self._plan, inputs=self._run.plan.inputs))
            elif file.definition.columns:
                tables = {SOURCE: self._no_rows()}
            else:
                raise
        self._privacy = Privacy.of(ws, file.name, self._plan)
        tables = self._privacy.delivered(tables)
        self._seen = [tables | {"input": tables[SOURCE]}]

    def at(self, position: int) -> Subject:
        plan = self._plan
        while len(self._seen) < position:
            index, tables = len(self._seen) - 1, self._seen[-1]
            step, made = plan.pipeline.steps[index], self._made_by(index, tables)
            if step.makes_table:
                made = self._privacy.made(step, tables, made)
            else:
                made = marked_like(tables["input"], made)
            self._seen.append(tables | {step.name: made, "input": made})
        others = {name: self._to_show(t) for name, t in self._seen[position - 1].items()}
        table = others.pop("input")
        return Subject(table, plan.today, plan.values, others, plan.zone, started=self._ws.now())

    def _to_show(self, table: Table) -> Table:
        with self._ws.files.scratch() as scratch:
            masked = with_names_masked(table, scratch / "named")
            return table if masked is table else self._ws.files.keep_table(masked)

    def _current_files(self) -> Plan:
        plan, feed = self._plan, self._plan.pipeline.feed
        if feed and self._run:
            # Newer files may be half written, and the feed's own look decides that.
            plan = replace(plan, day=self._run.plan.day)
            given = {
                t: f for t, f in self._run.plan.inputs.items() if t not in plan.pipeline.inputs
            }
        else:
            given = dict(self._newest_batch(feed)) if feed else {}
        plan = replace(plan, inputs=capture_inputs(self._ws, plan, given))
        return with_producers(self._ws, self._name, plan)

    def _newest_batch(self, feed: Feed) -> dict[str, list[KeptFile]]:
        folder = filesystem.locate(self._ws.folder, feed.folder)
        batches: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name in sorted(filesystem.list_folder(folder, feed.depth)):
            if (found := recognise(feed, name)) and found[0] != MARKER:
                batches[found[1]][found[0]].append(name)
        whole = [batch for batch, parts in batches.items() if len(parts) == len(feed.all_parts)]
        if not whole:
            raise GatepostError(
                f"{self._name} has no delivery yet to try a rule on. Register its `columns`."
            )
        return {
            SOURCE if part == DATA else part: [
                keep_copy(self._ws, f"{folder}/{name}", name) for name in names
            ]
            for part, names in batches[max(whole)].items()
        }

    def _load(self, plan: Plan) -> dict[str, Table]:
        run, plan = self._run, replace(plan, code=capture_code(self._ws, plan))
        self._same_as_run = run is not None and run.plan.source_digest() == plan.source_digest()
        tables = run.tables if run and run.tables and self._same_as_run else None
        tables = tables or read_inputs(self._ws, self._name, plan)
        self._plan = plan
        return tables

    def _no_rows(self) -> Table:
        columns = self._plan.pipeline.columns
        with self._ws.files.scratch() as scratch:
            with (header := scratch / "header.csv").open("w", encoding="utf-8") as file:
                csv.writer(file, lineterminator="\n").writerow(columns)
            files, options = [SourceFile(header, header.name)], ReadOptions(delimiter=",")
            table = self._ws.files.keep_table(read_table(files, options, columns, scratch / "t"))
        self._plan = replace(self._plan, code=capture_code(self._ws, self._plan))
        return table

    def _made_by(self, index: int, tables: dict[str, Table]) -> Table:
        step = self._plan.pipeline.steps[index]
        done = self._run.steps[index : index + 1] if self._run and self._same_as_run else ()
        if done and done[0].table and done[0].digest == self._plan.step_digest(index):
            return done[0].table
        if not step.makes_table:
            # A new or changed check leaves the table, and so the later steps' tables, as they were.
            self._same_as_run = self._same_as_run and bool(done) and done[0].name == step.name
            return tables["input"]
        self._same_as_run = False
        return make_table(self._ws, self._plan, step, tables)
