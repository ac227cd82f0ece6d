"""Points out files that look like deliveries and are not run: a `_v2`, or one with an old date."""

from collections.abc import Set
from pathlib import PurePosixPath

from gatepost.engine.connectors.filesystem import printable
from gatepost.engine.controls.feed import DATA, Feed
from gatepost.engine.controls.file_names import FileNamePattern
from gatepost.engine.english import command
from gatepost.engine.feeds.batches import recognise
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.notices import problems
from gatepost.engine.notices.post import Content, audience_of
from gatepost.engine.notices.problems import Problem
from gatepost.engine.workspace import Workspace


def report_lookalikes(feed_state: FeedState, feed: Feed, strays: Set[str], *, first: bool) -> None:
    """Tells people, once, of each near match among `strays`: the names that were not taken."""
    ws, name = feed_state.ws, feed_state.name
    pattern = PurePosixPath(feed.patterns[DATA].text)
    wider = FileNamePattern(
        str(pattern.with_name(f"{pattern.stem.rstrip('*')}*{pattern.suffix}")), feed.date_format
    )
    found = {
        printable(stray): batch for stray in strays if (batch := wider.batch_of(stray)) is not None
    }
    known = set(ws.store.values("select name from lookalikes where pipeline = ?", [name]))
    for file in known - found.keys():
        ws.store.execute("delete from lookalikes where pipeline = ? and name = ?", [name, file])
        problems.resolve(ws, name, _topic(file), f"{file} is no longer left out.", recovered=False)
    for file in sorted(found.keys() - known):
        ws.store.insert("lookalikes", pipeline=name, name=file)
        batch = found[file]
        if (batch >= feed_state.since if batch else not first) and not is_taken(
            feed_state, feed, file
        ):
            _report(feed_state, feed, file, batch)


def is_taken(feed_state: FeedState, feed: Feed, file: str) -> bool:
    """Whether any feed reads this file from the same folder."""
    others = (other.definition.feed for other in feed_state.ws.project().pipelines.values())
    return any(other and other.folder == feed.folder and recognise(other, file) for other in others)


def _report(feed_state: FeedState, feed: Feed, file: str, batch: str) -> None:
    how = command(
        "run", feed_state.name, *(("--batch", batch) if batch else ()), "--source", "FILE"
    )
    message = (
        f"{file} is in {feed.folder}, and was not taken, since its name does not fit "
        f"{feed.patterns[DATA].text}. If it is a correction, {how} runs it."
    )
    content = Content("A file looks like a resend", [message], "warning")
    problem = Problem(feed_state.name, _topic(file), "", "feed", content, message)
    _tell(feed_state, problem)


def _topic(file: str) -> str:
    return f"lookalike {file}"


def note_taken(ws: Workspace, pipeline: str, file: str) -> None:
    """Ends the item about a file, once a person has run it in place of the delivery."""
    with ws.store.transaction():
        problems.resolve(ws, pipeline, _topic(file), f"{file} has been run.", recovered=False)


def report_too_old(feed_state: FeedState, batch: str) -> None:
    """Tells people of a new delivery from before the feed's first date, such as a mistyped year."""
    message = (
        f"Batch {batch} has been delivered, and will not run, "
        f"since it is older than {feed_state.since}. "
        f"Check its date. {command('run', feed_state.name, '--batch', batch)} runs it."
    )
    content = Content("A delivery is too old to run", [message], "warning")
    problem = Problem(feed_state.name, "too old", "", "feed", content, message, period=batch)
    _tell(feed_state, problem)


def _tell(feed_state: FeedState, problem: Problem) -> None:
    audience = audience_of(feed_state.ws, feed_state.arrival)
    problems.report(feed_state.ws, problem, audience, reply_on_repeat=False)
