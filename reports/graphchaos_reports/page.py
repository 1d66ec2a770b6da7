"""report.html."""

from __future__ import annotations

import html

from graphchaos_reports import markdown
from graphchaos_reports.folder import SavedRun


def warm_up() -> None:
    """The plain page needs nothing loaded."""


def document(run: SavedRun) -> str:
    text = html.escape(markdown.document(run))
    return f'<!doctype html><meta charset="utf-8"><title>graphchaos</title><pre>{text}</pre>'
