"""Notes the files that logging handlers write, since those hold no effects."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Any

from graphchaos.worker.confinement.seal import Seal

_HANDLERS = ("logging", "logging.handlers", "loguru._file_sink")
# What a handler goes through on its way to a file. Any other code acts for itself.
_PLUMBING = {"graphchaos", "pathlib", "os", "shutil", "gzip", "bz2", "lzma", "zipfile", "tarfile"}


def is_a_handlers_doing() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _PLUMBING:
        frame = frame.f_back
    if frame and frame.f_code.co_name == "emit":  # Of a handler that the agent wrote.
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") in _HANDLERS


def install(seal: Seal) -> None:
    def note(*paths: Any) -> None:
        for path in paths if is_a_handlers_doing() else ():
            if not isinstance(path, int):
                seal.note_upkeep(os.path.realpath(os.fsdecode(path)))

    def on_open(path: Any, _: Any, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_RDWR):
            note(path)

    seal.on_event["open"] = on_open
    seal.on_event["os.rename"] = lambda old, new, *_: note(old, new)
    seal.on_event["os.remove"] = lambda path, _: note(path)
