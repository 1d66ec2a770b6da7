"""The worker's end of its socket to the harness."""

from __future__ import annotations

import _thread
import itertools
import os
import select
import signal
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn

from graphchaos.formats.points import Point
from graphchaos.formats.protocol import Idle, Prompt, Reached, Ruling, frame, unframe
from graphchaos.history.events import Event
from graphchaos.worker.base import clock

_TICK_S = 0.05
MUTED = ContextVar("graphchaos_muted", default=False)  # What this code does is no part of history.


class Channel:
    # A template has no harness, and sets this to hear what would have been sent.
    on_unsent: Callable[[], None] | None = None

    def __init__(self) -> None:
        self.process = 0
        self.turn = 0
        self.news_at = 0.0  # When it last sent anything but word that the process is idle.
        self._fd: int | None = None
        self._inbox = bytearray()
        self._outbox: list[bytes] = []
        self._lock = _thread.RLock()  # A finaliser can close a socket, and so send, at any time.
        self._ids = itertools.count(1)
        self._asking: dict[int, Callable[[Ruling], None]] = {}

    def open(self, fd: int) -> Any:
        """Returns the harness's first message. It sends no other until we have answered."""
        self._fd = fd
        os.set_inheritable(fd, False)
        os.register_at_fork(after_in_child=self._disown)
        while not (messages := self._read()):
            pass
        return messages[0]

    def await_end(self) -> NoReturn:
        while True:
            self._read()

    def _disown(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
        self._fd = None
        self._lock = _thread.RLock()

    @property
    def connected(self) -> bool:
        return self._fd is not None

    @property
    def asking(self) -> bool:
        return bool(self._asking)

    def record(self, event: Event, *, flush: bool = False) -> None:
        event.t, event.process, event.turn = clock.now(), self.process, self.turn
        if not MUTED.get():
            self.send(event, flush=flush)

    def send(self, message: object, *, flush: bool = True) -> None:
        if self._fd is not None:
            self.news_at = self.news_at if isinstance(message, Idle) else clock.now()
            self._outbox.append(frame(message))
            if flush:
                self.flush()
        elif self.on_unsent:
            self.on_unsent()

    def flush(self) -> None:
        with self._lock:
            # By count, because other threads append without the lock.
            count = len(self._outbox)
            data = memoryview(b"".join(self._outbox[:count]))
            del self._outbox[:count]
            try:
                while data and self._fd is not None:
                    data = data[os.write(self._fd, data) :]
            except OSError:
                _die_with_harness()

    def ask(self, point: Point) -> Ruling:
        return self.put(lambda id: Reached(id, point))

    def put(self, numbered: Callable[[int], Reached | Prompt]) -> Ruling:
        """Blocks in a way that looks busy, so that nothing else is scheduled meanwhile."""
        question = numbered(next(self._ids))
        answers: list[Ruling] = []
        answered = _thread.allocate_lock()
        answered.acquire()

        def take(ruling: Ruling) -> None:
            answers.append(ruling)
            answered.release()

        self._asking[question.id] = take
        self.send(question)
        answered.acquire()
        return answers[0]

    def listen(self, handle: Callable[[Any], None], tick: Callable[[], None]) -> None:
        """Serves the harness's commands on a thread that `threading` does not list."""
        _thread.start_new_thread(self._serve, (handle, tick))

    def _serve(self, handle: Callable[[Any], None], tick: Callable[[], None]) -> None:
        assert self._fd is not None
        # The agent's signals belong to its own threads, as they would without us.
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT, signal.SIGALRM))
        poller = select.poll()
        poller.register(self._fd, select.POLLIN)
        while True:
            if poller.poll(_TICK_S * 1000):
                for message in self._read():
                    if isinstance(message, Ruling):
                        self._asking.pop(message.id)(message)
                    else:
                        handle(message)
            else:
                self.flush()
            tick()

    def _read(self) -> list[Any]:
        assert self._fd is not None
        try:
            data = os.read(self._fd, 1 << 16)
        except OSError:
            data = b""
        if not data:
            _die_with_harness()
        self._inbox += data
        return unframe(self._inbox)


def _die_with_harness() -> NoReturn:
    # A worker leads its own process group, so this takes its children and nothing else.
    os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)
