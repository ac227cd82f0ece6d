"""Signing in and out. A GET changes nothing, so mail scanners do no harm."""

import logging
import re
import secrets
from datetime import timedelta
from math import ceil
from urllib.parse import urlencode

from aiohttp import web

from gatepost.bot.logs import describe
from gatepost.bot.mail.transport import MailTransport
from gatepost.bot.web.page_request import SESSION_COOKIE, PageRequest, redirect
from gatepost.bot.web.site import Site
from gatepost.engine.history import credentials
from gatepost.engine.notices.outbox import Undelivered

_OWN_PAGE = re.compile(r"/(?!/)[\w/%.~?&=+:-]{0,500}", re.ASCII)
log = logging.getLogger(__name__)


def _destination(asked: str | None) -> str:
    return asked if asked and _OWN_PAGE.fullmatch(asked) else "/"


def _sign_in_page(
    visit: PageRequest, state: str, status: int = 200, **values: object
) -> web.Response:
    given = {**visit.query, **visit.form}
    shared = {
        "state": state,
        "lifetime": credentials.LOGIN_LIFETIME,
        "destination": _destination(given.get("next")),
        "member": given.get("member"),
        "config": visit.site.service.config,
    }
    return visit.render("sign_in", status=status, **shared | values)


def turn_away(visit: PageRequest) -> web.Response:
    """Answers a visitor who has no session. Signing in then leads back to where they were."""
    path = visit.address.partition("?")[0]
    if visit.posted:
        back = path.rpartition("/")[0] if "action" in visit.path else path
        return _sign_in_page(visit, "ended", 403, destination=_destination(back))
    query = urlencode({key: value for key, value in visit.query.items() if key != "member"})
    onward = f"{path}?{query}" if query else None if path == "/" else path
    return redirect(visit.url("login", next=onward, member=visit.query.get("member")))


def ask(visit: PageRequest) -> web.Response:
    if visit.signed_in:
        return redirect(visit.site.root + _destination(visit.query.get("next")))
    return _sign_in_page(visit, "sent" if "sent" in visit.query else "asking")


async def mail_link(visit: PageRequest) -> web.Response:
    """Mails a sign-in link. Neither the answer nor its delay says whether a member was named."""
    site, member = visit.site, visit.form.get("member")
    who, destination = visit.form.get("email") or member or "", _destination(visit.form.get("next"))
    if site.service.config.smtp_url:
        if wait := await site.work(credentials.request_sign_in_mail, site.ws, who):
            wait = timedelta(minutes=ceil(wait.total_seconds() / 60))
            return await site.work(_sign_in_page, visit, "enough", 429, wait=wait)
        site.in_background(_mail(site, who, destination))
    return redirect(visit.url("login", sent=1, next=destination, member=member))


async def _mail(site: Site, who: str, destination: str) -> None:
    ws = site.ws
    try:
        if issued := await site.work(credentials.issue_login_by_mail, ws, who, destination):
            project = (await site.work(ws.settings)).name
            try:
                await MailTransport(ws, site.service.config).send_sign_in(project, *issued)
            except Undelivered as failure:
                log.warning("A sign-in link was not sent: %s.", failure)
                if not failure.maybe_sent:
                    await site.work(credentials.revoke, ws, issued[1])
    except Exception as error:
        log.error("A sign-in link was not sent: %s", describe(error))


def use_login(visit: PageRequest) -> web.Response:
    ws, secret = visit.ws, visit.path["secret"]
    if visit.credential and visit.credential.began_with(secret):
        return redirect(visit.site.root + _destination(visit.credential.destination))
    if not visit.posted and (login := credentials.verify(ws, "login", secret)):
        form, project = secrets.token_hex(16), ws.settings().name
        return _sign_in_page(visit, "confirming", form=form, member=login.member, project=project)
    session = visit.posted and credentials.sign_in(ws, secret, visit.form.get("form", ""))
    if not (session and (begun := credentials.verify(ws, "session", session))):
        return _sign_in_page(visit, "dead", 410)
    # A browser has one session, so that signing out leaves none behind.
    credentials.revoke(ws, visit.secret)
    response = redirect(visit.site.root + _destination(begun.destination))
    visit.remember(response, session)
    return response


def follow_old_link(visit: PageRequest) -> web.Response:
    member, notice = credentials.old_link(visit.ws, visit.path["secret"]) or (None, None)
    return redirect(visit.url("notices", notice, member=member) if notice else visit.url())


def sign_out(visit: PageRequest) -> web.Response:
    credentials.revoke(visit.ws, visit.secret)
    response = redirect(visit.url("login"))
    response.del_cookie(SESSION_COOKIE, path=visit.url())
    return response
