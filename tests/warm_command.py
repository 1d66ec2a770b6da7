"""The command line, run inside the test's process on the templates that all tests share."""

import asyncio
import io
import signal
import sys
from contextlib import asynccontextmanager, chdir

import pytest

import graphchaos_reports
from graphchaos import cli
from graphchaos.onboarding import unscripted
from graphchaos.runs import session
from graphchaos.runs.publish import Renderer
from graphchaos.scenario.model import SERVERS
from support import Project

_OWN_RESOURCES = ("--isolation", "--network")


class WarmProject(Project):
    """It saves the start of five interpreters. The agents still run in real processes."""

    def __init__(self, root, runner, shared, warnings):
        super().__init__(root)
        self._runner, self._shared, self._warnings = runner, shared, warnings

    def _call(self, arguments, env, timeout):
        if env or any(argument.startswith(_OWN_RESOURCES) for argument in arguments):
            return super()._call(arguments, env, timeout)
        streams = {name: io.TextIOWrapper(io.BytesIO(), "utf-8") for name in ("stdout", "stderr")}
        with pytest.MonkeyPatch.context() as patch, chdir(self.root):
            for name, value in {**streams, "argv": ["chaos", *arguments]}.items():
                patch.setattr(sys, name, value)
            for module in (session, unscripted):
                patch.setattr(module, "open_run_resources", self._resources)
            patch.setattr(asyncio, "run", self._runner.run)
            patch.setattr(Renderer, "warm_up", lambda _: None)
            patch.setattr(Renderer, "render", lambda _, folder: graphchaos_reports.render(folder))
            try:
                with pytest.raises(SystemExit) as ended:
                    cli.main()
            finally:
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                    self._runner.get_loop().remove_signal_handler(number)
        for stream in streams.values():
            stream.seek(0)
        return ended.value.code, "".join(stream.read() for stream in streams.values())

    @asynccontextmanager
    async def _resources(self, scenarios, *, warn, **_):
        stated = {kind for each in scenarios for kind in (each.checkpointer, each.store)}
        for kind in stated.intersection(SERVERS):
            await self._shared.databases.prepare(kind)
        # Only here does a template outlive the command, and so meet an edit of its agent.
        self._warnings.listener = lambda text: "has changed since" in text or warn(text)
        try:
            yield self._shared
        finally:
            self._warnings.listener = None
