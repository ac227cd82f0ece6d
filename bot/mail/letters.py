"""What a mail says. One `Letter` is written out as both text and HTML."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gatepost.bot.views.notices import NoticeView
from gatepost.bot.views.runs import act_label
from gatepost.bot.views.statuses import tone, when
from gatepost.engine.checks.runner import CheckResult
from gatepost.engine.english import count
from gatepost.engine.history.credentials import LOGIN_LIFETIME
from gatepost.engine.notices.notice import Notice
from gatepost.engine.runs.acts import Act
from gatepost.engine.runs.outputs.contents import filled

MOST_CHECKS = 100


@dataclass(frozen=True)
class Letter:
    about: str
    """The project, and the pipeline if there is one."""
    subject: str
    headline: str
    tone: str = "info"
    paragraphs: Sequence[str] = ()
    note: str | None = None
    """The owner's message."""
    link: tuple[str, str] | None = None
    """Its label and its address."""
    facts: Sequence[tuple[str, str]] = ()
    lists: Sequence[tuple[str, Sequence[str]]] = ()
    checks: Sequence[CheckResult] = ()
    small_print: Sequence[str] = ()
    addressed: tuple[Sequence[str], Sequence[str]] | None = None
    """To and Cc, where its readers are to see each other."""


def notice_letter(view: NoticeView, link: str, why: str | None) -> Letter:
    """Words a notice as a mail. `why` is the reason that it stands in for Slack."""
    notice, headline = view.notice, view.headline
    run, checkpoint = notice.run, notice.checkpoint
    about = [run.pipeline, run.batch, f"run {run.id}"] if run else [notice.pipeline]
    subject = ": ".join(filter(None, [headline, ", ".join(filter(None, about))]))
    checks = _checks(notice)
    lines = [*notice.lines, *view.outcome]
    unlisted = len(checks) - MOST_CHECKS
    return Letter(
        about=_about(notice),
        subject=f"[{notice.project}] {subject}",
        headline=headline,
        tone=tone(view.status),
        paragraphs=[line for line in lines if line and line.rstrip(".") != notice.headline],
        note=checkpoint.message if checkpoint else None,
        link=("Review and decide" if notice.hold and notice.open else "Open in Gatepost", link),
        facts=[*_facts(notice), *view.facts, *_acts(view)],
        lists=[(title, items) for title, items in _evidence(notice) if items],
        checks=checks[:MOST_CHECKS],
        small_print=[
            *([f"The page has {count(unlisted, 'more check')}."] if unlisted > 0 else []),
            f"You get this by email because {why}."
            if why
            else "You get this by email because `email: always` is set.",
            "Opening the link decides nothing. Only a member who signs in gets further.",
        ],
    )


def _about(notice: Notice) -> str:
    return " / ".join(filter(None, [notice.project, notice.pipeline]))


def _checks(notice: Notice) -> list[CheckResult]:
    """Returns the failed Data Check's results, or all before a Checkpoint, with failures first."""
    steps = [notice.step] if notice.step else []
    if notice.run and notice.checkpoint:
        steps = list(notice.run.steps[: notice.position])
    return sorted((check for step in steps for check in step.checks), key=lambda c: not c.objects)


def _facts(notice: Notice) -> Iterator[tuple[str, str]]:
    run, step, hold = notice.run, notice.step, notice.hold
    if notice.pipeline:
        yield "Pipeline", notice.pipeline
    if run:
        yield "Run", f"{run.id}, for {run.batch}" if run.batch else str(run.id)
    if run and notice.position is not None:
        yield "Step", run.numbered(notice.position)
    yield "Time", when(notice.at, notice.zone)
    if step and step.rows is not None:
        yield "Rows", f"{step.rows:,}"
    if run and hold:
        yield "Fingerprint", run.short_fingerprint


def _acts(view: NoticeView) -> Iterator[tuple[str, str]]:
    acts = [offer.act for offer in view.offers] + [Act.DISMISS] * view.dismissible
    if acts:
        yield "You can", ", ".join(map(act_label, acts))


def _evidence(notice: Notice) -> Iterator[tuple[str, Sequence[str]]]:
    if evidence := notice.hold and notice.hold.evidence:
        yield "Exceptions in this run", [caveat.text for caveat in evidence.caveats]
        changes = [": ".join(figure) for figure in evidence.changes]
        if evidence.compared_with:
            yield f"Since run {evidence.compared_with}, the last approved", changes
        else:
            yield "Totals", changes[1:]


def file_letter(notice: Notice) -> Letter:
    """Words a `send` step's mail or its withdrawal. Readers may be outsiders, so it has no link."""
    assert notice.run
    send = notice.run.definition(notice.position or 0).send
    subject = send and send.subject and filled(send.subject, notice.run)
    if notice.kind != "send":
        send, subject = None, subject and f"Withdrawn: {subject}"
    return Letter(
        about=_about(notice),
        subject=subject or f"[{notice.project}] {notice.headline}",
        addressed=(send.to, send.cc) if send and send.cc else None,
        headline=f"{notice.headline} is attached" if notice.attachment else notice.headline,
        tone=notice.tone,
        note="\n".join(notice.lines) or None,
        facts=[*_facts(notice), ("Fingerprint", notice.run.short_fingerprint)],
        small_print=[f"You get this because the pipeline {notice.pipeline} lists your address."],
    )


def sign_in_letter(project: str, link: str) -> Letter:
    minutes = int(LOGIN_LIFETIME.total_seconds() // 60)
    return Letter(
        about=project,
        subject=f"[{project}] Sign in to Gatepost",
        headline="Sign in to Gatepost",
        paragraphs=[f"This link works once, within {minutes} minutes."],
        link=("Sign in", link),
        small_print=["If you did not ask for it, ignore this mail, and do not forward it."],
    )
