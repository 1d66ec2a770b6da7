"""What confinement adds to a trial, in a small project and in one of 2,000 files.

Each trial is killed after its one effect, and resumes. They run one at a time, and in turns.
"""

import asyncio
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from measure import HERE

from graphchaos import build_scenario
from graphchaos.history.events import Effect
from graphchaos.trial.run_resources import TrialSpec, open_run_resources
from graphchaos.trial.runner import run_trial

TURNS, IN_A_ROW = 8, 5
KEYS = {
    "graph": "writers.py:http",
    "services": {"out": {"kind": "http", "routes": {"path": "/entries", "effect": True}}},
    "faults": {"type": "kill", "at": "node:write:end"},
}


def fill(folder, files):
    for name in ("writers.py", "chain.py"):
        shutil.copy(HERE / name, folder)
    for number in range(files):
        part = folder / f"part{number // 50}"
        part.mkdir(exist_ok=True)
        (part / f"{number}.txt").write_text("line\n" * 400)


async def median_times(folder):
    scenarios = [build_scenario(KEYS | {"confine": confine}, folder) for confine in (False, True)]
    times = [], []
    async with open_run_resources([], network="auto", isolation="fork", warn=print) as shared:
        for each in scenarios:  # The baseline, from which a run learns what to preload.
            await run_trial(shared, TrialSpec(each, "sync"))
        for _ in range(TURNS):
            for each, taken in zip(scenarios, times, strict=True):
                for _ in range(IN_A_ROW):
                    began = time.perf_counter()
                    trial = await run_trial(shared, TrialSpec(each, "sync", tuple(each.faults)))
                    taken.append(time.perf_counter() - began)
                    assert len(trial.history.of(Effect)) == 2
    return map(statistics.median, times)


if __name__ == "__main__":
    for files in (0, 2000):
        with tempfile.TemporaryDirectory() as scratch:
            (project := Path(scratch, "project")).mkdir()
            fill(project, files)
            free, confined = asyncio.run(median_times(project))
        print(f"{files + 2} files: {free * 1000:.0f} ms unconfined,", end=" ")
        print(f"{confined * 1000:.0f} ms confined, {confined / free:.2f}x")
