"""Data that the agent keeps. It is judged by the state that it ends in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from graphchaos.formats.values import Invalid
from graphchaos.plugin.services import Service
from graphchaos_fakes.base import Effect, Fake, Reply, Request

TMP = "${tmp}"
PROJECT = "project"

Snapshot = Mapping[str, Iterable[Mapping[str, Any]]]  # By collection, its items in any order.


def _path(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise Invalid("a path cannot be empty, or hold a NUL character")
    if "${" in text.removeprefix(f"{TMP}/") and text != TMP:
        raise Invalid(f"a path can begin with {TMP}/, and holds no other variable")
    if text.startswith((TMP, "~")) and ".." in text.split("/"):
        raise Invalid(f"a path that begins with {text.partition('/')[0]} must stay inside it")
    return text


DataPath = Annotated[str, AfterValidator(_path)]


class DataFake(Fake):
    """Stands before real data. Requests say when it was written, and the data says what changed."""

    @property
    def has_effects(self) -> bool:
        return True

    def handle(self, request: Request) -> Reply:
        return Reply(200)

    async def look(self, request: Request) -> bool:
        """The request's work has been done. Returns whether the data changed."""
        return False

    def note_unseen(self, path: str, write: Request) -> None:
        """Something wrote this file, and it was noticed only afterwards."""

    async def net_effects(self) -> Iterable[tuple[Request | None, Effect]]:
        """The agent has gone. Returns what differs from the start, each with its writer."""
        return ()


class Store(Service):
    """A file or folder in the trial's copy. Each item that comes or goes is an effect."""

    path: DataPath | None = Field(None, description="The file or folder, from `root`.")

    has_url = keeps_data = True
    needs_graph = False
    sidecars: ClassVar[tuple[str, ...]] = ()  # The endings of the files that go with it.

    def start(self, place: Path) -> None:
        """Prepares the data, once in a run. `place` is a copy of the user's, and may not exist."""

    def snapshot(self, place: Path) -> Snapshot | None:
        """What the data holds, while nothing has it open. None reads each file by what it is."""
        return None

    def url(self, place: Path) -> str:
        return place.as_uri()

    @property
    def ignored_files(self) -> list[str]:
        return []

    @property
    def ignored_tables(self) -> list[str]:
        return []

    def fake(self, seed: int) -> Fake:
        return DataFake()  # The trial puts one in its place that knows where the data is.


class _ProjectFiles(Store):
    advice = (
        "Make the write safe to repeat: give a row a unique key, or look whether a line is there "
        "before appending it."
    )


PROJECT_FILES = _ProjectFiles(kind=PROJECT)
