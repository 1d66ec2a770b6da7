"""Notes that the agent's own code makes a random choice, which two runs may make alike."""

from __future__ import annotations

import random
import sys

from graphchaos.history.events import Drew
from graphchaos.worker.base import patches
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.context import is_users

_FEW = 100  # Among more, the runs with no faults are all but sure to differ.


def watch(channel: Channel) -> None:
    """`choice`, `randint`, `sample` and `shuffle` all come here, however they were imported."""
    has_drawn = False

    def randbelow(generator: random.Random, count: int) -> int:
        nonlocal has_drawn
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals is vars(random):
            frame = frame.f_back
        if not has_drawn and 1 < count <= _FEW and is_users(frame.f_code.co_filename):
            has_drawn = True
            channel.record(Drew(source=f"{frame.f_code.co_filename}:{frame.f_lineno}"))
        return int(real(generator, count))

    real = patches.patch("random:Random._randbelow", randbelow)
