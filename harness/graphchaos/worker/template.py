"""A process that starts others: warm by forking itself, or cold by exec.

It leads its own session. When its socket closes, even because the harness was killed, it kills
every process group that it started, and on Linux whatever has left those groups.
"""

from __future__ import annotations

import functools
import os
import pickle
import select
import shutil
import signal
import socket
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from graphchaos.formats.protocol import LENGTH, TemplateOrder, TemplateReport, frame
from graphchaos.worker.base import orphans
from graphchaos.worker.base.frames import with_room_for_frames

if TYPE_CHECKING:  # A cold template imports none of the worker.
    from graphchaos.worker.ahead.steps import Ahead
    from graphchaos.worker.state import WorkerState

# It ends a template that is still loading, and so cannot see that its socket has closed.
_ABANDON = signal.SIGVTALRM
_inherited: dict[int, Any] = {}  # The handlers of the signals that a template takes for itself.


class _Loaded(NamedTuple):
    """What a template hands on to its forks."""

    worker: WorkerState
    ahead: Ahead | None = None


def _take_signals() -> tuple[int, int]:
    """Gives a pipe that is written to when a child ends."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    _inherited[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, lambda *_: None)
    _inherited[_ABANDON] = signal.signal(_ABANDON, signal.SIG_IGN)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    return woken, wake


def serve(
    control: socket.socket,
    report: TemplateReport,
    pipe: tuple[int, int],
    loaded: _Loaded | None,
    scratch: str | None = None,
) -> NoReturn:
    """Requests are (kind, settings), with the child's output and control descriptors attached."""
    children: set[int] = set()
    orphans.adopt()
    woken, wake = pipe
    try:
        control.sendall(frame(("ready", report)))
        while True:
            ready = select.select([control.fileno(), woken], [], [])[0]
            if woken in ready:
                os.read(woken, 4096)
                _reap(control, children)
            if control.fileno() in ready:
                header, fds, _, _ = socket.recv_fds(control, LENGTH.size, 2)
                if not header:
                    break
                payload = control.recv(LENGTH.unpack(header)[0], socket.MSG_WAITALL)
                _start(control, children, pickle.loads(payload), fds, (woken, wake), loaded)
    except OSError:
        pass
    finally:
        for pid in children:
            # A template is left to see its own socket close, and to kill its own children.
            _kill_group(pid, _ABANDON if pid in _templates else signal.SIGKILL)
        for pid in children:
            with suppress(OSError):
                os.waitpid(pid, 0)
        orphans.kill_all()
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


_templates: set[int] = set()


def _start(
    control: socket.socket,
    children: set[int],
    request: Any,
    fds: list[int],
    own: tuple[int, int],
    loaded: _Loaded | None,
) -> None:
    kind, settings = request
    try:
        pid = os.fork()
    except OSError as error:
        control.sendall(frame(("failed", str(error))))
    else:
        if pid == 0:
            signal.set_wakeup_fd(-1)
            for number, handler in _inherited.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
            for fd in (control.detach(), *own):
                os.close(fd)
            _become(kind, settings, loaded, *fds)
        children.add(pid)
        if kind == "template":
            _templates.add(pid)
        control.sendall(frame(("started", pid)))
    for fd in fds:
        os.close(fd)


def _become(
    kind: str, settings: Any, loaded: _Loaded | None, output: int, control: int
) -> NoReturn:
    try:
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        if loaded and kind == "worker":
            from graphchaos.worker import main

            main.run(control, *loaded, forked=True)
        if loaded and kind == "template":
            _templates.clear()
            _step_and_serve(socket.socket(fileno=control), settings, loaded)
        os.set_inheritable(control, settings["worker"])
        if (limits := settings.get("confines")) and limits.level != "python":
            from graphchaos.worker.confinement import kernel

            kernel.enter(limits)
        os.chdir(settings["cwd"])
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        argv = [*settings["argv"], *([str(control)] if settings["worker"] else [])]
        os.execvpe(argv[0], argv, settings["env"])
    except BaseException as error:
        print(f"cannot start: {error}", file=sys.stderr, flush=True)
    os._exit(127)


def _step_and_serve(control: socket.socket, order: TemplateOrder, loaded: _Loaded) -> NoReturn:
    from graphchaos.worker.ahead.spare_thread import SpareThread
    from graphchaos.worker.ahead.steps import Ahead

    def end(report: TemplateReport) -> NoReturn:
        control.sendall(frame(("ready", report)))
        os._exit(0)

    limits = order.job.confines
    spare = SpareThread() if limits and limits.level != "python" else None
    ahead = loaded.ahead or Ahead(loaded.worker)
    report = ahead.take(order, end)
    work = functools.partial(serve, control, report, _take_signals(), loaded._replace(ahead=ahead))
    if spare:
        spare.take_over(work)
    work()


def _kill_group(pid: int, number: int) -> None:
    # Both, because a child that has only just been forked does not lead a group yet.
    for kill in (os.killpg, os.kill):
        with suppress(OSError):
            kill(pid, number)


def _reap(control: socket.socket, children: set[int]) -> None:
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        if pid == 0:
            return
        if pid not in children:  # An orphan.
            continue
        children.discard(pid)
        _templates.discard(pid)
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)  # Whatever it left running.
        control.sendall(frame(("exited", (pid, os.waitstatus_to_exitcode(status)))))


def _rehearse() -> None:
    with suppress(ImportError):
        from graphchaos.worker.graph import rehearsal

        rehearsal.rehearse()


def _load_base(*, fast: bool) -> tuple[bool, _Loaded]:
    """Also returns whether this process is fit to fork. If it is not, workers start cold."""
    from graphchaos.worker import main
    from graphchaos.worker.base.patches import MovedTargetError
    from graphchaos.worker.startup import preload
    from graphchaos.worker.state import WorkerState

    def patch_langgraph() -> None:
        # If this LangGraph does not fit, the worker says so.
        with suppress(ImportError, AttributeError, MovedTargetError):
            main.patch_langgraph(worker)
            # Every confined worker needs these, and each agent would get a template just for them.
            from graphchaos.worker.ahead import spare_thread  # noqa: F401
            from graphchaos.worker.probes import files, parts, programs, sqlite  # noqa: F401

    worker = WorkerState()
    try:
        main.patch_python(worker, fast=fast)
    except MovedTargetError:
        return False, _Loaded(worker)
    return preload.load_base(patch_langgraph, _rehearse), _Loaded(worker)


@with_room_for_frames
def _main(fd: str, role: str, scratch: str | None = None) -> NoReturn:
    control = socket.socket(fileno=int(fd))
    if role == "cold":
        serve(control, TemplateReport(True), _take_signals(), None, scratch)
    is_fit, loaded = _load_base(fast=role == "fast")
    serve(control, TemplateReport(is_fit), _take_signals(), loaded)


if __name__ == "__main__":
    _main(*sys.argv[1:])
