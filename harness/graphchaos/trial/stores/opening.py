"""Finds a store's place in the trial's copy, and puts its data there."""

from __future__ import annotations

import asyncio
import itertools
import os
import shutil
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path

from graphchaos.common.errors import UsageError
from graphchaos.formats import limits
from graphchaos.formats.confines import SQLITE_SIDECARS, TEMP_FOLDERS, is_within
from graphchaos.formats.values import Invalid
from graphchaos.plugin.probes import Probe
from graphchaos.plugin.stores import PROJECT_FILES, TMP, Store
from graphchaos.scenario import Scenario
from graphchaos.trial.confinement.copies import remove
from graphchaos.trial.site import Site
from graphchaos.trial.stores.diff import Counted, counted
from graphchaos.trial.stores.watcher import Part, PartWatcher, walk

_PROBE = "graphchaos.worker.probes.parts:install"


def _original(scenario: Scenario, store: Store) -> str | None:
    """The user's own data, which need not exist. A store in `${tmp}` has none."""
    if store.path is None or store.path.startswith(TMP):
        return None
    return os.path.realpath(Path(scenario.root or ".", os.path.expanduser(store.path)))


def data_paths(scenario: Scenario) -> list[str]:
    """What the copy must have room for. The trial has a home and a temp folder anyway."""
    stores = (each for each in scenario.services.values() if isinstance(each, Store))
    root = os.path.realpath(scenario.root or ".")
    return [
        original + end
        for store in stores
        if (original := _original(scenario, store)) and not str(store.path).startswith("~/")
        if not is_within(root, original)
        for end in ("", *store.sidecars)
    ]


async def open_store(site: Site, store: Store, run: bytes) -> None:
    try:
        part = _project(site) if store is PROJECT_FILES else await _named(site, store, run)
    except Invalid as problem:
        scenario = site.trial.scenario
        where = f"{scenario.file or scenario.name}: services.{site.name}"
        raise UsageError(f"{where}: {problem}") from None
    site.gate.fake = PartWatcher(site, store, part)
    settings = {
        "top": part.seen,
        "is_project": store is PROJECT_FILES,
        "sidecars": store.sidecars,
        "excluded": part.excluded,
        "ignored_files": store.ignored_files,
        "ignored_tables": store.ignored_tables,
    }
    site.probe = Probe(_PROBE, settings)


def _project(site: Site) -> Part:
    assert site.sandbox is not None
    scenario, limits, copy = site.trial.scenario, site.sandbox.limits, site.sandbox.copy
    allowed = (path + end for path in scenario.allowed_paths for end in ("", *SQLITE_SIDECARS))
    excluded = tuple(map(limits.moved, (*data_paths(scenario), *allowed)))
    watched = [limits.root, *(each for each in limits.copied if each not in TEMP_FOLDERS)]

    def written() -> list[str]:
        paths = (p for p in copy.changes() if any(is_within(p, top) for top in watched))
        return ["" if path == limits.root else os.path.relpath(path, limits.root) for path in paths]

    start, place = (Path(top + limits.root) for top in (copy.start.top, copy.top))
    return Part(start, place, limits.workplace, written=written, excluded=excluded)


async def _named(site: Site, store: Store, run: bytes) -> Part:
    scenario, path = site.trial.scenario, store.path or f"{TMP}/{site.name}.db"
    original = _original(scenario, store)
    if original is None:
        seen = place = os.path.realpath(f"{site.tmp}{path.removeprefix(TMP)}")
    elif site.sandbox is None:
        raise Invalid(
            f"with `confine: false` there is no copy, so trials would change {original} itself. "
            f"Confine the agent, or give it a path in {TMP}."
        )
    elif path.startswith("~/"):
        seen = place = os.path.normpath(site.sandbox.limits.home + path[1:])
    else:
        _require_apart(site, original)
        seen, place = site.sandbox.limits.moved(original), site.sandbox.limits.top + original
        # The folders above it may be new too.
        above = (str(each) for each in Path(original).parents if not each.exists())
        site.sandbox.copy.written.update((original + end for end in ("", *store.sidecars)), above)
    key = "store", original, repr(store), run or scenario.file
    seed = await site.shared.once(key, lambda: asyncio.to_thread(_seed, site, store, original))
    has_a_folder = os.path.isdir(os.path.dirname(original or place))
    await asyncio.to_thread(_put_in_place, seed.path, place, store.sidecars, has_a_folder)
    site.url = store.url(Path(seen))
    return Part(seed.path, Path(place), seen, os.path.basename(path.rstrip("/")), seed.snapshot)


def _require_apart(site: Site, original: str) -> None:
    scenario = site.trial.scenario
    if any(is_within(os.path.realpath(each), original) for each in (site.root, site.folder)):
        raise Invalid(f"{original} holds the whole project or trial. Name what the agent writes.")
    for name, other in scenario.services.items():
        theirs = _original(scenario, other) if isinstance(other, Store) else None
        if name != site.name and theirs and is_within(original, theirs):
            raise Invalid(f"{original} is within the path of '{name}'. Their paths must lie apart.")


@dataclass
class _Seed:
    path: Path
    snapshot: Counted | None


def _seed(site: Site, store: Store, original: str | None) -> _Seed:
    """The user's data is only ever copied: even to read it, a database may write beside it."""
    start = Path(tempfile.mkdtemp(dir=site.shared.scratch), os.path.basename(original or "start"))
    try:
        for end in ("", *store.sidecars) if original and os.path.lexists(original) else ():
            _copy_in(Path(f"{original}{end}"), Path(f"{start}{end}"))
    except OSError as error:
        raise Invalid(f"{error.filename} cannot be copied: {error.strerror}") from None
    store.start(start)
    _require_small(original or str(store.path), [size for _, (_, size, _) in walk(start)])
    snapshot = store.snapshot(start)
    return _Seed(start, None if snapshot is None else counted(snapshot))


def _require_small(name: str, sizes: list[int]) -> None:
    if sum(sizes) > limits.COPY_BYTES or len(sizes) > limits.COPY_FILES:
        most = f"{limits.COPY_BYTES // 2**20} MiB or {limits.COPY_FILES:,} files"
        raise Invalid(f"{name} is too large to copy for each trial: over {most}")


def _copy_in(top: Path, start: Path) -> None:
    found = dict(itertools.islice(walk(top), limits.COPY_FILES + 1))
    _require_small(str(top), [(top / p).is_file() and (top / p).stat().st_size for p in found])
    for path, (kind, _, _) in found.items():
        source, target = top / path, start / path
        real = Path(os.path.realpath(source))
        if kind == stat.S_IFDIR:
            target.mkdir()
        elif kind == stat.S_IFLNK and real.is_relative_to(top):
            target.symlink_to(os.path.relpath(real, source.parent))
        elif real.is_file():  # A link to a file elsewhere becomes a copy of that file.
            shutil.copy2(real, target)
        elif kind == stat.S_IFLNK:
            raise Invalid(f"{source} leads out of the folder, to {real}, which has no copy")


def _put_in_place(start: Path, place: str, sidecars: tuple[str, ...], has_a_folder: bool) -> None:
    if has_a_folder or start.exists():
        os.makedirs(os.path.dirname(place), exist_ok=True)
    for end in ("", *sidecars):
        if os.path.lexists(source := f"{start}{end}"):
            remove(place + end)
            if os.path.isdir(source):
                shutil.copytree(source, place + end, symlinks=True)
            else:
                shutil.copy2(source, place + end)
        elif end:
            remove(place + end)
