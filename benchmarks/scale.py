"""10,000 trials against 1,000: time a trial, the harness's peak memory, and leaks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from measure import CHAOS, HERE, write_scenario

TRIALS_A_SCENARIO = 6  # A baseline and a kill, under each mode.


def held(harness, scratch):
    family = [harness, *harness.children(recursive=True)]
    listening = sum(c.status == "LISTEN" for p in family for c in p.net_connections())
    return {
        "descriptors": sum(process.num_fds() for process in family),
        "ports": listening,
        "processes": len(family),
        "files": sum(len(folders) + len(files) for _, folders, files in os.walk(scratch)),
    }


def run(trials):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
        kill = {"type": "kill", "at": "node:n1:end"}
        for number in range(-(-trials // TRIALS_A_SCENARIO)):
            graph = f"{HERE}/chain.py:four"
            write_scenario(folder, f"s{number}", graph=graph, services="payments", faults=[kill])
        began, samples, peak, seen = time.perf_counter(), [], 0, set()
        harness = psutil.Popen(
            [*CHAOS, "run", folder, "--out", f"{folder}/out"],
            env=os.environ | {"TMPDIR": scratch},
            stdout=subprocess.DEVNULL,
        )
        while harness.poll() is None:
            try:
                status = Path(f"/proc/{harness.pid}/status").read_text()
                peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
                seen |= set(harness.children(recursive=True))
                samples.append(held(harness, scratch))
            except (psutil.Error, OSError, IndexError):
                continue  # A process ended under the sampler.
            time.sleep(1)
        took_s = time.perf_counter() - began
        done = len(json.loads(Path(folder, "out/results.json").read_text())["trials"])
        report_mb = Path(folder, "out/report.html").stat().st_size / 1e6
        assert harness.returncode == 0
        print(f"{done} trials: {took_s / done * 1000:.1f} ms each, peak {peak:.0f} MB,", end=" ")
        print(f"report {report_mb:.1f} MB")
        for name in samples[0]:
            halves = samples[: len(samples) // 2], samples[len(samples) // 2 :]
            print(f"  most {name} in each half: {[max(s[name] for s in half) for half in halves]}")
        running = [process for process in seen if process.is_running()]
        print(f"  left behind: {len(running)} processes, {len(os.listdir(scratch))} files")
        return took_s / done, peak


if __name__ == "__main__":
    small, large = (run(int(trials)) for trials in sys.argv[1:] or (1000, 10000))
    print(f"time a trial: {large[0] / small[0]:.2f}x; peak memory: {large[1] / small[1]:.2f}x")
