"""A program may write to a store where no hook sees it, so the whole of its run is one request."""

from __future__ import annotations

import errno
import functools
import os
from collections.abc import Callable
from typing import Any

from graphchaos.worker.base import patches
from graphchaos.worker.probes import origins, unwatched
from graphchaos.worker.state import WorkerState


def io_error() -> OSError:
    return OSError(errno.EIO, os.strerror(errno.EIO))


def watch(worker: WorkerState, service: str) -> None:
    def as_request(real: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(real)
        def run(*args: Any, **kwargs: Any) -> Any:
            origin, work = origins.here(), functools.partial(real, *args, **kwargs)
            words = unwatched.command_words(args[0] if args else kwargs.get("args", ""))
            if not words or unwatched.is_upkeep(origin):
                return work()
            operation, arguments = f"run {os.path.basename(words[0])}", {"command": words}
            return origins.request(worker, origin, service, operation, arguments, work, io_error)

        return run

    # `check_output` and `check_call` end in these.
    for name in ("subprocess:run", "subprocess:call", "os:system"):
        patches.wrap(name, as_request)
