"""One request for a page: who is asking, what they sent, and the ways to answer."""

import hashlib
import hmac
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

from aiohttp import web

from gatepost.bot.views.attention import remarks
from gatepost.bot.views.pipelines import can_resume, can_run, delivery_state, outlook
from gatepost.bot.views.runs import act_label
from gatepost.bot.views.templates import environment
from gatepost.bot.web.site import Site
from gatepost.engine.controls.calendar import span
from gatepost.engine.history.credentials import SESSION_LIFETIME, Credential
from gatepost.engine.history.permissions import Actor
from gatepost.engine.workspace import Workspace

SESSION_COOKIE = "gatepost_session"
STATIC = Path(__file__).parent / "static"
_STYLE_VERSION = hashlib.sha256((STATIC / "gatepost.css").read_bytes()).hexdigest()[:8]
_templates = environment("gatepost.bot.web")
_FILTERS = (span, act_label, remarks, can_resume, can_run, delivery_state, outlook)
_templates.filters |= {function.__name__: function for function in _FILTERS}


@dataclass(frozen=True)
class Download:
    name: str
    write: Callable[[Path], object]


@dataclass(frozen=True)
class PageRequest:
    site: Site
    ws: Workspace
    """What the visitor may see of the project. Views use no other workspace."""
    address: str
    """The path and query, as they were asked for."""
    path: Mapping[str, str]
    query: Mapping[str, str]
    form: Mapping[str, str] = field(default_factory=dict)
    credential: Credential | None = None
    """The session."""
    secret: str = field(default="", repr=False)
    posted: bool = False

    @property
    def actor(self) -> Actor:
        return self.credential.actor if self.credential else Actor(None, "web")

    @property
    def signed_in(self) -> bool:
        return self.credential is not None

    @property
    def form_token(self) -> str:
        """The token that forms carry.

        Another site can have our cookie sent, but cannot work this out.
        """
        return hmac.new(self.secret.encode(), b"form", "sha256").hexdigest()

    def number(self, name: str) -> int | None:
        text = self.query.get(name, "")
        return int(text) if text.isdecimal() and len(text) < 16 else None

    def url(self, *parts: object, **query: object) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        path = "/".join(quote(str(part), safe="") for part in parts)
        return f"{self.site.root}/{path}" + (f"?{urlencode(given)}" if given else "")

    def render(self, template: str, *, status: int = 200, **values: Any) -> web.Response:
        """Answers with a page. A stranger is not told even the project's name."""
        settings = self.ws.settings() if self.signed_in else None
        shared = {
            "visit": self,
            "url": self.url,
            "project": settings.name if settings else None,
            "zone": ZoneInfo(settings.timezone) if settings else UTC,
            "now": self.ws.now(),
            "style_version": _STYLE_VERSION,
        }
        text = _templates.get_template(f"{template}.html").render(shared | values)
        return web.Response(
            status=status,
            body=text.encode(errors="replace"),
            content_type="text/html",
            charset="utf-8",
        )

    def remember(self, response: web.Response, session: str) -> None:
        response.set_cookie(
            SESSION_COOKIE,
            session,
            path=self.url(),
            max_age=int(SESSION_LIFETIME.total_seconds()),
            httponly=True,
            secure=self.site.secure or None,
            samesite="Lax",
        )


def redirect(address: str) -> web.Response:
    return web.Response(status=303, headers={"Location": address})
