"""Settings from the environment or `.env`. They never come from the YAML."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dotenv import load_dotenv

from gatepost.engine.errors import Refused

DEFAULT_PORT = 8080
PORT_FILE = "port"
"""In the state folder: the port that `serve` last listened on."""


def load_env_file(folder: Path) -> None:
    """Reads the folder's `.env` into the environment. What is set already wins."""
    try:
        load_dotenv(folder / ".env", encoding="utf-8-sig", interpolate=False)
    except (OSError, UnicodeDecodeError):
        raise Refused(f"{folder / '.env'} cannot be read. Save it as UTF-8 text.") from None


@dataclass(frozen=True)
class Config:
    slack_bot_token: str | None = field(default=None, repr=False)
    slack_app_token: str | None = field(default=None, repr=False)
    slack_signing_secret: str | None = field(default=None, repr=False)
    slack_api_url: str | None = None
    smtp_url: str | None = field(default=None, repr=False)
    mail_from: str | None = None
    webhook_secret: str | None = field(default=None, repr=False)
    heartbeat_url: str | None = field(default=None, repr=False)
    public_url: str | None = None
    port: int = DEFAULT_PORT
    workers: int = 4

    @classmethod
    def from_env(cls, env: Mapping[str, str] = os.environ) -> Self:
        def text(name: str) -> str | None:
            return env.get(name, "").strip() or None

        def number(name: str, default: int, allowed: range) -> int:
            given = text(name) or str(default)
            if not (given.isdecimal() and int(given) in allowed):
                raise Refused(f"{name} must be a number from {allowed[0]} to {allowed[-1]}.")
            return int(given)

        return cls(
            slack_bot_token=text("SLACK_BOT_TOKEN"),
            slack_app_token=text("SLACK_APP_TOKEN"),
            slack_signing_secret=text("SLACK_SIGNING_SECRET"),
            slack_api_url=text("SLACK_API_URL"),
            smtp_url=text("SMTP_URL"),
            mail_from=text("MAIL_FROM"),
            webhook_secret=text("GATEPOST_WEBHOOK_SECRET"),
            heartbeat_url=text("GATEPOST_HEARTBEAT_URL"),
            public_url=text("GATEPOST_URL"),
            port=number("PORT", DEFAULT_PORT, range(65536)),
            workers=number("GATEPOST_WORKERS", cls.workers, range(1, 65)),
        )

    @classmethod
    def beside_server(cls, state: Path) -> Self:
        """Reads the settings for a command, with the server's port so that links lead to it."""
        served = state / PORT_FILE
        return cls.from_env({"PORT": served.read_text() if served.exists() else "", **os.environ})

    @property
    def url(self) -> str:
        """Where people reach the pages."""
        return (self.public_url or f"http://127.0.0.1:{self.port}").rstrip("/")

    def run_link(self, run: int) -> str:
        """Returns a run's page. It carries no credential, so it may go to a channel."""
        return f"{self.url}/runs/{run}"
