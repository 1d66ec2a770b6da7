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

from graphchaos.worker.base import patches
from graphchaos.worker.base.child_exits import GROUP, PROCESS, await_exit, has_a_child
from graphchaos.worker.order.parking import Wait
from graphchaos.worker.order.scheduler import Scheduler
from graphchaos.worker.probes.host import Host
from graphchaos.worker.probes.mcp import senders
from graphchaos.worker.probes.mcp.relay import (
    START_PATIENCE_S,
    PipeWriter,
    StdioRelay,
    awaiting_the_server,
    in_a_thread,
)
from graphchaos.worker.probes.unwatched import UnwatchedWrites
from graphchaos.worker.state import WorkerState

# Its input closes when the agent's process ends, however that ends.
_KEEPER = 'read _; kill -s KILL -- "-$1"'


class _Pipe(io.FileIO):
    """The agent's end, whose waits the scheduler can see."""

    relay: StdioRelay
    scheduler: Scheduler

    def readinto(self, buffer: Any) -> Any:
        if os.get_blocking(self.fileno()):
            self.scheduler.block(Wait(None, {self.fileno(): select.POLLIN}))
        return super().readinto(buffer)

    def write(self, data: Any) -> Any:
        self.relay.note_writer(bytes(data))
        return super().write(data)

    read, readall = io.RawIOBase.read, io.RawIOBase.readall  # type: ignore[assignment]


