"""Lets the fast clock take longer jumps while only a library's own threads are polling.

A tracing client looks at its queue every second or so, and the clock would stop for each look.
"""

from __future__ import annotations

import sys
import threading

from graphchaos.worker.base import stacks
from graphchaos.worker.base.context import CURRENT, is_installed, is_users
from graphchaos.worker.order.parking import Wait

_SHARE_OF_THE_SILENCE = 0.25


def slack_s(thread: threading.Thread, wait: Wait, silent_since: float) -> float:
    """How late this thread may be woken. The agent's own code is not, as it may count rounds."""
    slack = (wait.since - silent_since) * _SHARE_OF_THE_SILENCE
    if wait.deadline - wait.since > slack or wait.fds or not thread.daemon or CURRENT.get():
        return 0.0
    files = [frame.f_code.co_filename for frame in stacks.of_thread(sys._getframe())]
    return slack if any(map(is_installed, files)) and not any(map(is_users, files)) else 0.0
