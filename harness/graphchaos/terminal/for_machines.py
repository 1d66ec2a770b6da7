"""A run for a script or a coding agent, and for GitHub's annotations."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphchaos.formats.results import Run
from graphchaos.terminal.briefs import shown_briefs
from graphchaos.terminal.text import short_path
from graphchaos_reports.words import printable


def _place(source: str | None) -> dict[str, Any]:
    file, _, line = (source or "").rpartition(":")
    is_known = line.isdecimal()
    return {"file": short_path(file) if is_known else None, "line": int(line) if is_known else None}


def as_json(run: Run, folder: Path) -> str:
    findings = [
        {"title": each.title, **_place(each.source), "when": each.when, "cause": each.why}
        | each.model_dump(include={"fix", "check", "modes", "replay"})
        for each in shown_briefs(run)
    ]
    questions = [
        each.model_dump(exclude={"source"}) | _place(each.source) for each in run.questions or ()
    ]
    verified = [each.model_dump(exclude={"source"}) | _place(each.source) for each in run.verified]
    doubts = (d for trial in run.trials if trial.verdict == "inconclusive" for d in trial.doubts)
    changes = run.comparison.changes if run.comparison else []
    worse = (change.message for change in changes if change.kind in ("worse", "inconclusive"))
    whole: dict[str, Any] = {
        "verdict": run.final_verdict,
        "findings": findings,
        "questions": questions,
    }
    whole |= {"verified": verified} if run.command == "verify" else {}
    whole |= {"worse": list(dict.fromkeys(worse))} if run.comparison else {}
    unproved = list(dict.fromkeys([*run.problems, *doubts]))
    return json.dumps(whole | {"inconclusive": unproved, "run": str(folder)}, indent=1)


def github_annotations(run: Run) -> Iterator[str]:
    """GitHub finds a file by its path from the repository's root."""
    for brief in shown_briefs(run):
        file, _, line = (brief.source or "").rpartition(":")
        root = os.environ.get("GITHUB_WORKSPACE", ".")
        place = {"file": os.path.relpath(file, root), "line": line} if file else {}
        stated = (
            f"{key}={_property(text)}" for key, text in (place | {"title": brief.title}).items()
        )
        parts = {"When": brief.when, "Why": brief.why, "Fix": brief.fix}
        message = "\n".join(f"{label}: {text}" for label, text in parts.items() if text)
        yield f"::error {','.join(stated)}::{_data(message)}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "# #[")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
