"""A worker's entry: by `python -m` in a cold process, or by a call in a forked one."""

from __future__ import annotations

import os
import sys
import traceback
from typing import NoReturn

from graphchaos.protocol import BreakpointSkipped, Job, LoadFailed, StaleTemplate
from graphchaos.worker.base import clock
from graphchaos.worker.base.channel import CHANNEL
from graphchaos.worker.confinement import entering
from graphchaos.worker.graph.patch_targets import MovedTargetError
from graphchaos.worker.order import waits
from graphchaos.worker.order.leftovers import LEFTOVERS
from graphchaos.worker.probes import logs, offspring, seal, sockets
from graphchaos.worker.startup import preload


def prepare(*, fast: bool) -> None:
    """Patches the standard library. It must come before any library binds the real names."""
    if fast:
        clock.make_fast()
    waits.install()
    LEFTOVERS.install()
    seal.install()
    offspring.install()
    logs.install()
    sockets.install()
    sys.breakpointhook = _skip_breakpoint


def _skip_breakpoint(*_: object, **__: object) -> None:
    caller = sys._getframe(1)
    CHANNEL.send(BreakpointSkipped(f"{caller.f_code.co_filename}:{caller.f_lineno}"))


def run(fd: int, *, forked: bool) -> NoReturn:
    code = 1
    try:
        job: Job = CHANNEL.open(fd)
        if not forked:
            prepare(fast=job.fast)
        _work(job)
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        CHANNEL.flush()
        os._exit(code)


def _work(job: Job) -> None:
    CHANNEL.process = job.process
    clock.origin, clock.offset = job.origin, job.offset
    if job.shift_s:
        clock.shift_calendar(job.shift_s)
    # Only a template that has done a step of the agent's start has a job.
    ahead = getattr(sys.modules.get("graphchaos.worker.ahead.steps"), "AHEAD", None)
    is_prepared = bool(ahead and ahead.job)
    preload.set_variables(job.env)
    if not is_prepared:
        preload.leave_the_base()
    preload.become_new()
    seal.current = sockets.WatchingSeal(job.seal)
    if job.confines:
        try:
            entering.enter(job.confines)
        except OSError as error:
            return CHANNEL.send(LoadFailed(f"cannot confine the agent: {error}", unsupported=True))
    os.chdir(job.root)
    sys.argv[0 : 1 if is_prepared else None] = [job.graph.rpartition(":")[0]]
    if ahead and is_prepared:
        if stale := ahead.move_to(job):
            CHANNEL.send(stale)
            CHANNEL.await_end()
    elif name := preload.shadowed_module(job.import_path):
        reason = f"its module {name} has the name of a preloaded one"
        return CHANNEL.send(StaleTemplate(reason, in_base=True))
    else:
        sys.path[:0] = job.import_path
    try:
        with preload.collector_paused():
            from graphchaos.worker import agent

            agent.install()
    except (ImportError, AttributeError, MovedTargetError) as error:
        message = f"graphchaos does not fit the installed LangGraph: {error}"
        return CHANNEL.send(LoadFailed(message, unsupported=True))
    return agent.Agent(job).live()


if __name__ == "__main__":
    run(int(sys.argv[1]), forked=False)
