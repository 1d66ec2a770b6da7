"""Lets a template be confined while it imports, and still fork workers that are not yet.

The kernel confines a thread, and never lets it off. A worker must mount its own copy and meet its
own supervisor, so it is forked from a thread that was started before, and that imports nothing.
"""

from __future__ import annotations

import _thread
import contextvars
import os
from collections.abc import Callable
from typing import NoReturn

from graphchaos.worker.base.frames import with_room_for_frames
from graphchaos.worker.startup import preload


class SpareThread:
    def __init__(self) -> None:
        self._work: Callable[[], object] = lambda: None
        self._wanted = _thread.allocate_lock()
        self._wanted.acquire()
        _thread.start_new_thread(self._wait, ())

    @with_room_for_frames
    def _wait(self) -> None:
        self._wanted.acquire()
        try:
            self._work()
        finally:
            os._exit(1)

    def take_over(self, work: Callable[[], object]) -> NoReturn:
        """It goes on with this thread's context and locals, and this one does no more."""
        context = contextvars.copy_context()
        held = [(local, _values(local)) for local in preload.thread_locals]

        def go_on() -> None:
            for local, values in held:
                _values(local).update(values)
            context.run(work)

        self._work = go_on
        self._wanted.release()
        forever = _thread.allocate_lock()
        while True:
            forever.acquire()


def _values(local: _thread._local) -> dict[str, object]:
    values: dict[str, object] = _thread._local.__getattribute__(local, "__dict__")
    return values
