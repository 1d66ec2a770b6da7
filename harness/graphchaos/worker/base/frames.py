"""Spares a deep call stack the cost of growing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SLOTS = 2**14


def with_room_for_frames(function: _Function) -> _Function:
    """For a thread's outermost function.

    CPython keeps frames in blocks of 16 KB. It maps a block whenever a call crosses into it, and
    unmaps it on the return, which a graph does hundreds of times in each run. A frame that is too
    large gets a block of twice its size, and the frames after it share the rest.
    """
    code = function.__code__
    function.__code__ = code.replace(co_stacksize=code.co_stacksize + _SLOTS)
    return function
