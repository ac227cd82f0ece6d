"""Walks every route, command, button and form as a member who has no access.

They are found in the server's own tables, so a new one is walked without being listed here.
"""

import json
import re
import threading
from datetime import timedelta
from itertools import product
from urllib.parse import urlencode

import pytest
from aiohttp import web

from gatepost.bot.server import process
from gatepost.bot.slack.app import SlackApp
from gatepost.bot.slack.layout.buttons import packed
from gatepost.bot.slack.listeners import commands, registry
from gatepost.bot.web.guard import page
from gatepost.engine.history import credentials
from gatepost.engine.history.records import get_run
from tests.support.projects import LEAD
from tests.support.two_teams import CONTENTS, NAME, add_every_kind_of_trouble, add_payroll

RUNS, PIPELINES = (1, 2, 3), (NAME, "payroll-feed", "payroll-draft", "payrol")
BATCH = "2027-05-03"


@pytest.fixture
def teams(idle_site):
    project = idle_site.project
    add_payroll(project)
    add_every_kind_of_trouble(project)
    credentials.create_token(project.ws, LEAD, "scheduler", [NAME], timedelta(days=9))
    project.run("sales")
    return idle_site


def leaks(asked, answer):
    """A name that was in the request may come back in a refusal. Nothing else may."""
    words = CONTENTS if NAME in asked else (NAME, *CONTENTS)
    return [(asked, word) for word in words if word in answer]


def decided(project):
    sql = "select action from audit where pipeline like 'payroll%' and via != 'gatepost'"
    return project.ws.store.values(sql), project.ws.store.rows("select * from drafts")


def notices(project):
    return project.ws.store.values("select id from notices where pipeline like 'payroll%'")


def serve(teams, monkeypatch, *more_routes):
    """Starts the server, and returns its routes."""
    add_routes, apps = process.add_routes, []

    def adding(app, service):
        add_routes(app, service)
        app.add_routes(more_routes)
        apps.append(app)

    monkeypatch.setattr(process, "add_routes", adding)
    teams.start("http")
    return [r for r in apps[0].router.routes() if r.method in ("GET", "POST")]


def addresses(route, project):
    """Fills in the route's variables. One that is not known here fails the test."""
    info = route.resource.get_info()
    template = info.get("formatter") or info.get("path") or info["prefix"]
    known = {"run": RUNS, "pipeline": PIPELINES, "notice": notices(project)}
    known |= {"position": (0, 1, 2), "secret": ("x",)}
    pattern = info["pattern"].pattern if "pattern" in info else ""
    for name, words in re.findall(r"\(\?P<(\w+)>([\w|]+)\)", pattern):
        known[name] = words.split("|")
    names = re.findall(r"\{(\w+)\}", template)
    for values in product(*(known[name] for name in names)):
        yield template.format(**dict(zip(names, values, strict=True)))


def walk_routes(teams, routes, member):
    project, visitor = teams.project, teams.member(member)
    token = credentials.create_token(project.ws, LEAD, member, ["sales"], timedelta(days=1))
    visitor.headers = {"Authorization": f"Bearer {token}"}
    csrf = visitor.get("/").forms[0][1]["csrf"]
    found = []
    for route in sorted(routes, key=lambda route: route.resource.canonical == "/logout"):
        for address in addresses(route, project):
            run = re.match(r"/runs/([12])", address)
            ticket = get_run(project.ws, int(run[1])).hold.ticket if run else ""
            form = {"csrf": csrf, "ticket": ticket, "reason": "Why not", "batch": BATCH}
            form |= {"step": "source", "hours": "1"}
            if route.method == "POST":
                body = b"" if address.startswith("/api") else urlencode(form).encode()
                replies = {address: visitor.post(address, body)}
            else:
                filtered = f"{address}?pipeline={NAME}"
                asked = [address] if route.resource.canonical != address else [address, filtered]
                replies = {one: visitor.get(one) for one in asked}
            for asked, reply in replies.items():
                assert reply.status not in (429, 500), asked
                found += leaks(asked, reply.body.decode(errors="replace"))
    return found


def test_no_route_shows_or_changes_anything(teams, monkeypatch):
    routes, before = serve(teams, monkeypatch), decided(teams.project)
    assert len(routes) > 20
    assert walk_routes(teams, routes, "analyst") == []
    assert decided(teams.project) == before


@pytest.mark.slow
def test_the_same_walk_finds_it_all_for_a_member_with_access(teams, monkeypatch):
    routes = [route for route in serve(teams, monkeypatch) if route.method == "GET"]
    assert {word for _, word in walk_routes(teams, routes, "clerk")} == {NAME, *CONTENTS}


