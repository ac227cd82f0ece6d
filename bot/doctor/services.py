"""Mail, webhooks, databases, Spark and the language model."""

import time
from collections.abc import Callable
from functools import partial

from gatepost.bot.doctor.findings import Diagnosis
from gatepost.bot.mail.transport import MailTransport
from gatepost.bot.pager import open_pager
from gatepost.bot.settings import Config
from gatepost.bot.webhooks import transport
from gatepost.engine.connectors import sources
from gatepost.engine.english import as_sentence, count, listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.notices.outbox import Undelivered
from gatepost.engine.plain_words.model import Model, ModelFailed
from gatepost.engine.plain_words.prompts import prompt, read_answer
from gatepost.engine.project.loader import LoadedProject
from gatepost.engine.tables.spark import cluster
from gatepost.engine.tables.table import Column, Kind
from gatepost.engine.workspace import Workspace


async def mail(ws: Workspace, project: LoadedProject, config: Config) -> list[Diagnosis]:
    if not config.smtp_url:
        mend = "Set SMTP_URL and MAIL_FROM."
        if config.slack_bot_token:
            return [Diagnosis("mail", "not_set_up", "Notices wait while Slack is down.", mend)]
        message = "With neither Slack nor mail, notices reach nobody."
        return [Diagnosis("mail", "warning", message, f"{mend} Or set up Slack.")]
    try:
        await (transport := MailTransport(ws, config)).probe()
    except GatepostError as error:
        return [Diagnosis("mail", "failed", error.message)]
    except Undelivered as error:
        mend = "Check the host, port and login in SMTP_URL."
        return [Diagnosis("mail", "failed", as_sentence(error), mend)]
    server = transport.server
    accepted = "the login" if server.user else "a connection"
    found = [Diagnosis("mail", "passed", f"{server.host}:{server.port} accepts {accepted}.")]
    if lacking := [name for name, m in project.settings.members.items() if not m.mailbox]:
        mend = "Add their `email` in gatepost.yml."
        found.append(Diagnosis("mail", "warning", f"Mail cannot reach {listing(lacking)}.", mend))
    if not config.public_url:
        message = f"Links in mail lead to {config.url}, which works on this machine alone."
        mend = "Set GATEPOST_URL to the address at which people reach the server."
        found.append(Diagnosis("mail", "warning", message, mend))
    return found


def webhooks(project: LoadedProject) -> list[Diagnosis]:
    """Checks each webhook's address. None is called, since that may start somebody's work."""
    failures, whole = [], 0
    for name, file in project.pipelines.items():
        for step in file.definition.steps:
            if step.checkpoint and step.checkpoint.enabled and step.checkpoint.webhook:
                try:
                    transport.resolve(step.checkpoint.webhook)
                    whole += 1
                except GatepostError as error:
                    message = f"{name}, {step.name}: {error.message}"
                    failures.append(Diagnosis("webhooks", "failed", message, "Set it in .env."))
    message = f"{count(whole, 'address is', 'addresses are')} set. None was called."
    return [*([Diagnosis("webhooks", "passed", message)] if whole else []), *failures]


def pagers(project: LoadedProject) -> list[Diagnosis]:
    """Checks each pager's address. None is called, since that would wake somebody."""
    found = []
    for setting in sorted({step.pager for step in project.escalations if step.pager}):
        try:
            open_pager(setting)
            found.append(Diagnosis("pager", "passed", f"{setting} is set. It was not called."))
        except GatepostError as error:
            found.append(Diagnosis("pager", "failed", error.message))
    return found


def databases(project: LoadedProject) -> list[Diagnosis]:
    names: set[str] = set()
    for file in project.pipelines.values():
        pipeline = file.definition
        places = (pipeline.source, *pipeline.inputs.values(), *(s.output for s in pipeline.steps))
        names |= {place.database for place in places if place and place.database}
    return [
        _tried("database", name, partial(sources.probe, name, project.folder))
        for name in sorted(names)
    ]


def spark(project: LoadedProject) -> list[Diagnosis]:
    if not any(file.definition.engine == "spark" for file in project.pipelines.values()):
        return []
    return [_tried("spark", "Spark", cluster.probe)]


def _tried(topic: str, name: str, probe: Callable[[], None]) -> Diagnosis:
    try:
        probe()
    except GatepostError as error:
        return Diagnosis(topic, "failed", error.message)
    return Diagnosis(topic, "passed", f"{name} answers.")


def model() -> list[Diagnosis]:
    """Asks the model to draft a made-up rule, so that nothing of the project is sent."""
    if (configured := Model.configured()) is None:
        mend = "For freer wording, set OPENAI_API_KEY, or OPENAI_BASE_URL and GATEPOST_MODEL."
        return [Diagnosis("model", "not_set_up", "Common rules work without one.", mend)]
    started = time.monotonic()
    try:
        read_answer(configured.reply(prompt("qty is at most 5", [Column("qty", Kind.INTEGER)], {})))
    except ModelFailed as error:
        return [Diagnosis("model", "failed", error.message)]
    except GatepostError:
        message = f"{configured.name} answers, but not with the JSON that it was asked for."
        return [
            Diagnosis("model", "failed", message, "Set GATEPOST_MODEL to an instruction model.")
        ]
    seconds = time.monotonic() - started
    return [Diagnosis("model", "passed", f"{configured.name} answered in {seconds:.1f} s.")]
