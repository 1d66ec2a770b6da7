import asyncio

from graphchaos.formats.protocol import Idle
from graphchaos.trial.sequencer import Sequencer, Traffic


class SleepingWorker:
    """Is idle again the moment that it is told anything, as when the harness is short of CPU."""

    def __init__(self, sequencer, until):
        self.sequencer = sequencer
        self.idle = Idle(0, 0, {}, until, sleeper_due=False, writing=False, opaque=False)

    def tell(self, command):
        self.sequencer.poke()


async def test_the_clock_does_not_jump_on_while_an_overdue_trial_is_being_ended():
    sequencer = Sequencer(fast=True, traffic=Traffic)
    sequencer.workers.append(SleepingWorker(sequencer, until=7200))
    deadline = sequencer.timer(3600, last_resort=True)
    sequencer.poke()
    await deadline
    for _ in range(10):
        await asyncio.sleep(0)
    await sequencer.close()
    assert 3600 <= sequencer.now() < 3660
