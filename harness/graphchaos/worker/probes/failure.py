"""An error that ended a turn, as the history records it."""

from __future__ import annotations

import errno
import sqlite3

from graphchaos.history.events import Doubt, TurnEnded
from graphchaos.history.json_data import describe
from graphchaos.worker.probes.host import Host
from graphchaos.worker.startup.importing import users_traceback
from graphchaos.worker.state import WorkerState


def failure_of(worker: WorkerState, probes: list[Host], error: BaseException) -> TurnEnded:
    """First it notes whatever makes the error our doing, or the machine's."""
    if _is_disk_trouble(error):
        message = f"this machine's disk is full or failing: {describe(error)}"
        worker.channel.record(Doubt(reason="disk", message=message))
    for probe in probes:
        probe.check_blame(error)
    text, source = users_traceback(error)
    raiser = worker.progress.raisers.get(id(error))
    node = raiser[1] if raiser else getattr(error, "node", None)
    return TurnEnded(
        error=describe(error),
        traceback=text[-8000:],
        source=source,
        node=node if isinstance(node, str) else None,
    )


def _is_disk_trouble(error: BaseException) -> bool:
    if isinstance(error, sqlite3.OperationalError) and not hasattr(error, "is_injected"):
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
