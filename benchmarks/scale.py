"""10,000 trials against 1,000: time a trial, peak memory, and leaks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from measure import CHAOS, HERE, write_scenario

TRIALS_A_SCENARIO = 6  # A baseline and a kill, under each mode.


def held(harness, scratch):
    counts = Counter(files=sum(len(folders + files) for _, folders, files in os.walk(scratch)))
    for process in (harness, *harness.children(recursive=True)):
        with suppress(psutil.Error, OSError):  # Workers end all the time.
            ports = sum(each.status == "LISTEN" for each in process.net_connections("tcp"))
            counts.update(descriptors=process.num_fds(), ports=ports, processes=1)
    return counts


def peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def draws_the_report(process):
    with suppress(psutil.Error):
        return any("graphchaos_reports" in word for word in process.cmdline())


def run(trials):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
        kill = {"type": "kill", "at": "node:n1:end"}
        for number in range(-(-trials // TRIALS_A_SCENARIO)):
            graph = f"{HERE}/chain.py:four"
            write_scenario(folder, f"s{number}", graph=graph, services="payments", faults=[kill])
        began, samples, seen = time.perf_counter(), [], set()
        peaks, renderers = {"harness": 0, "report": 0}, []
        harness = psutil.Popen(
            [*CHAOS, "run", folder, "--out", f"{folder}/out"],
            env=os.environ | {"TMPDIR": scratch},
            stdout=subprocess.DEVNULL,
        )
        while harness.poll() is None:
            try:
                if time.perf_counter() - began > len(samples):
                    seen |= set(harness.children(recursive=True))
                    renderers = renderers or list(filter(draws_the_report, harness.children()))
                    samples.append(held(harness, scratch))
                # Often, since both peak just before they end.
                for name, process in zip(peaks, [harness, *renderers], strict=False):
                    peaks[name] = peak_mb(process)
            except (psutil.Error, OSError, IndexError):
                pass  # A process ended under the sampler.
            time.sleep(0.02)
        took_s = time.perf_counter() - began
        done = len(json.loads(Path(folder, "out/results.json").read_text())["trials"])
        report_mb = Path(folder, "out/report.html").stat().st_size / 1e6
        assert harness.returncode == 0
        print(f"{done} trials: {took_s / done * 1000:.1f} ms each, page {report_mb:.1f} MB")
        print(f"  peak memory: {', '.join(f'{name} {mb:.0f} MB' for name, mb in peaks.items())}")
        for name in samples[0]:
            halves = samples[: len(samples) // 2], samples[len(samples) // 2 :]
            print(f"  most {name} in each half: {[max(s[name] for s in half) for half in halves]}")
        running = [process for process in seen if process.is_running()]
        print(f"  left behind: {len(running)} processes, {len(os.listdir(scratch))} files")
        return {"time a trial": took_s / done} | {f"{n}'s memory": mb for n, mb in peaks.items()}


def compare(few=1000, many=10000):
    small, large = run(few), run(many)
    print("; ".join(f"{name}: {large[name] / small[name]:.2f}x" for name in small))


if __name__ == "__main__":
    compare(*map(int, sys.argv[1:]))
