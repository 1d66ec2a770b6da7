"""`stdio: TEXT`: finds the server among the programs that the agent starts, and splices a relay in.

asyncio and anyio start programs through `subprocess.Popen` too.
"""

from __future__ import annotations

import asyncio
import functools
import inspect
import io
import os
import select
import signal
import subprocess
import threading
from contextlib import suppress
from typing import Any

from graphchaos.worker.base.channel import CHANNEL
from graphchaos.worker.base.child_exits import GROUP, PROCESS, await_exit, has_a_child
from graphchaos.worker.order.connections import CONNECTIONS
from graphchaos.worker.order.parking import Wait
from graphchaos.worker.order.scheduler import SCHEDULER
from graphchaos.worker.probes.host import Host
from graphchaos.worker.probes.mcp import origins
from graphchaos.worker.probes.mcp.relay import (
    START_PATIENCE_S,
    Outlet,
    Relay,
    awaiting_the_server,
    in_a_thread,
)
from graphchaos.worker.probes.offspring import OUR_SCRIPTS
from graphchaos.worker.probes.outlets import accept_program

# Its input closes when the agent's process ends, however that ends.
_KEEPER = 'read _; kill -s KILL -- "-$1"'
_real_init, _real_kill, _real_killpg = subprocess.Popen.__init__, os.kill, os.killpg

_wanted: list[tuple[str, Host]] = []
_servers: dict[int, Server] = {}  # Those that run, by process id.
_others: set[int] = set()  # The ids of all other children, until they are reaped.


class _Pipe(io.FileIO):
    """The agent's end, whose waits the scheduler can see."""

    relay: Relay

    def readinto(self, buffer: Any) -> Any:
        if os.get_blocking(self.fileno()):
            SCHEDULER.block(Wait(None, {self.fileno(): select.POLLIN}))
        return super().readinto(buffer)

    def write(self, data: Any) -> Any:
        self.relay.note_writer(bytes(data))
        return super().write(data)

    read, readall = io.RawIOBase.read, io.RawIOBase.readall  # type: ignore[assignment]


def _internal(fd: int) -> int:
    CONNECTIONS.add(fd, internal=True)
    return fd


def _take_fd(stream: Any) -> int:
    with stream:
        return _internal(os.dup(stream.fileno()))


def _reopen(like: Any, fd: int, relay: Relay, *, writes: bool) -> Any:
    """A stream over `fd`, buffered and decoded as the other was."""
    raw = _Pipe(_internal(fd), "w" if writes else "r")
    raw.relay = relay
    is_text = isinstance(like, io.TextIOWrapper)
    stream: Any = raw
    if not isinstance(like.buffer if is_text else like, io.FileIO):
        stream = io.BufferedWriter(raw) if writes else io.BufferedReader(raw)
    if not is_text:
        return stream
    settings = ("encoding", "errors", "line_buffering", "write_through")
    return io.TextIOWrapper(stream, **{name: getattr(like, name) for name in settings})


