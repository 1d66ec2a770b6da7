"""`--pdb`: Python's debugger, which talks to the user through the harness."""

from __future__ import annotations

import _thread
import functools
import pdb
import sys
import traceback
from types import FrameType, TracebackType
from typing import Any

from graphchaos.formats.protocol import Prompt
from graphchaos.history.json_data import describe
from graphchaos.worker.base import patches
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.context import is_users
from graphchaos.worker.probes.host import Host

# Not one of the waits that the scheduler knows, so that nothing new starts meanwhile.
_ONE_AT_A_TIME = _thread.allocate_lock()


class _Terminal:
    """What pdb writes goes with its next request for a line."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._unsent: list[str] = []

    def write(self, text: str) -> int:
        self._unsent.append(text)
        return len(text)

    def flush(self) -> None:
        pass

    def readline(self, *, quit: bool = False) -> str:
        text, self._unsent = "".join(self._unsent), []
        with _ONE_AT_A_TIME:
            return self._channel.put(lambda id: Prompt(id, text, quit)).typed


class _Debugger(pdb.Pdb):
    def __init__(self, channel: Channel, header: str | None) -> None:
        self._terminal = terminal = _Terminal(channel)
        streams: dict[str, Any] = {"stdin": terminal, "stdout": terminal}
        super().__init__(skip=["graphchaos.*"], nosigint=True, **streams)
        if header:
            self.message(header)

    def do_quit(self, arg: str) -> bool:
        """pdb's own would raise in the agent, and that would be judged as its failure."""
        self._terminal.readline(quit=True)
        return True

    do_q = do_exit = do_quit


def install(host: Host, _: object) -> None:
    set_trace = functools.partial(_set_trace, host.worker.channel)
    patches.patch("sys:breakpointhook", set_trace)
    patches.patch("pdb:set_trace", set_trace)
    host.on_error = functools.partial(_post_mortem, host.worker.channel)


def _set_trace(channel: Channel, *_: object, header: str | None = None, **__: object) -> None:
    if channel.connected:  # A process that the agent has forked has no way to the user.
        _Debugger(channel, header).set_trace(sys._getframe(1))


def _post_mortem(channel: Channel, error: BaseException) -> None:
    """Opens at the user's innermost line, and not in the library that raised."""
    frames: list[tuple[FrameType, int]] = list(traceback.walk_tb(error.__traceback__))
    shown = None
    for frame, line in reversed(frames):
        if is_users(frame.f_code.co_filename):
            shown = TracebackType(shown, frame, frame.f_lasti, line)
    if shown and isinstance(error, Exception):
        debugger = _Debugger(channel, f"The graph raised {describe(error)}")
        debugger.reset()
        debugger.interaction(None, shown)
