"""The Slack app's manifest, and the link that creates the app from it."""

import json
from typing import Any
from urllib.parse import quote

COMMAND = "/gatepost"
EVENTS_PATH = "/slack/events"

SCOPES = {
    "chat:write": "post and update notices",
    "commands": f"answer {COMMAND}",
    "users:read": "find members by email",
    "users:read.email": "find members by email",
    "channels:read": "find a public channel by its name",
    "groups:read": "find a private channel by its name",
    "channels:history": "see whether an unconfirmed post reached a public channel",
    "groups:history": "see whether an unconfirmed post reached a private channel",
    "im:history": "see whether an unconfirmed post reached a member",
    "im:write": "open a direct message with a member",
    "files:write": "send a member the rows that they download",
}


def manifest(url: str | None) -> dict[str, Any]:
    """Returns the manifest for Socket Mode or, given the server's public address, for HTTP."""
    endpoint = url and url.rstrip("/").removesuffix(EVENTS_PATH) + EVENTS_PATH
    requests = {"request_url": endpoint} if endpoint else {}
    command = {
        "command": COMMAND,
        "description": "See what needs attention, run pipelines and manage their checks",
        "usage_hint": "status | pending | run PIPELINE | rule PIPELINE WORDS | help",
        "should_escape": False,
    }
    return {
        "display_information": {
            "name": "Gatepost",
            "description": "Keeps bad or unapproved data from going out.",
            "background_color": "#1f3a34",
        },
        "features": {
            "bot_user": {"display_name": "Gatepost", "always_online": False},
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [command | ({"url": endpoint} if endpoint else {})],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "socket_mode_enabled": not endpoint,
            "interactivity": {"is_enabled": True, **requests},
            "event_subscriptions": {"bot_events": ["app_home_opened"], **requests},
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def create_link(manifest: dict[str, Any]) -> str:
    encoded = quote(json.dumps(manifest, separators=(",", ":")), safe="")
    return f"https://api.slack.com/apps?new_app=1&manifest_json={encoded}"
