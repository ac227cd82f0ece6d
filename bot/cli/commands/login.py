"""`gatepost login` and `gatepost logout`."""

from typing import Annotated

import typer

from gatepost.bot.cli.common import (
    As,
    AsJson,
    Rules,
    actor,
    answer,
    open_workspace,
    print_json,
    say,
)
from gatepost.bot.views import command_json


def login(as_: As = None, rules: Rules = None, as_json: AsJson = False) -> None:
    """Print a link that signs a member in to the pages."""
    from gatepost.bot.links import login_link
    from gatepost.bot.settings import Config
    from gatepost.engine.controls.calendar import span
    from gatepost.engine.history.credentials import LOGIN_LIFETIME
    from gatepost.engine.history.permissions import require_member

    ws, asker = open_workspace(rules), actor(as_)
    member, config = require_member(ws.settings(), asker), Config.beside_server(ws.state)
    link = login_link(ws, config, member, via=asker.via, system_user=asker.system_user)
    if as_json:
        print_json(command_json.login_json(member, link))
        return
    say(link)
    say(f"It signs {member} in once, within {span(LOGIN_LIFETIME)}.", "dim", errors=True)
    if not ws.is_served():
        say("No server is running. Start `gatepost serve` first.", "yellow", errors=True)
    elif not config.public_url:
        say("If the server is at another address or port, set GATEPOST_URL.", "dim", errors=True)


def logout(
    member: Annotated[
        str | None, typer.Argument(metavar="[MEMBER]", help="Whose. Default: your own.")
    ] = None,
    as_: As = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """End all of a member's sessions and sign-in links."""
    from gatepost.engine.english import count
    from gatepost.engine.history.credentials import sign_out_everywhere

    member = member or as_ or ""
    ended = sign_out_everywhere(open_workspace(rules, keep_last_good=True), actor(as_), member)
    answer(
        as_json,
        command_json.logout_json(member, ended),
        f"Ended {count(ended, 'session or link', 'sessions and links')} of {member}.",
    )