class Server:
    def __init__(self, child: Any, text: str, host: Host) -> None:
        self.host = host
        self._pid = child.pid
        self._was_killed = False
        self._leaving = threading.Event()  # It has exited, or has been sent a signal.
        self._exit_seen, self._exit_shown = map(_internal, os.pipe())
        self._keeper: Any = subprocess.Popen.__new__(subprocess.Popen)
        keeper = ["/bin/sh", "-c", _KEEPER, text, str(child.pid)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        _real_init(self._keeper, keeper, stdin=subprocess.PIPE, start_new_session=True, **quiet)  # type: ignore[call-overload]
        (from_agent, stdin), (stdout, to_agent) = os.pipe(), os.pipe()
        self._from_agent, self._from_server = _internal(from_agent), _take_fd(child.stdout)
        self._to_agent, self._to_server = Outlet(to_agent), Outlet(_take_fd(child.stdin))
        relay = Relay(
            host.order.service, self._to_server, self._to_agent, kill=self.kill, doubt=host.doubt
        )
        child.stdin = _reopen(child.stdin, stdin, relay, writes=True)
        child.stdout = _reopen(child.stdout, stdout, relay, writes=False)
        if child.stderr:
            child.stderr = _reopen(child.stderr, _take_fd(child.stderr), relay, writes=False)
        self._relay = relay
        _servers[child.pid] = self
        # From a thread of ours, or they would count as work that the agent has left running.
        in_a_thread(self._begin)

    def _begin(self) -> None:
        in_a_thread(self._pass_up)
        in_a_thread(self._pass_down)

    def _pass_up(self) -> None:
        self._relay.pass_up(self._from_agent, self._exit_seen)
        os.close(self._from_agent)
        os.close(self._exit_seen)
        self._to_server.close()
        self._await_exit()

    def _pass_down(self) -> None:
        self._relay.pass_down(self._from_server)
        os.close(self._from_server)
        self._await_exit()
        _others.add(self._pid)
        del _servers[self._pid]
        self._keeper.stdin.close()
        self._keeper.wait()
        self._leaving.set()
        os.close(self._exit_shown)
        self._relay.finish(was_killed=self._was_killed)
        self._to_agent.close()

    def _await_exit(self) -> None:
        """Looks busy, so that the agent's patience with a server that is leaving is real time."""
        with awaiting_the_server(START_PATIENCE_S):
            await_exit(self._pid)

    def await_leaving(self) -> None:
        self._leaving.wait()

    def signalled(self) -> None:
        """It may now die, which takes real time."""
        self._was_killed = True
        _others.add(self._pid)
        self._leaving.set()

    def kill(self) -> None:
        self.signalled()
        for kill in (_real_killpg, _real_kill):
            with suppress(ProcessLookupError, PermissionError):
                kill(self._pid, signal.SIGKILL)
        self._await_exit()


def _command_line(args: Any) -> str:
    parts = [args] if isinstance(args, str | bytes | os.PathLike) else args
    return " ".join(map(os.fsdecode, parts))


def _start(child: Any, args: Any, *more: Any, **options: Any) -> None:
    args = args if isinstance(args, str | bytes | os.PathLike | list | tuple) else list(args)
    line = _command_line(args)
    fitting = [(text, host) for text, host in _wanted if text in line and CHANNEL.connected]
    if not fitting:
        _real_init(child, args, *more, **options)
        return _others.add(child.pid)
    text, host = fitting[0]
    if len(fitting) > 1:
        names = " and ".join(each.order.service for _, each in fitting)
        host.doubt(f"one program fits the `stdio` of {names}. Give each a text of its own.")
    stated = inspect.signature(_real_init).bind(child, args, *more, **options).arguments
    if not stated.get("stdin") == stated.get("stdout") == subprocess.PIPE:
        host.doubt(
            f"a program that fits the `stdio` of {host.order.service} was started without pipes "
            "to its input and output, so it was not watched"
        )
        _real_init(child, args, *more, **options)
        return _others.add(child.pid)
    # In a group of its own, as the SDK has it, it can be told from other children and killed whole.
    if stated.get("process_group") is None and not stated.get("preexec_fn"):
        options["start_new_session"] = True
    _real_init(child, args, *more, **options)
    Server(child, text, host)
    return None


def _has_a_busy_child() -> bool:
    """A server that waits for its next message needs no real time."""
    if not _servers:
        return has_a_child()
    _others.difference_update([pid for pid in _others.copy() if not has_a_child(PROCESS, pid)])
    return bool(_others) or has_a_child(GROUP, os.getpgrp())


def _follow_signals() -> None:
    def following(real: Any) -> Any:
        def kill(pid: int, number: int, /) -> None:
            if number and (server := _servers.get(abs(pid))):
                server.signalled()
            real(pid, number)

        return kill

    os.kill, os.killpg = following(_real_kill), following(_real_killpg)


def _follow_waits() -> None:
    """asyncio waits for a child in a thread or, from Python 3.12, on a descriptor."""
    real_wait = os.waitpid

    def waitpid(pid: int, options: int, /) -> tuple[int, int]:
        if not options and (server := _servers.get(pid)):
            server.await_leaving()
        return real_wait(pid, options)

    os.waitpid = waitpid
    if real_open := getattr(os, "pidfd_open", None):

        def pidfd_open(pid: int, flags: int = 0) -> int:
            fd: int = real_open(pid, flags)
            return _internal(fd) if pid in _servers else fd

        setattr(os, pidfd_open.__name__, pidfd_open)


def _follow_writers() -> None:
    """asyncio writes to the descriptor, and not through the file."""
    real = asyncio.StreamWriter.write

    def write(writer: asyncio.StreamWriter, data: Any) -> None:
        if _servers and isinstance(pipe := writer.get_extra_info("pipe"), _Pipe):
            pipe.relay.note_writer(bytes(data))
        real(writer, data)

    asyncio.StreamWriter.write = write  # type: ignore[method-assign,assignment]


def _kill_servers(host: Host) -> None:
    for server in _servers.copy().values():
        if server.host is host:
            server.kill()


def install(worker: Host, text: str) -> None:
    worker.on_restart = functools.partial(_kill_servers, worker)
    accept_program(text)
    OUR_SCRIPTS.add(_KEEPER)
    if not _wanted:
        origins.follow_streams()
        _follow_signals()
        _follow_waits()
        _follow_writers()
        subprocess.Popen.__init__ = functools.wraps(_real_init)(_start)  # type: ignore[method-assign,assignment]
        SCHEDULER.has_a_busy_child = _has_a_busy_child
        os.register_at_fork(after_in_child=_servers.clear)
    _wanted.append((text, worker))
