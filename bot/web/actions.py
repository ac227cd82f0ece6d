"""Whatever changes something. A GET shows the confirmation, and only its POST acts."""

from collections.abc import Callable
from datetime import timedelta

from aiohttp import web

from gatepost.bot.views.pipelines import OF_SKIPPING, of_running
from gatepost.bot.views.runs import SNOOZE_HOURS
from gatepost.bot.web.page_request import PageRequest, redirect
from gatepost.bot.web.reviewed import Reviewed, find_item
from gatepost.bot.web.site import Denied
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.errors import GatepostError, Refused, Repeated
from gatepost.engine.feeds.request import request_once, run_again
from gatepost.engine.feeds.skip import skip, skippable
from gatepost.engine.feeds.start import Idle
from gatepost.engine.history.queries import run_lines
from gatepost.engine.history.records import Run
from gatepost.engine.notices import problems
from gatepost.engine.runs.acts import Act, Target
from gatepost.engine.runs.decisions import DECISIONS
from gatepost.engine.runs.effects import OF_DISMISSING
from gatepost.engine.runs.rerun import first_step_to_redo
from gatepost.engine.runs.sign_off import todays_pipeline
from gatepost.engine.runs.unpublished import dismiss_item

ON_RUNS = (*Act, "snooze")


def confirmed(
    visit: PageRequest, act: Callable[[], str], template: str, **values: object
) -> web.Response:
    """Shows a confirmation on a GET, and on a POST does `act`, which returns the next page.

    A refusal shows the form again, with what was typed.
    """
    problem = None
    if visit.posted:
        try:
            return redirect(act())
        except Denied:
            raise
        except Repeated as repeat:
            # After a double click only the second answer is seen, and it must not read as a
            # failure.
            return redirect(visit.url("runs", repeat.run))
        except GatepostError as error:
            problem = error.message
        finally:
            # Even a refusal may have found that a request has expired.
            visit.site.service.wake()
    return visit.render(template, status=409 if problem else 200, problem=problem, **values)


def on_run(visit: PageRequest) -> web.Response:
    item, action = find_item(visit), visit.path["action"]
    current = item.open_hold.ticket if item.open_hold else ""
    ticket = visit.form.get("ticket", "") if visit.posted else visit.query.get("ticket", current)
    available = action in item.offers or (action == "snooze" and item.failure is not None)
    stale = not available or ticket != current
    if stale and not visit.posted:
        return redirect(item.url())

    def act() -> str:
        if action == "snooze":
            _snooze(item)
        elif action == Act.RERUN:
            return _rerun(item)
        else:
            target, promise = _target(item, Act(action), ticket), visit.form.get("promise")
            DECISIONS[Act(action)](visit.ws, target, visit.actor, reason_of(visit), promise)
        return item.url()

    shown = {"item": item, "run": item.run, "action": action, "ticket": ticket, "stale": stale}
    if action == Act.RERUN and not stale:
        steps = (SOURCE, *todays_pipeline(visit.ws, item.run).step_names)
        shown |= {"steps": steps, "first_step": first_step_to_redo(item.run)}
    return confirmed(
        visit, act, "confirm", snoozes=SNOOZE_HOURS, offer=item.offers.get(action), **shown
    )


def reason_of(visit: PageRequest) -> str | None:
    return visit.form.get("reason", "").replace("\r\n", "\n").strip() or None


def _target(item: Reviewed, act: Act, ticket: str) -> Target:
    """Returns what to decide.

    The ticket names the stop that the person was shown, so no later one is decided unseen.
    """
    if not act.decides_a_stop:
        return item.run.id
    if ticket not in [hold.ticket for hold in item.run.holds]:
        raise Denied(403, "That request is not this page's, so nothing was decided.")
    return ticket


def _rerun(item: Reviewed) -> str:
    visit, run, promise = item.visit, item.run, item.visit.form.get("promise")
    step = visit.form.get("step", "") if run.has_stored_data else None
    started = run_again(visit.ws, run.id, step, visit.actor, promise, reason_of(visit))
    return _page_of(visit, started)


def _page_of(visit: PageRequest, started: Run | Idle) -> str:
    if isinstance(started, Idle):
        raise Refused(f"Nothing was started. {started.message}")
    return visit.url("runs", started.id)


def _snooze(item: Reviewed) -> None:
    hours = item.visit.form.get("hours", "")
    if item.failure is None:
        raise Refused("This problem is over, or has moved on to a newer run.")
    if hours not in map(str, SNOOZE_HOURS):
        raise Refused("Choose how long to snooze.")
    problems.snooze(
        item.visit.ws, item.failure.notice, item.visit.actor, timedelta(hours=int(hours))
    )


def on_pipeline(visit: PageRequest) -> web.Response:
    ws, action = visit.ws, visit.path["action"]
    file = ws.project().pipeline(visit.path["pipeline"])
    batch = (visit.form if visit.posted else visit.query).get("batch", "").strip()

    def act() -> str:
        if action == "skip":
            skip(ws, file.name, batch, visit.actor, visit.form.get("reason"))
            return visit.url("pipelines", file.name)
        shown = visit.form.get("shown", "")
        latest = int(shown) if shown.isdecimal() and len(shown) < 16 else 0
        return _page_of(
            visit, request_once(ws, file.name, visit.actor, shown=latest, batch=batch or None)
        )

    return confirmed(
        visit,
        act,
        "confirm_pipeline",
        file=file,
        action=action,
        effect=OF_SKIPPING if action == "skip" else of_running(file),
        batch=batch,
        latest=next((line.id for line in run_lines(ws, pipeline=file.name, limit=1)), 0),
        outstanding=skippable(ws, file.name) if action == "skip" else (),
    )


def on_item(visit: PageRequest) -> web.Response:
    """Dismisses a whole attention item."""
    notice = int(visit.path["notice"])
    problem = problems.problem_of(visit.ws, notice)
    if not (problem and problem.dismissible):
        return redirect(visit.url("notices", notice))

    def act() -> str:
        dismiss_item(visit.ws, notice, visit.actor, reason_of(visit))
        return visit.url()

    return confirmed(
        visit,
        act,
        "confirm_dismiss",
        address=visit.url("notices", notice, "dismiss"),
        pipeline=problem.pipeline,
        summary=problem.summary,
        effect=OF_DISMISSING,
    )
