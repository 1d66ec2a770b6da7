"""The speed figures of docs/figures.md. Each ratio is measured side by side.

speed.py [NAME...]   with names from MEASURES; default: all
"""

import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import CHAOS, HERE, REPO, chaos, measure, median_wall_s, released, write_scenario
from scale import compare

from graphchaos.runs.options import Options

PLAIN = [sys.executable, HERE / "plain.py"]
JOBS = Options().job_count  # Whatever we compare with runs as many trials at a time as we do.
COLD_TRIALS = 4 * JOBS
RELEASED = "a1ab3a7"
CORE = "--only=kill,status,reset"  # All that the first release searched.


def chain(folder, graph, **more):
    return write_scenario(
        folder, graph, graph=f"{HERE}/chain.py:{graph}", services="payments", **more
    )


def kills_run(measured):
    return sum(trial["kills"] for trial in measured.ran)


def throughput(folder):
    flags = ["explore", chain(folder, "twelve"), "--only=kill"]
    every, pruned = chaos(*flags, "--exhaustive"), chaos(*flags)
    ours_s = every.wall_s / kills_run(every)
    print(f"{kills_run(every)} kills, {JOBS} at a time: {ours_s * 1000:.0f} ms each")
    cold_s = measure([*PLAIN, "cold", 12, COLD_TRIALS, JOBS]).wall_s / COLD_TRIALS
    print(f"  against a plain script at {cold_s:.2f} s each: {cold_s / ours_s:.1f}x")
    toolkit_s = chaos_toolkit_s(folder)
    print(f"  against Chaos Toolkit at {toolkit_s:.2f} s each: {toolkit_s / ours_s:.1f}x")
    print(f"  apart from that, inferring leaves {kills_run(pruned)} to run:", end=" ")
    print(f"{pruned.wall_s:.1f} s, not {every.wall_s:.1f} s: {every.wall_s / pruned.wall_s:.1f}x")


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
    kills = range(COLD_TRIALS // JOBS)
    method = [{"type": "action", "name": f"kill {n}", "provider": provider} for n in kills]
    experiment = write_scenario(folder, "experiment", title="kill", description="-", method=method)

    def run(_):
        with tempfile.TemporaryDirectory() as own:
            measure([venv / "bin/chaos", "--no-version-check", "run", experiment], cwd=own)
            journal = json.loads(Path(own, "journal.json").read_text())
        assert [run["output"]["status"] for run in journal["run"]] == [0] * len(kills)

    began = time.perf_counter()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(run, range(JOBS)))
    return (time.perf_counter() - began) / COLD_TRIALS


def one_more_kill(scenario, *flags):
    """Its wall time and CPU, from a small run and a large one, so that start-up cancels out."""
    search = ["explore", scenario, "--only=kill", "--exhaustive", *flags]
    whole, part = chaos(*search), chaos(*search, "--shard=1/8")
    more = kills_run(whole) - kills_run(part)
    return (whole.wall_s - part.wall_s) / more, (whole.cpu_s - part.cpu_s) / more


def cpu(folder):
    """In turns, since a difference of two times magnifies their noise."""

    def ours_and_bare():
        _, ours_s = one_more_kill(chain(folder, "four"), "--network=toxiproxy")
        many, few = (measure([*PLAIN, "fork", 4, trials]) for trials in (137, 17))
        return ours_s, (many.cpu_s - few.cpu_s) / 120

    ours_s, bare_s = map(statistics.median, zip(*(ours_and_bare() for _ in range(9)), strict=True))
    print(f"CPU for one more trial: {ours_s * 1000:.0f} ms,", end=" ")
    print(f"against {bare_s * 1000:.0f} ms bare: {ours_s / bare_s:.2f}x")


def slow_import(folder):
    graph = f"{HERE}/slow_import.py:twelve"
    slow_s, _ = one_more_kill(write_scenario(folder, "slow", graph=graph, services="payments"))
    quick_s, _ = one_more_kill(chain(folder, "twelve"))
    print(f"one more trial after an import of 5 s: {slow_s * 1000:.0f} ms,", end=" ")
    print(f"against {quick_s * 1000:.0f} ms: {slow_s / quick_s:.2f}x")


def entry(folder):
    alone = chain(folder, "twelve", durability="sync")
    request = {"method": "POST", "path": "/orders"}
    keys = {"entry": f"{HERE}/served.py:app", "input": request, "services": "payments"}
    served = write_scenario(folder, "served", **keys)
    rounds = [(one_more_kill(served)[0], one_more_kill(alone)[0]) for _ in range(3)]
    served_s, alone_s = map(statistics.median, zip(*rounds, strict=True))
    print(f"one more kill of an app: {served_s * 1000:.0f} ms,", end=" ")
    print(f"against {alone_s * 1000:.0f} ms for its graph alone: {served_s / alone_s:.2f}x")


def real_agent(name):
    """A whole search, as a user runs it."""
    scenario, old_program = HERE / f"{name}.yaml", released(RELEASED)
    importing = [sys.executable, "-c", f"import {name}"]
    env = os.environ | {"OPENAI_API_KEY": "unused"}
    [import_s] = median_wall_s([lambda: measure(importing, cwd=HERE, env=env)], 3)
    # The short search is at the mercy of one slow moment, so it runs on each side of the long ones.
    search = functools.partial(chaos, "explore", scenario, CORE)
    before = search()
    old = search(program=old_program)
    between = search()
    every = search("--exhaustive")
    after = search()
    news = sorted((before, between, after), key=lambda each: each.wall_s)
    new = news[1]
    verdicts = [{t["id"]: t["verdict"] for t in m.results["trials"]} for m in (*news, old, every)]
    differing = {id for other in verdicts[1:] for id, _ in verdicts[0].items() ^ other.items()}
    print(f"{name}: {len(verdicts[0])} trials, {len(differing)} with another verdict in any search")
    for title, each in ((f"at {RELEASED}", old), ("--exhaustive", every), ("by default", new)):
        print(
            f"  {title}: {len(each.ran)} run in {each.wall_s:.1f} s, "
            f"{old.wall_s / each.wall_s:.2f}x; first finding at {each.first_finding_s:.1f} s, "
            f"{each.first_finding_s / import_s:.1f} cold imports of {import_s:.1f} s"
        )
    print(f"  that is the median of {', '.join(f'{each.wall_s:.1f} s' for each in news)}")
    print(f"  of that, inferring gives {every.wall_s / new.wall_s:.1f}x")


def react(_):
    real_agent("react_agent")


def deep(_):
    real_agent("deep_agent")


def families(_):
    """Every family, against the core ones today and in the first release."""
    for scenario in (REPO / "scenarios/checkout.yaml", HERE / "react_agent.yaml"):
        every, usual = chaos("explore", scenario), chaos("explore", scenario, CORE)
        old = chaos("explore", scenario, program=released(RELEASED))
        print(
            f"{scenario.stem}: every family runs {len(every.ran)} trials in {every.wall_s:.1f} s, "
            f"{every.wall_s / usual.wall_s:.2f}x the core's {len(usual.ran)} and "
            f"{every.wall_s / old.wall_s:.2f}x its {len(old.ran)} at {RELEASED}"
        )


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


def scale(_):
    compare()


MEASURES = {
    each.__name__: each
    for each in (throughput, cpu, slow_import, entry, clock, start, react, deep, families, scale)
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - MEASURES.keys():
        sys.exit(f"{', '.join(unknown)}: choose from {', '.join(MEASURES)}")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        chaos("run", chain(scratch, "four"))  # Fills the caches.
        for name in sys.argv[1:] or MEASURES:
            MEASURES[name](scratch)
