"""A circuit breaker as plain data, so that it is checkpointed and outlives the process."""

import time
from typing import Literal, TypedDict

from .settings import Settings


class Breaker(TypedDict):
    state: Literal["closed", "open", "half-open"]
    failures: int
    probe_at: float  # Wall-clock time: a monotonic one means nothing to the next process.


def closed() -> Breaker:
    return {"state": "closed", "failures": 0, "probe_at": 0}


def before_call(breaker: Breaker) -> Breaker:
    if breaker["state"] == "open" and time.time() >= breaker["probe_at"]:
        return {**breaker, "state": "half-open"}
    return breaker


def after_failure(breaker: Breaker, settings: Settings, retry_after_s: float) -> Breaker:
    failures = breaker["failures"] + 1
    if (
        breaker["state"] == "half-open"
        or failures >= settings.failures_to_open
        or retry_after_s > settings.longest_pause_s
    ):
        probe_at = time.time() + max(settings.cooldown_s, retry_after_s)
        return {"state": "open", "failures": failures, "probe_at": probe_at}
    return {**breaker, "failures": failures}
