"""Starts workers: forked from a warm template where that is safe, else cold.

A fork inherits its template's hash seed and addresses, and a real restart changes both. So each
successive process of a trial comes from a different template: its `generation`.
"""

from __future__ import annotations

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from graphchaos.formats.confines import Confines
from graphchaos.processes.children import Child, Output, Template
from graphchaos.processes.interpreter import Interpreter, module_argv
from graphchaos.processes.stock import Plan, Stock, TemplateStep
from graphchaos_reports.words import short_path

GENERATIONS = 4
_KEPT_STOCKS = 4
# Read as the interpreter or LangGraph starts, so a template must be started with them.
_AT_START_UP = ("PYTHON", "LANG", "LC_", "LD_", "DYLD_", "PYDANTIC", "MALLOC")

Variables = tuple[tuple[str, str], ...]
Most = Literal["agent", "libraries", "nothing"]  # What a process may find loaded, after LangGraph.


@dataclass(frozen=True)
class Recipe:
    """What makes one agent's processes differ from another's, across all of its trials."""

    graph: str
    fast: bool
    basics: Variables  # What every agent inherits.
    env: Variables  # The scenario's own variables, apart from those that differ in each trial.
    python: Interpreter | None = None  # None for our own.

    @property
    def name(self) -> str:
        """The graph's, in its file."""
        return self.graph.rpartition(":")[2]


def default_isolation() -> str:
    # macOS's system frameworks are not safe to use after a fork.
    return "fork" if sys.platform == "linux" else "spawn"


class Launcher:
    def __init__(self, isolation: str, scratch: str, warn: Callable[[str], None]) -> None:
        self._fork = isolation == "fork"
        self._warn = warn
        self._scratch = scratch
        self._processes: list[subprocess.Popen[bytes]] = []
        self._bases: dict[object, Template] = {}
        self._stocks: dict[tuple[object, ...], Stock] = {}  # The one that was used last comes last.
        self._unforkable: set[Recipe] = set()
        # It also removes the scratch folder if the harness is killed.
        self._cold = self._boot(["cold", scratch], dict(os.environ))

    def _boot(
        self, arguments: list[str], env: dict[str, str], python: Interpreter | None = None
    ) -> Template:
        ours, theirs = socket.socketpair()
        output = Output()
        argv = module_argv(python, "graphchaos.worker.template", self._scratch)
        with theirs:
            process = subprocess.Popen(
                [*argv, str(theirs.fileno()), *arguments],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output.write_end,
                stderr=output.write_end,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        os.close(output.write_end)
        self._processes.append(process)
        return Template(ours, output)

    def warm(self, recipe: Recipe, generations: int = 2) -> None:
        """Starts templates in the background, ahead of their first use."""
        for generation in range(generations if self._fork else 0):
            self._base(recipe, generation)

    def _base(self, recipe: Recipe, generation: int) -> Template:
        env = _interpreter(generation) | dict(_base_variables(recipe))
        key = (recipe.python, recipe.fast, generation, tuple(env.items()))
        if key not in self._bases:
            self._bases[key] = self._boot(["fast" if recipe.fast else "real"], env, recipe.python)
        return self._bases[key]

    def forks(self, recipe: Recipe) -> bool:
        return self._fork and recipe not in self._unforkable

    @contextmanager
    def stock(self, recipe: Recipe, plan: Plan, most: Most) -> Iterator[Stock]:
        """Its templates are kept at least until this is left."""
        agent = recipe.python, plan.place
        place = _base_variables(recipe), recipe.fast
        key: tuple[object, ...] = agent, place, plan.key
        # The search for a scenario changes it at each run, and seldom in a way that a library sees.
        kin = [
            other
            for other, stock in self._stocks.items()
            if other[0] == agent and stock.has_only_libraries
        ]
        suited = (o for o in reversed(kin) if o[1] == place and self._stocks[o].suits(plan))
        if key not in self._stocks and most == "libraries":
            key = next(suited, key)
        if (stock := self._stocks.get(key)) is None:
            lenders = (self._stocks[other] for other in suited if self._stocks[other].lends)
            stock = Stock(plan, self._warn, next(lenders, None) if most == "agent" else None)
            for other in kin[-1:] if most == "libraries" else ():
                stock.learn_from(self._stocks[other])
        self._stocks.pop(key, None)
        self._stocks[key] = stock
        for old in list(self._stocks)[:-_KEPT_STOCKS]:
            if not self._stocks[old].users:
                self._stocks.pop(old).close()
        stock.users += 1
        try:
            yield stock
        finally:
            stock.users -= 1

    def stop_forking(self, recipe: Recipe, reason: str) -> None:
        """Even a fork of the first template would not behave as a new interpreter."""
        if recipe not in self._unforkable:
            self._warn(
                f"{short_path(recipe.graph)} starts more slowly than it could, because {reason}."
            )
        self._unforkable.add(recipe)

    async def worker(
        self, recipe: Recipe, generation: int, env: dict[str, str], stock: Stock, most: Most
    ) -> tuple[Child, TemplateStep | None]:
        """Also gives the template that it was forked from."""
        # What an import has made must not come round again.
        most = most if generation < GENERATIONS else "nothing"
        generation %= GENERATIONS
        if self.forks(recipe) and not (await self._base(recipe, generation).report()).fit:
            self.stop_forking(recipe, "importing LangGraph starts a thread")
        if not self.forks(recipe):
            argv = module_argv(recipe.python, "graphchaos.worker.main", self._scratch)
            env = _interpreter(generation) | env
            settings = {"argv": argv, "env": env, "cwd": os.getcwd(), "worker": True}
            return await self._cold.start("exec", settings), None
        link = TemplateStep(self._base(recipe, generation))
        if most != "nothing":
            if generation == 0:
                stock.prefetch(self._base(recipe, 1), 1, recipe.name, with_agent=most == "agent")
            link = await stock.fullest(
                link.template, generation, recipe.name, with_agent=most == "agent"
            )
        return await link.template.start("worker", {}), link

    async def command(
        self, argv: list[str], env: dict[str, str], cwd: str, confines: Confines | None = None
    ) -> Child:
        settings = {"argv": argv, "env": env, "cwd": cwd, "worker": False, "confines": confines}
        return await self._cold.start("exec", settings)

    async def close(self) -> None:
        for stock in self._stocks.values():
            stock.close()
        for template in (*self._bases.values(), self._cold):
            template.close()
        await asyncio.sleep(0)
        for process in self._processes:
            try:
                process.wait(timeout=2)
            except subprocess.TimeoutExpired:  # Still importing, so it has started nothing.
                process.kill()
                process.wait()


def _base_variables(recipe: Recipe) -> Variables:
    return (*recipe.basics, *(pair for pair in recipe.env if pair[0].startswith(_AT_START_UP)))


def _interpreter(generation: int) -> dict[str, str]:
    """Fixed, so that a set is in the same order in each run and under either isolation."""
    return {"PYTHONHASHSEED": str(generation + 1)}
