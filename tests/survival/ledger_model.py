"""What each destination should hold, by the manual's rules and with none of Gatepost's code."""

from dataclasses import dataclass, field
from datetime import date
from itertools import takewhile


@dataclass(eq=False)
class Layer:
    """Something that was written. One with no `run` was found there after a restore."""

    word: str | None
    run: "ModelRun | None"
    restores_before: int = 0

    @property
    def stands(self):
        return not (self.run and self.run.status == "withdrawn")


@dataclass(eq=False)
class ModelRun:
    id: int
    pipeline: str
    word: str
    batch: str | None
    day: str
    file: str
    terms: tuple | None
    """Its approvers and quorum, if it needs an approval."""
    resent: bool
    arrived: int
    """When its data was first there, counted in restores."""
    status: str = "running"
    voters: list = field(default_factory=list)
    approved: int | None = None
    """When, counted in restores."""
    outputs: dict = field(default_factory=dict)
    waived: set = field(default_factory=set)
    doubts: set = field(default_factory=set)
    dismissed: bool = False

    @property
    def destinations(self):
        first_name = self.pipeline.partition("_")[0]
        return [f"{first_name}-latest", f"{first_name}-{self.day}"]

    @property
    def unfinished(self):
        return self.status in ("running", "waiting", "paused")


@dataclass
class Gap:
    """The time between a backup and its restore."""

    number: int
    ended_on: str
    last_day_published: dict
    """By the name of each pipeline that there was."""


@dataclass
class Memory:
    """All that a backup holds."""

    runs: dict = field(default_factory=dict)
    layers: dict = field(default_factory=dict)
    gaps: list = field(default_factory=list)


class Model:
    def __init__(self, today):
        self.today = today
        self.memory = Memory()
        self.disk = {}
        self.restores = 0
        self.pipelines = {"report", "feed"}

    def runs_of(self, pipeline, batch):
        return [r for r in self.memory.runs.values() if (r.pipeline, r.batch) == (pipeline, batch)]

    def start(self, run_id, pipeline, word, batch, file, terms, arrived=None):
        earlier = self.runs_of(pipeline, batch)
        published = [run for run in earlier if run.status == "succeeded"]
        turned_down = [run for run in earlier if run.status in ("withdrawn", "cancelled")]
        decided = published or [run for run in turned_down if not run.resent]
        # A file that a pause still asks about may not drop out unasked either.
        asked = [*takewhile(lambda run: run.resent and run.status != "cancelled", earlier[::-1])]
        resent = any(run.file != file for run in [*decided[-1:], *asked])
        resent |= pipeline != "report" and self._is_old_version(word, earlier, asked)
        for run in earlier:
            run.status = "superseded" if run.unfinished else run.status
        day = batch or self.today().isoformat()
        arrived = self.restores if arrived is None else arrived
        run = self.memory.runs[run_id] = ModelRun(
            run_id, pipeline, word, batch, day, file, terms, resent, arrived
        )
        self.go_on(run)

    @staticmethod
    def _is_old_version(word, earlier, asked):
        """It was corrected or turned down before it could go out."""
        settled = [run.word for run in earlier if run not in asked]
        went_out = [run.word for run in earlier if run.status in ("succeeded", "withdrawn")]
        return word in settled and word not in (settled[-1], *went_out)

    def go_on(self, run):
        if run.resent or (run.terms and run.approved is None):
            run.status = "paused" if run.resent else "waiting"
            return
        run.doubts = set()
        for name in run.destinations:
            if name not in run.outputs:
                self._judge(run, name)
        wrote = "written" in run.outputs.values()
        run.status = "paused" if run.doubts else "succeeded" if wrote else "superseded"

    def release(self, run):
        run.resent, run.waived = False, run.waived | run.doubts
        self.go_on(run)

    def _judge(self, run, name):
        layers, there = self.memory.layers.setdefault(name, []), self.disk.get(name)
        ours = [layer for layer in layers if layer.run and layer.stands]
        top = ours[-1] if ours else None
        held = top and top.run
        if held and (held.batch, run.batch) != (None, None) and None in (held.batch, run.batch):
            doubts = {("mixed", held.id)}
        elif held and (held.batch or "", held.id) > (run.batch or "", run.id):
            run.outputs[name] = "left"
            return
        else:
            doubts = set()
        same_batch = [layer.word for layer in ours if layer.run.batch == run.batch]
        if held and held.batch == run.batch and held.word != run.word and run.word in same_batch:
            doubts.add(("replaced", held.id))
        doubts |= self._withdrawn(run)
        if run.batch and (date.fromisoformat(run.batch) - self.today()).days > 7:
            doubts.add("future")
        unseen = self._unseen(run, layers, top, there)
        doubts = {(name, doubt) for doubt in doubts} - run.waived
        if doubts or there != run.word:
            doubts |= {(name, doubt) for doubt in unseen} - run.waived
        run.doubts |= doubts
        if not doubts:
            if there != self._beneath(layers):
                layers.append(Layer(there, None))
            layers.append(Layer(run.word, run, self.restores))
            self.disk[name], run.outputs[name] = run.word, "written"

    def _withdrawn(self, run):
        """The same data was withdrawn, under this name or a former one, and not released since."""
        runs = self.memory.runs.values()
        same = [
            other
            for other in runs
            if (other.word, other.status) == (run.word, "withdrawn")
            and (other.pipeline == run.pipeline or other.pipeline not in self.pipelines)
        ]
        doubt = ("withdrawn", *(other.id for other in same))
        names = {run.pipeline, *(other.pipeline for other in same)}
        released = any(
            (name, doubt) in other.waived and outcome == "written"
            for other in runs
            if other.pipeline in names
            for name, outcome in other.outputs.items()
        )
        return {doubt} if same and not released else set()

    def _unseen(self, run, layers, top, there):
        """Yields what may have happened to the destination or the batch out of the run's sight."""
        since_top = [g for g in self.memory.gaps if not top or top.restores_before < g.number]
        if since_top and there and not (top and top.word == there):
            yield there
        is_own = top and (top.run.pipeline, top.run.batch) == (run.pipeline, run.batch)
        for gap in since_top if is_own else self.memory.gaps:
            known = gap.last_day_published.get(run.pipeline)
            is_vouched_for = run.approved is not None and run.approved >= gap.number
            if known is None or is_vouched_for:
                continue
            if run.arrived < gap.number or known < run.day <= gap.ended_on:
                yield "gap"
        for layer in reversed(layers[layers.index(top) :] if is_own else layers):
            if layer.run and layer.run.day == run.day and layer.run.pipeline not in self.pipelines:
                yield ("renamed", layer.run.id)
                break

    @staticmethod
    def _beneath(layers):
        return next((layer.word for layer in reversed(layers) if layer.stands), None)

    def withdraw(self, run):
        on_top = [
            name
            for name, layers in self.memory.layers.items()
            if [layer.run for layer in layers if layer.run and layer.stands][-1:] == [run]
        ]
        run.status = "withdrawn"
        for name in on_top:
            layers = self.memory.layers[name]
            if self.disk.get(name) == run.word:
                own = max(index for index, layer in enumerate(layers) if layer.run is run)
                self.disk[name] = self._beneath(layers[:own])

    def restore(self, memory):
        self.memory, self.restores, today = memory, self.restores + 1, self.today().isoformat()
        days = dict.fromkeys(self.pipelines, "")
        for run in memory.runs.values():
            if "written" in run.outputs.values() and run.day <= today:
                days[run.pipeline] = max(days.get(run.pipeline, ""), run.day)
        memory.gaps.append(Gap(self.restores, today, days))
