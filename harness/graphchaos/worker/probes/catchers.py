"""Traces the user's code, to see which `except` takes each exception. It slows the run down."""

from __future__ import annotations

import linecache
import re
import sys
import threading
from types import FrameType
from typing import Any

from graphchaos.history.events import Caught
from graphchaos.worker.base.context import is_users
from graphchaos.worker.probes.host import Host

_HANDLER = re.compile(r"\s*except\b")


def install(host: Host, _: None) -> None:
    chains: dict[
        int, tuple[BaseException, int]
    ] = {}  # By the id() of each, which this keeps alive.

    def chain_of(error: BaseException) -> int:
        if id(error) not in chains:
            earlier = error.__context__
            chains[id(error)] = error, len(chains)
            if earlier is not None:
                chains[id(error)] = error, chain_of(earlier)
        return chains[id(error)][1]

    def on_line(frame: FrameType, event: str, _: Any) -> Any:
        if event == "line" and (error := sys.exception()):
            file, line = frame.f_code.co_filename, frame.f_lineno
            if _HANDLER.match(linecache.getline(file, line)):
                host.worker.channel.record(Caught(source=f"{file}:{line}", chain=chain_of(error)))
        return on_line

    def on_call(frame: FrameType, event: str, _: Any) -> Any:
        return on_line if is_users(frame.f_code.co_filename) else None

    threading.settrace(on_call)
    sys.settrace(on_call)
