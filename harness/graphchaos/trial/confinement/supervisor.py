"""Rules on the system calls that seccomp holds, in a worker and in all that it starts.

Landlock refuses in silence, and knows neither addresses nor modes. This sees each refusal, so the
trial can be called inconclusive. Once it has closed, every such call fails.
"""

from __future__ import annotations

import errno
import os
import re
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from graphchaos.formats.confines import Confines, refusal
from graphchaos.trial.confinement import addresses
from graphchaos.trial.confinement.caller import CallingThread, SyscallAnswer
from graphchaos.trial.confinement.files import FileRules
from graphchaos.trial.confinement.held_calls import HeldCalls
from graphchaos.trial.confinement.syscalls import BY_NUMBER

_MOST_REPORTED = 3  # `rm -r` meets a refusal for each file.


# Hears of a refusal, and of the thread that met it. That thread waits for what this returns.
Report = Callable[[SyscallAnswer, int], Awaitable[None] | None]


class Supervisor(HeldCalls):
    def __init__(
        self,
        limits: Confines,
        rules: addresses.AddressRules,
        report: Report,
        written: set[str] | None = None,
    ) -> None:
        super().__init__(limits.supervisor)
        self._files = FileRules(limits, written)
        self._addresses = rules
        self._report = report
        self._sessions: set[int] = set()  # Each of the agent's processes is in one of these.
        # By process id, its open folder in /proc. Conda's Python has no `pidfd_open`.
        self._daemons: dict[int, int] = {}
        self._reported: set[str] = set()

    def admitted(self, process: int) -> None:
        self._sessions.add(process)

    def close(self) -> None:
        """A process that has left the worker's group could do nothing more, so it is ended."""
        super().close()
        for process, descriptor in self._daemons.items():
            with suppress(ProcessLookupError, FileNotFoundError):
                os.stat("stat", dir_fd=descriptor)  # Its id has not gone to another.
                os.killpg(process, signal.SIGKILL)
            os.close(descriptor)

    def rule(self, number: int, caller: CallingThread) -> SyscallAnswer | None:
        try:
            self._check(number, caller)
        except Exception as error:
            unread = refusal("the agent", f"call {BY_NUMBER[number][0]}", "could not be examined")
            return (
                error if isinstance(error, SyscallAnswer) else SyscallAnswer(errno.EACCES, unread)
            )
        return None

    def report(self, answer: SyscallAnswer, thread: int) -> Awaitable[None] | None:
        what = answer.address if isinstance(answer, addresses.Undeclared) else answer.refusal
        if what is None or what in self._reported or len(self._reported) >= _MOST_REPORTED:
            return None
        self._reported.add(what)
        return self._report(answer, thread)

    def _check(self, number: int, caller: CallingThread) -> None:
        name, call = BY_NUMBER[number]
        if call.paths:
            paths = [caller.path(argument) for argument in call.paths]
            for argument, path in zip(call.paths, paths, strict=True):
                self._files.check(caller, argument.act, path)
            if name in ("rename", "renameat") or (name == "renameat2" and not caller.integer(4)):
                self._files.rename_across_mounts(caller, *paths)
        elif name == "bind":
            for address in addresses.destinations(name, caller):
                place = addresses.unix_path(caller, address)
                if place and place.startswith("/"):
                    self._files.check(caller, "create", place)
                self._addresses.bound(caller, place)
        elif name == "connect" or name.startswith("send"):
            for address in addresses.destinations(name, caller):
                self._addresses.check(caller, address, sends=name != "connect")
        elif name == "setsid":
            self._sessions.add(caller.thread)
            with suppress(OSError):
                self._daemons[caller.thread] = os.open(f"/proc/{caller.thread}", os.O_DIRECTORY)
        else:
            self._check_signal(name, caller)

    def _check_signal(self, name: str, caller: CallingThread) -> None:
        target = caller.integer(0)
        if name == "pidfd_send_signal":
            about = Path(f"/proc/{caller.thread}/fdinfo/{target}").read_text()
            target = max(0, int(re.findall(r"^Pid:\s*(\S+)", about, re.MULTILINE)[0]))
        is_question = caller.integer(2 if "tg" in name else 1) == 0
        if target and not is_question and (target == -1 or _sessions(target) - self._sessions):
            raise SyscallAnswer(
                errno.EPERM, refusal(caller.name, "signal a process", "is not its own")
            )


def _sessions(target: int) -> set[int]:
    """That of a process, or of a group if it is negative. There is none if it has ended."""
    everyone = (int(name) for name in os.listdir("/proc") if name.isdigit())
    for process in [target] if target > 0 else everyone:
        with suppress(ProcessLookupError):
            if target > 0 or os.getpgid(process) == -target:
                return {os.getsid(process)}
    return set()
