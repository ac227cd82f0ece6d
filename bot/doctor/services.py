"""Mail, webhooks, databases, Spark and the language model."""

import time
from collections.abc import Callable
from functools import partial

from bot import webhook
from bot.doctor.findings import Finding, as_sentence
from bot.mail.transport import MailTransport
from bot.settings import Config
from engine.databases import connecting
from engine.errors import GatepostError
from engine.notices.outbox import Undelivered
from engine.project.loading import Project
from engine.spark import cluster
from engine.tables.table import Column, Kind
from engine.wording import count, listing
from engine.words.model import Model, ModelFailed, prompt, read_answer
from engine.workspace import Workspace


async def mail(ws: Workspace, project: Project, config: Config) -> list[Finding]:
    if not config.smtp_url:
        mend = "Set SMTP_URL and MAIL_FROM."
        if config.slack_bot_token:
            return [Finding("mail", "not_set_up", "Notices wait while Slack is down.", mend)]
        message = "With neither Slack nor mail, notices reach nobody."
        return [Finding("mail", "warning", message, f"{mend} Or set up Slack.")]
    try:
        await (transport := MailTransport(ws, config)).probe()
    except GatepostError as error:
        return [Finding("mail", "failed", error.message)]
    except Undelivered as error:
        mend = "Check the host, port and login in SMTP_URL."
        return [Finding("mail", "failed", as_sentence(error), mend)]
    server = transport.server
    accepted = "the login" if server.user else "a connection"
    found = [Finding("mail", "passed", f"{server.host}:{server.port} accepts {accepted}.")]
    if lacking := [name for name, m in project.settings.members.items() if not m.mailbox]:
        mend = "Add their `email` in gatepost.yml."
        found.append(Finding("mail", "warning", f"Mail cannot reach {listing(lacking)}.", mend))
    if not config.public_url:
        message = f"Links in mail lead to {config.url}, which works on this machine alone."
        mend = "Set GATEPOST_URL to the address at which people reach the server."
        found.append(Finding("mail", "warning", message, mend))
    return found


def webhooks(project: Project) -> list[Finding]:
    """None is called, since a call may start somebody's work."""
    failures, whole = [], 0
    for name, file in project.pipelines.items():
        for step in file.definition.steps:
            if step.checkpoint and step.checkpoint.enabled and step.checkpoint.webhook:
                try:
                    webhook.resolve(step.checkpoint.webhook)
                    whole += 1
                except GatepostError as error:
                    message = f"{name}, {step.name}: {error.message}"
                    failures.append(Finding("webhooks", "failed", message, "Set it in .env."))
    message = f"{count(whole, 'address is', 'addresses are')} set. None was called."
    return [*([Finding("webhooks", "passed", message)] if whole else []), *failures]


def databases(project: Project) -> list[Finding]:
    names: set[str] = set()
    for file in project.pipelines.values():
        pipeline = file.definition
        places = (pipeline.source, *pipeline.inputs.values(), *(s.output for s in pipeline.steps))
        names |= {place.database for place in places if place and place.database}
    return [_tried("database", name, partial(connecting.probe, name)) for name in sorted(names)]


def spark(project: Project) -> list[Finding]:
    if not any(file.definition.engine == "spark" for file in project.pipelines.values()):
        return []
    return [_tried("spark", "Spark", cluster.probe)]


def _tried(topic: str, name: str, probe: Callable[[], None]) -> Finding:
    try:
        probe()
    except GatepostError as error:
        return Finding(topic, "failed", error.message)
    return Finding(topic, "passed", f"{name} answers.")


def model() -> list[Finding]:
    """The question is made up, so that nothing of the project is sent."""
    if (configured := Model.configured()) is None:
        mend = "For freer wording, set OPENAI_API_KEY, or OPENAI_BASE_URL and GATEPOST_MODEL."
        return [Finding("model", "not_set_up", "Common rules work without one.", mend)]
    started = time.monotonic()
    try:
        read_answer(configured.reply(prompt("qty is at most 5", [Column("qty", Kind.INTEGER)], {})))
    except ModelFailed as error:
        return [Finding("model", "failed", error.message)]
    except GatepostError:
        message = f"{configured.name} answers, but not with the JSON that it was asked for."
        return [Finding("model", "failed", message, "Set GATEPOST_MODEL to an instruction model.")]
    seconds = time.monotonic() - started
    return [Finding("model", "passed", f"{configured.name} answered in {seconds:.1f} s.")]
