"""Runs commands and measures them."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPO = HERE.parent
CHAOS = [sys.executable, "-m", "graphchaos"]
# Users have bytecode caches, so a measurement without them would be of the compiler.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass
class Measured:
    wall_s: float
    cpu_s: float  # Of the command and of every process under it.
    code: int
    results: dict | None = None


def measure(command, *, cwd=None):
    def cpu_s():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    cpu_before, began = cpu_s(), time.perf_counter()
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3) or (done.returncode and done.stderr):
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return Measured(time.perf_counter() - began, cpu_s() - cpu_before, done.returncode)


def chaos(*arguments):
    with tempfile.TemporaryDirectory() as out:
        measured = measure([*CHAOS, *arguments, "--out", out])
        measured.results = json.loads(Path(out, "results.json").read_text())
    return measured


def median_wall_s(runs, times):
    """The median time of each of `runs`, taken in turns so that they share any noise."""
    rounds = [[run().wall_s for run in runs] for _ in range(times)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def write_scenario(folder, name, **keys):
    file = Path(folder, f"{name}.json")
    file.write_text(json.dumps(keys))
    return file


@contextmanager
def busy_cores():
    spin = [
        sys.executable,
        "-c",
        "import time\nend = time.time() + 7200\nwhile time.time() < end: 0",
    ]
    spinners = [subprocess.Popen(spin) for _ in range(os.cpu_count())]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
