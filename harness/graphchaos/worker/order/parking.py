"""One thread's wait, in a form that another thread can inspect and wake."""

from __future__ import annotations

import _thread
import math
import os
import select
from collections.abc import Mapping
from contextlib import suppress

from graphchaos.worker.base import clock

_LONGEST_BLOCK_S = 3600.0


class Wait:
    """Ends on release, at its deadline, or when one of its descriptors is ready."""

    __slots__ = ("_lock", "_pipe", "deadline", "fds", "may_poll", "reading", "since", "woken")

    def __init__(
        self,
        timeout: float | None = None,
        fds: Mapping[int, int] | None = None,
        *,
        reading: bool = False,
    ) -> None:
        self.since = clock.now()
        self.deadline = math.inf if timeout is None else self.since + timeout
        self.may_poll = False  # It may be one round of a library's poller.
        self.fds = fds  # Descriptor → poll events.
        self.reading = reading  # It needs data; an event loop also watches idle connections.
        self.woken = False
        self._lock = _thread.allocate_lock()
        self._lock.acquire()
        jumps = fds is not None and clock.fast and timeout is not None
        self._pipe = os.pipe() if jumps else None

    def release(self) -> None:
        """Named as a lock's is, because `Condition.notify` calls it."""
        self.woken = True
        self.nudge()

    def nudge(self) -> None:
        """Makes the thread look at the clock again."""
        if self._pipe:
            os.write(self._pipe[1], b"\0")
        else:
            with suppress(RuntimeError):  # Nudged twice.
                self._lock.release()

    def over(self, now: float) -> bool:
        """True also for a thread that has not run yet: the cause outlasts its registration."""
        return self.woken or self.deadline <= now or bool(self.fds and self._poll(0))

    def block(self) -> bool:
        """False if the deadline came first."""
        while not self.woken:
            left = min(self.deadline - clock.now(), _LONGEST_BLOCK_S)
            if self.fds is None:
                self._lock.acquire(timeout=max(left, 0))
            elif self._poll(max(left, 0), nudged=self._pipe[0] if self._pipe else None):
                return True
            if left <= 0:
                break
        return self.woken

    def _poll(self, timeout: float, nudged: int | None = None) -> bool:
        poller = select.poll()
        for fd, events in (self.fds or {}).items():
            poller.register(fd, events)
        if nudged is not None:
            poller.register(nudged, select.POLLIN)
        ready = {fd for fd, _ in poller.poll(math.ceil(timeout * 1000))}
        if nudged in ready:
            os.read(nudged, 512)
        return bool(ready - {nudged})

    def close(self) -> None:
        for fd in self._pipe or ():
            os.close(fd)
        self._pipe = None
