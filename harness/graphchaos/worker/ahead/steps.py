"""Does a step of the agent's start ahead of time, in a template: its import, its factory or its
libraries. A template is forked from another, and so holds that one's steps too."""

from __future__ import annotations

import importlib
import itertools
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from graphchaos.formats.confines import is_within, rebased
from graphchaos.formats.protocol import (
    Job,
    ProbeOrder,
    StaleTemplate,
    TemplateOrder,
    TemplateReport,
)
from graphchaos.worker.ahead import watch
from graphchaos.worker.ahead.kept import Holdings
from graphchaos.worker.base.context import is_users
from graphchaos.worker.confinement import entering, file_calls
from graphchaos.worker.graph import first_use, loading
from graphchaos.worker.probes.host import Host
from graphchaos.worker.probes.unwatched import UnwatchedWrites
from graphchaos.worker.startup import preload
from graphchaos.worker.startup.importing import import_place, resolve
from graphchaos.worker.state import WorkerState


class Ahead:
    def __init__(self, worker: WorkerState) -> None:
        self._worker = worker
        self.job: Job | None = None  # With stand-ins for what is a trial's own.
        self._module: ModuleType | None = None  # The one that `graph` names.
        self._name = ""  # In that module.
        self._target: Any = None  # What has that name, or what that has made.
        self.probes: list[Host] = []
        self._modules: dict[str, ModuleType] = {}  # The agent's own.
        self._marks: dict[tuple[str, bool], watch.Mark] = {}
        self._appended: set[str] = set()
        self._random: Any = None

    # In a template.

    def take(
        self, order: TemplateOrder, end: Callable[[TemplateReport], NoReturn]
    ) -> TemplateReport:
        """Calls `end` if a fork of this process would not be as good as a new one."""
        job = order.job

        def give_up(act: str | None, culprits: list[str]) -> NoReturn:
            done = preload.libraries(job.package)
            end(TemplateReport(False, act, culprits, done))

        if self.job is None:
            if preload.shadowed_module(job.import_path):
                give_up(None, [])
            preload.leave_the_base()
            sys.argv[:] = [job.graph.rpartition(":")[0]]
            sys.path[:0] = job.import_path
        if self.job is None or self.job.scratch != job.scratch:
            self._begin(job)
        self.job = job
        if job.confines:
            entering.enter_for_import(self._worker.seal, job.confines)
        self._restore_seed()
        watch.use_temp_folder(order)
        watcher, began = watch.Watch(self._worker, order, give_up), (time.time(), time.monotonic())
        with preload.collector_paused():
            try:
                with watcher.watching():
                    getattr(self, f"_load_{order.step}")(order, watcher)
            except BaseException:  # A worker will meet the same, and report it as the agent's.
                give_up(None, watcher.package)
            if preload.stale_variable():
                give_up(None, [])
            problem = watcher.left_behind() or watcher.changed_the_process()
            if problem := problem or self._kept(order, watcher, began):
                give_up(problem, [])
        self._marks |= watcher.marks
        self._appended |= watcher.appended
        self._random = random.getstate() if "random" in preload.seeded else None
        if job.confines and tempfile.tempdir and is_within(tempfile.tempdir, job.scratch):
            tempfile.tempdir = None
        preload.settle()
        has_factory = self._has_a_factory(job)
        return TemplateReport(True, has_factory=has_factory, variables=[*preload.variables_read])

    def _begin(self, job: Job) -> None:
        for folder in ("tmp", "home"):
            os.makedirs(os.path.join(job.scratch, folder))
        preload.set_variables(job.env)
        os.chdir(job.root)
        self._worker.shared(UnwatchedWrites).aim(job)

    def _load_agent(self, order: TemplateOrder, _: watch.Watch) -> None:
        self.probes = [Host(self._worker, each) for each in order.job.probes]
        for probe in self.probes:
            probe.install()
        self._module = import_place(order.job.graph.rpartition(":")[0])
        self._pick(order)
        first_use.prepare_tools()

    def _load_graph(self, order: TemplateOrder, _: watch.Watch) -> None:
        self._pick(order)
        if self._has_a_factory(order.job):
            self._target = loading.compiled(self._target())
            if loading.is_factory(self._target):
                raise TypeError("a worker would call this too")
        first_use.prepare_tools()

    def _has_a_factory(self, job: Job) -> bool:
        return not job.entry and loading.can_call_ahead(self._target)

    def _pick(self, order: TemplateOrder) -> None:
        target = self.target(f"{order.job.graph.rpartition(':')[0]}:{order.name}")
        self._name, self._target = order.name, loading.compiled(target)

    def _load_libraries(self, order: TemplateOrder, watcher: watch.Watch) -> None:
        for top, names in itertools.groupby(order.modules, lambda name: name.partition(".")[0]):
            watcher.package, known = [top], len(sys.modules)
            for name in names:
                if ":" in name:
                    first_use.prepare_class(name)
                elif name not in sys.modules and top not in order.barred:
                    importlib.import_module(name)
            if len(sys.modules) == known:
                continue
            if problem := watcher.left_behind() or watcher.changed_the_process():
                watcher.refuse(problem)
            added = dict(list(sys.modules.items())[known:])
            if barred := order.barred & added.keys() | _own(added, order.job).keys():
                watcher.refuse(f"imports {min(barred)}")

    def _kept(
        self, order: TemplateOrder, watcher: watch.Watch, began: tuple[float, float]
    ) -> str | None:
        if order.step == "libraries":
            return None
        self._modules = _own(preload.imported_since(), order.job)
        for file in filter(None, map(preload.file_of, self._modules.values())):
            self._marks.setdefault((file, False), watch.mark(file, listed=False))
        holdings, limits = Holdings(self._modules), order.job.confines
        if name := holdings.time_read(*began):
            return f"keeps the time in {name}"
        if watcher.asked_its_id and (name := holdings.process_id()):
            return f"keeps its process id in {name}"
        if limits and order.moves and (name := holdings.path(lambda p: limits.moved(p) != p)):
            return f"keeps a path in {name}, and each trial's copy has another"
        return None

    # In a fork of it.

    def target(self, reference: str) -> Any:
        """What a graph's reference names, or what that has made ahead."""
        where, _, name = reference.rpartition(":")
        if name == self._name:
            return self._target
        return resolve(self._module or import_place(where), where, name)

    def _restore_seed(self) -> None:
        if self._random:
            random.setstate(self._random)

    def move_to(self, job: Job) -> StaleTemplate | None:
        """Once the process is in its trial's folders. Says if an import would differ there."""
        assert self.job is not None
        folders = os.path.realpath(self.job.scratch), os.path.realpath(job.scratch)

        def moved(path: str) -> str:
            path = rebased(path, *folders)
            return job.confines.moved(path) if job.confines else path

        for (path, listed), then in self._marks.items():
            if watch.mark(moved(path), listed=listed) != then:
                shown = rebased(path, os.path.realpath(self.job.root), ".").removeprefix("./")
                return StaleTemplate(f"reads {shown}, which has changed since", untouched=True)
        if job.confines and job.confines.workplace != job.confines.root:
            for module in self._modules.values():
                _relocate(module, moved)
        if self._appended:
            self._worker.shared(UnwatchedWrites).overhear = self._notice_reading
        self._restore_seed()
        return None

    def installed(self, order: ProbeOrder) -> Host | None:
        return next((probe for probe in self.probes if probe.order == order), None)

    def _notice_reading(self, event: str, args: tuple[Any, ...]) -> None:
        is_read = event == "open" and not args[2] & os.O_WRONLY
        if is_read and (name := file_calls.name_of(args[0])) in self._appended:
            self._worker.channel.send(StaleTemplate(f"adds to {name}, which the agent reads"))


def _own(modules: dict[str, Any], job: Job) -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in modules.items()
        if issubclass(type(module), ModuleType)
        and (file := preload.file_of(module))
        and os.path.isabs(file)
        and (is_users(file) or name.partition(".")[0] == job.package)
    }


def _relocate(module: ModuleType, moved: Callable[[str], str]) -> None:
    module.__file__ = moved(str(module.__file__))
    if spec := module.__spec__:
        spec.origin = module.__file__
    if isinstance(path := vars(module).get("__path__"), list):
        path[:] = map(moved, path)
