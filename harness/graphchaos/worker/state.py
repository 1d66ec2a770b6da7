"""The one object that owns a worker's state. Every patch and probe is handed it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from graphchaos.formats.protocol import Job
from graphchaos.history.events import Doubt
from graphchaos.worker.base import patches
from graphchaos.worker.base.channel import Channel
from graphchaos.worker.base.context import Progress
from graphchaos.worker.confinement.seal import Seal
from graphchaos.worker.order.arrivals import Points
from graphchaos.worker.order.branching import Branching
from graphchaos.worker.order.calls import Calls
from graphchaos.worker.order.connections import Connections
from graphchaos.worker.order.leftovers import Leftovers
from graphchaos.worker.order.scheduler import Scheduler
from graphchaos.worker.order.task_keys import TaskKeys
from graphchaos.worker.order.unseen_writes import UnseenWrites
from graphchaos.worker.order.writes import WriteQueue
from graphchaos.worker.turn.answers import Answers
from graphchaos.worker.turn.breakers import Breakers
from graphchaos.worker.turn.caller import Caller
from graphchaos.worker.turn.error_log import ErrorLogWatcher

T = TypeVar("T")


class WorkerState:
    """The first template makes it, so that its patches can hold it. A fork inherits both."""

    def __init__(self) -> None:
        self.channel = channel = Channel()
        self.progress = progress = Progress()
        self.seal = Seal()

        self.connections = Connections()
        self.scheduler = scheduler = Scheduler(channel, self.connections)
        self.unseen_writes = UnseenWrites(channel, progress)
        self.points = Points(channel, progress, scheduler, self.unseen_writes)
        self.writes = WriteQueue(channel, progress, scheduler, self.points)
        self.calls = Calls(channel, progress, scheduler, self.connections, self.unseen_writes)
        self.branching = Branching(channel, progress, scheduler)
        self.task_keys = TaskKeys()
        self.leftovers = Leftovers(self.connections, scheduler)

        self.answers = Answers(channel)
        self.caller = Caller()
        self.breakers = Breakers(channel)
        self.error_log = ErrorLogWatcher(channel)

        self._shared: dict[object, Any] = {}

    def begin(self, job: Job) -> None:
        """Takes a trial's settings, and starts to order the process."""
        self.points.watched = job.watched
        self.writes.lazy = job.lazy_writes
        self.scheduler.package = job.package
        self.answers.take_from(job)
        self.breakers.paths = job.breakers
        self.error_log.path = job.errors
        self.scheduler.start(is_directed=job.directed)

    def shared(self, make: Callable[[WorkerState], T]) -> T:
        """Returns what several probes share. The first to ask makes it, and so patches once."""
        if make not in self._shared:
            self._shared[make] = make(self)
        made: T = self._shared[make]
        return made

    def when_imported(self, library: str, install: Callable[[], None]) -> None:
        """Patches a library once it is imported, or makes the trial inconclusive if it cannot."""

        def checked() -> None:
            try:
                patches.require(library)
            except patches.MovedTargetError as error:
                # If this were only raised, the agent could catch it or be blamed for it.
                self.channel.record(Doubt(reason="probe", message=str(error)), flush=True)
                if not self.channel.connected:
                    raise
            else:
                install()

        patches.when_imported(library, checked)
