import asyncio
import math

from graphchaos.faults.kill import Kill
from graphchaos.faults.status import Status
from graphchaos.search.backlog import Backlog, likeliest_first
from graphchaos.search.candidates import Candidate
from graphchaos.search.pruning import Planned


def kill(node, distance=0):
    at = f"node:{node}:end"
    return [
        Planned(node, Candidate("sync", (Kill(type="kill", at=at),), distance, (at, 1)), node, 0)
    ]


def refusal(service, distance=0):
    fault = Status(type="status", service=service, code=503)
    return [Planned(service, Candidate("sync", (fault,), distance), service, 0)]


def backlog_of(*groups):
    backlog = Backlog()
    for group in groups:
        backlog.add(group)
    return backlog


def test_trials_that_wait_to_retry_do_not_fill_every_lane():
    backlog = backlog_of(refusal("x"), refusal("y"), refusal("z"), kill("a"), kill("b"), kill("c"))
    assert [backlog.take(lane)[0].id for lane in range(5)] == ["a", "x", "b", "c", "y"]
    assert [each.id for each in backlog] == ["z"]


def test_any_lane_takes_whatever_is_left():
    for lane in range(4):
        backlog = backlog_of(refusal("x"), kill("a"))
        assert {backlog.take(lane)[0].id for _ in range(2)} == {"x", "a"}
        assert backlog.take(lane) is None


def test_a_request_with_an_effect_fails_before_those_far_from_one():
    groups = [refusal("model", 30), kill("far", 9), refusal("payments", 3), kill("near", 1)]
    assert [group[0].id for group in likeliest_first(groups)] == [
        *("near", "payments", "model", "far")
    ]


async def test_what_the_last_trial_adds_is_run_side_by_side():
    backlog, together = backlog_of(kill("leader")), asyncio.Barrier(3)

    async def attempt(group):
        if group[0].id == "leader":
            await asyncio.sleep(0)  # The other lanes find nothing to take.
            for name in "abc":
                backlog.add(kill(name))
        else:
            await together.wait()

    await asyncio.wait_for(backlog.work_off(attempt, 3, math.inf), 30)
    assert list(backlog) == []