class StdioServer:
    def __init__(self, children: _Children, child: Any, text: str, host: Host) -> None:
        self.host, self._worker, self._children = host, host.worker, children
        self._pid = child.pid
        self._was_killed = False
        self._leaving = threading.Event()  # It has exited, or has been sent a signal.
        self._exit_seen, self._exit_shown = map(self._internal, os.pipe())
        self._keeper: Any = subprocess.Popen.__new__(subprocess.Popen)
        keeper = ["/bin/sh", "-c", _KEEPER, text, str(child.pid)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        children.real_init(
            self._keeper, keeper, stdin=subprocess.PIPE, start_new_session=True, **quiet
        )
        (from_agent, stdin), (stdout, to_agent) = os.pipe(), os.pipe()
        self._from_agent, self._from_server = (
            self._internal(from_agent),
            self._take_fd(child.stdout),
        )
        self._to_agent, self._to_server = (
            PipeWriter(to_agent),
            PipeWriter(self._take_fd(child.stdin)),
        )
        relay = StdioRelay(
            host.worker,
            host.order.service,
            self._to_server,
            self._to_agent,
            kill=self.kill,
            doubt=host.doubt,
        )
        child.stdin = self._reopen(child.stdin, stdin, relay, writes=True)
        child.stdout = self._reopen(child.stdout, stdout, relay, writes=False)
        if child.stderr:
            child.stderr = self._reopen(
                child.stderr, self._take_fd(child.stderr), relay, writes=False
            )
        self._relay = relay
        children.servers[child.pid] = self
        # From a thread of ours, or they would count as work that the agent has left running.
        in_a_thread(self._worker, self._begin)

    def _begin(self) -> None:
        in_a_thread(self._worker, self._pass_up)
        in_a_thread(self._worker, self._pass_down)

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
        self._children.others.add(self._pid)
        del self._children.servers[self._pid]
        self._keeper.stdin.close()
        self._keeper.wait()
        self._leaving.set()
        os.close(self._exit_shown)
        self._relay.finish(was_killed=self._was_killed)
        self._to_agent.close()

    def _await_exit(self) -> None:
        """Looks busy, so that the agent's patience with a server that is leaving is real time."""
        with awaiting_the_server(self._worker, START_PATIENCE_S):
            await_exit(self._pid)

    def await_leaving(self) -> None:
        self._leaving.wait()

    def signalled(self) -> None:
        """It may now die, which takes real time."""
        self._was_killed = True
        self._children.others.add(self._pid)
        self._leaving.set()

    def kill(self) -> None:
        self.signalled()
        for kill in self._children.real_kills:
            with suppress(ProcessLookupError, PermissionError):
                kill(self._pid, signal.SIGKILL)
        self._await_exit()

    def _internal(self, fd: int) -> int:
        self._worker.connections.add(fd, internal=True)
        return fd

    def _take_fd(self, stream: Any) -> int:
        with stream:
            return self._internal(os.dup(stream.fileno()))

    def _reopen(self, like: Any, fd: int, relay: StdioRelay, *, writes: bool) -> Any:
        """A stream over `fd`, buffered and decoded as the other was."""
        raw = _Pipe(self._internal(fd), "w" if writes else "r")
        raw.relay, raw.scheduler = relay, self._worker.scheduler
        is_text = isinstance(like, io.TextIOWrapper)
        stream: Any = raw
        if not isinstance(like.buffer if is_text else like, io.FileIO):
            stream = io.BufferedWriter(raw) if writes else io.BufferedReader(raw)
        if not is_text:
            return stream
        settings = ("encoding", "errors", "line_buffering", "write_through")
        return io.TextIOWrapper(stream, **{name: getattr(like, name) for name in settings})


def _command_line(args: Any) -> str:
    parts = [args] if isinstance(args, str | bytes | os.PathLike) else args
    return " ".join(map(os.fsdecode, parts))


def install(host: Host, text: str) -> None:
    children = host.worker.shared(_Children)
    children.wanted.append((text, host))
    host.on_restart = functools.partial(children.kill_servers, host)
    host.worker.shared(UnwatchedWrites).watched_programs.append(text)


class _Children:
    def __init__(self, worker: WorkerState) -> None:
        self._worker = worker
        self.wanted: list[tuple[str, Host]] = []
        self.servers: dict[int, StdioServer] = {}  # Those that run, by process id.
        self.others: set[int] = set()  # The ids of all other children, until they are reaped.
        self.real_init = patches.original("subprocess:Popen.__init__")
        self.real_kills = os.killpg, os.kill

        @functools.wraps(self.real_init)
        def start(*args: Any, **kwargs: Any) -> None:
            self._start(*args, **kwargs)

        patches.patch("subprocess:Popen.__init__", start)
        self._follow_signals()
        self._follow_waits()
        self._follow_writers()
        worker.shared(senders.follow_streams)
        worker.seal.our_scripts.add(_KEEPER)
        worker.scheduler.has_a_busy_child = self._has_a_busy_child
        os.register_at_fork(after_in_child=self.servers.clear)

    def _start(self, child: Any, args: Any, *more: Any, **options: Any) -> None:
        args = args if isinstance(args, str | bytes | os.PathLike | list | tuple) else list(args)
        line = _command_line(args)
        fitting = [
            (text, host)
            for text, host in self.wanted
            if text in line and self._worker.channel.connected
        ]
        if not fitting:
            self.real_init(child, args, *more, **options)
            return self.others.add(child.pid)
        text, host = fitting[0]
        if len(fitting) > 1:
            names = " and ".join(each.order.service for _, each in fitting)
            host.doubt(f"one program fits the `stdio` of {names}. Give each a text of its own.")
        stated = inspect.signature(self.real_init).bind(child, args, *more, **options).arguments
        if not stated.get("stdin") == stated.get("stdout") == subprocess.PIPE:
            host.doubt(
                f"a program that fits the `stdio` of {host.order.service} was started without "
                "pipes to its input and output, so it was not watched"
            )
            self.real_init(child, args, *more, **options)
            return self.others.add(child.pid)
        # In a group of its own, it can be told from other children and be killed whole.
        if stated.get("process_group") is None and not stated.get("preexec_fn"):
            options["start_new_session"] = True
        self.real_init(child, args, *more, **options)
        StdioServer(self, child, text, host)
        return None

    def _has_a_busy_child(self) -> bool:
        """A server that waits for its next message needs no real time."""
        if not self.servers:
            return has_a_child()
        self.others.difference_update(
            [pid for pid in self.others.copy() if not has_a_child(PROCESS, pid)]
        )
        return bool(self.others) or has_a_child(GROUP, os.getpgrp())

    def _follow_signals(self) -> None:
        def following(real: Any) -> Any:
            def kill(pid: int, number: int, /) -> None:
                if number and (server := self.servers.get(abs(pid))):
                    server.signalled()
                real(pid, number)

            return kill

        patches.wrap("os:kill", following)
        patches.wrap("os:killpg", following)

    def _follow_waits(self) -> None:
        """asyncio waits for a child in a thread or, from Python 3.12, on a descriptor."""

        def waitpid(pid: int, options: int, /) -> Any:
            if not options and (server := self.servers.get(pid)):
                server.await_leaving()
            return real_wait(pid, options)

        def opening(real: Any) -> Any:
            def pidfd_open(pid: int, flags: int = 0) -> Any:
                fd = real(pid, flags)
                if pid in self.servers:
                    self._worker.connections.add(fd, internal=True)
                return fd

            return pidfd_open

        real_wait = patches.patch("os:waitpid", waitpid)
        patches.wrap("os:pidfd_open", opening)

    def _follow_writers(self) -> None:
        """asyncio writes to the descriptor, and not through the file."""

        def write(writer: asyncio.StreamWriter, data: Any) -> None:
            if self.servers and isinstance(pipe := writer.get_extra_info("pipe"), _Pipe):
                pipe.relay.note_writer(bytes(data))
            real(writer, data)

        real = patches.patch("asyncio:StreamWriter.write", write)

    def kill_servers(self, host: Host) -> None:
        for server in self.servers.copy().values():
            if server.host is host:
                server.kill()
