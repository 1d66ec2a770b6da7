"""Turns a run folder into report.html, junit.xml and summary.md. It reads nothing else."""

from __future__ import annotations

import os

__all__ = ["render", "warm_up"]


def warm_up() -> None:
    """Does the slow loading ahead of `render`."""
    from graphchaos_reports import page

    page.warm_up()


def render(folder: str | os.PathLike[str]) -> None:
    from graphchaos_reports import junit, markdown, page
    from graphchaos_reports.folder import SavedRun

    run = SavedRun(folder)
    run.write("junit.xml", [junit.document(run)])
    run.write("summary.md", [markdown.document(run)])
    page.write(run, "report.html")
