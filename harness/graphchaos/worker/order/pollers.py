"""Lets the fast clock take longer jumps while only a library's own threads are polling.

A tracing client looks at its queue every second or so, and the clock would stop for each look.
"""

from __future__ import annotations

import math
import sys
import threading

from graphchaos.worker.base import stacks
from graphchaos.worker.base.context import CURRENT, is_installed
from graphchaos.worker.order.parking import Wait

_SHARE_OF_THE_SILENCE = 0.25


def may_be_one(thread: threading.Thread, wait: Wait, package: str) -> bool:
    """Asked in that thread. The agent's own code is none, since it may count its rounds."""
    if wait.deadline == math.inf or wait.fds or not thread.daemon or CURRENT.get():
        return False
    frames = stacks.of_thread(sys._getframe(1))
    is_in_a_library = any(is_installed(frame.f_code.co_filename) for frame in frames)
    return is_in_a_library and not any(stacks.is_agents(frame, package) for frame in frames)


def latest_end(wait: Wait, silence_s: float) -> float:
    """How far the clock may jump before this wait ends."""
    slack_s = silence_s * _SHARE_OF_THE_SILENCE
    is_a_round = wait.may_poll and wait.deadline - wait.since <= slack_s
    return wait.deadline + (slack_s if is_a_round else 0.0)
