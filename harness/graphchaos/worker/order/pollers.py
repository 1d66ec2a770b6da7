"""Lets the fast clock take longer jumps while only a library's own threads are polling.

A tracing client looks at its queue every second or so, and the clock would stop for each look.
"""

from __future__ import annotations

import math
import sys
import threading

from graphchaos.worker.base import stacks
from graphchaos.worker.base.context import CURRENT, is_installed, is_users
from graphchaos.worker.order.parking import Wait

_SHARE_OF_THE_SILENCE = 0.25


def may_be_one(thread: threading.Thread, wait: Wait) -> bool:
    """Asked in that thread. The agent's own code is none, since it may count its rounds."""
    if wait.deadline == math.inf or wait.fds or not thread.daemon or CURRENT.get():
        return False
    files = [frame.f_code.co_filename for frame in stacks.of_thread(sys._getframe(1))]
    return any(map(is_installed, files)) and not any(map(is_users, files))


def latest_end(wait: Wait, silence_s: float) -> float:
    """How far the clock may jump before this wait ends."""
    slack_s = silence_s * _SHARE_OF_THE_SILENCE
    is_a_round = wait.may_poll and wait.deadline - wait.since <= slack_s
    return wait.deadline + (slack_s if is_a_round else 0.0)
