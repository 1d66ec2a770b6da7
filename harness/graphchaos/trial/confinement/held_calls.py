"""Takes the listeners of seccomp filters from the agent's processes, and answers what they hold."""

from __future__ import annotations

import asyncio
import fcntl
import os
import select
import socket
import struct
from collections.abc import Awaitable
from contextlib import suppress

from graphchaos.trial.confinement.caller import CallingThread, SyscallAnswer

_RECEIVE, _SEND, _IS_STILL_HELD = 0xC0502100, 0xC0182101, 0x40082102
_NOTICE, _RULING = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_GO_ON = 1
_SET_FLAGS, _WAKE_ON_SAME_CORE = 0x40082104, 1


class HeldCalls:
    def __init__(self, address: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._open: set[int] = set()
        self._door = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._door.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, True)
        self._door.bind(address)
        self._loop.add_reader(self._door, self._admit)
        self._delayed: list[asyncio.Future[None]] = []

    def admitted(self, process: int) -> None:
        pass

    def rule(self, number: int, caller: CallingThread) -> SyscallAnswer | None:
        """None lets the call go on."""
        raise NotImplementedError

    def report(self, answer: SyscallAnswer, thread: int) -> Awaitable[None] | None:
        """The call stays held until what this returns is done."""
        raise NotImplementedError

    def close(self) -> None:
        """From now on, every call that a filter holds fails."""
        self._loop.remove_reader(self._door)
        self._door.close()
        for waiting in self._delayed:
            waiting.cancel()
        for listener in list(self._open):
            self._drop(listener)

    def _drop(self, listener: int) -> None:
        self._open.remove(listener)
        self._loop.remove_reader(listener)
        os.close(listener)

    def _admit(self) -> None:
        room = socket.CMSG_SPACE(12) + socket.CMSG_SPACE(4)
        attached = self._door.recvmsg(1, room, socket.MSG_CMSG_CLOEXEC)[1]
        parts = {kind: data for _, kind, data in attached}
        process, user, _ = struct.unpack("iII", parts[socket.SCM_CREDENTIALS])
        for (listener,) in struct.iter_unpack("i", parts.get(socket.SCM_RIGHTS, b"")):
            if user != os.getuid():  # Anybody can write to an abstract socket.
                os.close(listener)
                continue
            with suppress(OSError):  # It is quicker, and came with Linux 6.6.
                fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CORE)
            self.admitted(process)
            self._open.add(listener)
            self._loop.add_reader(listener, self._serve, listener)

    def _serve(self, listener: int) -> None:
        # Receiving blocks if there is nothing to receive, whatever the descriptor's mode.
        poller = select.poll()
        poller.register(listener, select.POLLIN)
        events = sum(event for _, event in poller.poll(0))
        if events & select.POLLIN:
            with suppress(FileNotFoundError, InterruptedError):  # The caller has been killed.
                self._answer(listener)
        elif events:
            self._drop(listener)

    def _answer(self, listener: int) -> None:
        notice = bytearray(_NOTICE.size)
        fcntl.ioctl(listener, _RECEIVE, notice)
        id, thread, _, number, _, _, *arguments = _NOTICE.unpack(notice)
        ruling = _RULING.pack(id, 0, 0, _GO_ON)
        if answer := self.rule(number, CallingThread(thread, tuple(arguments))):
            fcntl.ioctl(listener, _IS_STILL_HELD, struct.pack("Q", id))
            ruling = _RULING.pack(id, 0, -answer.error, 0)
            if reporting := self.report(answer, thread):
                self._delayed.append(asyncio.ensure_future(reporting))
                return self._delayed[-1].add_done_callback(lambda _: self._send(listener, ruling))
        return self._send(listener, ruling)

    def _send(self, listener: int, ruling: bytes) -> None:
        if listener in self._open:
            with suppress(FileNotFoundError, InterruptedError):  # The caller has been killed.
                fcntl.ioctl(listener, _SEND, ruling)
