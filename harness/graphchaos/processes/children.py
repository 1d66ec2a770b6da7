"""The harness's handles on a template and on the processes that it starts."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from graphchaos.common.errors import HarnessError
from graphchaos.formats import limits
from graphchaos.formats.protocol import TemplateReport, frame, unframe


class Wire:
    """Framed messages over a socket. `pump` lets a caller catch up before it acts."""

    def __init__(self, sock: socket.socket, deliver: Callable[[Any], None]) -> None:
        self._sock = sock
        self._deliver = deliver
        self._inbox = bytearray()
        self._outbox = bytearray()
        self._loop = asyncio.get_running_loop()
        self.closed: asyncio.Future[None] = self._loop.create_future()
        sock.setblocking(False)
        self._loop.add_reader(sock.fileno(), self._read)

    def pump(self) -> None:
        for _ in range(64):
            if not self._read():
                return

    def _read(self) -> bool:
        if self.closed.done():
            return False
        try:
            data = self._sock.recv(1 << 18)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self.close()
            return False
        self._inbox += data
        for message in unframe(self._inbox):
            self._deliver(message)
        return True

    def send(self, message: object) -> None:
        if not self.closed.done():
            backed_up = bool(self._outbox)
            self._outbox += frame(message)
            if not backed_up and not self._write():
                self._loop.add_writer(self._sock.fileno(), self._write_rest)

    def _write(self) -> bool:
        try:
            del self._outbox[: self._sock.send(self._outbox)]
        except BlockingIOError:
            pass
        except OSError:
            self._outbox.clear()
        return not self._outbox

    def _write_rest(self) -> None:
        if self._write():
            self._loop.remove_writer(self._sock.fileno())

    def send_with_fds(self, message: object, fds: list[int]) -> None:
        data = frame(message)
        self._sock.settimeout(limits.START_TIMEOUT_S)
        try:
            sent = socket.send_fds(self._sock, [data], fds)
            if sent < len(data):
                self._sock.sendall(data[sent:])
        finally:
            self._sock.setblocking(False)

    def close(self) -> None:
        if not self.closed.done():
            self.closed.set_result(None)
            self._loop.remove_reader(self._sock.fileno())
            self._loop.remove_writer(self._sock.fileno())
            self._sock.close()


class Output:
    """A process's stdout and stderr. Keeps the start and the end of however much it prints."""

    def __init__(self, earlier: bytes = b"") -> None:
        self._fd: int | None
        self._fd, self.write_end = os.pipe()
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0
        self.echo: Callable[[bytes], None] | None = None
        self._keep(earlier)
        os.set_blocking(self._fd, False)
        asyncio.get_running_loop().add_reader(self._fd, self._read)

    def catch_up(self) -> None:
        if self._fd is not None:
            self._read()

    def _read(self) -> None:
        assert self._fd is not None
        try:
            data = os.read(self._fd, 1 << 20)
        except BlockingIOError:
            return
        if not data:
            self._close()
        elif self.echo:
            self.echo(data)
        self._keep(data)

    def _keep(self, data: bytes) -> None:
        half = limits.SAVED_OUTPUT_BYTES // 2
        room = half - len(self._head)
        self._total += len(data)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-half]

    def _close(self) -> None:
        if self._fd is not None:
            asyncio.get_running_loop().remove_reader(self._fd)
            os.close(self._fd)
            self._fd = None

    def so_far(self) -> bytes:
        self.catch_up()
        return bytes(self._head + self._tail)

    def finish(self) -> str:
        self.catch_up()
        self._close()
        dropped = self._total - len(self._head) - len(self._tail)
        if not dropped:
            return (self._head + self._tail).decode(errors="replace")
        # Whole words only: half of a secret would not be recognised and redacted.
        head = self._head.decode(errors="replace").rpartition(" ")[0]
        tail = self._tail.decode(errors="replace").partition(" ")[2]
        return f"{head}\n[… about {dropped:,} bytes left out …]\n{tail}"


class Child:
    """A process that leads its own group."""

    def __init__(self, control: socket.socket, output: Output) -> None:
        self.control = control
        self.output = output
        self.pid = 0
        # The exit code, or None if the template died and so cannot tell.
        self.exited: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()

    def signal(self, number: signal.Signals) -> None:
        if self.pid and not self.exited.done():
            with suppress(ProcessLookupError, PermissionError):
                try:
                    os.killpg(self.pid, number)
                except ProcessLookupError:  # Just forked, and not a leader yet.
                    os.kill(self.pid, number)


class Template:
    """See graphchaos.worker.template for the other end."""

    def __init__(
        self, control: socket.socket, output: Output, *, speaks_for_forks: bool = False
    ) -> None:
        """With `speaks_for_forks`, what it prints as it loads begins each fork's output."""
        self._output = output
        self._speaks_for_forks = speaks_for_forks
        self._printed = b""
        self._wire = Wire(control, self._on_message)
        self._wire.closed.add_done_callback(self._on_closed)
        self._starting: deque[tuple[Child, asyncio.Future[str | None]]] = deque()
        self._children: dict[int, Child] = {}
        self._ready: asyncio.Future[TemplateReport | None] = (
            asyncio.get_running_loop().create_future()
        )
        self._last_words = ""

    @property
    def is_open(self) -> bool:
        return not self._wire.closed.done()

    async def report(self, timeout: float | None = limits.START_TIMEOUT_S) -> TemplateReport:
        if not self._ready.done():
            await asyncio.wait([self._ready], timeout=timeout)
        if not self._ready.done() or (report := self._ready.result()) is None:
            raise HarnessError(f"a template process did not start. {self._last_words}".strip())
        return report

    async def start(self, kind: str, settings: Any) -> Child:
        await self.report()
        ours, theirs = socket.socketpair()
        child = Child(ours, Output(self._printed))
        started: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        try:
            self._wire.send_with_fds((kind, settings), [child.output.write_end, theirs.fileno()])
            self._starting.append((child, started))
        except OSError as error:
            started.set_result(str(error))
        finally:
            theirs.close()
            os.close(child.output.write_end)
        try:
            if problem := await started:
                raise HarnessError(f"cannot start a process: {problem}")
        except BaseException:
            ours.close()
            child.output.finish()
            raise
        return child

    def _on_message(self, message: tuple[str, Any]) -> None:
        kind, value = message
        if kind == "ready":
            self._printed = self._output.so_far() if self._speaks_for_forks else b""
            self._ready.set_result(value)
        elif kind == "exited":
            if child := self._children.pop(value[0], None):
                child.exited.set_result(value[1])
        else:
            child, started = self._starting.popleft()
            if kind == "started":
                child.pid = value
                self._children[value] = child
            if started.cancelled():
                child.signal(signal.SIGKILL)
            else:
                started.set_result(None if kind == "started" else value)

    def _on_closed(self, _: object) -> None:
        self._last_words = self._output.finish()[-2000:]
        if not self._ready.done():
            self._ready.set_result(None)
        for _child, started in self._starting:
            if not started.done():
                started.set_result("its template has died")
        for child in self._children.values():
            child.exited.set_result(None)
        self._starting.clear()
        self._children.clear()

    def close(self) -> None:
        self._wire.close()
