"""The templates that hold one file's agents, and what has been learnt of how much they can hold.

Each is forked from another, and does one more step: the file's import, then one graph's factory,
then the libraries that it imported later. If the import cannot be shared there is only the last.
Where the working out has left templates with the libraries, the chain begins with those.
"""

from __future__ import annotations

import asyncio
import itertools
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace

from graphchaos.common.errors import HarnessError
from graphchaos.formats.protocol import Job, StaleTemplate, TemplateOrder, TemplateReport
from graphchaos.processes.children import Child, Template
from graphchaos_reports.words import short_path

STAND_IN = "graphchaos-template-"  # With a number, it takes the place of a trial's thread id.
_MOST_BATCHES = 8
_MOST_RETRIES = 8  # Each without one more library.
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Plan:
    """What a trial's process has in common with those of other trials."""

    key: Hashable
    place: Hashable  # The part of that which libraries depend on, apart from variables.
    env: dict[str, str]
    graph: str
    job: Callable[[str], Job]  # Given what stands for the thread id.
    per_trial: frozenset[str]  # Variables.
    stood_in: frozenset[str]  # Those that lead to a folder, of which a template has its own.
    moves: bool  # The project has another path in each trial.
    # Rules on a confined template's system calls, and lists what it has refused.
    supervise: Callable[[Job], AbstractContextManager[list[object]]] | None = None

    @property
    def name(self) -> str:
        return self.graph.rpartition(":")[2]


@dataclass
class TemplateStep:
    """One template."""

    template: Template
    job: Job | None = None  # None in the first, which holds only LangGraph, and in a lender's.
    has_agent: bool = False
    has_factory: bool = False
    load_s: float = 0.0  # Of all its steps.
    barred: frozenset[str] = frozenset()
    is_lent: bool = False  # It is a lender's, or is forked from one.
    next: dict[Hashable, asyncio.Task[TemplateStep | None]] = field(default_factory=dict)


