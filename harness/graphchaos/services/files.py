"""`kind: files`: a folder or a file of the agent's, judged by what it ends with."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from pydantic import Field

from graphchaos.formats.values import Invalid, Many
from graphchaos.plugin.stores import DataPath, Store


class Files(Store):
    """Names a file or folder in the trial's copy. Each line or file that changes is an effect."""

    kind: Literal["files"]
    path: DataPath = Field(
        description="A folder or one file, from `root`. It cannot be the whole project, or lie "
        "within another service's."
    )
    text: str | None = Field(None, description="What the file holds, in place of your own.")
    ignore: Many[str] = Field(
        [],
        description="Globs for what is no effect: a file's name, its path in the folder, or a "
        "folder above it.",
    )

    advice = (
        "Write a whole file under a name made from the work's own id, and rename it into place. "
        "Before an append, look whether the line is there."
    )

    def start(self, place: Path) -> None:
        if self.text is None:
            return
        if place.is_dir():
            raise Invalid(f"{self.path} is a folder, so it cannot have a 'text'")
        place.unlink(missing_ok=True)  # It may be a link to the user's own.
        place.write_text(self.text, encoding="utf-8")

    def url(self, place: Path) -> str:
        """A file with a `text` is found by its path, and a URL would keep an import unshared."""
        return super().url(place) if self.text is None else ""

    @property
    def ignored_files(self) -> list[str]:
        return self.ignore
