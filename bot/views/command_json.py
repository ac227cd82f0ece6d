"""The JSON of each command or request whose answer is more than one of `results`."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatepost.bot.views.json_output import Json, to_json

# Every command loads this module before `--help`, so it loads nothing of the engine.
if TYPE_CHECKING:
    from gatepost.bot.views.results import EvidenceReport, RunReport
    from gatepost.engine.editing.export import Rewrite
    from gatepost.engine.history.credentials import Credential
    from gatepost.engine.importers.pipelines import Conversion
    from gatepost.engine.maintenance.backup import Backup
    from gatepost.engine.standalone.starter import Starter
    from gatepost.engine.tables.pages import Page


def new_token_json(name: str, secret: str) -> Json:
    return {"name": name, "token": secret}


def token_json(token: "Credential") -> Json:
    return {
        "name": token.name,
        "pipelines": token.pipelines or None,
        "created_by": token.member,
        "created_at": token.created_at.isoformat(timespec="seconds"),
        "expires_at": token.expires_at.isoformat(timespec="seconds"),
    }


def revoked_token_json(name: str) -> Json:
    return {"name": name, "status": "revoked"}


def login_json(member: str, link: str) -> Json:
    return {"member": member, "url": link}


def logout_json(member: str, ended: int) -> Json:
    return {"member": member, "ended": ended}


def webhook_test_json(status: str, code: int | None, message: str) -> Json:
    return {"status": status, "status_code": code, "message": message}


def backup_json(backup: "Backup", status: str, message: str) -> Json:
    return {
        "status": status,
        "folder": str(backup.folder),
        "made_at": backup.made_at.isoformat(timespec="seconds"),
        "runs": backup.runs,
        "files": backup.files,
        "bytes": backup.size,
        "message": message,
    }


def starter_json(starter: "Starter", message: str) -> Json:
    return {
        "status": "passed",
        "message": message,
        "rows": starter.rows,
        "pipeline": starter.pipeline,
        "files": [str(path) for path in starter.written],
        "notes": starter.notes,
    }


def import_json(conversion: "Conversion", written: Iterable[Path], message: str) -> Json:
    return {
        "status": "passed",
        "message": message,
        **asdict(conversion),
        "pipelines": [pipeline.name for pipeline in conversion.pipelines],
        "files": [str(path) for path in written],
    }


def export_json(rewrites: Sequence["Rewrite"], dry_run: bool, message: str) -> Json:
    files = [{"file": r.path.name, "edits": len(r.edits), "diff": r.diff} for r in rewrites]
    return {"written": bool(rewrites) and not dry_run, "message": message, "files": files}


def validation_json(pipelines: Iterable[str], message: str) -> Json:
    return {"status": "passed", "message": message, "pipelines": list(pipelines)}


def doctor_json(status: str, message: str, findings: Iterable[Any]) -> Json:
    return {"status": status, "message": message, "findings": [*map(asdict, findings)]}


def rows_json(page: "Page") -> Json:
    return {"columns": page.columns, "rows": page.rows, "total": page.total}


def saved_json(file: Path, total: int | None = None) -> Json:
    return {"file": str(file)} | ({} if total is None else {"total": total})


def with_checks_left_out(rows: Json, ids: Sequence[str]) -> Json:
    return rows | ({"not_shown": list(ids)} if ids else {})


def evidence_json(file: Path, report: "EvidenceReport") -> Json:
    return {"file": str(file), **to_json(report)}


def detailed_run_json(report: "RunReport", detail: str | None) -> Json:
    return {**to_json(report), "detail": detail}


def served_run_json(report: "RunReport", url: str | None) -> Json:
    return {**to_json(report), "url": url}
