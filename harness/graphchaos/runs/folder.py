"""The run folder. Each trial is on disk as soon as it has been judged."""

from __future__ import annotations

import fcntl
import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.formats.results import FORMAT, Run, Trial
from graphchaos.history import strict_json
from graphchaos.history.log import History
from graphchaos.runs.integrity import reconcile
from graphchaos.scenario.project import PROJECT_FILE
from graphchaos_reports.folder import Record, UnreadableHistory, read_events

RESULTS = "results.json"
REPORT = "report.html"
SUMMARY = "summary.md"
BASELINE = "baseline.json"
SCENARIOS = "scenarios"
_JOURNAL = "trials.jsonl"  # Only while a run is under way, or if it was killed.
_FILES = (RESULTS, REPORT, SUMMARY, BASELINE, "junit.xml", _JOURNAL)


class RunFolder:
    def __init__(self, out: str | os.PathLike[str] | None, *, keep: bool = False) -> None:
        """An earlier run in the folder is replaced, unless `keep`. Nothing else ever is."""
        try:
            self.path = _new_default() if out is None else Path(out)
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            where = out or "chaos-runs"
            raise UsageError(f"--out {where}: cannot be made: {error.strerror}") from None
        try:
            self._take(keep)
        except BaseException:
            self.close()
            raise

    def _take(self, keep: bool) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not keep and any(self.path.iterdir()):
                self._clear()
            (self.path / "histories").mkdir(exist_ok=True)
        except BlockingIOError:
            raise UsageError(f"--out {self.path}: another run is writing there") from None
        except OSError as error:
            raise UsageError(f"--out {self.path}: cannot be written: {error.strerror}") from None

    def _clear(self) -> None:
        try:
            old = read_run(self.path)
        except UsageError:
            raise UsageError(
                f"--out {self.path}: it holds files that are not a graphchaos run, so it is left "
                "alone. Name a new or empty folder."
            ) from None
        saved = [cause.file for each in old.explorations for cause in each.causes if cause.file]
        files = [self.path / "failures" / Path(name).name for name in saved]
        files += [self.path / SCENARIOS / Path(name).name for name in old.worked_out]
        files += [self.path / PROJECT_FILE] if old.questions else []
        for file in (*files, *(self.path / "histories").glob("*.jsonl")):
            file.unlink(missing_ok=True)
        for name in _FILES[1:]:
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HarnessError(f"cannot write to {self.path}: {error.strerror}") from None

    def write(self, name: str, pieces: Iterable[str]) -> str:
        """Whole or not at all."""
        file = self.path / name
        partial = file.with_name(f".{file.name}.partial")
        if file.suffix == ".json":
            pieces = map(strict_json.mended, pieces)
        with self.writing():
            try:
                file.parent.mkdir(exist_ok=True)
                with partial.open("w", encoding="utf-8", errors="backslashreplace") as opened:
                    opened.writelines(pieces)
                partial.replace(file)
            finally:
                partial.unlink(missing_ok=True)
        return name

    def save_history(self, name: str, history: History) -> str:
        with self.writing():
            (self.path / "histories" / f"{name}.jsonl").write_text(history.to_jsonl())
        return f"histories/{name}.jsonl"

    def save_trial(self, trial: Trial) -> None:
        with self.writing(), (self.path / _JOURNAL).open("a") as journal:
            journal.write(strict_json.dumps(trial.model_dump()) + "\n")

    def save_run(self, run: Run) -> None:
        self.write(RESULTS, _results_text(run))
        (self.path / _JOURNAL).unlink(missing_ok=True)

    def close(self) -> None:
        os.close(self._lock)


def _results_text(run: Run) -> Iterator[str]:
    """A scenario or trial to a line: easy to grep, and a long run is never in memory twice."""
    lists = ("scenarios", "trials")
    head = run.model_dump(exclude=set(lists)) | {"exit_code": run.exit_code}
    yield strict_json.dumps(head, indent=1).removesuffix("\n}")
    for name in lists:
        yield f',\n "{name}": ['
        for number, record in enumerate(getattr(run, name)):
            yield f"{',' if number else ''}\n  {strict_json.dumps(record.model_dump())}"
        yield "\n ]"
    yield "\n}\n"


def _new_default() -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S")
    with suppress(FileExistsError):
        Path("chaos-runs").mkdir()
        Path("chaos-runs", ".gitignore").write_text("*\n")
    for attempt in itertools.count(1):
        path = Path("chaos-runs", stamp if attempt == 1 else f"{stamp}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            return path
    raise AssertionError


def results_file(path: str | os.PathLike[str]) -> Path:
    return Path(path, RESULTS) if os.path.isdir(path) else Path(path)


def read_run(path: str | os.PathLike[str]) -> Run:
    """Reads a run folder, its results.json, or a baseline file."""
    file = results_file(path)
    try:
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise UsageError(f"{file}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise UsageError(f"{file}:{line}: not valid JSON: {getattr(error, 'msg', error)}") from None
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1 or (version <= FORMAT and "trials" not in data):
        raise UsageError(f"{file}: not the results of a graphchaos run")
    if version > FORMAT:
        raise UsageError(
            f"{file}: format {version} is newer than this graphchaos reads. Upgrade it."
        )
    try:
        run = Run.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if not run.complete and not run.trials:
        run.trials = _read_journal(file.with_name(_JOURNAL))
    if damage := reconcile(run, data):
        raise UsageError(f"{file}: damaged: {damage}")
    return run


def file_in(folder: Path, name: str | None) -> Path | None:
    """A file that a run names, if it is there. A run from elsewhere may name any path at all."""
    with suppress(OSError, ValueError, RuntimeError):
        file = (folder / (name or "")).resolve()
        if file.is_relative_to(folder.resolve()) and file.is_file():
            return file
    return None


def saved_events(folder: Path, history: str | None) -> list[Record]:
    """As plain data, to show beside the results. Empty if the file is missing or damaged."""
    with suppress(UnreadableHistory):
        if file := file_in(folder, history):
            return read_events(file, file.name)
    return []


def _read_journal(file: Path) -> list[Trial]:
    trials = []
    try:
        lines = file.read_bytes().splitlines(keepends=True) if file.is_file() else []
    except OSError as error:
        raise UsageError(f"{file}: cannot be read: {error.strerror}") from None
    # A last line with no end is the one that was being written when the run was killed.
    for number, line in enumerate((line for line in lines if line.endswith(b"\n")), 1):
        try:
            trials.append(Trial.model_validate(json.loads(line)))
        except (ValueError, RecursionError):
            raise UsageError(f"{file}:{number}: not a trial") from None
    return trials
