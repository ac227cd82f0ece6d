"""A reviewed rule as JSON, and the sentences about it that every surface shares."""

from typing import TYPE_CHECKING

from gatepost.bot.views.json_output import Json

if TYPE_CHECKING:
    from gatepost.engine.editing.review import Review

_CONSEQUENCES = {
    "pause": "A run that breaks it will stop there.",
    "flag": "A run that breaks it will be flagged, and go on.",
    "quarantine": "Rows that break it will be set aside.",
}


def why_not_drafted(review: "Review") -> str:
    return " ".join(
        filter(None, (review.draft.message, review.draft.help, review.draft.admin_advice))
    )


def consequence(review: "Review") -> str:
    assert review.place
    data_check = review.place.data_check
    if data_check and (data_check.fail_if == "all" or not data_check.enabled):
        return "By itself it will not stop a run."
    return _CONSEQUENCES["flag" if review.draft.intent == "warn" else review.place.on_fail]


def draft_json(review: "Review", applied: str | None = None, note: str | None = None) -> Json:
    """Returns a draft, with no value from a row. `applied` is the sentence that was announced."""
    draft, trial = review.draft, review.trial
    sentences = (
        [*trial.lines, *trial.warnings, applied, note] if trial else [why_not_drafted(review)]
    )
    return {
        "status": draft.status,
        "sql": draft.sql,
        "read_back": draft.read_back,
        "rows": trial and trial.rows,
        "violations": trial and trial.violations,
        "message": " ".join(filter(None, sentences)),
        "words": draft.words,
        "by": draft.by,
        "doubts": [doubt.text for doubt in draft.doubts],
        "warnings": [doubt.text for doubt in draft.doubts if doubt.is_warning],
        "examples": [
            {"row": dict(example.cells), "verdict": example.verdict}
            for example in (trial.examples if trial else ())
        ],
        "candidates": list(draft.candidates),
        "nearest": draft.nearest,
        "check": draft.check or None,
        "step": review.place.step if trial and review.place else None,
        "on_fail": review.place.on_fail if trial and review.place else None,
        "runs_tried": trial and trial.runs_tried,
        "runs_failed": trial and trial.runs_failed,
        "applied": applied is not None,
    }


def book_json(reviews: "list[Review]", applied: set[str]) -> list[Json]:
    return [
        {
            "id": one.rule.id,
            **draft_json(one),
            "doubts": [doubt.text for doubt in one.doubts],
            "warnings": [doubt.text for doubt in one.doubts if doubt.is_warning],
            "applied": one.rule.id in applied,
        }
        for one in reviews
    ]
