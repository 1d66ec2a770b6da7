"""Reads a run folder, and writes into it."""

from __future__ import annotations

import functools
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graphchaos_reports.words import printable

# An object of results.json, or an event of a history, as the harness saved it.
Record = dict[str, Any]
MODES = ("sync", "async", "exit", "own")


class UnreadableHistory(ValueError):
    """Says which file, and why."""


def read_events(file: Path, name: str) -> list[Record]:
    try:
        lines = file.read_bytes().splitlines()
    except OSError as error:
        raise UnreadableHistory(f"{name}: cannot be read: {error.strerror}") from None
    events = []
    for number, line in enumerate(lines, 1):
        try:
            event = json.loads(line.decode())
            is_event = isinstance(event["type"], str) and 0 <= event["t"] < float("inf")
        except (ValueError, KeyError, TypeError, RecursionError):
            is_event = False
        if not is_event:
            raise UnreadableHistory(f"{name}:{number}: not an event")
        events.append(event)
    return events


def read_results(file: Path) -> Record:
    """Ours have a record to a line, so a long run is read in pieces. Equal values are shared."""
    share = functools.lru_cache(maxsize=2048)(json.loads)
    lists: dict[bytes, list[Record]] = {b' "scenarios": [\n': [], b' "trials": [\n': []}
    rest, records = [], None
    with file.open("rb") as lines:
        for line in lines:
            if records is not None and line.startswith(b'  {"'):
                fields = json.loads(line.rstrip(b",\r\n")).items()
                records.append({sys.intern(name): share(json.dumps(v)) for name, v in fields})
            else:
                records = lists.get(line)
                rest.append(line)
    results: Record = json.loads(b"".join(rest))
    for name, records in zip(("scenarios", "trials"), lists.values(), strict=True):
        results[name] = records + results[name]
    return results


class SavedRun:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(folder).resolve()
        self.results: Record = read_results(self.path / "results.json")
        self.trials: list[Record] = self.results["trials"]
        self.by_id = {trial["id"]: trial for trial in self.trials}
        self.excerpts: list[Record] = self.results.get("excerpts", [])
        self.descriptions: dict[str, str] = {
            each["name"]: each.get("description", "") for each in self.results["scenarios"]
        }
        self.comparison: Record | None = self.results["comparison"]
        self.verdict: str = (self.comparison or self.results)["verdict"]
        # Scenario → mode → trials.
        self.grid: dict[str, dict[str, list[Record]]] = defaultdict(dict)
        for trial in self.trials:
            self.grid[trial["scenario"]].setdefault(trial["durability"], []).append(trial)
        seen = {trial["durability"] for trial in self.trials}
        self.modes = [mode for mode in MODES if mode in seen] + sorted(seen.difference(MODES))

    def history(self, trial: Record) -> list[Record]:
        """A run folder may come from anywhere, so a path that leads out of it is not followed."""
        name = trial["history"]
        if not name:
            raise UnreadableHistory("no history was saved")
        try:
            file = (self.path / name).resolve()
            inside = file.is_relative_to(self.path)
            present = inside and file.is_file()
        except (OSError, ValueError, RuntimeError):
            raise UnreadableHistory(f"{name}: not a usable path") from None
        if not present:
            raise UnreadableHistory(f"{name}: {'missing' if inside else 'outside the run folder'}")
        if events := read_events(file, name):
            return events
        raise UnreadableHistory(f"{name}: empty")

    def readable_events(self, trial: Record | None) -> list[Record]:
        """For what adds to a page. The trial's timeline says why its history cannot be read."""
        try:
            return self.history(trial) if trial else []
        except UnreadableHistory:
            return []

    def write(self, name: str, pieces: Iterable[str]) -> int:
        """Whole or not at all. Gives the size in bytes."""
        partial = self.path / f".{name}.partial"
        try:
            partial.unlink(missing_ok=True)
            with partial.open("w", encoding="utf-8") as file:
                file.writelines(map(printable, pieces))
            return partial.replace(self.path / name).stat().st_size
        finally:
            partial.unlink(missing_ok=True)
