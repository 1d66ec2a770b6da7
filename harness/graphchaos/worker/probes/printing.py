"""Notes where the user's code prints or logs, which is one way to tell of a failure."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Hashable
from typing import Any

from graphchaos.history.events import Printed
from graphchaos.worker.base import patches, stacks
from graphchaos.worker.base.context import is_users
from graphchaos.worker.state import WorkerState


def watch(worker: WorkerState) -> None:
    seen: set[Hashable] = set()

    def note(*, is_alarm: bool) -> None:
        frames = [f for f in stacks.of_thread(sys._getframe(2)) if is_users(f.f_code.co_filename)]
        stack = " ".join(f"{os.path.basename(f.f_code.co_filename)}:{f.f_lineno}" for f in frames)
        # An alarm counts again after each request, since it may be about that one.
        key = worker.channel.turn, stack, is_alarm and worker.connections.calls_made
        if stack and key not in seen:
            seen.add(key)
            worker.channel.record(Printed(stack=stack, is_alarm=is_alarm))

    def handle(logger: logging.Logger, record: logging.LogRecord) -> Any:
        if is_users(record.pathname):
            note(is_alarm=record.levelno >= logging.WARNING or sys.exception() is not None)
        return real_handle(logger, record)

    def watch_stream(stream: Any) -> None:
        def write(text: str) -> Any:
            # A library's log is not the agent's word, and the agent's own has been noted.
            if stacks.module(sys._getframe(1)) not in ("logging", "warnings"):
                note(is_alarm=sys.exception() is not None)
            return real_write(text)

        real_write, stream.write = stream.write, write

    real_handle = patches.patch("logging:Logger.handle", handle)
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        watch_stream(stream)
