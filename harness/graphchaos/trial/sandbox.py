"""One trial's confinement: its copy, its supervisor, and its jobs as they are inside it."""

from __future__ import annotations

import asyncio
import dataclasses
import os
import re
import site
from collections.abc import Awaitable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path, PurePath
from typing import Any, Self

from graphchaos.formats import confines
from graphchaos.formats.confines import SQLITE_SIDECARS, TEMP_FOLDERS, Confines
from graphchaos.formats.protocol import AgentServer, Job
from graphchaos.history.events import Doubt
from graphchaos.trial.confinement import addresses, levels, syscalls
from graphchaos.trial.confinement.caller import SyscallAnswer
from graphchaos.trial.confinement.copies import Copy, StartingCopy
from graphchaos.trial.confinement.files import Unwritable
from graphchaos.trial.confinement.layout import MOST_BORROWED, lay_out
from graphchaos.trial.confinement.supervisor import Supervisor
from graphchaos.trial.run_resources import RunResources, TrialSpec
from graphchaos.trial.state import TrialState


class Sandbox:
    def __init__(
        self, shared: RunResources, trial: TrialState, limits: Confines, copy: Copy
    ) -> None:
        self.limits, self.copy = limits, copy
        self.lacked_temp_path = False  # The next trial's copy will have it.
        self._shared, self._trial = shared, trial

    @classmethod
    async def open(
        cls,
        shared: RunResources,
        spec: TrialSpec,
        trial: TrialState,
        folder: Path,
        data: Sequence[str],
        stack: AsyncExitStack,
    ) -> Self:
        """`data` are the paths that the scenario's services name."""
        scenario = trial.scenario
        root, scratch = os.path.realpath(scenario.root or "."), os.path.realpath(shared.scratch)
        level = await shared.once(
            ("confinement", os.environ.get(levels.VARIABLE)),
            lambda: asyncio.to_thread(levels.strongest),
        )
        is_mounted = level == "namespaces"
        wanted = (*data, *sorted(shared.temp_paths[root] if is_mounted else ()))

        def survey() -> StartingCopy:
            return shared.copies.start(lay_out(root, scratch, wanted, is_mounted=is_mounted))

        # Resources can outlive a run, and the project may have been edited before the next.
        key = "start", root, wanted, is_mounted, spec.key or scenario.file
        start = await shared.once(key, lambda: asyncio.to_thread(survey))
        # Named after the trial, so that a path in an effect varies between baselines as later.
        copy = await asyncio.to_thread(
            shared.copies.take, start, folder.name, is_supervised=level != "python"
        )
        stack.callback(shared.copies.give_back, copy)
        own, bytecode = os.path.realpath(folder), f"{scratch}/bytecode"
        limits = Confines(level, root, copy.top, own, bytecode, start.layout.copied, start.borrowed)
        limits.programs = scenario.allowed_programs
        for glob in scenario.allowed_paths:
            if not confines.is_within(glob, root):
                limits.allowed += [glob + end for end in ("", *SQLITE_SIDECARS)]
        for needed in (bytecode, limits.home):
            os.makedirs(needed, exist_ok=True)
        return cls(shared, trial, limits, copy)

    async def supervise(self, seal: dict[str, Any], stack: AsyncExitStack) -> None:
        """Once the trial's addresses are known."""
        limits = self.limits
        if limits.level == "python":
            return
        Path(limits.write_log).touch()
        limits.filter, limits.seccomp = syscalls.program(), syscalls.seccomp_number()
        limits.supervisor = f"\0graphchaos-{os.path.basename(limits.folder)}"
        allow = tuple(entry for entry in seal["allow"] if addresses.holds_a_name(entry))
        known = await self._shared.once(
            ("addresses", allow), lambda: asyncio.to_thread(addresses.look_up, allow)
        )
        rules = addresses.AddressRules(seal, known, limits.lookups)
        stack.callback(Supervisor(limits, rules, self._report, self.copy.written).close)

    def _report(self, answer: SyscallAnswer, thread: int) -> Awaitable[None] | None:
        """The doubt is recorded at once, since the process may die before it can name its line."""
        if isinstance(answer, addresses.Undeclared):
            doubt = self._trial.undeclared(answer.address)
        else:
            doubt = self._trial.doubt("confined", str(answer.refusal))
        if isinstance(answer, Unwritable) and self.limits.level == "namespaces":
            self._ask_for_temp_path(answer.path)
        return self._add_line(doubt, thread) if doubt else None

    def _ask_for_temp_path(self, path: str) -> None:
        """A private /tmp costs a mount for each thing in it, so only its users get one."""
        folder = os.path.dirname(path)
        is_fixed = folder in TEMP_FOLDERS and not os.path.isdir(path)
        if is_fixed and len(os.listdir(folder)) < MOST_BORROWED:
            self._shared.temp_paths[self.limits.root].add(path)
            self.lacked_temp_path = folder not in self.limits.copied or path in self.limits.borrowed

    async def _add_line(self, doubt: Doubt, thread: int) -> None:
        for process in reversed(self._trial.processes):
            if process.alive and (line := await process.line_of(thread)):
                doubt.message = confines.with_line(doubt.message, line)
                return

    def moved(self, value: Any) -> Any:
        """With each path into the project as the agent should know it."""
        if self.limits.level == "namespaces":
            return value
        if isinstance(value, dict):
            return {key: self.moved(each) for key, each in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self.moved, value))
        if not isinstance(value, str):
            return value
        scheme = re.match(r"(sqlite(\+\w+)?:///|file://)?", value)
        assert scheme is not None
        path = value[scheme.end() :]
        is_plain = path.startswith("/") and ".." not in PurePath(path).parts
        return scheme[0] + self.limits.moved(path) if is_plain else value

    def variables(self, env: dict[str, str]) -> dict[str, str]:
        private = {"HOME": self.limits.home, "TMPDIR": self.limits.temp}
        private |= {name: self.limits.temp for name in ("TEMP", "TMP") if name in env}
        if site.USER_BASE and os.path.isdir(site.USER_SITE or ""):
            private["PYTHONUSERBASE"] = site.USER_BASE  # It holds what `pip install --user` did.
        ours, *search = env["PYTHONPATH"].split(os.pathsep)  # The first is the seal's.
        private["PYTHONPATH"] = os.pathsep.join([ours, *self.moved(search)])
        # These name programs, which are only read, and libraries note them as they are preloaded.
        kept = {name: env[name] for name in ("PATH", "VIRTUAL_ENV") if name in env}
        return dict(self.moved(env)) | kept | private

    def confined(self, job: Job) -> Job:
        keys = ("import_path", "graph", "config", "context")
        return dataclasses.replace(
            job,
            confines=self.limits,
            env=self.variables(job.env),
            root=self.limits.workplace,
            server=job.server and AgentServer(self.moved(job.server.index)),
            probes=[dataclasses.replace(p, settings=self.moved(p.settings)) for p in job.probes],
            **{key: self.moved(getattr(job, key)) for key in keys},
        )
