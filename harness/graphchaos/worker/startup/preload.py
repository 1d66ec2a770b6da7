"""Loads LangGraph into the first template, and makes any fork look like a new interpreter."""

from __future__ import annotations

import _thread
import ctypes
import gc
import importlib
import itertools
import os
import random
import signal
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType, ModuleType
from typing import Any

from graphchaos.worker.base import context, patches

_BASE = ("langgraph.func", "langgraph.graph", "langgraph.runtime", "httpx", "httpcore", "requests")

_READ_VARIABLE, _SEED = "os:_Environ.__getitem__", "random:Random.seed"

_in_base: set[str] = set()
# What was loaded ahead of its turn: variable → the value that it saw, and the packages that asked.
variables_read: dict[str, tuple[str | None, list[str]]] = {}
_variables_set: dict[str, str | None] = {}
_set_by_libraries: dict[str, str] = {}
_unseeded: weakref.WeakSet[random.Random] = weakref.WeakSet()
seeded: set[str] = set()  # The modules whose own generator an import has given a seed.
thread_locals: list[_thread._local] = []  # Those that the imports have made.


def load_base(install_patches: Callable[[], None], rehearse: Callable[[], None]) -> bool:
    """False if the process is no longer safe to fork, because a library left a thread."""
    before = dict(os.environ)

    def note(name: str, is_listing: bool, _: FrameType) -> None:
        if not is_listing:
            variables_read.setdefault(name, (before.get(name), []))

    with collector_paused(), watching_imports(note, of_libraries=True):
        for name in _BASE:
            # The worker will meet the same error, and report it as the agent's.
            with suppress(Exception):
                importlib.import_module(name)
        install_patches()
    rehearse()
    _in_base.update(sys.modules)
    settle()
    return threading.active_count() == 1


def settle() -> None:
    _freeze()
    # Otherwise each fork's first large allocation tidies the whole C heap, and so copies it.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _freeze() -> None:
    """Keeps the collector from touching, and so copying, the pages that forks share.

    To look among frozen objects would copy them too, so this is the time to find the locals.
    """
    thread_locals.extend(e for e in gc.get_objects() if issubclass(type(e), _thread._local))
    gc.freeze()


@contextmanager
def collector_paused() -> Iterator[None]:
    """A third of a large import's time goes to collections that find nothing."""
    gc.disable()
    try:
        yield
    finally:
        _freeze()
        gc.enable()


@contextmanager
def watching_imports(
    on_read: Callable[[str, bool, FrameType], None], *, of_libraries: bool
) -> Iterator[None]:
    """`on_read` gets a variable's name, whether all are being listed, and the frame that asks."""
    get, seed = map(patches.original, (_READ_VARIABLE, _SEED))
    before = dict(os.environ)

    def get_noted(environ: Any, name: Any) -> Any:
        if isinstance(name, str):
            frame = sys._getframe(1)
            on_read(name, frame.f_code.co_name in ("__iter__", "copy"), frame)
        return get(environ, name)

    def seed_noted(generator: random.Random, a: Any = None, *args: Any, **kwargs: Any) -> None:
        (_unseeded.add if a is None else _unseeded.discard)(generator)
        seed(generator, a, *args, **kwargs)

    try:
        with (
            patches.wrapped(_READ_VARIABLE, lambda _: get_noted),
            patches.wrapped(_SEED, lambda _: seed_noted),
        ):
            yield
    finally:
        _variables_set.update(os.environ.items() - before.items())
        _set_by_libraries.update(os.environ.items() - before.items() if of_libraries else ())
        _variables_set.update(dict.fromkeys(before.keys() - os.environ.keys()))


def set_variables(env: dict[str, str]) -> None:
    """With what the imports in its templates have changed."""
    wanted = {name: value for name, value in (env | _variables_set).items() if value is not None}
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update({name: v for name, v in wanted.items() if os.environ.get(name) != v})
    time.tzset()


def leave_the_base() -> None:
    """Undoes what the first template has from the harness. An import may then change it."""
    # Under nohup, or in a shell's background, the harness itself ignores some of these.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) is signal.SIG_IGN:
            usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
            signal.signal(number, usual)
    if tempfile := sys.modules.get("tempfile"):
        tempfile.tempdir = None  # type: ignore[attr-defined]


def become_new() -> None:
    """Undoes what a fork shares with its template. `random` reseeds its own generator."""
    for generator in _unseeded:
        generator.seed()
    if (numpy_random := sys.modules.get("numpy.random")) and "numpy.random" not in seeded:
        numpy_random.seed()
    if uuid := sys.modules.get("uuid"):
        uuid._last_timestamp = None  # type: ignore[attr-defined]
    if process := sys.modules.get("multiprocessing.process"):
        process.current_process().authkey = os.urandom(32)
    if logging := sys.modules.get("logging"):
        in_ns = isinstance(logging._startTime, int)
        logging._startTime = time.time_ns() if in_ns else time.time()  # type: ignore[attr-defined]


def shadowed_module(import_path: list[str]) -> str | None:
    """A module of the user's that has the name of a preloaded one, and would never be imported."""
    for folder in import_path if _in_base else ():
        for entry in os.listdir(folder):
            name = entry.removesuffix(".py")
            if name in _in_base and name not in sys.builtin_module_names and name != "__main__":
                path = os.path.join(folder, entry)
                is_module = name != entry or os.path.isfile(os.path.join(path, "__init__.py"))
                loaded = getattr(sys.modules.get(name), "__file__", None) or ""
                if is_module and not loaded.startswith(path):
                    return name
    return None


def stale_variable() -> tuple[str, list[str]] | None:
    """One that a preloaded library read, and that has another value now. And who read it."""
    for name, (seen, readers) in variables_read.items():
        if os.environ.get(name) not in (seen, _set_by_libraries.get(name, seen)):
            return name, readers
    return None


def imported_since() -> dict[str, ModuleType]:
    """Those that the first template lacks. Even looking at the others would copy their pages."""
    names = list(itertools.takewhile(lambda name: name not in _in_base, reversed(sys.modules)))
    # Not `isinstance`, which cffi's objects deceive.
    return {n: m for n in reversed(names) if issubclass(type(m := sys.modules[n]), ModuleType)}


def file_of(module: Any) -> str | None:
    """Without waking a lazy module."""
    file = object.__getattribute__(module, "__dict__").get("__file__")
    return file if isinstance(file, str) else None


def libraries(own_package: str) -> list[str]:
    """The modules imported since then that are not the agent's, in the order that they were."""
    found = []
    for name, module in imported_since().items():
        if name.partition(".")[0] != own_package:
            spec, file = (
                object.__getattribute__(module, "__dict__").get("__spec__"),
                file_of(module),
            )
            is_importable = getattr(spec, "name", None) == name
            if is_importable and file and not context.is_users(file) and _is_on_path(name):
                found.append(name)
    return found


def _is_on_path(name: str) -> bool:
    """Not one that was made from its file, under a name with no package."""
    return "." not in name or name.rpartition(".")[0] in sys.modules
