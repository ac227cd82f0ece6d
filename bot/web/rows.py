"""The rows view: a step's rows with search, filters and a sort, and downloads of what it shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from aiohttp import web

from gatepost.bot.views.row_choices import RowChoice, file_stem, row_choices
from gatepost.bot.web.page_request import Download, PageRequest, redirect
from gatepost.bot.web.reviewed import Reviewed, find_item
from gatepost.bot.web.site import Denied
from gatepost.engine.checks.violations import REASON
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.quarantines import OpenRows, open_rows
from gatepost.engine.runs.review.noted_rows import NotedRows, noted_rows
from gatepost.engine.runs.review.privacy import why_all_masked
from gatepost.engine.runs.review.rows import Selection, download_rows
from gatepost.engine.tables.changes import CHANGE
from gatepost.engine.tables.lookup import MOST_FILTERS, ColumnFilter, Lookup, Operator

FIRST_ROWS, PAGE_ROWS = 10, 50
_FORGOTTEN = "That search is no longer kept, or was somebody else's, so these are all the rows."


def _lookup(asked: Mapping[str, str]) -> Lookup:
    """Reads the search, filters and sort. The form's new filter is the one with no number."""
    operators = {operator.value: operator for operator in Operator}
    filters = (
        ColumnFilter(
            column,
            operators.get(asked.get(f"op{n}", ""), Operator.CONTAINS),
            asked.get(f"value{n}", ""),
        )
        for n in (*range(MOST_FILTERS), "")
        if (column := asked.get(f"column{n}"))
    )
    order = asked.get("sort") or None, asked.get("order") == "down"
    return Lookup(asked.get("q", "").strip(), tuple(dict.fromkeys(filters)), *order)


def _fields(lookup: Lookup) -> dict[str, str]:
    fields = {"q": lookup.search, "sort": lookup.sort, "order": "down" * lookup.descending}
    for n, one in enumerate(lookup.filters):
        fields |= {f"column{n}": one.column, f"op{n}": one.operator, f"value{n}": one.value}
    return {name: value for name, value in fields.items() if value}


def _address(item: Reviewed, position: int, showing: str, lookup: Lookup, offset: int = 0) -> str:
    """Holds nothing that was typed, since proxies and browsers keep addresses."""
    find = item.visit.site.searches.keep(item.visit.actor.member, lookup)
    rest = {"sort": lookup.sort, "order": "down" * lookup.descending, "from": offset or None}
    return item.url("rows", position, show=showing, find=find, **rest)


@dataclass(frozen=True)
class RowsView:
    item: Reviewed
    position: int
    choices: Mapping[str, RowChoice]
    showing: str
    lookup: Lookup
    found: NotedRows | None
    problem: str | None

    @property
    def fields(self) -> dict[str, str]:
        """What a form must carry to get these same rows."""
        return {"show": self.showing} | _fields(self.lookup)

    def url(self, offset: int = 0, **changes: object) -> str:
        lookup = replace(self.lookup, **changes)  # type: ignore[arg-type]
        return _address(self.item, self.position, self.showing, lookup, offset)

    def sorted_url(self, column: str) -> str:
        """A click sorts upwards, a second downwards, and a third brings the table's order back."""
        again = self.lookup.sort == column
        if again and self.lookup.descending:
            return self.url(sort=None, descending=False)
        return self.url(sort=column, descending=again)

    def url_without(self, dropped: ColumnFilter) -> str:
        return self.url(filters=tuple(one for one in self.lookup.filters if one != dropped))

    @property
    def note_column(self) -> str | None:
        """The column by which the notes in front of the rows can be sorted and filtered."""
        cells = self.found.rows[0].cells if self.found and self.found.rows else {}
        return next((name for name in (REASON, CHANGE) if name in cells), None)

    @property
    def has_notes(self) -> bool:
        return any(row.breaks or row.change for row in (self.found.rows if self.found else ()))

    @cached_property
    def open_rows(self) -> Sequence[OpenRows]:
        """The quarantined rows of every run at this step, if this run's are being shown."""
        run = self.item.run
        if not self.choices[self.showing].selection.quarantined:
            return ()
        return open_rows(self.item.visit.ws, run.pipeline, run.step_name(self.position))


def _choices(
    item: Reviewed, position: int, showing: str | None
) -> tuple[dict[str, RowChoice], str]:
    if position not in item.positions:
        raise Denied(404, "There are no rows at that step.")
    choices = row_choices(item.visit.ws, item.run, position)
    if showing == "open" and showing not in choices:
        showing = None
    if showing and showing not in choices:
        # A check that is not offered as a tab can still be asked for by its id.
        check = showing.removeprefix("check:")
        choices[showing] = RowChoice(Selection(item.run.id, position, check or "?"), check)
    return choices, showing or next(iter(choices))


def rows_view(
    item: Reviewed, position: int, asked: Mapping[str, str], size: int, offset: int = 0
) -> RowsView:
    """Finds the rows to show. If a search is refused, it says why above the rows without it."""
    choices, showing = _choices(item, position, asked.get("show"))
    visit, name = item.visit, asked.get("find")
    terms = visit.site.searches.recall(visit.actor.member, name) if name else Lookup()
    order = _lookup(asked)
    lookup = replace(terms or Lookup(), sort=order.sort, descending=order.descending)
    problem = None if terms else _FORGOTTEN
    for tried in dict.fromkeys([lookup, replace(lookup, filters=lookup.filters[:-1]), Lookup()]):
        try:
            found = noted_rows(
                visit.ws,
                choices[showing].selection,
                visit.actor,
                limit=size,
                offset=offset,
                lookup=tried,
            )
        except GatepostError as error:
            problem = problem or error.message
        else:
            problem = problem or why_all_masked(visit.ws, item.run)
            return RowsView(item, position, choices, showing, tried, found, problem)
    return RowsView(item, position, choices, showing, lookup, None, problem)


def rows_page(visit: PageRequest) -> web.Response:
    item, position = find_item(visit), int(visit.path["position"])
    asked = {"show": "all", **visit.query}
    rows = rows_view(item, position, asked, PAGE_ROWS, visit.number("from") or 0)
    return visit.render("rows", item=item, run=item.run, rows=rows, operators=list(Operator))


def on_form(visit: PageRequest) -> web.Response | Download:
    """Leads to the rows that were searched for, or downloads those that are shown."""
    item, position = find_item(visit), int(visit.path["position"])
    choices, showing = _choices(item, position, visit.form.get("show", "all"))
    selection, lookup = choices[showing].selection, _lookup(visit.form)
    if "format" not in visit.form:
        return redirect(_address(item, position, showing, lookup))
    ending = "xlsx" if visit.form["format"] == "xlsx" else "csv"
    name = f"{file_stem(item.run, selection)}{'-filtered' * lookup.narrows}.{ending}"
    return Download(
        name, lambda into: download_rows(visit.ws, selection, visit.actor, into, name, lookup)
    )