class Stock:
    def __init__(self, plan: Plan, warn: Callable[[str], None], lender: Stock | None) -> None:
        """The `lender` has this agent's libraries loaded already, and none of its own code."""
        self.plan = plan
        self.users = 0
        self.has_only_libraries = True  # So far.
        self._lender = self._held = lender
        if lender:
            lender.users += 1
        self.shares_import = True
        self._warn = warn
        self.shares_folders = True
        # Library modules, by the name of the graph that needs them. "" is for the import's.
        self._batches: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        self._barred: frozenset[str] = frozenset()  # Packages.
        self._failures = 0
        self._variables_read: set[str] = set()  # By its libraries.
        self._tried: set[tuple[str, ...]] = set()  # The batches whose reading is known.
        self._suited: set[Hashable] = set()  # The keys of other plans.
        self._firsts: dict[int, TemplateStep] = {}
        self._prefetched: set[Hashable] = set()
        self._prefetches: list[asyncio.Task[TemplateStep]] = []
        self._lent: dict[Template, TemplateStep] = {}
        self._builds: list[asyncio.Task[TemplateStep | None]] = []
        self._loading: dict[Child, tuple[str, ...]] = {}

    def learn(self, modules: list[str], name: str = "", at_least: int = 1) -> None:
        """Notes the libraries that a process imported, so that later ones find them loaded."""
        batches = self._batches_of(name)
        lent = self._lender._batches_of(name or self.plan.name) if self._lender else []
        known = set(itertools.chain(*batches, *lent))
        new = tuple(module for module in modules if module not in known)
        if len(new) >= at_least and len(batches) < _MOST_BATCHES:
            self._batches[name].append(new)

    def _batches_of(self, name: str) -> list[tuple[str, ...]]:
        return self._batches[""] + (self._batches[name] if name else [])

    def suits(self, plan: Plan) -> bool:
        """Whether its libraries would have been imported just the same for that plan."""
        ours, theirs = self.plan.env, plan.env
        if any(ours.get(name) != theirs.get(name) for name in self._variables_read):
            return False
        if not self._untried:
            self._suited.add(plan.key)
        return plan.key in self._suited

    @property
    def _untried(self) -> bool:
        return any(modules not in self._tried for modules in self._loading.values())

    @property
    def has_libraries_alone(self) -> bool:
        """Whether some template holds the import's libraries, and not the import itself."""
        return bool(self._lender) or not self.shares_import

    @property
    def lends(self) -> bool:
        return bool(self._builds) and not self._lender

    def learn_from(self, other: Stock) -> None:
        for name in sorted(other._batches):
            self.learn(list(itertools.chain(*other._batches[name])), name)

    def distrust(self, link: TemplateStep, stale: StaleTemplate) -> bool:
        """A fork of it was not as good as a new process. False if there is no less to load."""
        if stale.in_base or (link.job is None and not link.is_lent):
            return False
        if link.is_lent and (stale.libraries or not link.has_agent):
            self._return_the_loan()
        elif link.has_agent and not stale.libraries:
            self._stop_sharing(stale.reason)
        else:
            self._bar([name for name in stale.libraries if name not in link.barred], stale.reason)
        return True

    def stop_sharing_folders(self) -> None:
        """Something has kept the template's home or temp folder, and has tried to write there."""
        self.shares_folders = False
        self._return_the_loan()

    def _return_the_loan(self) -> None:
        """From now on the agent is imported before its libraries, as it is in a new process."""
        lender, self._lender = self._lender, None
        if lender:
            self.learn_from(lender)

    def _stop_sharing(self, act: str | None) -> None:
        if act and self.shares_import:
            self._say(f"its import {act}")
        self.shares_import = False

    def _bar(self, packages: list[str], act: str | None) -> None:
        if packages and self._barred.issuperset(packages):
            return  # Another generation has found the same.
        self._failures += 1 if packages else _MOST_RETRIES
        self._barred |= set(packages)
        if act:
            self._say(f"importing {packages[0] if packages else 'its libraries'} {act}")

    def _say(self, why: str) -> None:
        self._warn(
            f"{short_path(self.plan.graph)} starts more slowly than it could, because {why}."
        )

    def prefetch(self, base: Template, generation: int, name: str, *, with_agent: bool) -> None:
        """Builds a generation's templates beside those of the one before it."""
        key = generation, name, with_agent, len(self._batches_of(name))
        if key not in self._prefetched:
            self._prefetched.add(key)
            building = self.fullest(base, generation, name, with_agent=with_agent)
            self._prefetches.append(asyncio.create_task(building))

    async def fullest(
        self, base: Template, generation: int, name: str, *, with_agent: bool
    ) -> TemplateStep:
        link = self._firsts.setdefault(generation, TemplateStep(base))
        if lender := self._lender:
            lent = await lender.fullest(base, generation, name, with_agent=False)
            link = self._lent.setdefault(
                lent.template, replace(lent, is_lent=True, job=None, next={})
            )
        if with_agent and self.shares_import:
            self.has_only_libraries = False
            agent = await asyncio.shield(self._step(link, "agent"))
            link = agent if agent and self.shares_import else link
        if lender is not self._lender:
            return await self.fullest(base, generation, name, with_agent=with_agent)
        if link.has_agent and (link.has_factory or name != self.plan.name):
            made = await asyncio.shield(self._step(link, "graph", name=name))
            link = made or link
        for batch in self._batches_of(name):
            while self._failures < _MOST_RETRIES:
                if fuller := await asyncio.shield(self._step(link, "libraries", batch)):
                    link = fuller
                    break
        return link

    def _step(
        self, link: TemplateStep, step: str, modules: tuple[str, ...] = (), name: str = ""
    ) -> asyncio.Task[TemplateStep | None]:
        # Each worker asks, and there are often hundreds of modules and nothing barred.
        barred = self._barred and self._barred & {module.partition(".")[0] for module in modules}
        key = step, name, modules, barred, self.shares_folders
        if key not in link.next:
            link.next[key] = asyncio.create_task(self._build(link, step, modules, name))
            self._builds.append(link.next[key])
        return link.next[key]

    async def _build(
        self, parent: TemplateStep, step: str, modules: tuple[str, ...], graph: str
    ) -> TemplateStep | None:
        plan, began, barred = self.plan, time.monotonic(), self._barred
        job = parent.job or plan.job(f"{STAND_IN}{next(_numbers)}")
        per_trial = plan.per_trial if self.shares_folders else plan.per_trial | plan.stood_in
        report = TemplateReport(False)
        with plan.supervise(job) if plan.supervise else nullcontext([]) as refusals:
            order = TemplateOrder(
                job, step, graph or plan.name, per_trial, plan.stood_in, plan.moves
            )
            order.modules, order.barred = list(modules), set(barred)
            child = await parent.template.start("template", order)
            template = Template(child.control, child.output, speaks_for_forks=True)
            self._loading[child] = modules
            try:
                with suppress(HarnessError):  # It has died, as a worker will.
                    report = await template.report(timeout=None)
                if refusals:
                    report = TemplateReport(False, "does what confinement refuses")
            finally:
                del self._loading[child]
                if not report.fit:
                    child.signal(signal.SIGKILL)
                    template.close()
        if report.fit:
            self._variables_read.update(report.variables)
            self._tried.add(modules)
            load_s = parent.load_s + time.monotonic() - began
            has_agent = parent.has_agent or step == "agent"
            return TemplateStep(
                template, job, has_agent, report.has_factory, load_s, barred, parent.is_lent
            )
        if step == "libraries":
            culprits = [name for name in report.culprits if name not in barred]
            tops = {name.partition(".")[0] for name in modules}
            self._bar(culprits if tops.intersection(culprits) else [], report.act)
        elif step == "agent" and parent.is_lent and not report.act:
            self._return_the_loan()  # The order of the imports may be the cause.
        elif step == "agent":
            if report.act and self.shares_import:
                self.learn(report.libraries)
            self._stop_sharing(report.act)
        return None

    def loading_output(self) -> str:
        """What an import that is still under way has printed."""
        child = next(iter(self._loading), None)
        return child.output.so_far().decode(errors="replace") if child else ""

    def close(self) -> None:
        if self._held:
            self._held.users -= 1
        for prefetch in self._prefetches:
            if not prefetch.cancel() and not prefetch.cancelled():
                prefetch.exception()  # A worker has met the same.
        for build in self._builds:
            if not build.cancel() and not build.exception() and (link := build.result()):
                link.template.close()
