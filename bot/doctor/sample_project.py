"""A made-up project on a bad morning, in which every kind of notice has been posted."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from gatepost.engine.editing.apply import set_parameter
from gatepost.engine.escalation import escalate
from gatepost.engine.feeds.suspension import suspend
from gatepost.engine.history.permissions import Actor
from gatepost.engine.overview import catch_up
from gatepost.engine.runs.decisions import approve
from gatepost.engine.runs.executor import advance
from gatepost.engine.runs.mistake_notices import report_mistakes
from gatepost.engine.runs.start import start_run
from gatepost.engine.runs.timers import remind_due
from gatepost.engine.workspace import Workspace

ADMIN = Actor("sample-admin", "slack")
_GOOD = "order_id,country,amount\n1,DE,10.50\n2,FR,20.00\n3,DE,5.00\n"
_POSITIVE = "value_range: {column: amount, is: positive}"
_APPROVAL = "type: approval, message: Compare with the ledger., remind_every: 1h"
_FILES = {
    "gatepost.yml": """
name: Sample
channel: "#sample"
parameters: {min_rows: 2}
members: {sample-admin: {role: admin}}
escalate: [{after: 1h, notify: [sample-admin]}]""",
    "good.csv": _GOOD,
    "bad.csv": _GOOD.replace("20.00", "-20.00"),
    "sales.yml": f"""
source: good.csv
columns: {{order_id: id}}
steps:
  - {{name: quality, data_check: {{checks: [{_POSITIVE}]}}}}
  - {{name: told, checkpoint: {{type: alert}}}}
  - {{name: sign-off, checkpoint: {{{_APPROVAL}, key: order_id, compare: amount}}}}
  - {{name: publish, output: out/sales.csv}}""",
    "budget.yml": f"""
source: good.csv
steps:
  - {{name: sign-off, checkpoint: {{{_APPROVAL}, expires_after: 30m}}}}
  - {{name: publish, output: out/budget.csv}}""",
    "refunds.yml": f"""
source: bad.csv
steps:
  - name: quality
    data_check: {{key: order_id, checks: [{_POSITIVE}, unique: {{column: country}}]}}""",
    "payouts.yml": f"""
source: bad.csv
steps:
  - name: quality
    data_check: {{on_fail: quarantine, max_quarantined: 50, checks: [{_POSITIVE}]}}""",
    "returns.yml": "source: good.csv\ncontrols: [completeness: {at_least: 100}]",
    "stock.yml": "source: good.csv\ncontrols: [completeness: {at_least: 100}]",
    "totals.yml": "source: good.csv\nsteps: [{name: add-up, sql: select country::int from input}]",
    "claims.yml": """
feed: {folder: landing, files: "claims_{date}.csv", since: 2027-01-04}
columns: {claim_id: id}
controls: [arrival: {expected: "06:00"}]""",
    "typo.yml": "sorce: good.csv",
}


def bad_morning(folder: Path) -> Workspace:
    """Writes the project into an empty folder, and runs it. Nothing is sent."""
    now = datetime(2027, 1, 4, 5, 30, tzinfo=UTC)
    (folder / "landing").mkdir()
    for name, text in _FILES.items():
        (folder / name).write_text(text)
    ws = Workspace(folder, clock=lambda: now)

    def run(pipeline: str) -> int:
        started = start_run(ws, pipeline, ADMIN)
        advance(ws, pipeline)
        return started.id

    catch_up(ws)
    approve(ws, run("sales"), ADMIN)
    advance(ws, "sales")
    (folder / "good.csv").write_text(_GOOD.replace("5.00", "7.50"))
    for pipeline in ("sales", "budget", "refunds", "payouts", "stock", "totals", "returns"):
        run(pipeline)
    (folder / "returns.yml").write_text(_FILES["returns.yml"].replace("100", "1"))
    run("returns")
    now += timedelta(hours=2)
    catch_up(ws)
    remind_due(ws)
    escalate(ws, ws.project())
    report_mistakes(ws, ws.project())
    set_parameter(ws, "min_rows", "3", ADMIN)
    suspend(ws, "returns", "2d", ADMIN, "The warehouse is moving")
    return ws