def test_a_new_route_is_safe_by_default_and_one_that_goes_around_is_caught(teams, monkeypatch):
    def answer(ws, visit):
        return web.Response(text=get_run(ws, int(visit.path["run"])).pipeline)

    plain = web.get("/plain/{run}", page(lambda visit: answer(visit.ws, visit)))
    careless = web.get("/careless/{run}", page(lambda visit: answer(visit.site.ws, visit)))
    routes = serve(teams, monkeypatch, plain, careless)[-2:]
    assert walk_routes(teams, routes, "analyst") == [(f"/careless/{n}", NAME) for n in RUNS]


class SlackWalk:
    """Sends what Slack would if somebody else's buttons were in front of this person."""

    def __init__(self, teams, monkeypatch, person):
        self.slack, self.person, self.found = teams.slack, person, []
        self._served, real = threading.Semaphore(0), SlackApp._serve

        async def serving(*arguments):
            await real(*arguments)
            self._served.release()

        monkeypatch.setattr(SlackApp, "_serve", serving)
        teams.start("http").deliver()
        self.command("rules sales")
        self._modal = person.modal

    def _send(self, asked, send):
        start = len(self.slack.calls)
        send()
        assert self._served.acquire(timeout=30), asked
        # The server may meanwhile be writing to the team that has access.
        own = (None, self.person.id, self.person.dm.id)
        said = [c.arguments for c in self.slack.calls[start:] if c.arguments.get("channel") in own]
        self.found += leaks(asked, json.dumps(said, default=str))

    def command(self, text):
        self.person.modals.clear()
        self._send(text, lambda: self.person.command(text))

    def interact(self, kind, name, value, metadata):
        self.person.modals[:] = [self._modal]
        payload = self.person._interaction(kind, self._modal)
        answers = {"reason": "Why not", "batch": BATCH, "data": "same", "pipeline": value}
        state = {"values": {key: {"value": {"value": text}} for key, text in answers.items()}}
        view = {"callback_id": name, "private_metadata": json.dumps(metadata), "state": state}
        payload["view"] |= view
        if kind == "block_actions":
            action = {"type": "button", "block_id": "b", "action_id": name, "value": value}
            payload["actions"] = [action]
        asked = f"{kind} {name} {value} {metadata}"
        self._send(asked, lambda: self.slack.send("interactive", payload))


@pytest.mark.slow
def test_no_command_and_no_home_shows_or_changes_anything(teams, monkeypatch):
    walk, before = SlackWalk(teams, monkeypatch, teams.analyst), decided(teams.project)
    targets = ("", "1", "2 from source", "3 why not", *PIPELINES, f"payroll-feed {BATCH} why not")
    for name, target in product([*commands.COMMANDS, ""], targets):
        walk.command(f"{name} {target}")
    home = teams.analyst.open_home()
    assert "sales" in home and walk.found + leaks("", json.dumps(home.payload())) == []
    assert leaks("", " ".join(str(message.blocks) for message in teams.ops.everything)) == []
    assert decided(teams.project) == before


@pytest.mark.slow
def test_no_button_and_no_form_shows_or_changes_anything(teams, monkeypatch):
    project = teams.project
    walk, before = SlackWalk(teams, monkeypatch, teams.analyst), decided(project)
    waiting, paused = (get_run(project.ws, run).hold.ticket for run in (1, 2))
    *_, failure, error = notices(project)
    values = [waiting, paused, "3", str(error), packed(failure, 1), packed(2, 1), packed(0, 0)]
    values += [packed(2, 1, None, True, False), NAME, packed("payroll-feed", BATCH)]
    about = {"run": 2, "position": 1, "notice": error}
    named = {"pipeline": NAME, "step": "source", "version": "", "form": ""}
    for name in registry.CLICKS:
        for value in values:
            walk.interact("block_actions", name, value, about)
        walk.interact("block_actions", name, "0", named)
    for name in registry.FORMS:
        for target in (waiting, paused, 3):
            walk.interact("view_submission", name, "", about | {"target": target})
        for pipeline in PIPELINES[:2]:
            walk.interact("view_submission", name, pipeline, named | {"pipeline": pipeline})
    assert walk.found == [] and decided(project) == before


def test_the_same_buttons_work_for_a_member_with_access(teams, monkeypatch):
    walk = SlackWalk(teams, monkeypatch, teams.slack.add_person("U04CLERK", "clerk@example.com"))
    walk.interact("block_actions", "view_rows", packed(2, 1, None, True, False), {})
    assert {NAME, "Quillfeather"} <= {word for _, word in walk.found}


def test_sharing_in_a_channel_leaves_out_what_not_everybody_may_see(teams):
    teams.start("http").deliver()
    lead = teams.lead
    lead.click(lead.ask("status", "Pipelines", teams.ops), "Share in channel")
    assert NAME not in teams.ops.wait_for("Shared by").text
    lead.click(lead.ask(f"status {NAME}", "Steps", teams.ops), "Share in channel")
    assert lead.wait_for_reply("it was not shared")
