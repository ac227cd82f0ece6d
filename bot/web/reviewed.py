"""What a review page is about, and what its visitor may do there."""

from dataclasses import dataclass
from functools import cached_property

from gatepost.bot.views.runs import RunView, view_run
from gatepost.bot.web.page_request import PageRequest
from gatepost.engine.history.records import (
    Hold,
    Run,
    get_run,
    is_in_sight,
    latest_of_batch,
)
from gatepost.engine.notices.problems import OpenProblem, open_problems
from gatepost.engine.project.steps import Checkpoint
from gatepost.engine.runs.acts import Offer


@dataclass(frozen=True)
class Reviewed:
    """A run, as one visitor sees it."""

    visit: PageRequest
    run: Run

    def url(self, *parts: object, **query: object) -> str:
        return self.visit.url("runs", self.run.id, *parts, **query)

    @cached_property
    def hold(self) -> Hold | None:
        """The stop that the page is about: the present one, or else the last."""
        own = [hold for hold in self.run.holds if hold.run == self.run.id]
        return self.run.hold or max(own, key=lambda hold: hold.id, default=None)

    @cached_property
    def view(self) -> RunView:
        return view_run(self.visit.ws, self.run, self.visit.actor.member)

    @property
    def open_hold(self) -> Hold | None:
        return self.hold if self.hold and self.hold.open and self.view.status != "expired" else None

    @property
    def checkpoint(self) -> Checkpoint | None:
        asked = self.hold and self.hold.kind == "approval"
        return self.run.definition(self.hold.position).checkpoint if self.hold and asked else None

    @cached_property
    def positions(self) -> list[int]:
        """The steps at which the run has rows, with 0 for the source."""
        loaded = [0] if self.run.tables else []
        return [*loaded, *(step.position for step in self.run.steps if step.table)]

    @property
    def position(self) -> int | None:
        """The step to show first."""
        asked = [hold for hold in self.run.holds if hold.kind == "approval"]
        for hold in filter(None, (self.run.hold, *asked[-1:])):
            if hold.position in self.positions:
                return hold.position
        objected = (s.position for s in self.run.steps if s.flagged or s.quarantine)
        last = max(self.positions, default=None)
        return next((at for at in objected if at in self.positions), last)

    @cached_property
    def failure(self) -> OpenProblem | None:
        """The failure that Snooze would silence."""
        found = open_problems(self.visit.ws, pipeline=self.run.pipeline, run=self.run.id)
        return next((p for p in reversed(found) if p.repeating), None)

    @cached_property
    def newer_run(self) -> int | None:
        latest = latest_of_batch(self.visit.ws, self.run.pipeline, self.run.batch)
        seen = is_in_sight(self.visit.ws, self.run.pipeline, latest)
        return latest if latest != self.run.id and seen else None

    @cached_property
    def offers(self) -> dict[str, Offer]:
        return {offer.act: offer for offer in self.view.offers}


def find_item(visit: PageRequest) -> Reviewed:
    return Reviewed(visit, get_run(visit.ws, int(visit.path["run"])))
