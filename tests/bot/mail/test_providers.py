"""Mail servers that are slow, that limit connections, or that change or refuse what they get."""

import pytest

from gatepost.bot.mail import smtp
from gatepost.bot.server import courier
from gatepost.bot.settings import Config
from gatepost.engine.notices.outbox import stranded
from gatepost.engine.runs.timers import remind_due


def deliver(project, mailbox):
    courier.deliver_now(project.ws, Config.from_env(mailbox.env()))


@pytest.mark.parametrize(
    ("module", "limit"), [(smtp, "TIMEOUT_SECONDS"), (courier, "_PATIENCE_SECONDS")]
)
@pytest.mark.slow
def test_a_slow_reply_to_a_mail_is_waited_for(project, mailbox, monkeypatch, module, limit):
    project.edit("sales.yml", "type: approval,", "type: approval, notify: [finance-lead],")
    project.run()
    with monkeypatch.context() as hurried:
        hurried.setattr(module, limit, 2)
        mailbox.reply_seconds = 2.2
        deliver(project, mailbox)
    mailbox.reply_seconds = 0
    project.clock.forward(minutes=5)
    deliver(project, mailbox)
    assert len(mailbox.mails) == 1


def test_no_more_mails_go_at_once_than_microsoft_365_takes(project, mailbox):
    readers = [f"reader{n}@example.com" for n in range(6)]
    project.write("sales.yml", f"source: sales.csv\nsteps: [{{name: s, send: {{to: {readers}}}}}]")
    project.run()
    mailbox.most_at_once, mailbox.reply_seconds = 3, 0.4
    deliver(project, mailbox)
    assert (len(mailbox.mails), stranded(project.ws)) == (6, [])


def test_a_thread_holds_together_when_the_provider_overwrites_its_ids(project, mailbox):
    mailbox.overwrites_ids = True
    project.edit("sales.yml", "type: approval,", "type: approval, remind_every: 1h,")
    project.run()
    deliver(project, mailbox)
    project.clock.forward(hours=1)
    remind_due(project.ws)
    deliver(project, mailbox)
    request, reminder = (mail.message for mail in mailbox.to("lead@example.com"))
    assert request["References"] == reminder["References"].split()[0]


@pytest.mark.parametrize(
    "refusal",
    [
        "535 5.7.139 Authentication unsuccessful, SmtpClientAuthentication is disabled",
        "550 5.7.30 Basic authentication is not supported for Client Submission.",
    ],
)
def test_the_doctor_says_when_microsoft_365_takes_no_password(
    project, mailbox, monkeypatch, refusal
):
    mailbox.login_refusal = refusal
    for name, value in mailbox.env().items():
        monkeypatch.setenv(name, value)
    assert "Authenticated SMTP" in project.cli("doctor").out
