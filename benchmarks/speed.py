"""The speed figures of docs/figures.md. Each ratio is measured side by side.

speed.py [NAME...]   with names from MEASURES; default: all
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import CHAOS, HERE, REPO, chaos, measure, median_wall_s, write_scenario

PLAIN = [sys.executable, HERE / "plain.py"]
COLD_TRIALS = 8


def chain(folder, graph, **more):
    return write_scenario(
        folder, graph, graph=f"{HERE}/chain.py:{graph}", services="payments", **more
    )


def kill_trials(measured):
    return sum(trial["kills"] for trial in measured.results["trials"])


def throughput(folder):
    explored = chaos("explore", chain(folder, "twelve"), "--only=kill")
    rate = kill_trials(explored) / explored.wall_s
    cold_s = measure([*PLAIN, "cold", 12, COLD_TRIALS]).wall_s / COLD_TRIALS
    print(f"explore: {kill_trials(explored)} kill trials in {explored.wall_s:.1f} s, {rate:.1f}/s")
    print(f"  against a plain script at {cold_s:.2f} s a trial: {rate * cold_s:.1f}x")
    toolkit_s = chaos_toolkit_s(folder)
    print(f"  against Chaos Toolkit at {toolkit_s:.2f} s a trial: {rate * toolkit_s:.1f}x")


def chaos_toolkit_s(folder):
    """It has a `chaos` command too, so it gets an environment of its own."""
    venv = REPO / ".tools" / "chaostoolkit"
    if not (venv / "bin/chaos").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", "chaostoolkit"], check=True)
    provider = {
        "type": "process",
        "path": sys.executable,
        "arguments": [str(PLAIN[1]), "cold", "12", "1"],
    }
    method = [
        {"type": "action", "name": f"kill {n}", "provider": provider} for n in range(COLD_TRIALS)
    ]
    experiment = write_scenario(folder, "experiment", title="kill", description="-", method=method)
    took = measure([venv / "bin/chaos", "--no-version-check", "run", experiment], cwd=folder)
    journal = json.loads(Path(folder, "journal.json").read_text())
    assert [run["output"]["status"] for run in journal["run"]] == [0] * COLD_TRIALS
    return took.wall_s / COLD_TRIALS


def cpu(folder):
    """The difference between a small run and a large one, so that start-up cancels out."""
    scenario = chain(folder, "four")
    for network in ("toxiproxy", "direct"):
        flags = ["explore", scenario, "--only=kill", f"--network={network}"]
        whole, part = chaos(*flags), chaos(*flags, "--shard=1/8")
        ours_s = (whole.cpu_s - part.cpu_s) / (kill_trials(whole) - kill_trials(part))
        many, few = (measure([*PLAIN, "fork", 4, trials]) for trials in (120, 20))
        bare_s = (many.cpu_s - few.cpu_s) / 100
        print(f"CPU for one more trial ({network}): {ours_s * 1000:.0f} ms,", end=" ")
        print(f"against {bare_s * 1000:.0f} ms bare: {ours_s / bare_s:.2f}x")


def clock(folder):
    def run(first_wait):
        fault = {"type": "status", "service": "payments", "code": 503, "times": 3}
        scenario = chain(
            folder, "patient", input={"first_wait": first_wait}, faults=[fault], timeout=600
        )
        measured = chaos("run", scenario, "--clock=fast")
        assert max(trial["duration_s"] for trial in measured.results["trials"]) >= 7 * first_wait
        return measured

    waiting_s, eager_s = median_wall_s([lambda: run(30), lambda: run(0)], 5)
    print(
        f"210 s of back-off: {waiting_s:.2f} s, against {eager_s:.2f} s: {waiting_s / eager_s:.2f}x"
    )


def start(folder):
    scenario = REPO / "scenarios/rate_limit_all.yaml"
    runs = {
        "import langgraph.graph": lambda: measure([sys.executable, "-c", "import langgraph.graph"]),
        "chaos run rate_limit_all": lambda: chaos("run", scenario),
        "chaos --help": lambda: measure([*CHAOS, "--help"]),
        "chaos validate": lambda: measure([*CHAOS, "validate", scenario]),
    }
    times = median_wall_s(runs.values(), 5)
    for name, took_s in zip(runs, times, strict=True):
        print(f"{name}: {took_s:.2f} s, {took_s / times[0]:.2f}x")


MEASURES = {measure.__name__: measure for measure in (throughput, cpu, clock, start)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        chaos("run", chain(scratch, "four"))  # Fills the caches.
        for name in sys.argv[1:] or MEASURES:
            MEASURES[name](scratch)
