"""Finds the readers who have a file already, so that it is not mailed to them twice."""

from gatepost.engine.history import ledger
from gatepost.engine.history.ledger import LedgerEntry
from gatepost.engine.history.records import Run, stored_run
from gatepost.engine.notices.post import notices_of, reached
from gatepost.engine.workspace import Workspace

SEND_AGAIN = "send again"
"""Among a step's waived doubts, it says that a person aimed a rerun at this `send`."""


def holders_of(
    ws: Workspace,
    run: Run,
    position: int,
    destination: str,
    mark: str | None,
    before: int | None = None,
) -> dict[str, LedgerEntry]:
    """Returns the step's readers whose last mail of this name and day was this very file."""
    last: dict[str, LedgerEntry] = {}
    for entry in ledger.of_same_day(ws, destination, run, before):
        if entry.mark == mark and not entry.stands and entry.run != run.id:
            # Its readers were told not to use it.
            break
        for reader in reached(ws, notices_of(ws, entry.run, entry.position, "send")):
            last.setdefault(reader.lower(), entry)
    send = run.definition(position).send
    return {
        reader: got
        for reader in (send.readers if send else ())
        if mark and (got := last.get(reader.lower())) and got.mark == mark
    }


def not_to_mail(
    ws: Workspace, run: Run, position: int, destination: str, mark: str
) -> dict[str, LedgerEntry]:
    """Returns the readers to leave out, each with the mail that brought them this file."""
    if run.trigger == "schedule" or SEND_AGAIN in run.steps[position - 1].doubts:
        return {}
    holders = holders_of(ws, run, position, destination, mark)
    # A correction may have followed it in the gap before a restore.
    return {reader: got for reader, got in holders.items() if not ledger.restores(ws, got)}


def readers_of(ws: Workspace, entry: LedgerEntry) -> dict[str, LedgerEntry]:
    """Returns those who got this entry's file, each with the mail that brought it."""
    run = stored_run(ws, entry.run)
    earlier = holders_of(ws, run, entry.position, entry.destination, entry.mark, entry.id)
    own = reached(ws, notices_of(ws, entry.run, entry.position, "send"))
    return earlier | dict.fromkeys(own, entry)
