import asyncio

from graphchaos.trial.pacer import Pacer, Traffic
from graphchaos.worker.protocol import Idle


class SleepingWorker:
    """Is idle again the moment that it is told anything, as when the harness is short of CPU."""

    def __init__(self, pacer, until):
        self.pacer = pacer
        self.idle = Idle(0, 0, {}, until, sleeper_due=False, writing=False, opaque=False)

    def tell(self, command):
        self.pacer.poke()


async def test_the_clock_does_not_jump_on_while_an_overdue_trial_is_being_ended():
    pacer = Pacer(fast=True, traffic=Traffic)
    pacer.workers.append(SleepingWorker(pacer, until=7200))
    deadline = pacer.timer(3600, last_resort=True)
    pacer.poke()
    await deadline
    for _ in range(10):
        await asyncio.sleep(0)
    await pacer.close()
    assert 3600 <= pacer.now() < 3660
