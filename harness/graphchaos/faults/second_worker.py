from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from graphchaos.faults.base import ProcessFault

if TYPE_CHECKING:
    from graphchaos.trial.arrival import Arrival


class SecondWorker(ProcessFault):
    """Holds the process while another one resumes the thread to its end, then lets it go on."""

    type: Literal["second_worker"]

    async def strike(self, arrival: Arrival) -> None:
        await arrival.settle(flush=True)
        await arrival.run_second_worker()
