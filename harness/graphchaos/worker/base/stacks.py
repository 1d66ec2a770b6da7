"""Where a thread or an asyncio task is. Stacks are innermost first."""

from __future__ import annotations

import asyncio
import hashlib
import sys
import threading
from types import FrameType
from typing import Any

from graphchaos.worker.base.context import is_installed, is_users


def of_thread(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames


def of_task(task: asyncio.Task[Any]) -> list[FrameType]:
    frames = []
    step: Any = task.get_coro()
    while frame := getattr(step, "cr_frame", None) or getattr(step, "gi_frame", None):
        frames.append(frame)
        step = getattr(step, "cr_await", None) or getattr(step, "gi_yieldfrom", None)
    return frames[::-1]


def module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def is_agents(frame: FrameType, package: str) -> bool:
    """The graph's package is the agent's code, even if it is installed."""
    return is_users(frame.f_code.co_filename) or module(frame).partition(".")[0] == package


def is_plumbing(frame: FrameType) -> bool:
    """The standard library's or ours, and so run on behalf of whoever called it."""
    file = frame.f_code.co_filename
    return module(frame).startswith("graphchaos.") or not (is_users(file) or is_installed(file))


def digest_of_only_one(threads: list[threading.Thread]) -> str | None:
    """Of the user's lines in a thread's stack, if no other of these threads has different ones."""
    found = {_users_lines(sys._current_frames().get(each.ident or 0)) for each in threads} - {""}
    return hashlib.sha256(found.pop().encode()).hexdigest()[:12] if len(found) == 1 else None


def _users_lines(frame: FrameType | None) -> str:
    own = (each for each in of_thread(frame) if is_users(each.f_code.co_filename))
    return " ".join(f"{module(each)}:{each.f_lineno}" for each in own)
