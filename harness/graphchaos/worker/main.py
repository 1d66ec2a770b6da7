"""A worker's entry: by `python -m` in a cold process, or by a call in a forked one."""

from __future__ import annotations

import os
import sys
import traceback
from typing import TYPE_CHECKING, NoReturn

from graphchaos.formats.protocol import BreakpointSkipped, Job, LoadFailed, StaleTemplate
from graphchaos.worker.base import clock, patches
from graphchaos.worker.confinement import entering, seal_patches
from graphchaos.worker.order import waits
from graphchaos.worker.probes import draws, durations, passwords
from graphchaos.worker.probes.sockets import ChannelReporter, RequestFollower
from graphchaos.worker.startup import preload
from graphchaos.worker.state import WorkerState

if TYPE_CHECKING:  # It imports LangGraph, which must wait for the patches.
    from graphchaos.worker.ahead.steps import Ahead


def patch_python(worker: WorkerState, *, fast: bool) -> None:
    """This must come before any library binds the real names."""

    def skip_breakpoint(*_: object, **__: object) -> None:
        caller = sys._getframe(1)
        worker.channel.send(BreakpointSkipped(f"{caller.f_code.co_filename}:{caller.f_lineno}"))

    if fast:
        clock.make_fast()
        worker.when_imported("bcrypt", passwords.hash_quickly)
    waits.install(worker.scheduler, worker.progress)
    worker.leftovers.install()
    seal_patches.install(worker.seal)
    worker.shared(RequestFollower)
    patches.patch("sys:breakpointhook", skip_breakpoint)


def patch_langgraph(worker: WorkerState) -> None:
    from graphchaos.worker import agent  # noqa: F401  A template imports it for all its forks.
    from graphchaos.worker.graph import hooks

    worker.shared(hooks.install)


def run(fd: int, worker: WorkerState, ahead: Ahead | None, *, forked: bool) -> NoReturn:
    """`ahead` is what this process's template has done of the agent's start, if anything."""
    code = 1
    try:
        job: Job = worker.channel.open(fd)
        try:
            if not forked:
                patch_python(worker, fast=job.fast)
            _work(worker, ahead, job)
        except patches.MovedTargetError as error:
            worker.channel.send(_does_not_fit(error))
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        worker.channel.flush()
        os._exit(code)


def _does_not_fit(error: Exception) -> LoadFailed:
    return LoadFailed(f"graphchaos does not fit what is installed: {error}", unsupported=True)


def _work(worker: WorkerState, ahead: Ahead | None, job: Job) -> None:
    channel = worker.channel
    channel.process = job.process
    clock.origin, clock.offset = job.origin, job.offset
    if job.shift_s:
        clock.shift_calendar(job.shift_s)
    if job.stretch_s:
        durations.stretch(job.stretch_s)
        draws.watch(channel)
    preload.set_variables(job.env)
    if not ahead:
        preload.leave_the_base()
    preload.become_new()
    worker.seal.configure(job.seal, ChannelReporter(worker, job.seal.get("log")))
    if job.confines:
        try:
            entering.enter(worker.seal, job.confines)
        except OSError as error:
            return channel.send(LoadFailed(f"cannot confine the agent: {error}", unsupported=True))
    os.chdir(job.root)
    sys.argv[0 : 1 if ahead else None] = [job.graph.rpartition(":")[0]]
    if ahead:
        if stale := ahead.move_to(job):
            channel.send(stale)
            channel.await_end()
    elif name := preload.shadowed_module(job.import_path):
        reason = f"its module {name} has the name of a preloaded one"
        return channel.send(StaleTemplate(reason, in_base=True))
    else:
        sys.path[:0] = job.import_path
    try:
        with preload.collector_paused():
            patch_langgraph(worker)
    except (ImportError, AttributeError) as error:
        return channel.send(_does_not_fit(error))
    from graphchaos.worker.agent import Agent
    from graphchaos.worker.ahead.steps import Ahead

    return Agent(worker, ahead or Ahead(worker), job).live()


if __name__ == "__main__":
    run(int(sys.argv[1]), WorkerState(), None, forked=False)
